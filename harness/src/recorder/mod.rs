//! Tallies allocation events for each thread, and in a traced process their stacks and lifetimes.
//!
//! This code runs inside the allocator. It takes no lock while it only counts, and whatever it
//! allocates while it traces is kept out of the counts by [`Busy`]. It knows nothing of who reads
//! the tallies, and counts from a process's first allocation.

mod ledger;
pub mod seeds;
pub mod sequences;
mod slots;
mod syscalls;
pub mod tracer;
pub mod watcher;

pub use crate::protocol::Origin;
pub use ledger::{Holding, Unit};
pub use slots::{Slot, SLOTS};

use crate::protocol::{Ending, Tally};
use std::cell::Cell;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{compiler_fence, AtomicBool};
use tracer::TraceSetup;
use watcher::{Call, WatchSetup, Watchpoint};

/// Whether the tracer or the watcher wants to hear of events. A process has at most one of them.
static LISTENING: AtomicBool = AtomicBool::new(false);

/// One request to an allocator.
#[derive(Clone, Copy)]
pub enum Event {
    Allocate { size: usize, origin: Origin },
    Resize { address: usize, size: usize, origin: Origin },
    Free { address: usize },
}

/// An [`Event`] without its details, as an index into a thread's counters.
#[derive(Clone, Copy)]
enum EventKind {
    Allocate,
    Resize,
    Free,
}

impl EventKind {
    const COUNT: usize = 3;
}

impl Event {
    #[inline(always)]
    fn kind(self) -> EventKind {
        match self {
            Self::Allocate { .. } => EventKind::Allocate,
            Self::Resize { .. } => EventKind::Resize,
            Self::Free { .. } => EventKind::Free,
        }
    }
}

/// Why a thread's events are not the program's own just now.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Busy {
    No = 0,
    /// It is serving a request, which counts once whatever it does underneath.
    Allocating,
    /// It is at work on the recorder's own tables.
    Recording,
}

/// One thread's state. All zero bytes are its initial value.
#[repr(C)]
pub struct Thread {
    /// The slot's index plus one, or 0 before the thread's first event.
    slot: Cell<u32>,
    busy: Cell<Busy>,
    /// Whether it runs a harness binary's snippets, or is a watched program's main thread.
    is_caller: Cell<bool>,
    /// Whether it is a test's own thread, or has called a watched function. What it does between calls is then
    /// no work that a call has left behind.
    is_driver: Cell<bool>,
    /// The head of its list of watched calls.
    innermost: Cell<*const Call>,
}

impl Thread {
    const fn new() -> Self {
        Self {
            slot: Cell::new(0),
            busy: Cell::new(Busy::No),
            is_caller: Cell::new(false),
            is_driver: Cell::new(false),
            innermost: Cell::new(std::ptr::null()),
        }
    }
    #[inline(always)]
    pub fn busy(&self) -> Busy {
        self.busy.get()
    }

    #[inline(always)]
    pub fn while_busy<R>(&self, busy: Busy, work: impl FnOnce() -> R) -> R {
        let before = self.busy.replace(busy);
        // The handler of a system call's trap reads the state too.
        compiler_fence(SeqCst);
        let result = work();
        compiler_fence(SeqCst);
        self.busy.set(before);
        result
    }

    #[inline(always)]
    fn slot(&self) -> Slot {
        if self.slot.get() == 0 {
            self.slot.set(Slot::claim().index() as u32 + 1);
        }
        Slot::at(self.slot.get() as usize - 1)
    }

    /// Its slot, if it has one already and shares it with no other thread.
    #[inline(always)]
    fn own_slot(&self) -> Option<Slot> {
        let index = self.slot.get().wrapping_sub(1) as usize;
        (index < SLOTS - 1).then(|| Slot::at(index))
    }
}

/// How one counter keeps its state. The defaults suit a counter that is linked into the binary.
pub trait Counter: 'static {
    /// Whether it stands in front of `getrandom`.
    const FIXES_SEEDS: bool = false;

    #[inline(always)]
    fn with_thread<R>(work: impl FnOnce(&Thread) -> R) -> R {
        // A constant with no destructor: reading it never allocates, and works while a thread ends.
        crate::sys::thread_local! {
            static THREAD: Thread = const { Thread::new() };
        }
        // Only the address is taken inside `with`, which the compiler may decline to inline.
        let thread = THREAD.with(|thread| thread as *const Thread);
        // SAFETY: the thread's own storage outlives this call.
        work(unsafe { &*thread })
    }

    #[inline(always)]
    fn add(slot: Slot, event: Event) {
        slot.add(event);
    }

    fn read(slot: Slot) -> Tally {
        slot.read()
    }
}

/// The counter of a process where only [`crate::Wrapped`] reports events.
pub enum Plain {}

impl Counter for Plain {}

/// Runs `perform`, which serves the event and returns the block. It is told the slot when the event counts.
#[inline(always)]
pub fn observe<C: Counter>(event: Event, perform: impl FnOnce(Option<Slot>) -> *mut u8) -> *mut u8 {
    C::with_thread(
        #[inline(always)]
        |thread| {
            if thread.busy() != Busy::No {
                return perform(None);
            }
            let slot = thread.slot();
            C::add(slot, event);
            let replaced = LISTENING.load(Relaxed).then(|| before(thread, event));
            thread.busy.set(Busy::Allocating);
            let block = perform(Some(slot));
            thread.busy.set(Busy::No);
            if let Some(replaced) = replaced {
                after(thread, event, replaced, block as usize);
            }
            block
        },
    )
}

/// Counts the event if nothing more is wanted of it, and says whether it did. Otherwise it is for [`observe`].
///
/// Nothing guards what follows, so the request must go to an allocator that comes back to no hook.
#[inline(always)]
pub fn only_count<C: Counter>(event: Event) -> bool {
    C::with_thread(
        #[inline(always)]
        |thread| {
            let is_plain = thread.busy() == Busy::No && !LISTENING.load(Relaxed);
            let Some(slot) = thread.own_slot().filter(|_| is_plain) else { return false };
            C::add(slot, event);
            true
        },
    )
}

/// The block that an event frees or resizes, as the one who listens knew it.
enum Replaced {
    Traced(Option<ledger::Block>),
    Watched(&'static watcher::Watcher, Option<watcher::Block>),
}

#[cold]
#[inline(never)]
fn before(thread: &Thread, event: Event) -> Replaced {
    match watcher::active() {
        Some(watcher) => Replaced::Watched(watcher, watcher.before(thread, event)),
        None => Replaced::Traced(tracer::before(thread, event)),
    }
}

#[cold]
#[inline(never)]
fn after(thread: &Thread, event: Event, replaced: Replaced, address: usize) {
    match replaced {
        Replaced::Watched(watcher, block) => watcher.after(thread, event, block, address),
        Replaced::Traced(block) => tracer::after(thread, event, block, address),
    }
}

/// The interface to a recorder, which may live in a preloaded library. No owned memory crosses it,
/// because the two sides may have different allocators.
pub trait Recorder: Sync {
    fn busy(&self) -> Busy;
    fn observe(&self, event: Event, perform: &mut dyn FnMut() -> *mut u8) -> *mut u8;
    /// The running tally of the thread that asks.
    fn caller(&self) -> Tally;
    /// The running tally of every other thread, past and present.
    fn others(&self) -> Tally;
    /// Lets the requests of the thread that asks pass uncounted from now on.
    fn stop_counting_caller(&self);
    /// Starts to keep stacks and lifetimes, and takes the thread that asks for the calling thread.
    fn start_trace(&self, setup: &TraceSetup<'_>);
    /// Tells the trace, the watcher and the log of system calls where one call ends or the next begins.
    fn mark(&self, mark: tracer::Mark);
    /// The encoded [`crate::protocol::Trace`], or nothing if the calls file could not be written.
    fn finish_trace(&self) -> Option<&'static [u8]>;
    /// Starts to follow the calls of watched functions, and says whether it could.
    fn start_watching(&self, setup: &WatchSetup<'_>) -> bool;
    /// Fixes the keys of the hashers that are made from now on, and says whether it could.
    fn fix_seeds(&self, seed: u64) -> bool;
    fn has_drawn_seed(&self) -> bool;
    /// Starts to log system calls, after any watching, and says whether it could make its files in the folder.
    fn count_syscalls(&self, folder: &Path, all_threads: bool) -> bool;
    /// Makes sure that the system calls of the thread that asks are seen, if any are.
    fn count_syscalls_of_caller(&self);
    /// The state of the thread that asks, which lasts as long as that thread.
    fn thread(&self) -> *const Thread;
    /// Opens a watched call, or a further poll of it, on the thread that asks.
    fn enter(&self, point: &Watchpoint, call: &Call);
    fn leave(&self, call: &Call, ending: Ending);
}

impl dyn Recorder {
    /// Does work of the harness's own, whose requests and system calls never count.
    pub fn uncounted<R>(&self, work: impl FnOnce() -> R) -> R {
        // SAFETY: a thread's state lasts as long as the thread.
        unsafe { &*self.thread() }.while_busy(Busy::Recording, work)
    }
}

/// The [`Recorder`] over the counter `C`.
pub struct Recording<C>(PhantomData<fn() -> C>);

impl<C: Counter> Recording<C> {
    pub const RECORDER: &'static dyn Recorder = &Self(PhantomData);
}

impl<C: Counter> Recorder for Recording<C> {
    fn busy(&self) -> Busy {
        C::with_thread(Thread::busy)
    }

    fn observe(&self, event: Event, perform: &mut dyn FnMut() -> *mut u8) -> *mut u8 {
        observe::<C>(event, |_| perform())
    }

    fn caller(&self) -> Tally {
        C::read(C::with_thread(Thread::slot))
    }

    fn others(&self) -> Tally {
        let own = C::with_thread(Thread::slot);
        Slot::claimed().filter(|&slot| slot != own).map(C::read).fold(Tally::default(), Tally::wrapping_add)
    }

    fn stop_counting_caller(&self) {
        C::with_thread(|thread| thread.busy.set(Busy::Allocating));
    }

    fn start_trace(&self, setup: &TraceSetup<'_>) {
        C::with_thread(|thread| {
            thread.is_caller.set(true);
            thread.while_busy(Busy::Recording, || tracer::start(setup));
        });
    }

    fn mark(&self, mark: tracer::Mark) {
        syscalls::mark(mark);
        match watcher::active() {
            Some(watcher) => watcher.mark(mark),
            None => C::with_thread(|thread| thread.while_busy(Busy::Recording, || tracer::mark(mark))),
        }
    }

    fn finish_trace(&self) -> Option<&'static [u8]> {
        C::with_thread(|thread| thread.while_busy(Busy::Recording, tracer::finish))
    }

    fn start_watching(&self, setup: &WatchSetup<'_>) -> bool {
        C::with_thread(|thread| {
            if watcher::active().is_none() {
                thread.is_caller.set(true);
            }
            let has_started = thread.while_busy(Busy::Recording, || watcher::start(setup));
            LISTENING.store(has_started, Relaxed);
            has_started
        })
    }

    fn fix_seeds(&self, seed: u64) -> bool {
        C::with_thread(|thread| thread.while_busy(Busy::Recording, || seeds::fix(seed)));
        C::FIXES_SEEDS
    }

    fn has_drawn_seed(&self) -> bool {
        seeds::is_drawn()
    }

    fn count_syscalls(&self, folder: &Path, all_threads: bool) -> bool {
        C::with_thread(|thread| {
            if watcher::active().is_none() {
                thread.is_caller.set(true);
            }
            thread.while_busy(Busy::Recording, || syscalls::start::<C>(folder, all_threads))
        })
    }

    fn count_syscalls_of_caller(&self) {
        crate::sys::intercept_on_this_thread();
    }

    fn thread(&self) -> *const Thread {
        C::with_thread(|thread| thread as *const Thread)
    }

    fn enter(&self, point: &Watchpoint, call: &Call) {
        if let Some(watcher) = watcher::active() {
            C::with_thread(
                #[inline(always)]
                |thread| watcher.enter(thread, point, call),
            );
        }
    }

    fn leave(&self, call: &Call, ending: Ending) {
        if let Some(watcher) = watcher::active() {
            C::with_thread(
                #[inline(always)]
                |thread| watcher.leave(thread, call, ending),
            );
        }
    }
}
