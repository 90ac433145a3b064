//! Follows the calls of watched functions, on any thread, and charges requests to those that are open.
//!
//! Each thread has a list of its open calls, which lives in their stack frames. A call that asks nothing of
//! the allocator takes no lock, and leaves only a count behind.

mod blocks;
mod calls;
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
use crate::protocol::{self, Count, Process, Record, Tally, Watching};
use crate::sys;
use blocks::Blocks;
use counters::Row;
use std::cell::Cell;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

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
    /// How many more frees of its own blocks get a stack, to show where those blocks go.
    room_for_witnesses: AtomicU64,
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
        const WITNESSES: u64 = 1000;
        self.room_for_witnesses.store(WITNESSES, Relaxed);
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
    sys::unwind::check();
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
                room_for_witnesses: AtomicU64::new(0),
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
            is_libtest: asked
                .libtest_executable
                .as_ref()
                .is_some_and(|path| sys::is_same_file(path, &setup.process.executable)),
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
