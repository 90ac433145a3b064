//! Starts one harness process, and reads what it left behind.

pub mod cuda;
mod failure;
mod launch;
mod padding;
pub mod programs;
mod protocol;
mod recording;
mod syscall_log;
mod undone;

pub use recording::{Counts, Recording};
pub use syscall_log::SyscallLog;

use crate::suite::{Harness, Suite, generated};
use crate::support::{files, process, sys};
use anyhow::{Context, Result, anyhow, bail};
use failure::FailedRun;
use protocol::Protocol;
use std::path::{Path, PathBuf};
use std::time::Duration;
use zeroalloc_config::{Counter, Entry, Limit, Threads};
use zeroalloc_harness::protocol::{
    CALLS_FILE, CallRecord, DeviceRequest, FOLDER_VARIABLE, Failure, Measurement, OUTCOME_FILE, Outcome,
    PROGRESS_FILE, Place, Probing, Progress, REQUEST_FILE, Request, Seed, Timer, Times, Trace, Tracing,
    WATCH_VARIABLE, Watching,
};

/// The longest wait for other threads after the last call.
const SETTLE: Duration = Duration::from_secs(2);
/// How many times its timeout an entry gets while stacks are taken, which is this tool's cost.
const TRACING_SLOWDOWN: u32 = 10;
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);
const CANNOT_RUN: &str =
    "could not run the harness (another target's needs a `runner` in Cargo's configuration)";
const WRONG_OUTCOME: &str = "the harness did something other than it was asked";

/// Runs one entry's harness binary, in a fresh process for each measurement. Its errors are the
/// entry's, and are worded for the entry's row in the report.
pub struct Runner<'a> {
    pub suite: &'a Suite,
    pub entry: &'a Entry,
    pub harness: &'a Harness,
    /// Where the files that are shared with the process go.
    pub folder: &'a Path,
    /// Which of the entry's seeds the hashers get, counted from 0.
    pub seed: u64,
}

/// How many calls one process makes.
#[derive(Clone, Copy)]
pub enum Calls {
    All,
    First,
    Warmup,
}

/// An error that the harness itself reported.
#[derive(Debug)]
pub struct Failed {
    pub failure: Failure,
    message: String,
}

impl std::fmt::Display for Failed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Failed {}

impl Runner<'_> {
    /// Counts the host's allocations, and its system calls if the entry limits them.
    pub fn count(&self, tracing: Option<Tracing>) -> Result<Measurement> {
        let request = Request {
            tracing,
            // Only its stack tells that a free is the CUDA driver's own.
            follows_frees: Some(self.entry.limits(Limit::Frees) || self.entry.device.is_some()),
            logs_steps: Some(self.entry.limits(Limit::PeakBytes)),
            ..self.counting_request(None)
        };
        match self.run(&request, self.entry.timeout)? {
            Outcome::Measured(measurement) => Ok(measurement),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    /// Takes stacks from calls that were counted already.
    pub fn trace(&self, calls: Calls, tracing: Tracing) -> Result<Trace> {
        let follows_frees = Some(self.entry.limits(Limit::Frees) && matches!(calls, Calls::All));
        let request = Request { tracing: Some(tracing), follows_frees, ..self.request(calls) };
        match self.run(&request, self.entry.timeout * TRACING_SLOWDOWN)? {
            Outcome::Measured(Measurement { trace: Some(trace), .. }) | Outcome::Sampled(trace) => Ok(trace),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    /// Counts device events in place of host ones.
    pub fn probe(&self, probing: Probing) -> Result<Measurement> {
        let expect = cuda::expected_driver_calls(self.entry);
        let device = Some(DeviceRequest { probing, is_trial: false, expect });
        let request = Request { device, tracing: Some(Tracing::PerCall), ..self.request(Calls::All) };
        match self.run(&request, self.entry.timeout)? {
            Outcome::Measured(measurement) => Ok(measurement),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    /// Follows the calls that the snippet makes of the watched functions, on the host or under a probe.
    pub fn watch(
        &self,
        watching: &Watching,
        device: Option<DeviceRequest>,
    ) -> Result<(Measurement, Recording)> {
        // The function may be called on any thread, so the process waits for them all.
        let request =
            Request { watching: Some(watching.clone()), all_threads: true, ..self.counting_request(device) };
        match (self.run(&request, self.entry.timeout)?, Recording::read(self.folder, None)?) {
            (Outcome::Measured(measurement), Some(recording)) => Ok((measurement, recording)),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    /// Lets the probe prove itself, and runs none of the entry.
    pub fn try_probe(&self, probing: Probing) -> Result<()> {
        let device = Some(DeviceRequest { probing, is_trial: true, expect: None });
        match self.run(&Request { device, ..self.request(Calls::All) }, TRIAL_TIMEOUT)? {
            Outcome::ProbeWorks => Ok(()),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    pub fn binary(&self) -> PathBuf {
        self.suite.locate(&self.harness.binary.path)
    }

    /// The warnings about work that the measured calls may not have done.
    pub fn undone_warnings(&self, measurement: &Measurement) -> Vec<String> {
        let mut warnings = Vec::new();
        for value in measurement.undone.iter().flatten() {
            let place = value.place.as_ref().map(|place| self.place(place));
            warnings.push(generated::without_generated_paths(&undone::warning(value, place)));
        }
        warnings
    }

    /// The decoded records of the latest run with [`Tracing::PerCall`]. Nothing follows an error.
    pub fn calls(&self) -> Result<impl Iterator<Item = Result<CallRecord>> + use<>> {
        let file = std::fs::read(self.folder.join(CALLS_FILE)).context("could not read the trace")?;
        Ok(Protocol::of_version(self.harness.protocol)?.read_calls(file))
    }

    /// The system calls of the latest count, unless the binary is from a release that cannot see them.
    pub fn syscalls(&self) -> Result<Option<SyscallLog>> {
        SyscallLog::read(self.folder)
    }

    /// Times the calls, with nothing counting.
    pub fn time(&self, timer: Timer) -> Result<Times> {
        let mut request = Request { timer: Some(timer), ..self.request(Calls::All) };
        if self.entry.device.is_some() {
            request.device = Some(DeviceRequest { probing: Probing::Wait, is_trial: false, expect: None });
        }
        match self.run(&request, self.entry.timeout)? {
            Outcome::Timed(times) => Ok(times),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    /// The request of a process whose figures are reported. System calls are among the host's.
    fn counting_request(&self, device: Option<DeviceRequest>) -> Request {
        let counts_syscalls = Some(self.entry.limits(Limit::Syscalls) && device.is_none());
        Request { counts_syscalls, device, ..self.request(Calls::All) }
    }

    /// A request that only counts, for the others to start from.
    fn request(&self, calls: Calls) -> Request {
        let entry = self.entry;
        let (warmup, iterations) = match calls {
            Calls::All => (entry.warmup, entry.iterations),
            Calls::First => (1, 0),
            Calls::Warmup => (entry.warmup, 0),
        };
        Request {
            stamp: self.harness.stamp.clone(),
            entry: self.harness.number as u64,
            warmup,
            iterations,
            all_threads: entry.threads == Threads::All,
            settle_millis: SETTLE.min(entry.timeout / 4).as_millis() as u64,
            libc_only: entry.build.counter == Some(Counter::Libc),
            own_allocator: self.harness.binary.allocator_crate.is_some(),
            own_preload: launch::own_preload(entry),
            tracing: None,
            timer: None,
            device: None,
            watching: None,
            seed: Some(Seed { value: self.seed, is_required: entry.seeds.is_some_and(|seeds| seeds > 1) }),
            counts_syscalls: None,
            follows_frees: None,
            logs_steps: None,
        }
    }

    /// Runs one process to its end. A failure that it reports is a [`Failed`].
    fn run(&self, request: &Request, timeout: Duration) -> Result<Outcome> {
        let protocol = Protocol::of_version(self.harness.protocol)?;
        files::empty_folder(self.folder)?;
        files::write(&self.folder.join(REQUEST_FILE), protocol.write_request(request)?)?;
        files::write(&self.folder.join(PROGRESS_FILE), 0u64.to_ne_bytes())?;

        let (mut command, _open_files) = launch::command(self, self.preload_for(request))?;
        command.env(FOLDER_VARIABLE, self.folder).env_remove(WATCH_VARIABLE);
        padding::add(&mut command, self.seed);
        let finished = sys::with_fixed_addresses(|| process::run(command, timeout)).context(CANNOT_RUN)?;
        syscall_log::saw_everything(self.folder)?;

        let outcome = match std::fs::read(self.folder.join(OUTCOME_FILE)) {
            Ok(file) => protocol.read_outcome(&file)?,
            Err(_) => None,
        };
        match outcome {
            Some(Outcome::Failed(failure)) => Err(self.failed(failure, request, self.progress()).into()),
            Some(outcome) if finished.succeeded() => Ok(outcome),
            _ => {
                let Request { warmup, iterations, .. } = *request;
                let run = FailedRun { runner: self, progress: self.progress(), warmup, iterations };
                Err(anyhow!(run.describe_death(&finished, timeout)))
            }
        }
    }

    fn preload_for(&self, request: &Request) -> Option<&Path> {
        match request {
            Request { device: Some(_), .. } => self.harness.device_probe.as_deref(),
            Request { timer: Some(_), .. } => None,
            _ => self.harness.preload.as_deref(),
        }
    }

    fn failed(&self, failure: Failure, request: &Request, progress: Option<Progress>) -> Failed {
        let run =
            FailedRun { runner: self, progress, warmup: request.warmup, iterations: request.iterations };
        Failed { message: run.describe_failure(&failure), failure }
    }

    /// A file and line. For generated code they are those of the snippet that it came from.
    fn place(&self, Place { file, line, .. }: &Place) -> String {
        if generated::entry_of_file(file).is_none() {
            return format!("{file}:{line}");
        }
        let source = &self.suite.file.source;
        let origin = self.harness.source.origin_of_position(*line as u32, 1);
        format!("{}:{}", source.name(), source.position(origin).line)
    }

    /// Where the latest process had got to when it ended.
    fn progress(&self) -> Option<Progress> {
        let file = std::fs::read(self.folder.join(PROGRESS_FILE)).ok()?;
        Progress::from_word(u64::from_ne_bytes(file.try_into().ok()?))
    }
}
