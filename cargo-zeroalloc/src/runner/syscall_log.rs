//! The system calls that one process logged.

use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use zeroalloc_harness::protocol::{
    INTERCEPTION_FILE, Interception, Module, SYSCALLS_FILE, Syscall, SyscallRecord,
};

/// How much of the file is in memory at a time.
const PIECE_BYTES: u64 = 1 << 20;
const DAMAGED: &str = "the record of the system calls is damaged";
const DROP_LIMIT: &str = "remove the limit on `syscalls`, and in place of `realtime` write \
                          `budget = { allocs = 0, frees = 0 }`";

#[derive(Default)]
pub struct SyscallLog {
    /// The latest to be loaded comes first.
    pub modules: Vec<Module>,
    /// By their keys.
    pub stacks: HashMap<u64, Vec<u64>>,
    /// How often each was made.
    pub made: HashMap<Syscall, u64>,
}

impl SyscallLog {
    /// Nothing, if the process did not count system calls.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        if !saw_everything(folder)? {
            return Ok(None);
        }
        let mut file = File::open(folder.join(SYSCALLS_FILE)).context(DAMAGED)?;
        let (mut log, mut unread) = (Self::default(), Vec::new());
        while file.by_ref().take(PIECE_BYTES).read_to_end(&mut unread)? > 0 {
            let (mut rest, mut attempt) = (&unread[..], &unread[..]);
            while let Some(record) = SyscallRecord::take(&mut attempt) {
                log.add(record);
                rest = attempt;
            }
            unread = rest.to_vec();
        }
        ensure!(unread.is_empty(), DAMAGED);
        Ok(Some(log))
    }

    fn add(&mut self, record: SyscallRecord) {
        match record {
            SyscallRecord::Module(module) => self.modules.insert(0, module),
            SyscallRecord::Stack { key, addresses } => drop(self.stacks.insert(key, addresses)),
            SyscallRecord::Made(syscall) => *self.made.entry(syscall).or_default() += 1,
        }
    }
}

/// Whether the process counted its system calls. It is an error if it tried, and had to give up.
pub(super) fn saw_everything(folder: &Path) -> Result<bool> {
    let file = std::fs::read(folder.join(INTERCEPTION_FILE)).unwrap_or_default();
    let Ok(word) = file.try_into().map(u64::from_ne_bytes) else { return Ok(false) };
    let (cause, remedy) = match Interception::from_word(word).context(DAMAGED)? {
        Interception::Starting => return Ok(false),
        Interception::Working => return Ok(true),
        Interception::Unsupported => (
            "that needs x86-64 Linux 5.11 or later with glibc, and no emulator",
            "measure this entry on such a machine",
        ),
        Interception::EarlierThreads => (
            "some threads were started before the program's own code, and theirs cannot be seen",
            "set `threads = \"caller\"`",
        ),
        Interception::OwnTraps => (
            "the program traps system calls itself, or was sent SIGSYS",
            "turn off its sandbox or its seccomp filter",
        ),
        Interception::LegacyCall => ("the program made a 32-bit one, with `int 0x80`", "use `syscall` there"),
        Interception::TooManyInstructions => {
            ("the program makes them from more than 2048 instructions", "measure a smaller part of it")
        }
        Interception::LogLost => (
            "their log could not be written, because the disk is full or the program closed a descriptor that it \
             did not open",
            "make room, or keep the program from closing every descriptor",
        ),
    };
    bail!("system calls cannot be counted here: {cause}\nhelp: {remedy}; or {DROP_LIMIT}")
}
