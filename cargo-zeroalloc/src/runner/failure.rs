//! Words for the ways in which a harness process fails to measure.

use super::protocol::TOO_OLD;
use super::{Runner, undone};
use crate::suite::generated;
use crate::support::process::{Ending, Finished};
use crate::support::sys;
use std::process::ExitStatus;
use std::time::Duration;
use zeroalloc_harness::protocol::{Failure, Panic, Progress, Propagated, SelfCheck, Step};

const ACCEPT_ANY: &str =
    "if that is the result to measure, set `returns = \"any\"` (`--returns any` beside `--call`)";
/// How the standard library's last words start, in `handle_alloc_error`.
pub(super) const REFUSED_ALLOCATION: &str = "memory allocation of ";
/// How much of a dead process's output is shown.
const LAST_LINES: usize = 10;
const LONGEST_LINE: usize = 300;

/// A process that failed: what it was asked, and where it had got to.
pub struct FailedRun<'a> {
    pub runner: &'a Runner<'a>,
    pub progress: Option<Progress>,
    pub warmup: u64,
    pub iterations: u64,
}

impl FailedRun<'_> {
    /// The message for a failure that the harness reported.
    pub fn describe_failure(&self, failure: &Failure) -> String {
        let (when, call) = (self.when(), self.call());
        let message = match failure {
            Failure::Panic(panic) => self.panic(panic),
            Failure::Propagated(Propagated { value, place, .. }) => {
                format!("`?` met an error {when} at {}: {value}", self.runner.place(place))
            }
            Failure::ErrorResult(value) => format!(
                "{call} returned Err({value}), so the work did not run\n\
                 help: fix the inputs; {ACCEPT_ANY}"
            ),
            Failure::UnpolledFuture(kind) => format!(
                "{call} returned a future that was never polled, so the work did not run: `{kind}`\n\
                 help: write `call` as one expression that ends in `.await`; {ACCEPT_ANY}"
            ),
            Failure::UndrivenIterator(kind) => format!(
                "{call} returned an iterator that was never driven, so the work did not run: `{kind}`\n\
                 help: consume it in `call`, as with `.for_each(drop)`; {ACCEPT_ANY}"
            ),
            Failure::VerifyFailed => format!("`verify` was false after {call}: `{}`", self.verify_snippet()),
            Failure::CallSkipped => format!(
                "a snippet skipped {call} with `break` or `continue`\n\
                 help: every iteration must make the call"
            ),
            Failure::PreloadMissing => String::from(
                "the libc counter was not loaded: the binary is static, or its runner drops LD_PRELOAD\n\
                 help: set `counter = \"rust\"`",
            ),
            Failure::AllocatorNotWrapped if self.runner.entry.run().is_some() => String::from(
                "the `rust` counter is not in the code that has the watched function: that is a shared library, \
                 or a macro writes its global allocator\n\
                 help: link the library into the test, or set `counter = \"libc\"`",
            ),
            Failure::AllocatorNotWrapped => format!(
                "crate `{}` declares a global allocator that cannot be counted, \
                 because a procedural macro or a build script writes it\n\
                 help: turn off the feature that declares it, \
                 or declare it with a plain `#[global_allocator] static`; \
                 if it hands every request to malloc, set `counter = \"libc\"`",
                self.allocator_crate().unwrap_or_default()
            ),
            Failure::CounterBlind(check) => self.blind_counter(check),
            Failure::Cuda(message) => format!(
                "CUDA reported an error {when}: {message}\n\
                 help: a kernel's error shows only at the next wait; `compute-sanitizer` finds the kernel"
            ),
            Failure::CuptiBlind(reason) => format!("CUPTI cannot be trusted: {reason}"),
            Failure::CuptiTaken => String::from(
                "CUPTI takes one subscriber, and already has another\n\
                 help: run without the profiler (nsys, ncu, compute-sanitizer), \
                 and unset CUDA_INJECTION64_PATH",
            ),
            Failure::NoDevice(message) | Failure::Harness(message) => message.clone(),
            Failure::SeedsNotFixed => String::from(
                "`seeds` cannot work here: the hashers' keys are fixed only on x86-64 and aarch64 Linux, and with \
                 a global allocator of the program's own only by the `libc` counter\n\
                 help: remove `seeds` or `counter`, or give the maps a hasher with fixed keys",
            ),
            Failure::UnknownRequest => TOO_OLD.to_owned(),
            Failure::Undone(value) => {
                undone::error(value, value.place.as_ref().map(|place| self.runner.place(place)))
            }
        };
        generated::without_generated_paths(&message)
    }

    /// The message for a process that left no outcome.
    pub fn describe_death(&self, finished: &Finished, timeout: Duration) -> String {
        let when = self.when();
        let mut message = match finished.ending {
            Ending::Exited(status) => {
                format!("the process {} {when}, before it had measured everything", how_it_ended(status))
            }
            Ending::TimedOut => format!(
                "timed out after {} s {when}, with {} of {} calls completed\n\
                 help: lower `iterations` (now {}) or `warmup`, or raise `timeout`",
                timeout.as_secs_f64(),
                self.iteration(),
                self.warmup + self.iterations,
                self.iterations
            ),
        };
        message += &last_output(finished, LAST_LINES);
        if let Some(name) = self.allocator_crate()
            && finished.tail.contains(REFUSED_ALLOCATION)
        {
            message += &format!(
                "\nhelp: the global allocator that crate `{name}` declares refused an allocation. If it is a \
                 guard such as `assert_no_alloc`, the code allocates where the guard forbids it; to see the \
                 line, measure a profile or features without the guard, or let it only warn"
            );
        }
        message
    }

    fn panic(&self, Panic { message, place, other_thread, .. }: &Panic) -> String {
        let thread = other_thread.as_ref().map(|name| format!("thread `{name}` ")).unwrap_or_default();
        let place =
            place.as_ref().map(|place| format!(" at {}", self.runner.place(place))).unwrap_or_default();
        format!("{thread}panicked {}{place}: {message}", self.when())
    }

    fn blind_counter(&self, SelfCheck { through_c, made, counted, .. }: &SelfCheck) -> String {
        let remedy = match self.allocator_crate() {
            _ if *through_c => String::from(
                "the binary links a malloc of its own, which hides C allocations; \
                 turn off that allocator's `override` feature, \
                 or set `counter = \"rust\"` to count Rust alone",
            ),
            Some(name) => format!(
                "crate `{name}` declares a global allocator that bypasses malloc; \
                 remove `counter = \"libc\"`"
            ),
            // The build of a `run` does not say which crate that is.
            None if self.runner.entry.run().is_some() && self.runner.entry.build.counter.is_some() => {
                String::from("the program may have a global allocator that bypasses malloc; remove `counter`")
            }
            None => String::from(
                "a snippet or a macro declares a global allocator, or the binary links a malloc of its own; \
                 declare the allocator plainly in the crate, or set `counter = \"rust\"`",
            ),
        };
        format!(
            "the `{}` counter failed its self-check: \
             of {} deliberate {} allocations ({} bytes) it saw {} ({} bytes)\n\
             help: {remedy}",
            self.runner.harness.counter.name(),
            made.allocs,
            if *through_c { "C" } else { "Rust" },
            made.bytes,
            counted.allocs,
            counted.bytes
        )
    }

    fn allocator_crate(&self) -> Option<&str> {
        self.runner.harness.binary.allocator_crate.as_deref()
    }

    fn verify_snippet(&self) -> &str {
        let Some(code) = self.runner.entry.code() else { return "" };
        code.verify.as_ref().map_or("", |snippet| snippet.text().trim())
    }

    /// Where the process had got to, as a phrase such as "in `setup`".
    fn when(&self) -> String {
        match self.progress.map(|progress| progress.step) {
            None | Some(Step::Starting) => "while starting".to_owned(),
            Some(Step::Setup) => "in `setup`".to_owned(),
            Some(Step::BeforeCall) => format!("in `each` or `args`, before {}", self.call()),
            Some(Step::Call) => format!("in {}", self.call()),
            Some(Step::AfterCall) => format!("after {}", self.call()),
            Some(Step::Finishing) => "after the last call".to_owned(),
        }
    }

    /// The number of the current call, counted from 0 with the warm-up.
    fn iteration(&self) -> u64 {
        self.progress.map_or(0, |progress| progress.call)
    }

    /// The name of the current call, such as "call 3 of 1000 (iteration 18)".
    fn call(&self) -> String {
        let iteration = self.iteration();
        match iteration.checked_sub(self.warmup) {
            Some(measured) => format!("call {} of {} (iteration {iteration})", measured + 1, self.iterations),
            None => format!("warm-up call {} of {} (iteration {iteration})", iteration + 1, self.warmup),
        }
    }
}

/// The end of what a process printed, to follow a message.
pub(super) fn last_output(finished: &Finished, most_lines: usize) -> String {
    let lines: Vec<_> = finished.tail.trim().lines().collect();
    let mut text = if lines.is_empty() { String::new() } else { "\nits last output:".to_owned() };
    for line in &lines[lines.len().saturating_sub(most_lines)..] {
        text += &format!("\n  {}", &line[..line.floor_char_boundary(LONGEST_LINE)]);
    }
    text
}

pub(super) fn how_it_ended(status: ExitStatus) -> String {
    sys::violent_end(status)
        .unwrap_or_else(|| format!("exited with status {}", status.code().unwrap_or_default()))
}
