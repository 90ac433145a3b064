//! Starts one harness process, and reads what it left behind.

pub mod cuda;
mod failure;
mod launch;

use crate::suite::{Harness, Suite};
use crate::support::{files, process};
use anyhow::{Context, Result, anyhow, bail};
use std::path::{Path, PathBuf};
use std::time::Duration;
use zeroalloc_config::{Counter, Entry, Threads};
use zeroalloc_harness::protocol::{
    self, CallRecord, DeviceRequest, DriverCall, Failure, Measurement, Outcome, Probing, Progress, Request,
    Timer, Times, Trace, Tracing, Wire,
};

/// The longest wait for other threads after the last call.
const SETTLE: Duration = Duration::from_secs(2);
/// Taking stacks is this tool's cost, so an entry that was counted in time gets this much longer for it.
const TRACING_SLOWDOWN: u32 = 10;
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);
const WRONG_OUTCOME: &str = "the harness did something other than it was asked";

pub struct Runner<'a> {
    pub suite: &'a Suite,
    pub entry: &'a Entry,
    pub harness: &'a Harness,
    /// Where the files that are shared with the process go.
    pub folder: &'a Path,
}

/// How many calls one process makes.
#[derive(Clone, Copy)]
pub enum Calls {
    All,
    First,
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

/// Each error is the entry's, and worded for its row in the report.
impl Runner<'_> {
    pub fn count(&self, tracing: Option<Tracing>) -> Result<Measurement> {
        match self.run(&Request { tracing, ..self.request(Calls::All) }, self.entry.timeout)? {
            Outcome::Measured(measurement) => Ok(measurement),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    /// Takes stacks from calls that were counted already.
    pub fn trace(&self, calls: Calls, tracing: Tracing) -> Result<Trace> {
        let request = Request { tracing: Some(tracing), ..self.request(calls) };
        match self.run(&request, self.entry.timeout * TRACING_SLOWDOWN)? {
            Outcome::Measured(Measurement { trace: Some(trace), .. }) | Outcome::Sampled(trace) => Ok(trace),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    /// Counts device events in place of host ones.
    pub fn probe(&self, probing: Probing) -> Result<Measurement> {
        let expect = self.entry.device.as_ref().and_then(|device| device.expect.as_ref());
        let expect = expect.map(|calls| {
            calls.iter().map(|call| DriverCall { name: call.name.clone(), bytes: call.bytes }).collect()
        });
        let device = Some(DeviceRequest { probing, is_trial: false, expect });
        let request = Request { device, tracing: Some(Tracing::PerCall), ..self.request(Calls::All) };
        match self.run(&request, self.entry.timeout)? {
            Outcome::Measured(measurement) => Ok(measurement),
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

    /// The records of the latest run with [`Tracing::PerCall`].
    pub fn call_records(&self) -> Result<Vec<u8>> {
        std::fs::read(self.folder.join(protocol::CALLS_FILE)).context("could not read the trace")
    }

    /// The decoded records of the latest run with [`Tracing::PerCall`]. Nothing follows an error.
    #[allow(dead_code, reason = "it replaces `call_records`")]
    pub fn calls(&self) -> Result<impl Iterator<Item = Result<CallRecord>> + use<>> {
        let bytes = self.call_records()?;
        let mut read = 0;
        Ok(std::iter::from_fn(move || {
            let mut rest = &bytes[read..];
            if rest.is_empty() {
                return None;
            }
            let record = CallRecord::take(&mut rest);
            read = if record.is_some() { bytes.len() - rest.len() } else { bytes.len() };
            Some(record.context("the trace is damaged"))
        }))
    }

    pub fn time(&self, timer: Timer) -> Result<Times> {
        let waiting = DeviceRequest { probing: Probing::Wait, is_trial: false, expect: None };
        let device = self.entry.device.as_ref().map(|_| waiting);
        match self
            .run(&Request { timer: Some(timer), device, ..self.request(Calls::All) }, self.entry.timeout)?
        {
            Outcome::Timed(times) => Ok(times),
            _ => bail!(WRONG_OUTCOME),
        }
    }

    fn request(&self, calls: Calls) -> Request {
        let entry = self.entry;
        let (warmup, iterations) = match calls {
            Calls::All => (entry.warmup, entry.iterations),
            Calls::First => (1, 0),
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
        }
    }

    fn run(&self, request: &Request, timeout: Duration) -> Result<Outcome> {
        for name in
            [protocol::REQUEST_FILE, protocol::PROGRESS_FILE, protocol::OUTCOME_FILE, protocol::CALLS_FILE]
        {
            files::remove_file(&self.folder.join(name))?;
        }
        files::write(&self.folder.join(protocol::REQUEST_FILE), request.encode())?;
        files::write(&self.folder.join(protocol::PROGRESS_FILE), 0u64.to_ne_bytes())?;

        let preload = match request {
            Request { device: Some(_), .. } => &self.harness.device_probe,
            Request { timer: Some(_), .. } => &None,
            _ => &self.harness.preload,
        };
        let (command, _open_files) = launch::command(self, preload.as_deref())?;
        let finished = process::run(command, timeout).context(
            "could not run the harness (another target's needs a `runner` in Cargo's configuration)",
        )?;

        let read = |file| std::fs::read(self.folder.join(file)).ok();
        let progress = read(protocol::PROGRESS_FILE)
            .and_then(|word| Progress::from_word(u64::from_ne_bytes(word.try_into().ok()?)));
        let scene = failure::Scene {
            runner: self,
            progress,
            warmup: request.warmup,
            iterations: request.iterations,
            timeout,
        };
        match read(protocol::OUTCOME_FILE).and_then(|bytes| Outcome::decode(&bytes)) {
            Some(Outcome::Failed(failure)) => {
                Err(Failed { message: scene.failure(&failure), failure }.into())
            }
            Some(outcome) if finished.succeeded() => Ok(outcome),
            _ => Err(anyhow!(scene.death(&finished))),
        }
    }
}
