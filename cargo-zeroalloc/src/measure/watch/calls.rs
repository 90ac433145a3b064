//! Which of one process's calls of a watched function are measured.

use crate::runner::{Counts, Recording};
use anyhow::{Context, Result};
use zeroalloc_harness::protocol::{Ending, Record, Watch};

pub struct Calls {
    pub counts: Counts,
    /// How many began and count, warm-up included.
    pub begun: u64,
    /// Those that ended in a panic, in order.
    panicked: Vec<u64>,
    /// Whether the journal has a request of one, with its stack.
    pub has_stacks: bool,
}

impl Calls {
    pub fn read(recording: &Recording, index: usize, watch: &Watch) -> Result<Self> {
        let counts =
            *recording.counts.get(index).context("a process watched other functions than it was asked")?;
        let limit = watch.iterations.map_or(u64::MAX, |iterations| counts.warmup.saturating_add(iterations));
        let mut calls =
            Self { counts, begun: counts.begun.min(limit), panicked: Vec::new(), has_stacks: false };
        if calls.begun == 0 {
            return Ok(calls);
        }
        recording.replay(|record| match record {
            Record::Ended(ended) if ended.watch == index as u64 && ended.ending == Ending::Panicked => {
                calls.panicked.push(ended.call);
            }
            Record::Acquired(acquired) => calls.has_stacks |= acquired.watch == index as u64,
            Record::Released(released) => {
                calls.has_stacks |= released.watch == index as u64 && released.stack.is_some()
            }
            _ => {}
        })?;
        calls.panicked.sort_unstable();
        Ok(calls)
    }

    pub fn is_left_out(&self, call: u64) -> bool {
        self.panicked.binary_search(&call).is_ok()
    }

    pub fn left_out(&self) -> u64 {
        self.panicked.len() as u64
    }

    /// How many measured calls came before this one, unless it is warm-up.
    pub fn position(&self, call: u64) -> Option<u64> {
        let panicked_before = |end: u64| self.panicked.partition_point(|&earlier| earlier < end) as u64;
        let warmup = self.counts.warmup;
        Some(call.checked_sub(warmup)? - (panicked_before(call) - panicked_before(warmup)))
    }

    pub fn measured(&self) -> u64 {
        self.position(self.begun).unwrap_or(0)
    }
}
