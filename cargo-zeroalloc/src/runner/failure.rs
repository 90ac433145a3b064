//! Words for the ways in which a harness process fails to measure.

use super::Runner;
use crate::suite::generated;
use crate::support::process::{Ending, Finished};
use std::process::ExitStatus;
use zeroalloc_harness::protocol::{Failure, Panic, Place, Progress, SelfCheck, Step};

const ACCEPT_ANY: &str =
    "if that is the result to measure, set `returns = \"any\"` (`--returns any` beside `--call`)";
const LAST_LINES: usize = 10;
const LONGEST_LINE: usize = 300;

/// Where the process had got to.
pub struct Scene<'a> {
    pub runner: &'a Runner<'a>,
    pub progress: Option<Progress>,
    pub warmup: u64,
    pub iterations: u64,
    pub timeout: std::time::Duration,
}

impl Scene<'_> {
    pub fn failure(&self, failure: &Failure) -> String {
        let (when, call) = (self.when(), self.call());
        let message = match failure {
            Failure::Panic(Panic { message, place, other_thread }) => {
                let thread = other_thread.as_ref().map(|name| format!("thread `{name}` ")).unwrap_or_default();
                let place = place.as_ref().map(|place| format!(" at {}", self.place(place))).unwrap_or_default();
                format!("{thread}panicked {when}{place}: {message}")
            }
            Failure::Propagated(error) => format!("`?` met an error {when} at {}: {}", self.place(&error.place), error.value),
            Failure::ErrorResult(value) => format!("{call} returned Err({value}), so the work did not run\nhelp: fix the inputs; {ACCEPT_ANY}"),
            Failure::UnpolledFuture(kind) => {
                format!("{call} returned a future that was never polled, so the work did not run: `{kind}`\nhelp: write `call` as one expression that ends in `.await`; {ACCEPT_ANY}")
            }
            Failure::UndrivenIterator(kind) => {
                format!("{call} returned an iterator that was never driven, so the work did not run: `{kind}`\nhelp: consume it in `call`, as with `.for_each(drop)`; {ACCEPT_ANY}")
            }
            Failure::VerifyFailed => {
                let verify = self.runner.entry.code.as_ref().ok().and_then(|code| code.verify.as_ref());
                format!("`verify` was false after {call}: `{}`", verify.map_or("", |snippet| snippet.text().trim()))
            }
            Failure::CallSkipped => format!("a snippet skipped {call} with `break` or `continue`\nhelp: every iteration must make the call"),
            Failure::PreloadMissing => "the libc counter was not loaded: the binary is static, or its runner drops LD_PRELOAD\nhelp: set `counter = \"rust\"`".to_owned(),
            Failure::AllocatorNotWrapped => format!(
                "crate `{}` declares a global allocator that cannot be counted, because a procedural macro or a build script writes it\n\
                 help: turn off the feature that declares it, or declare it with a plain `#[global_allocator] static`; \
                 if it hands every request to malloc, set `counter = \"libc\"`",
                self.runner.harness.binary.allocator_crate.as_deref().unwrap_or_default()
            ),
            Failure::CounterBlind(check) => self.blind_counter(check),
            Failure::NoDevice(reason) => reason.clone(),
            Failure::Cuda(message) => format!("CUDA reported an error {when}: {message}\nhelp: a kernel's error shows only at the next wait; `compute-sanitizer` finds the kernel"),
            Failure::CuptiBlind(reason) => format!("CUPTI cannot be trusted: {reason}"),
            Failure::CuptiTaken => "CUPTI takes one subscriber, and already has another\nhelp: run without the profiler (nsys, ncu, compute-sanitizer), and unset CUDA_INJECTION64_PATH".to_owned(),
            Failure::Harness(message) => message.clone(),
        };
        generated::without_generated_paths(&message)
    }

    /// For a process that left no outcome.
    pub fn death(&self, finished: &Finished) -> String {
        let when = self.when();
        let mut message = match finished.ending {
            Ending::Exited(status) => {
                format!("the process {} {when}, before it had measured everything", how_it_ended(status))
            }
            Ending::TimedOut => {
                let completed = self.progress.map_or(0, |progress| progress.call);
                format!(
                    "timed out after {} s {when}, with {completed} of {} calls completed\nhelp: lower `iterations` (now {}) or `warmup`, or raise `timeout`",
                    self.timeout.as_secs_f64(),
                    self.warmup + self.iterations,
                    self.iterations
                )
            }
        };
        let lines: Vec<_> = finished.tail.trim().lines().collect();
        if !lines.is_empty() {
            message += "\nits last output:";
            for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
                message += &format!("\n  {}", &line[..line.floor_char_boundary(LONGEST_LINE)]);
            }
        }
        message
    }

    fn blind_counter(&self, SelfCheck { through_c, made, counted }: &SelfCheck) -> String {
        let remedy = match &self.runner.harness.binary.allocator_crate {
            Some(name) if !through_c => format!("crate `{name}` declares a global allocator that bypasses malloc; remove `counter = \"libc\"`"),
            None if !through_c => "a snippet declares a global allocator, or the binary links a malloc of its own; declare the allocator in the crate, or set `counter = \"rust\"`".to_owned(),
            _ => "the binary links a malloc of its own, which hides C allocations; turn off that allocator's `override` feature, or set `counter = \"rust\"` to count Rust alone".to_owned(),
        };
        format!(
            "the `{}` counter failed its self-check: of {} deliberate {} allocations ({} bytes) it saw {} ({} bytes)\nhelp: {remedy}",
            self.runner.harness.counter.name(),
            made.allocs,
            if *through_c { "C" } else { "Rust" },
            made.bytes,
            counted.allocs,
            counted.bytes
        )
    }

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

    fn call(&self) -> String {
        let iteration = self.progress.map_or(0, |progress| progress.call);
        match iteration.checked_sub(self.warmup) {
            Some(measured) => format!("call {} of {} (iteration {iteration})", measured + 1, self.iterations),
            None => format!("warm-up call {} of {} (iteration {iteration})", iteration + 1, self.warmup),
        }
    }

    fn place(&self, Place { file, line }: &Place) -> String {
        if generated::entry_of_file(file).is_none() {
            return format!("{file}:{line}");
        }
        let source = &self.runner.suite.file.source;
        format!(
            "{}:{}",
            source.name(),
            source.position(self.runner.harness.source.origin_of_position(*line as u32, 1)).line
        )
    }
}

fn how_it_ended(status: ExitStatus) -> String {
    #[cfg(unix)]
    if let Some(number) = std::os::unix::process::ExitStatusExt::signal(&status) {
        let name = nix::sys::signal::Signal::try_from(number).map_or("unknown", |signal| signal.as_str());
        return format!("was killed by signal {number} ({name})");
    }
    format!("exited with status {}", status.code().unwrap_or_default())
}
