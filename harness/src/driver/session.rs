//! One entry's run: the loop of calls, and a window around each that counts or times it.

use super::counting::Counting;
use super::stopwatch::Stopwatch;
use super::{exchange, fail, panics};
use crate::protocol::{Failure, Progress, Request, Step};
use std::hint::black_box;

/// What is done with each call.
#[allow(clippy::large_enum_variant)] // A process has one.
pub(super) enum Job {
    Count(Counting),
    Time(Stopwatch),
}

/// The state of the loop of calls. Generated code runs its setup, then `open` and `close` once for
/// each `next_call`, then `finish`.
pub struct Session {
    calls: u64,
    completed: u64,
    /// While a batch is timed as a whole, the call that it ends before. Otherwise 0.
    batch_end: u64,
    job: Job,
}

impl Session {
    pub(super) fn start(request: &Request, job: Job) -> Self {
        let session = Self { calls: request.warmup + request.iterations, completed: 0, batch_end: 0, job };
        session.reach(Step::Setup);
        session
    }

    /// The value of `iteration` for the next call, if there is one. `begun` counts calls from 0, and
    /// belongs to the loop so that it can stay in a register.
    #[inline(always)]
    pub fn next_call(&mut self, begun: &mut u64) -> Option<usize> {
        let number = *begun;
        if number >= self.batch_end && !self.prepare_call(number) {
            return None;
        }
        *begun = number + 1;
        Some(black_box(number as usize))
    }

    #[inline(always)]
    pub fn open(&mut self) {
        if self.batch_end == 0 {
            self.open_window();
        }
    }

    /// Closes the window on a call whose result has the type `R`.
    #[inline(always)]
    pub fn close<R>(&mut self) {
        if self.batch_end == 0 {
            self.close_window(std::mem::needs_drop::<R>());
        }
    }

    /// Ends the process while the setup's variables, and any threads that they own, are still alive.
    pub fn finish(&mut self) -> ! {
        if self.completed != self.calls {
            fail(Failure::CallSkipped);
        }
        self.reach(Step::Finishing);
        exchange::conclude(&match &mut self.job {
            Job::Count(counting) => counting.finish(),
            Job::Time(stopwatch) => stopwatch.finish(),
        })
    }

    /// Does the work between two calls or batches, and returns whether there is another call to make.
    #[cold]
    #[inline(never)]
    fn prepare_call(&mut self, number: u64) -> bool {
        let ends_batch = std::mem::take(&mut self.batch_end) != 0;
        if let (Job::Time(stopwatch), true) = (&mut self.job, ends_batch) {
            stopwatch.stop(number - self.completed);
            self.completed = number;
        }
        if self.completed != number {
            fail(Failure::CallSkipped);
        }
        // Setup, or lazy set-up in the first call, may have taken the hook without dropping it.
        if number <= 1 {
            panics::watch();
        }
        panics::watch_again_if_replaced();
        if let Job::Count(counting) = &mut self.job {
            counting.before_call(number);
        }
        if number == self.calls {
            return false;
        }
        self.reach(Step::BeforeCall);
        if let Job::Time(stopwatch) = &mut self.job {
            if let Some(length) = stopwatch.whole_batch(number) {
                self.batch_end = self.calls.min(number + length);
                exchange::publish(Progress { step: Step::Call, call: number });
                stopwatch.start();
            }
        }
        true
    }

    #[cold]
    #[inline(never)]
    fn open_window(&mut self) {
        self.reach(Step::Call);
        match &mut self.job {
            Job::Count(counting) => counting.open(self.completed),
            Job::Time(stopwatch) => stopwatch.start(),
        }
    }

    #[cold]
    #[inline(never)]
    fn close_window(&mut self, result_needs_drop: bool) {
        match &mut self.job {
            Job::Count(counting) => counting.close(),
            Job::Time(stopwatch) => stopwatch.stop_call(self.completed, result_needs_drop),
        }
        self.reach(Step::AfterCall);
        self.completed += 1;
    }

    fn reach(&self, step: Step) {
        exchange::publish(Progress { step, call: self.completed });
    }
}
