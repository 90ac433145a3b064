//! Charges each allocation to a call, and sums the calls into figures.

use super::device::{self, Probe};
use super::settle::{self, Ending, Patience};
use super::{exchange, fail, guards, inspect};

use crate::protocol::{self, Failure, Figures, Measurement, Outcome, Request, Tally, Trace, Uncounted, Wire};
use crate::recorder::tracer::{Mark, TraceSetup};
use crate::recorder::Recorder;
use crate::sys::Activity;
use crate::{own_allocator, watch};
use std::time::Duration;

pub(super) struct Counting {
    request: Request,
    recorder: &'static dyn Recorder,
    probe: Option<&'static dyn Probe>,
    figures: Figures,
    /// The latest call. Other threads add to it until the next one opens.
    latest: Option<Call>,
    /// The caller's running count of allocations when the latest `each` began.
    allocs_before_inputs: u64,
    /// What `each` and `args` have allocated for the measured calls.
    input_allocs: u64,
    /// The threads that were asleep before the first call.
    sleepers: Vec<Activity>,
}

struct Call {
    number: u64,
    /// The caller's running tally while the window is open, and the difference afterwards.
    caller: Tally,
    others_before: Tally,
}

impl Counting {
    pub(super) fn start(
        request: &Request,
        recorder: &'static dyn Recorder,
        probe: Option<&'static dyn Probe>,
    ) -> Self {
        let figures = Figures::new(request.warmup, request.iterations);
        let counting = Self {
            request: request.clone(),
            recorder,
            probe,
            figures,
            latest: None,
            allocs_before_inputs: 0,
            input_allocs: 0,
            sleepers: Vec::new(),
        };
        if let Some(tracing) = request.tracing {
            recorder.start_trace(&TraceSetup {
                tracing,
                warmup: request.warmup,
                iterations: request.iterations,
                all_threads: request.all_threads,
                calls_file: &exchange::path(protocol::CALLS_FILE),
                follows_frees: request.follows_frees == Some(true),
                logs_steps: request.logs_steps == Some(true),
                on_sampled: |trace| exchange::conclude(&Outcome::Sampled(decoded(Some(trace)))),
            });
        }
        if let Some(watching) = &request.watching {
            watch::watch_with(recorder, watching, Some(request.warmup));
        }
        guards::start(recorder, request);
        counting
    }

    /// Runs before each call's `each` and `args`. The first call has a figure of its own, so its
    /// work on other threads must end with it.
    pub(super) fn before_call(&mut self, number: u64) {
        if number == 1 && self.request.warmup > 0 {
            self.rest();
        }
        if number < self.request.warmup + self.request.iterations {
            self.mark(Mark::Prepare(number));
            self.allocs_before_inputs = self.recorder.caller().allocs;
        }
    }

    pub(super) fn open(&mut self, number: u64) {
        if number >= self.request.warmup {
            self.input_allocs += self.recorder.caller().allocs.wrapping_sub(self.allocs_before_inputs);
        }
        if number == 0 || number == self.request.warmup {
            self.mark(Mark::Close);
            self.rest();
        }
        if number == 0 {
            self.sleepers = settle::sleepers();
        }
        let others_before = self.end_latest_call();
        self.mark(Mark::Open(number));
        self.latest = Some(Call { number, others_before, caller: self.recorder.caller() });
    }

    pub(super) fn close(&mut self) {
        let now = self.recorder.caller();
        if let Some(call) = &mut self.latest {
            call.caller = now - call.caller;
        }
        self.mark(Mark::Close);
    }

    pub(super) fn finish(&mut self) -> Outcome {
        let longest = Duration::from_millis(self.request.settle_millis);
        // When other threads do not count, the wait is only for a panic on one of them.
        let longest = if self.request.all_threads { longest } else { longest / 20 };
        let ending = settle::wait(self.recorder, &Patience::at_the_end(longest), &self.sleepers);
        let ending = if self.request.all_threads { ending } else { Ending::default() };
        self.end_latest_call();
        let trace = self.request.tracing.map(|_| decoded(self.recorder.finish_trace()));
        Outcome::Measured(Measurement {
            figures: self.figures.clone(),
            own_allocator: own_allocator::in_use(),
            settled: !ending.is_allocating,
            trace,
            device: self.probe.and_then(device::finish),
            undone: Some(inspect::suspicions()),
            uncounted: Some(Uncounted {
                input_allocs: self.input_allocs,
                has_busy_thread: ending.is_busy,
                unhooked_libraries: super::unhooked_libraries(),
            }),
            drew_seed: Some(self.recorder.has_drawn_seed()),
        })
    }

    /// Lets other threads finish, so that their earlier work is not charged to the next call.
    fn rest(&mut self) {
        if self.request.all_threads {
            let longest = Duration::from_millis(self.request.settle_millis) / 10;
            settle::wait(self.recorder, &Patience { quiet: Duration::from_millis(10), longest }, &[]);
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
            let tally = if self.request.all_threads { call.caller + others } else { call.caller };
            self.figures.add_call(call.number, tally);
            self.figures.add_callers_part(call.number, call.caller.allocs);
        }
        now
    }

    fn mark(&self, mark: Mark) {
        let Request { tracing, watching, counts_syscalls, .. } = &self.request;
        if tracing.is_some() || watching.is_some() || *counts_syscalls == Some(true) {
            self.recorder.mark(mark);
        }
        if let Some(probe) = self.probe {
            probe.mark(mark);
        }
    }
}

fn decoded(trace: Option<&[u8]>) -> Trace {
    trace
        .and_then(Trace::decode)
        .unwrap_or_else(|| fail(Failure::Harness("could not write the trace; is the disk full?".into())))
}
