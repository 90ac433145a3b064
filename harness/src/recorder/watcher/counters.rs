//! The mapped rows of counters, which outlive any kind of death.

use crate::protocol::{Count, Tally, COUNTERS_FILE};
use crate::sys::SharedFile;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One watch's counters.
#[derive(Clone, Copy)]
pub(super) struct Row(&'static [AtomicU64; Count::WORDS]);

pub(super) fn create(folder: &Path, rows: usize) -> io::Result<Vec<Row>> {
    let file = SharedFile::create(&folder.join(COUNTERS_FILE), rows.max(1) * Count::WORDS)?;
    let words = Box::leak(Box::new(file)).words();
    Ok(words.chunks_exact(Count::WORDS).flat_map(TryInto::try_into).map(Row).collect())
}

impl Row {
    #[inline(always)]
    pub(super) fn get(self, count: Count) -> u64 {
        self.0[count as usize].load(Relaxed)
    }

    pub(super) fn set(self, count: Count, value: u64) {
        self.0[count as usize].store(value, Relaxed);
    }

    /// Returns the count from before.
    #[inline(always)]
    pub(super) fn add(self, count: Count, by: u64) -> u64 {
        self.0[count as usize].fetch_add(by, Relaxed)
    }

    /// Adds to the pending requests. A negative tally wraps, and so takes away.
    pub(super) fn add_pending(self, Tally { allocs, reallocs, bytes, frees }: Tally) {
        for (offset, figure) in [allocs, reallocs, bytes, frees].into_iter().enumerate() {
            if figure != 0 {
                self.0[Count::Pending as usize + offset].fetch_add(figure, Relaxed);
            }
        }
    }

    /// Adds a call that has no record in the journal.
    pub(super) fn add_call(self, Tally { allocs, reallocs, bytes, frees }: Tally, is_measured: bool) {
        if !is_measured {
            self.add(Count::WarmupAllocs, allocs);
            return;
        }
        self.add(Count::AllocatingCalls, u64::from(allocs > 0));
        for (offset, figure) in [allocs, reallocs, bytes, frees].into_iter().enumerate() {
            if figure > 0 {
                self.0[Count::Total as usize + offset].fetch_add(figure, Relaxed);
                self.0[Count::Max as usize + offset].fetch_max(figure, Relaxed);
            }
        }
    }
}
