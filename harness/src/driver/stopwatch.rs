//! Times batches of calls, with nothing counting.

use super::device::{self, Probe};
use crate::protocol::{Batch, Outcome, Request, Timer, Times};
use std::time::Instant;

pub(super) struct Stopwatch {
    timer: Timer,
    warmup: u64,
    probe: Option<&'static dyn Probe>,
    started: Instant,
    times: Times,
}

impl Stopwatch {
    pub(super) fn new(timer: Timer, request: &Request, probe: Option<&'static dyn Probe>) -> Self {
        let batches = Vec::with_capacity(request.iterations.div_ceil(timer.batch) as usize);
        let times = Times { batches, empty_picos: empty_reading(), result_needs_drop: false };
        Self { timer, warmup: request.warmup, probe, started: Instant::now(), times }
    }

    /// How many calls from this one on are timed as a whole, if they are.
    pub(super) fn whole_batch(&self, number: u64) -> Option<u64> {
        (!self.timer.clock_per_call && number >= self.warmup).then_some(self.timer.batch)
    }

    #[inline(always)]
    pub(super) fn start(&mut self) {
        self.wait_for_device();
        self.started = Instant::now();
    }

    #[inline(always)]
    fn wait_for_device(&self) {
        if let Some(probe) = self.probe {
            probe.wait();
        }
    }

    /// Ends a stretch of so many measured calls.
    #[inline(always)]
    pub(super) fn stop(&mut self, calls: u64) {
        self.wait_for_device();
        let nanos = self.started.elapsed().as_nanos() as u64;
        match self.times.batches.last_mut() {
            Some(batch) if batch.calls < self.timer.batch => {
                batch.calls += calls;
                batch.nanos += nanos;
            }
            _ => self.times.batches.push(Batch { calls, nanos }),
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
        if let Some(probe) = self.probe {
            device::finish(probe);
        }
        Outcome::Timed(self.times.clone())
    }
}

/// What the clock shows for no work at all, in picoseconds. Sums see through a coarse clock, and
/// their median through interruptions.
fn empty_reading() -> u64 {
    const READINGS: u64 = 50;
    let reading = || Instant::now().elapsed().as_nanos() as u64;
    let mut sums: [u64; 15] = std::array::from_fn(|_| (0..READINGS).map(|_| reading()).sum());
    sums.sort_unstable();
    1000 * sums[sums.len() / 2] / READINGS
}
