//! The process's one [`Ledger`], shared between threads. Stacks are taken outside its lock, because
//! the unwinder may take the dynamic loader's.

use super::ledger::{Block, Ledger};
use super::{Busy, Event, Thread, LISTENING};
use crate::protocol::{Tracing, Wire};
use crate::sys::{self, unwind};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// What to trace, and where the results go.
pub struct TraceSetup<'a> {
    pub tracing: Tracing,
    pub warmup: u64,
    pub iterations: u64,
    pub all_threads: bool,
    pub calls_file: &'a Path,
    pub follows_frees: bool,
    pub logs_steps: bool,
    /// Receives the encoded trace once a sample is complete.
    pub on_sampled: fn(&[u8]) -> !,
}

/// A boundary between calls.
#[derive(Clone, Copy)]
pub enum Mark {
    /// `each` and `args` start, for the call with this number.
    Prepare(u64),
    /// The call with this number starts. It ends the one before, for other threads too.
    Open(u64),
    /// The call has returned, or its inputs are made and the harness has work of its own.
    Close,
    /// Other threads have settled, and belong to no call until the next one opens.
    Rest,
}

// Copies of the ledger's state, which threads read without its lock.

static STACKS_ON_CALLER: AtomicBool = AtomicBool::new(false);
static STACKS_ON_OTHERS: AtomicBool = AtomicBool::new(false);
static WHOLE_STACKS: AtomicBool = AtomicBool::new(false);
static FOLLOWS_FREES: AtomicBool = AtomicBool::new(false);
static LEDGER: Mutex<Option<Ledger>> = Mutex::new(None);

fn with_ledger<R>(work: impl FnOnce(&mut Ledger) -> R) -> Option<R> {
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work)
}

pub(super) fn start(setup: &TraceSetup<'_>) {
    unwind::check();
    let ledger = Ledger::new(setup);
    WHOLE_STACKS.store(ledger.needs_every_frame(), Relaxed);
    FOLLOWS_FREES.store(setup.follows_frees, Relaxed);
    *LEDGER.lock().unwrap_or_else(PoisonError::into_inner) = Some(ledger);
    // A sample follows no block from before the first call.
    LISTENING.store(!matches!(setup.tracing, Tracing::Sample(_)), Relaxed);
    sys::run_in_forked_children(stop_tracing);
}

/// Keeps a child of `fork` off the lock, which it may inherit from a thread that it does not have.
extern "C" fn stop_tracing() {
    LISTENING.store(false, Relaxed);
}

pub(super) fn mark(mark: Mark) {
    with_ledger(|ledger| {
        ledger.mark(mark);
        publish(ledger);
    });
}

fn publish(ledger: &Ledger) {
    LISTENING.store(ledger.is_listening(), Relaxed);
    STACKS_ON_CALLER.store(ledger.counts(true) || ledger.follows_inputs(), Relaxed);
    STACKS_ON_OTHERS.store(ledger.counts(false), Relaxed);
}

/// Runs before the allocator serves an event, and returns the block that a resize replaces.
/// A block must leave the ledger now, while no other thread can be given its address.
#[inline(always)]
pub(super) fn before(thread: &Thread, event: Event) -> Option<Block> {
    thread.while_busy(Busy::Recording, || match event {
        Event::Allocate { .. } => None,
        Event::Resize { address, .. } => with_ledger(|ledger| ledger.take(address))?,
        Event::Free { address } => {
            let mut frames = unwind::Frames::new();
            if FOLLOWS_FREES.load(Relaxed) && is_in_call(thread) {
                capture(&mut frames);
            }
            let witness =
                with_ledger(|ledger| ledger.freed(address, thread.is_caller.get(), frames.as_slice()))??;
            if frames.as_slice().is_empty() {
                capture(&mut frames);
            }
            with_ledger(|ledger| ledger.add_witness(witness, frames.as_slice()));
            None
        }
    })
}

/// Runs after the allocator has served an event, and records the block at `address` with its stack.
#[inline(always)]
pub(super) fn after(thread: &Thread, event: Event, replaced: Option<Block>, address: usize) {
    if matches!(event, Event::Free { .. }) {
        return;
    }
    thread.while_busy(Busy::Recording, || {
        let on_caller = thread.is_caller.get();
        let mut frames = unwind::Frames::new();
        // A call may free a block from anywhere.
        if FOLLOWS_FREES.load(Relaxed) || is_in_call(thread) {
            capture(&mut frames);
        }
        let complete = with_ledger(|ledger| {
            ledger.allocated(event, replaced, address, on_caller, frames.as_slice());
            if !ledger.is_listening() {
                publish(ledger);
            }
            ledger.completed_sample()
        });
        if let Some(on_sampled) = complete.flatten() {
            if let Some(trace) = finish() {
                on_sampled(trace);
            }
        }
    });
}

/// Whether the thread's requests belong to a call or to its inputs.
#[inline(always)]
fn is_in_call(thread: &Thread) -> bool {
    if thread.is_caller.get() { &STACKS_ON_CALLER } else { &STACKS_ON_OTHERS }.load(Relaxed)
}

#[inline(always)]
fn capture(frames: &mut unwind::Frames) {
    if WHOLE_STACKS.load(Relaxed) {
        frames.lift_limit();
    }
    unwind::capture(frames);
}

/// Makes `cut` a block of its own, ahead of the unmapping of part of the mapping at `start`.
pub fn split(thread: &Thread, start: usize, cut: Range<usize>) {
    if LISTENING.load(Relaxed) {
        thread.while_busy(Busy::Recording, || with_ledger(|ledger| ledger.split(start, cut)));
    }
}

/// Ends tracing, and returns the encoded trace.
pub(super) fn finish() -> Option<&'static [u8]> {
    LISTENING.store(false, Relaxed);
    let ledger = LEDGER.lock().unwrap_or_else(PoisonError::into_inner).take()?;
    let mut trace = ledger.close().ok()?;
    trace.modules = sys::loaded_modules();
    Some(trace.encode().leak())
}
