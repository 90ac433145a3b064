//! Writes the records of system calls. Each stack and each module is written once.
//!
//! A thread may enter the kernel while it holds any lock, the allocator's included. So nothing here allocates
//! or locks, apart from asking the loader about a library that is new.

use crate::protocol::{Interception, Syscall, SyscallRecordKind, INTERCEPTION_FILE, SYSCALLS_FILE};
use crate::recorder::ledger::hash_of_stack;
use crate::sys::{self, LoadedModule, LogFile, SharedFile};
use std::io::{self, IoSlice};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The status of a process that could not go on counting.
const GAVE_UP: i32 = 125;

#[allow(clippy::declare_interior_mutable_const)] // Only copied into the arrays.
const EMPTY: AtomicU64 = AtomicU64::new(0);
#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const NO_MODULE: [AtomicU64; 2] = [EMPTY; 2];

/// A direct-mapped cache of the keys of stacks that are in the log. One that falls out is written again.
static WRITTEN_STACKS: [AtomicU64; 1 << 14] = [EMPTY; 1 << 14];
/// The start and end of each module in the log, up to the first that is empty.
static WRITTEN_MODULES: [[AtomicU64; 2]; 1024] = [NO_MODULE; 1024];

pub(super) struct Log {
    file: LogFile,
    state: &'static AtomicU64,
}

impl Log {
    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        let state = Box::leak(Box::new(SharedFile::create(&folder.join(INTERCEPTION_FILE), 1)?));
        Ok(Self { file: LogFile::create(&folder.join(SYSCALLS_FILE))?, state: &state.words()[0] })
    }

    /// Says that every system call from now on is seen.
    pub(super) fn begin(&self) {
        self.add_new_modules();
        self.state.store(Interception::Working as u64, Relaxed);
    }

    pub(super) fn give_up(&self, reason: Interception) -> ! {
        self.state.store(reason as u64, Relaxed);
        sys::exit_untrapped(GAVE_UP)
    }

    pub(super) fn add(&self, syscall: Syscall) {
        self.append(SyscallRecordKind::Made, &syscall.to_words(), &[]);
    }

    /// Returns the stack's key.
    pub(super) fn add_stack(&self, stack: &[u64]) -> u64 {
        let key = hash_of_stack(stack);
        let cell = &WRITTEN_STACKS[key as usize % WRITTEN_STACKS.len()];
        if cell.load(Relaxed) != key {
            if !stack.iter().all(|&address| is_in_written_module(address)) {
                self.add_new_modules();
            }
            self.append(SyscallRecordKind::Stack, &[key], bytes_of(stack));
            cell.store(key, Relaxed);
        }
        key
    }

    fn add_new_modules(&self) {
        sys::for_each_module(&mut |LoadedModule { path, bias, addresses }| {
            if is_in_written_module(addresses.start) {
                return;
            }
            self.append(SyscallRecordKind::Module, &[bias, addresses.start, addresses.end], path);
            // The loader's lock keeps other writers out.
            if let Some([start, end]) = WRITTEN_MODULES.iter().find(|[_, end]| end.load(Relaxed) == 0) {
                start.store(addresses.start, Relaxed);
                end.store(addresses.end, Relaxed);
            }
        });
    }

    fn append(&self, kind: SyscallRecordKind, words: &[u64], rest: &[u8]) {
        let header = [kind as u64, (bytes_of(words).len() + rest.len()) as u64];
        if !self.file.append(&[bytes_of(&header), bytes_of(words), rest].map(IoSlice::new)) {
            self.give_up(Interception::LogLost);
        }
    }
}

fn is_in_written_module(address: u64) -> bool {
    let ranges = WRITTEN_MODULES.iter().map(|[start, end]| start.load(Relaxed)..end.load(Relaxed));
    ranges.take_while(|range| range.end != 0).any(|range| range.contains(&address))
}

fn bytes_of(words: &[u64]) -> &[u8] {
    // SAFETY: words have no padding, and the result borrows exactly their memory.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), std::mem::size_of_val(words)) }
}
