//! Times batches of calls, with nothing counting.

use crate::wire::{Batch, Outcome, Request, Timer, Times};
use std::time::Instant;

pub(super) struct Stopwatch {
    timer: Timer,
    warmup: u64,
    started: Instant,
    times: Times,
}

impl Stopwatch {
    pub(super) fn new(timer: Timer, request: &Request) -> Self {
        let batches = Vec::with_capacity(request.iterations.div_ceil(timer.batch) as usize);
        let times = Times { batches, empty_picos: empty_reading(), result_needs_drop: false };
        Self { timer, warmup: request.warmup, started: Instant::now(), times }
    }

    /// How many calls from this one on are timed as a whole, if they are.
    pub(super) fn whole_batch(&self, number: u64) -> Option<u64> {
        (!self.timer.clock_per_call && number >= self.warmup).then_some(self.timer.batch)
    }

    #[inline(always)]
    pub(super) fn start(&mut self) {
        self.started = Instant::now();
    }

    /// Ends a stretch of so many measured calls.
    #[inline(always)]
    pub(super) fn stop(&mut self, calls: u64) {
        let nanos = self.started.elapsed().as_nanos() as u64;
        match self.times.batches.last_mut().filter(|batch| batch.calls < self.timer.batch) {
            Some(batch) => *batch = Batch { calls: batch.calls + calls, nanos: batch.nanos + nanos },
            None => self.times.batches.push(Batch { calls, nanos }),
        }
    }

    #[inline(always)]
    pub(super) fn stop_call(&mut self, number: u64, result_needs_drop: bool) {
        if number >= self.warmup {
            self.stop(1);
        }
        self.times.result_needs_drop = result_needs_drop;
    }

    pub(super) fn finish(&mut self) -> Outcome {
        Outcome::Timed(self.times.clone())
    }
}

/// What the clock shows for no work at all, in picoseconds. Sums see through a coarse clock, and
/// their median through interruptions.
fn empty_reading() -> u64 {
    const READINGS: u64 = 50;
    let mut sums =
        [0; 15].map(|_| (0..READINGS).map(|_| Instant::now().elapsed().as_nanos() as u64).sum::<u64>());
    sums.sort_unstable();
    1000 * sums[sums.len() / 2] / READINGS
}
