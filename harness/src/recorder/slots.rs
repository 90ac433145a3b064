//! One running tally per thread, each on cache lines of its own.

use super::{Event, EventKind};
use crate::protocol::Tally;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The number of slots. Any further threads share the last one. The calling thread claims its own
/// before any other exists.
pub const SLOTS: usize = 512;

/// The counters of one slot.
#[repr(align(128))]
struct Cells {
    /// The number of events, indexed by [`EventKind`].
    events: [AtomicU64; EventKind::COUNT],
    /// The bytes that allocations and reallocations asked for.
    bytes: AtomicU64,
}

#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const ZERO: AtomicU64 = AtomicU64::new(0);
#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const UNUSED: Cells = Cells { events: [ZERO; EventKind::COUNT], bytes: ZERO };

static CELLS: [Cells; SLOTS] = [UNUSED; SLOTS];
static CLAIMS: AtomicUsize = AtomicUsize::new(0);

/// The place of one thread's tally.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot(usize);

impl Slot {
    #[cold]
    pub(super) fn claim() -> Self {
        Self(CLAIMS.fetch_add(1, Relaxed).min(SLOTS - 1))
    }

    pub(super) fn claimed() -> impl Iterator<Item = Self> {
        (0..CLAIMS.load(Relaxed).min(SLOTS)).map(Self)
    }

    /// The slot with this index. The remainder spares each use a bounds check.
    #[inline(always)]
    pub(super) fn at(index: usize) -> Self {
        Self(index % SLOTS)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn add(self, event: Event) {
        self.raise(&CELLS[self.0].events[event.kind() as usize], 1);
        if let Event::Allocate { size, .. } | Event::Resize { size, .. } = event {
            self.add_bytes(size);
        }
    }

    #[inline(always)]
    pub fn add_bytes(self, bytes: usize) {
        self.raise(&CELLS[self.0].bytes, bytes as u64);
    }

    /// Adds to one counter. Only the shared slot has several writers, and needs a locked instruction.
    #[inline(always)]
    fn raise(self, cell: &AtomicU64, by: u64) {
        if self.0 == SLOTS - 1 {
            cell.fetch_add(by, Relaxed);
        } else {
            cell.store(cell.load(Relaxed).wrapping_add(by), Relaxed);
        }
    }

    pub fn read(self) -> Tally {
        let cells = &CELLS[self.0];
        let count = |kind: EventKind| cells.events[kind as usize].load(Relaxed);
        let reallocs = count(EventKind::Resize);
        Tally {
            allocs: count(EventKind::Allocate) + reallocs,
            reallocs,
            bytes: cells.bytes.load(Relaxed),
            frees: count(EventKind::Free),
        }
    }
}
