//! Charges each system call to the snippet's call, or to the watched calls that are open.

mod log;

use super::tracer::Mark;
use super::{watcher, Busy, Counter, Thread};
use crate::protocol::{Charge, Interception, Syscall};
use crate::sys::{self, unwind, Listener, OtherThreads, Trap};
use log::Log;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::OnceLock;

const NO_CALL: u64 = u64::MAX;

static LOG: OnceLock<Log> = OnceLock::new();
static COUNTS_OTHER_THREADS: AtomicBool = AtomicBool::new(false);
/// The snippet's call that other threads' work belongs to. It lasts until the next opens, or a rest.
static CALL: AtomicU64 = AtomicU64::new(NO_CALL);
/// Whether the calling thread is inside that call.
static IN_WINDOW: AtomicBool = AtomicBool::new(false);

/// Says whether the files could be made. If system calls cannot be seen, the process ends.
pub(super) fn start<C: Counter>(folder: &Path, all_threads: bool) -> bool {
    extern "C" fn in_forked_child() {
        sys::intercept_on_this_thread();
    }
    // A second copy of the harness, in a plug-in, finds it started.
    if LOG.get().is_some() {
        return true;
    }
    let Ok(log) = Log::create(folder) else { return false };
    let log = LOG.get_or_init(|| log);
    COUNTS_OTHER_THREADS.store(all_threads, Relaxed);
    if !sys::intercept_syscalls(Listener { on_syscall: on_syscall::<C>, on_failure }) {
        log.give_up(Interception::Unsupported);
    }
    if all_threads && sys::other_threads() != OtherThreads::None {
        log.give_up(Interception::EarlierThreads);
    }
    if watcher::active().is_some() {
        sys::run_in_forked_children(in_forked_child);
    }
    log.begin();
    true
}

pub(super) fn mark(mark: Mark) {
    IN_WINDOW.store(matches!(mark, Mark::Open(_)), Relaxed);
    match mark {
        Mark::Open(call) => CALL.store(call, Relaxed),
        Mark::Rest => CALL.store(NO_CALL, Relaxed),
        Mark::Prepare(_) | Mark::Close => {}
    }
}

fn on_failure(reason: Interception) -> ! {
    LOG.get().map_or_else(|| std::process::abort(), |log| log.give_up(reason))
}

/// What an allocator asks of the kernel is the program's doing. What the recorder asks is not.
fn on_syscall<C: Counter>(trap: &Trap<'_>) {
    let Some(log) = LOG.get() else { return };
    C::with_thread(|thread| {
        if thread.busy() != Busy::Recording {
            thread.while_busy(Busy::Recording, || record(trap, thread, log));
        }
    });
}

fn record(trap: &Trap<'_>, thread: &Thread, log: &Log) {
    let mut stack = None;
    let mut add = |watch: usize, Charge { call, on_caller }| {
        let stack = *stack.get_or_insert_with(|| {
            let mut frames = unwind::Frames::new();
            trap.capture(&mut frames);
            log.add_stack(frames.as_slice())
        });
        log.add(Syscall { number: trap.number(), watch: watch as u64, call, on_caller, stack });
    };
    match watcher::active() {
        Some(watcher) => watcher.charges(thread).for_each(|(watch, charge)| add(watch, charge)),
        None => snippets_call(thread).into_iter().for_each(|charge| add(0, charge)),
    }
}

fn snippets_call(thread: &Thread) -> Option<Charge> {
    let (call, on_caller) = (CALL.load(Relaxed), thread.is_caller.get());
    let thread_counts = if on_caller { &IN_WINDOW } else { &COUNTS_OTHER_THREADS };
    (call != NO_CALL && thread_counts.load(Relaxed)).then_some(Charge { call, on_caller })
}
