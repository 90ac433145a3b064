//! Starts one harness process, and reads what it left behind.

mod failure;
mod launch;

use crate::build::Harness;
use crate::process;
use crate::project::Project;
use anyhow::{Context, Result, anyhow};
use std::path::Path;
use std::time::Duration;
use zeroalloc_config::{Counter, Entry, Threads};
use zeroalloc_harness::wire::{self, Measurement, Outcome, Progress, Request, Trace, Tracing, Wire};

/// The longest wait for other threads after the last call.
const SETTLE: Duration = Duration::from_secs(2);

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

pub enum Ran {
    ToTheEnd(Box<Measurement>),
    Sampled(Trace),
}

impl Runner<'_> {
    /// An error here is the entry's, and worded for its row in the report.
    pub fn run(&self, calls: Calls, tracing: Option<Tracing>) -> Result<Ran> {
        let entry = self.entry;
        let (warmup, iterations) = match calls {
            Calls::All => (entry.warmup, entry.iterations),
            Calls::First => (1, 0),
        };
        let request = Request {
            stamp: self.harness.stamp.clone(),
            entry: self.harness.number as u64,
            warmup,
            iterations,
            all_threads: entry.threads == Threads::All,
            settle_millis: SETTLE.min(entry.timeout / 4).as_millis() as u64,
            libc_only: entry.build.counter == Some(Counter::Libc),
            own_allocator: self.harness.binary.allocator_crate.is_some(),
            own_preload: launch::own_preload(entry),
            tracing,
        };
        crate::files::remove_folder(self.folder)?;
        crate::files::write(&self.folder.join(wire::REQUEST_FILE), request.encode())?;
        crate::files::write(&self.folder.join(wire::PROGRESS_FILE), 0u64.to_ne_bytes())?;

        let (command, _open_files) = launch::command(self)?;
        let finished = process::run(command, entry.timeout).context(
            "could not run the harness (another target's needs a `runner` in Cargo's configuration)",
        )?;

        let read = |file| std::fs::read(self.folder.join(file)).ok();
        let progress = read(wire::PROGRESS_FILE)
            .and_then(|word| Progress::from_word(u64::from_ne_bytes(word.try_into().ok()?)));
        let scene = failure::Scene { runner: self, progress, warmup, iterations };
        match read(wire::OUTCOME_FILE).and_then(|bytes| Outcome::decode(&bytes)) {
            Some(Outcome::Failed(failure)) => Err(anyhow!(scene.failure(&failure))),
            Some(Outcome::Measured(measurement)) if finished.succeeded() => {
                Ok(Ran::ToTheEnd(Box::new(measurement)))
            }
            Some(Outcome::Sampled(trace)) if finished.succeeded() => Ok(Ran::Sampled(trace)),
            _ => Err(anyhow!(scene.death(&finished))),
        }
    }

    /// A run that cannot end in a sample.
    pub fn measure(&self, calls: Calls, tracing: Option<Tracing>) -> Result<Measurement> {
        match self.run(calls, tracing)? {
            Ran::ToTheEnd(measurement) => Ok(*measurement),
            Ran::Sampled(_) => Err(anyhow!("the harness stopped before its last call")),
        }
    }
}
