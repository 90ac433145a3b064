//! One running tally per thread, each on cache lines of its own.

use super::Event;
use crate::protocol::Tally;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Threads beyond this many share the last slot. The calling thread claims one before any other exists.
pub const SLOTS: usize = 512;

#[repr(align(128))]
struct Cells {
    fresh: AtomicU64,
    resized: AtomicU64,
    bytes: AtomicU64,
    frees: AtomicU64,
}

#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const UNUSED: Cells = Cells {
    fresh: AtomicU64::new(0),
    resized: AtomicU64::new(0),
    bytes: AtomicU64::new(0),
    frees: AtomicU64::new(0),
};

static CELLS: [Cells; SLOTS] = [UNUSED; SLOTS];
static CLAIMS: AtomicUsize = AtomicUsize::new(0);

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
        let cells = &CELLS[self.0];
        match event {
            Event::Allocate { size, .. } => {
                self.raise(&cells.fresh, 1);
                self.add_bytes(size);
            }
            Event::Resize { size, .. } => {
                self.raise(&cells.resized, 1);
                self.add_bytes(size);
            }
            Event::Free { .. } => self.raise(&cells.frees, 1),
        }
    }

    #[inline(always)]
    pub fn add_bytes(self, bytes: usize) {
        self.raise(&CELLS[self.0].bytes, bytes as u64);
    }

    /// A slot with one writer needs no locked instruction.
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
        let reallocs = cells.resized.load(Relaxed);
        Tally {
            allocs: cells.fresh.load(Relaxed) + reallocs,
            reallocs,
            bytes: cells.bytes.load(Relaxed),
            frees: cells.frees.load(Relaxed),
        }
    }
}
