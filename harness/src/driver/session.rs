//! One entry's run: the warm-up, a window around each call, and the figures.

use super::settle::{self, Patience};
use super::{exchange, fail, panics};
use crate::own_allocator;
use crate::recorder::tracer::{Mark, TraceSetup};
use crate::recorder::Recorder;
use crate::wire::{
    self, Failure, Figures, Measurement, Outcome, Progress, Request, Step, Tally, Trace, Wire,
};
use std::hint::black_box;
use std::time::Duration;

/// Generated code runs its setup, then `open` and `close` once for each `next_call`, then `finish`.
pub struct Session {
    request: Request,
    recorder: &'static dyn Recorder,
    figures: Figures,
    started: u64,
    completed: u64,
    /// The latest call. Other threads add to it until the next one opens.
    latest: Option<Call>,
}

struct Call {
    number: u64,
    /// The caller's running tally while the window is open, and the difference afterwards.
    caller: Tally,
    others_before: Tally,
}

impl Session {
    pub(super) fn start(request: Request, recorder: &'static dyn Recorder) -> Self {
        if let Some(tracing) = request.tracing {
            recorder.start_trace(&TraceSetup {
                tracing,
                warmup: request.warmup,
                all_threads: request.all_threads,
                calls_file: &exchange::path(wire::CALLS_FILE),
                on_sampled: |trace| exchange::conclude(&Outcome::Sampled(decoded(Some(trace)))),
            });
        }
        let figures = Figures::new(request.warmup, request.iterations);
        let session = Self { request, recorder, figures, started: 0, completed: 0, latest: None };
        session.reach(Step::Setup);
        session
    }

    /// The value of `iteration` for the next call, if there is one.
    pub fn next_call(&mut self) -> Option<usize> {
        let number = self.completed;
        if self.started != number {
            fail(Failure::CallSkipped);
        }
        // Setup, or lazy set-up in the first call, may have taken the hook without dropping it.
        if number <= 1 {
            panics::watch();
        }
        panics::watch_again_if_replaced();
        if number == 1 && self.request.warmup > 0 {
            self.rest();
        }
        if number == self.request.warmup + self.request.iterations {
            return None;
        }
        self.started += 1;
        self.reach(Step::BeforeCall);
        Some(black_box(number as usize))
    }

    pub fn open(&mut self) {
        let number = self.completed;
        if number == 0 || number == self.request.warmup {
            self.rest();
        }
        let others_before = self.end_latest_call();
        self.reach(Step::Call);
        self.mark(Mark::Open(number));
        self.latest = Some(Call { number, others_before, caller: self.recorder.caller() });
    }

    pub fn close(&mut self) {
        let now = self.recorder.caller();
        if let Some(call) = &mut self.latest {
            call.caller = now - call.caller;
        }
        self.mark(Mark::Close);
        self.reach(Step::AfterCall);
        self.completed += 1;
    }

    /// Ends the process while the setup's variables, and any threads that they own, are still alive.
    pub fn finish(&mut self) -> ! {
        if self.completed != self.request.warmup + self.request.iterations {
            fail(Failure::CallSkipped);
        }
        self.reach(Step::Finishing);
        let longest = Duration::from_millis(self.request.settle_millis);
        // When other threads do not count, the wait is only for a panic on one of them.
        let longest = if self.request.all_threads { longest } else { longest / 20 };
        let settled = settle::wait(
            self.recorder,
            &Patience { quiet: longest.min(Duration::from_millis(250)), longest },
        );
        self.end_latest_call();
        let trace = self.request.tracing.map(|_| decoded(self.recorder.finish_trace()));
        exchange::conclude(&Outcome::Measured(Measurement {
            figures: self.figures.clone(),
            own_allocator: own_allocator::in_use(),
            settled: settled || !self.request.all_threads,
            trace,
        }))
    }

    /// Lets other threads finish, so that their earlier work is not charged to the next call.
    fn rest(&mut self) {
        if self.request.all_threads {
            let longest = Duration::from_millis(self.request.settle_millis) / 10;
            settle::wait(self.recorder, &Patience { quiet: Duration::from_millis(10), longest });
        }
        self.end_latest_call();
        self.mark(Mark::Rest);
    }

    /// Adds the latest call to the figures, and returns the running tally of other threads.
    fn end_latest_call(&mut self) -> Tally {
        let now = self.recorder.others();
        if let Some(call) = self.latest.take() {
            let others = now - call.others_before;
            if call.number >= self.request.warmup {
                self.figures.other_thread_allocs += others.allocs;
            }
            self.figures.add_call(
                call.number,
                if self.request.all_threads { call.caller + others } else { call.caller },
            );
        }
        now
    }

    fn mark(&self, mark: Mark) {
        if self.request.tracing.is_some() {
            self.recorder.mark(mark);
        }
    }

    fn reach(&self, step: Step) {
        exchange::publish(Progress { step, call: self.completed });
    }
}

fn decoded(trace: Option<&[u8]>) -> Trace {
    trace
        .and_then(Trace::decode)
        .unwrap_or_else(|| fail(Failure::Harness("could not write the trace; is the disk full?".into())))
}
