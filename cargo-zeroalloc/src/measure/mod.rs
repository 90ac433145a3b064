//! From built entries to a report: count, trace where something allocated, and judge.

mod device;
mod host;
mod time;

use crate::compile::{self, Scratch};
use crate::project::Project;
use crate::prove::{self, Programs};
use crate::report::{Demands, EntryReport, Report, SCHEMA, Settings, Status, judge};
use crate::runner::cuda::{Gpus, Policy};
use crate::runner::{Failed, Runner};
use crate::sites::Symbols;
use crate::suite::{BuiltEntry, Suite, Unbuilt};
use crate::support::process;
use crate::support::terminal::Progress;
use anyhow::{Context, Result};
use std::path::Path;
use std::time::Duration;
use zeroalloc_config::Entry;
use zeroalloc_harness::protocol::Failure;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub never_sample: bool,
    pub first_call: bool,
    /// How long to time each entry for.
    pub time: Option<Duration>,
    pub devices: Policy,
    /// Prove every entry, and not only those that demand it.
    pub proves: bool,
    pub includes_panics: bool,
    /// Measure other commits again, even if their results are stored.
    pub ignores_cache: bool,
}

pub fn measure(
    project: &Project,
    selected: &[&Entry],
    options: Options,
    progress: &Progress,
) -> Result<Report> {
    let scratch = Scratch::open(project.workspace.scratch()?, progress)?;
    let mut gpus = Gpus::new(options.devices);
    // A crate that needs CUDA to build must not turn a skip into an error.
    let suite = compile::build(project, selected, &gpus.skips(selected)?, &scratch, progress)?;
    run(&suite, selected, options, &mut gpus, &scratch.temporary(), progress)
}

/// `temporary` is a folder that nothing else is using.
pub fn run(
    suite: &Suite,
    selected: &[&Entry],
    options: Options,
    gpus: &mut Gpus,
    temporary: &Path,
    progress: &Progress,
) -> Result<Report> {
    let folder = temporary.join("exchange");
    let (mut symbols, mut programs) = (Symbols::default(), Programs::default());
    let mut entries = Vec::new();
    for (index, &entry) in selected.iter().enumerate() {
        progress.detail("Measuring", &format!("{} ({} of {})", entry.name, index + 1, selected.len()));
        let built = suite.entries.get(&entry.name).context("an entry was not built")?;
        let unmeasured = |status, message: &str| EntryReport {
            status,
            message: Some(message.to_owned()),
            ..blank(suite, built, entry)
        };
        entries.push(match (&built.harness, gpus.skip_reason(entry)?) {
            (Err(Unbuilt::Skipped(reason)), _) => unmeasured(Status::Skipped, reason),
            (Err(unbuilt), _) => EntryReport {
                faults: unbuilt.faults(&suite.file.source),
                ..unmeasured(Status::Error, &unbuilt.message(&suite.file.source))
            },
            (Ok(_), Some(reason)) => unmeasured(Status::Skipped, &reason),
            (Ok(harness), None) => {
                let runner = Runner { suite, entry, harness, folder: &folder };
                let report = blank(suite, built, entry);
                let mut measuring = Measuring {
                    runner,
                    symbols: &mut symbols,
                    programs: &mut programs,
                    gpus,
                    options,
                    report,
                };
                let measured = measuring.run();
                process::stop_if_interrupted()?;
                match measured {
                    Ok(()) => measuring.report,
                    Err(error) => {
                        let (status, message) = match error.downcast_ref() {
                            Some(Failed { failure: Failure::NoDevice(reason), .. }) => {
                                (Status::Skipped, reason.clone())
                            }
                            _ => (Status::Error, format!("{error:#}")),
                        };
                        EntryReport { proof: measuring.report.proof, ..unmeasured(status, &message) }
                    }
                }
            }
        });
    }
    Ok(Report {
        schema: SCHEMA,
        tool: env!("CARGO_PKG_VERSION").to_owned(),
        provenance: suite.provenance.clone(),
        demands: Demands { device: options.devices == Policy::Require, ..Demands::default() },
        entries,
        ..Report::default()
    })
}

/// An error until it is judged.
fn blank(suite: &Suite, built: &BuiltEntry, entry: &Entry) -> EntryReport {
    let settings = Settings {
        file: suite.file_name(),
        line: suite.file.source.position(entry.span.start).line,
        package: built.package.clone(),
        profile: built.profile.clone(),
        optimised: built.harness.as_ref().ok().map(|harness| harness.is_optimised),
        target: built.target.clone(),
        ..Settings::of(entry)
    };
    EntryReport { name: entry.name.clone(), iterations: entry.iterations, settings, ..EntryReport::default() }
}

struct Measuring<'a> {
    runner: Runner<'a>,
    symbols: &'a mut Symbols,
    programs: &'a mut Programs,
    gpus: &'a mut Gpus,
    options: Options,
    report: EntryReport,
}

impl Measuring<'_> {
    fn run(&mut self) -> Result<()> {
        let counted = self.count();
        // What a call can reach is worth knowing even where it did not run to the end.
        if self.options.proves || self.runner.entry.prove && counted.is_ok() {
            process::stop_if_interrupted()?;
            let proof = prove::prove(
                &self.runner,
                &self.report,
                self.options.includes_panics,
                self.programs,
                self.symbols,
            );
            self.report.proof = Some(proof?);
        }
        judge::judge(&mut self.report, counted?);
        if let Some(duration) = self.options.time {
            self.report.timing = Some(time::per_call(&self.runner, duration).context("while timing")?);
        }
        Ok(())
    }

    /// Returns whether other threads had settled by the end.
    fn count(&mut self) -> Result<bool> {
        // The probe goes first, because it is what finds out that there is no GPU to run on.
        let device_settled = self.runner.entry.device.is_none() || self.device()?;
        let settled = self.host()? && device_settled;
        if !settled {
            self.note("other threads were still allocating when the wait for them ended");
        }
        Ok(settled)
    }

    fn note(&mut self, note: impl Into<String>) {
        self.report.notes.push(note.into());
    }
}
