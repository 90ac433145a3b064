//! Follows the calls of watched functions, on any thread, and charges requests to those that are open.
//!
//! Each thread has a list of its open calls, which lives in their stack frames. A call that asks nothing of
//! the allocator takes no lock, and leaves only a count behind.

mod blocks;
mod counters;
mod driver_calls;
mod journal;
mod requests;
mod shortcuts;

pub(super) use blocks::Block;
pub use driver_calls::{name_driver_function, record_driver_call};

use super::ledger::WordMap;
use super::tracer::Mark;
use super::{Busy, Thread};
use crate::protocol::{self, Count, Ended, Ending, Nested, Process, Record, Tally, Watching};
use crate::sys;
use blocks::Blocks;
use counters::Row;
use std::cell::Cell;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// How long a process that has begun all its `iterations` waits for the open ones to end.
const PATIENCE: Duration = Duration::from_secs(1);

static WATCHER: OnceLock<Watcher> = OnceLock::new();

/// What to watch, and where the results go.
pub struct WatchSetup<'a> {
    pub watching: &'a Watching,
    pub process: &'a Process,
    pub folder: &'a Path,
    /// With a snippet, the number of its warm-up calls. Its [`Mark`]s then say which calls are measured.
    pub snippet_warmup: Option<u64>,
    /// Ends the process once a watch has had its `iterations`.
    pub on_enough: fn() -> !,
}

/// The static in one watched function.
pub struct Watchpoint {
    function: u64,
    /// The index of its watch, which is out of range if no entry asked for it.
    watch: AtomicUsize,
    /// That watch, once [`Call::try_enter`] can begin its calls.
    shortcut: AtomicPtr<Watch>,
    /// Some of the functions that the journal already has it inside.
    known_outers: [AtomicU64; Self::KNOWN_OUTERS],
}

impl Watchpoint {
    const KNOWN_OUTERS: usize = 8;
    const UNRESOLVED: usize = usize::MAX;
    /// Stands for an outer function where there is none. No function has this id.
    const OUTERMOST: u64 = 0;

    pub const fn new(function: u64) -> Self {
        #[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
        const UNKNOWN: AtomicU64 = AtomicU64::new(u64::MAX);
        Self {
            function,
            watch: AtomicUsize::new(Self::UNRESOLVED),
            shortcut: AtomicPtr::new(std::ptr::null_mut()),
            known_outers: [UNKNOWN; Self::KNOWN_OUTERS],
        }
    }
}

/// One call of a watched function.
pub struct Call {
    /// Set from the call's beginning to its end, if it is one that counts.
    watch: Cell<Option<&'static Watch>>,
    /// The next in its thread's list, while it is in that list.
    outer: Cell<*const Call>,
    is_listed: Cell<bool>,
    is_in_journal: Cell<bool>,
    function: Cell<u64>,
    /// Counted from 0, warm-up included.
    number: Cell<u64>,
    /// What it did past the sample.
    untraced: Cell<Option<Tally>>,
}

impl Call {
    #[allow(clippy::new_without_default)] // Only generated code makes one.
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            watch: Cell::new(None),
            outer: Cell::new(std::ptr::null()),
            is_listed: Cell::new(false),
            is_in_journal: Cell::new(false),
            function: Cell::new(0),
            number: Cell::new(0),
            untraced: Cell::new(None),
        }
    }

    fn is_of(&self, watch: &Watch) -> bool {
        self.watch.get().is_some_and(|own| std::ptr::eq(own, watch))
    }
}

/// One entry's state.
struct Watch {
    index: usize,
    asked: protocol::Watch,
    row: Row,
    /// Whether nothing depends on how many calls have ended, so that each is spared that count.
    is_plain: bool,
    /// How many more requests of each kind go in the journal.
    room_for_allocs: AtomicU64,
    room_for_frees: AtomicU64,
    /// How many of its calls are open, where other threads count.
    open_calls: AtomicU64,
}

impl Watch {
    /// Its place in a set of the watches that take stacks.
    fn bit(&self) -> u64 {
        1u64.checked_shl(self.index as u32).unwrap_or(0)
    }

    /// Whether a call's untraced requests are counted before it ends. A watch without stacks is spared that.
    fn keeps_pending(&self, call: u64) -> bool {
        self.asked.sample != Some(0) && call >= self.row.get(Count::Warmup)
    }

    #[inline(always)]
    fn counts_ends(&self) -> bool {
        !self.is_plain || self.row.get(Count::Ended) == 0
    }

    fn start_sample(&self) {
        for room in [&self.room_for_allocs, &self.room_for_frees] {
            room.store(self.asked.sample.unwrap_or(u64::MAX), Relaxed);
        }
    }
}

/// Where a harness binary's snippets have got to. Any other program is always `InCall`.
#[derive(Clone, Copy)]
enum Phase {
    Setup,
    /// Only other threads' calls count.
    BetweenCalls,
    InCall,
}

pub(super) struct Watcher {
    watches: Vec<Watch>,
    watch_of_function: WordMap<u64, usize>,
    /// The indices of the watches for which other threads count.
    of_all_threads: Vec<usize>,
    asked: Watching,
    snippet_warmup: Option<u64>,
    on_enough: fn() -> !,
    phase: AtomicU8,
    is_libtest: bool,
    has_test_thread: AtomicBool,
    /// When the first call past a watch's `iterations` began.
    first_spare_call: OnceLock<Instant>,
    /// The set of watches that have begun no measured call.
    unmeasured: AtomicU64,
    /// A child of `fork` shares the counters, and keeps off the journal and its lock.
    is_forked: AtomicBool,
    /// Whether `blocks` holds any, for threads to read without its lock.
    has_blocks: AtomicBool,
    blocks: Mutex<Blocks>,
}

#[inline(always)]
pub(super) fn active() -> Option<&'static Watcher> {
    WATCHER.get()
}

/// Says whether the files could be made. A second copy of the harness, in a plug-in, finds it started.
pub(super) fn start(setup: &WatchSetup<'_>) -> bool {
    extern "C" fn note_fork() {
        active().into_iter().for_each(|watcher| watcher.is_forked.store(true, Relaxed));
    }
    if active().is_some() {
        return true;
    }
    let Ok(watcher) = Watcher::new(setup) else { return false };
    WATCHER.get_or_init(|| watcher);
    sys::run_in_forked_children(note_fork);
    true
}

/// The calls that are open on a thread, innermost first.
fn open_calls(thread: &Thread) -> impl Iterator<Item = &Call> {
    // SAFETY: a call is in the list only while its window borrows it, further up this thread's stack.
    let at = |call: *const Call| unsafe { call.as_ref() };
    std::iter::successors(at(thread.innermost.get()), move |call| at(call.outer.get()))
}

impl Watcher {
    fn new(setup: &WatchSetup<'_>) -> std::io::Result<Self> {
        let asked = setup.watching;
        let rows = counters::create(setup.folder, asked.watches.len())?;
        let (mut watches, mut watch_of_function) = (Vec::new(), WordMap::default());
        for (index, (asked, row)) in asked.watches.iter().zip(rows).enumerate() {
            row.set(Count::Warmup, if setup.snippet_warmup.is_some() { u64::MAX } else { asked.warmup });
            watch_of_function.extend(asked.functions.iter().map(|&function| (function, index)));
            watches.push(Watch {
                index,
                asked: asked.clone(),
                row,
                is_plain: asked.iterations.is_none() && asked.sample != Some(0),
                room_for_allocs: AtomicU64::new(0),
                room_for_frees: AtomicU64::new(0),
                open_calls: AtomicU64::new(0),
            });
        }
        watches.iter().for_each(Watch::start_sample);
        let mut blocks = Blocks::new(setup.folder, asked.needs_every_frame);
        blocks.journal.append(&Record::Started(setup.process.clone()))?;
        let of_all_threads = watches.iter().filter(|watch| watch.asked.all_threads);
        Ok(Self {
            of_all_threads: of_all_threads.map(|watch| watch.index).collect(),
            unmeasured: AtomicU64::new(watches.iter().fold(0, |set, watch| set | watch.bit())),
            watches,
            watch_of_function,
            asked: asked.clone(),
            snippet_warmup: setup.snippet_warmup,
            on_enough: setup.on_enough,
            phase: AtomicU8::new(setup.snippet_warmup.map_or(Phase::InCall, |_| Phase::Setup) as u8),
            is_libtest: asked.libtest_executable.as_ref() == Some(&setup.process.executable),
            has_test_thread: AtomicBool::new(false),
            first_spare_call: OnceLock::new(),
            is_forked: AtomicBool::new(false),
            has_blocks: AtomicBool::new(false),
            blocks: Mutex::new(blocks),
        })
    }

    /// Follows a harness binary's loop of calls.
    pub(super) fn mark(&self, mark: Mark) {
        match mark {
            Mark::Open(number) => {
                if Some(number) == self.snippet_warmup {
                    for Watch { row, .. } in &self.watches {
                        row.set(Count::Warmup, row.get(Count::Begun));
                    }
                }
                self.phase.store(Phase::InCall as u8, Relaxed);
            }
            Mark::Close if self.phase.load(Relaxed) == Phase::InCall as u8 => {
                self.phase.store(Phase::BetweenCalls as u8, Relaxed);
            }
            Mark::Close | Mark::Prepare(_) | Mark::Rest => {}
        }
    }

    /// Begins a call, or goes on with a future's.
    #[inline(always)]
    pub(super) fn enter(&'static self, thread: &Thread, point: &Watchpoint, call: &Call) {
        let phase = self.phase.load(Relaxed);
        if phase != Phase::InCall as u8 && (phase == Phase::Setup as u8 || thread.is_caller.get()) {
            return;
        }
        let outer = open_calls(thread).next().map_or(Watchpoint::OUTERMOST, |outer| outer.function.get());
        if point.known_outers[outer as usize % Watchpoint::KNOWN_OUTERS].load(Relaxed) != outer {
            self.introduce(thread, point, outer);
        }
        let Some(watch) = self.watches.get(self.watch_of(point)) else { return };
        // A recursive function's call is the outermost one.
        if open_calls(thread).any(|open| open.is_of(watch)) {
            return;
        }
        if thread.busy() != Busy::No {
            watch.row.set(Count::InAllocator, 1);
        }
        // What a long-lived future does after the warm-up is a call of its own.
        if call.watch.get().is_some() && self.has_outlived_warmup(watch, call) {
            self.leave(thread, call, Ending::Returned);
            call.is_in_journal.set(false);
            call.untraced.set(None);
        }
        if call.watch.get().is_none() && !self.begin(watch, call) {
            return self.pass_spare_call(thread, point);
        }
        if outer == Watchpoint::OUTERMOST {
            self.offer_shortcut(point, watch, call);
        }
        call.function.set(point.function);
        call.outer.set(thread.innermost.replace(call));
        call.is_listed.set(true);
        if watch.asked.all_threads {
            thread.is_driver.set(true);
            watch.open_calls.fetch_add(1, Relaxed);
        }
    }

    #[inline(always)]
    fn watch_of(&self, point: &Watchpoint) -> usize {
        let mut index = point.watch.load(Relaxed);
        if index == Watchpoint::UNRESOLVED {
            index = self.watch_of_function.get(&point.function).copied().unwrap_or(self.watches.len());
            point.watch.store(index, Relaxed);
        }
        index
    }

    /// Notes that a function was called inside another.
    #[cold]
    fn introduce(&self, thread: &Thread, point: &Watchpoint, outer: u64) {
        point.known_outers[outer as usize % Watchpoint::KNOWN_OUTERS].store(outer, Relaxed);
        let nested =
            Nested { inner: point.function, outer: (outer != Watchpoint::OUTERMOST).then_some(outer) };
        self.with_blocks(thread, |blocks| blocks.nested(nested));
    }

    fn has_outlived_warmup(&self, watch: &Watch, call: &Call) -> bool {
        let warmup = watch.row.get(Count::Warmup);
        let is_over = match self.snippet_warmup {
            Some(_) => warmup != u64::MAX,
            None => watch.row.get(Count::Begun) > warmup,
        };
        is_over && call.number.get() < warmup
    }

    /// Meets a call past `iterations`. An earlier one is still open, and may stay so for ever.
    #[cold]
    fn pass_spare_call(&self, thread: &Thread, point: &Watchpoint) {
        point.shortcut.store(std::ptr::null_mut(), Relaxed);
        if self.first_spare_call.get_or_init(Instant::now).elapsed() > PATIENCE {
            self.stop(thread);
        }
    }

    fn stop(&self, thread: &Thread) {
        // The program's own allocator may be refusing requests here.
        thread.while_busy(Busy::Recording, || (self.on_enough)());
    }

    /// Gives the call its number, and says whether it is one that counts.
    #[inline(always)]
    fn begin(&self, watch: &'static Watch, call: &Call) -> bool {
        let number = watch.row.add(Count::Begun, 1);
        match number.checked_sub(watch.row.get(Count::Warmup)) {
            Some(0) => {
                self.unmeasured.fetch_and(!watch.bit(), Relaxed);
                watch.start_sample();
            }
            Some(measured) if watch.asked.iterations.is_some_and(|limit| measured >= limit) => return false,
            _ => {}
        }
        call.watch.set(Some(watch));
        call.number.set(number);
        true
    }

    #[inline(always)]
    pub(super) fn leave(&self, thread: &Thread, call: &Call, ending: Ending) {
        let Some(watch) = call.watch.get() else { return };
        if call.is_listed.replace(false) {
            unlist(thread, call);
            if watch.asked.all_threads {
                watch.open_calls.fetch_sub(1, Relaxed);
            }
        }
        if ending == Ending::Suspended {
            return;
        }
        call.watch.set(None);
        let is_clean = !call.is_in_journal.get() && call.untraced.get().is_none();
        if !is_clean || watch.counts_ends() || ending == Ending::Panicked {
            self.end(thread, watch, call, ending);
        }
    }

    #[inline(never)]
    fn end(&self, thread: &Thread, watch: &Watch, call: &Call, ending: Ending) {
        let (number, untraced) = (call.number.get(), call.untraced.get());
        let is_measured = number >= watch.row.get(Count::Warmup);
        let needs_record = call.is_in_journal.get() || ending == Ending::Panicked;
        if needs_record && !self.is_forked.load(Relaxed) {
            let untraced = untraced.unwrap_or_default();
            let ended = Ended { watch: watch.index as u64, call: number, ending, untraced };
            self.with_blocks(thread, |blocks| blocks.journal.append(&Record::Ended(ended)));
        } else if let Some(tally) = untraced {
            watch.row.add_call(tally, is_measured);
        }
        if let (Some(tally), true) = (untraced, watch.keeps_pending(number)) {
            watch.row.add_pending(Tally::default() - tally);
        }
        if is_measured
            && watch.counts_ends()
            && Some(watch.row.add(Count::Ended, 1) + 1) == watch.asked.iterations
        {
            self.stop(thread);
        }
    }

    /// Works under the lock. If the journal cannot be written, the counters say so.
    fn with_blocks<R>(
        &self,
        thread: &Thread,
        work: impl FnOnce(&mut Blocks) -> std::io::Result<R>,
    ) -> Option<R> {
        if self.is_forked.load(Relaxed) {
            return None;
        }
        thread.while_busy(Busy::Recording, || {
            let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
            let result = work(&mut blocks).ok();
            self.has_blocks.store(!blocks.is_empty(), Relaxed);
            if result.is_none() {
                self.watches.iter().for_each(|watch| watch.row.set(Count::Lost, 1));
            }
            result
        })
    }
}

#[inline(always)]
fn unlist(thread: &Thread, call: &Call) {
    if std::ptr::eq(thread.innermost.get(), call) {
        thread.innermost.set(call.outer.get());
    } else {
        unlist_out_of_order(thread, call);
    }
}

/// Coroutines with stacks of their own can end their calls in any order.
#[cold]
fn unlist_out_of_order(thread: &Thread, call: &Call) {
    let Some(inner) = open_calls(thread).find(|inner| std::ptr::eq(inner.outer.get(), call)) else {
        // Another thread's list still points to the call.
        eprintln!(
            "a watched call began on one thread and ended on another; watch a function that does not yield"
        );
        std::process::abort();
    };
    inner.outer.set(call.outer.get());
}
