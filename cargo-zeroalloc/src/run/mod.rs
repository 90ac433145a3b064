//! Starts one harness process, and reads what it left behind.

mod failure;
mod launch;

use crate::build::Harness;
use crate::project::Project;
use crate::{files, process};
use anyhow::{Context, Result, anyhow, bail};
use std::path::Path;
use std::time::Duration;
use zeroalloc_config::{Counter, Entry, Threads};
use zeroalloc_harness::wire::{
    self, Measurement, Outcome, Progress, Request, Timer, Times, Trace, Tracing, Wire,
};

/// The longest wait for other threads after the last call.
const SETTLE: Duration = Duration::from_secs(2);
/// Taking stacks is this tool's cost, so an entry that was counted in time gets this much longer for it.
const TRACING_SLOWDOWN: u32 = 10;
const WRONG_OUTCOME: &str = "the harness did something other than it was asked";

pub struct Runner<'a> {
    pub project: &'a Project,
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

    pub fn time(&self, timer: Timer) -> Result<Times> {
        match self.run(&Request { timer: Some(timer), ..self.request(Calls::All) }, self.entry.timeout)? {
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
        }
    }

    fn run(&self, request: &Request, timeout: Duration) -> Result<Outcome> {
        files::remove_folder(self.folder)?;
        files::write(&self.folder.join(wire::REQUEST_FILE), request.encode())?;
        files::write(&self.folder.join(wire::PROGRESS_FILE), 0u64.to_ne_bytes())?;

        let (mut command, _open_files) = launch::command(self)?;
        if request.timer.is_some() {
            command.env_remove("LD_PRELOAD").envs(request.own_preload.iter().map(|own| ("LD_PRELOAD", own)));
        }
        let finished = process::run(command, timeout).context(
            "could not run the harness (another target's needs a `runner` in Cargo's configuration)",
        )?;

        let read = |file| std::fs::read(self.folder.join(file)).ok();
        let progress = read(wire::PROGRESS_FILE)
            .and_then(|word| Progress::from_word(u64::from_ne_bytes(word.try_into().ok()?)));
        let scene = failure::Scene {
            runner: self,
            progress,
            warmup: request.warmup,
            iterations: request.iterations,
            timeout,
        };
        match read(wire::OUTCOME_FILE).and_then(|bytes| Outcome::decode(&bytes)) {
            Some(Outcome::Failed(failure)) => Err(anyhow!(scene.failure(&failure))),
            Some(outcome) if finished.succeeded() => Ok(outcome),
            _ => Err(anyhow!(scene.death(&finished))),
        }
    }
}
