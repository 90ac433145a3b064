//! From built entries to a report: count, trace where something allocated, and judge.

mod blind_spots;
mod device;
mod entry;
mod host;
mod time;

use crate::binary::Images;
use crate::compile::{self, Scratch};
use crate::project::Project;
use crate::prove::Prover;
use crate::report::{Demands, EntryReport, Report, SCHEMA, Settings, Status};
use crate::runner::cuda::{Gpus, Policy};
use crate::runner::{Failed, Runner};
use crate::sites::MeasuredEntry;
use crate::suite::{BuiltEntry, Suite, Unbuilt};
use crate::support::process;
use crate::support::terminal::Progress;
use anyhow::{Context, Result};
use entry::Measuring;
use std::path::Path;
use std::time::Duration;
use zeroalloc_config::Entry;
use zeroalloc_harness::protocol::Failure;

/// What a command wants beyond each entry's own settings.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Take a stack from every allocation, however many there are.
    pub never_sample: bool,
    /// Take the first call's stacks, even where no limit needs them.
    pub first_call: bool,
    /// How long to time each entry for.
    pub time: Option<Duration>,
    pub devices: Policy,
    /// Prove every entry, and not only those that demand it.
    pub proves: bool,
    /// Let proofs follow the paths that can only end in a panic.
    pub includes_panics: bool,
    /// Measure other commits again, even if their results are stored.
    pub ignores_cache: bool,
}

/// Builds the selected entries, and measures them.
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

/// Measures entries that are built already. `temporary` is a folder that nothing else is using.
pub fn run(
    suite: &Suite,
    selected: &[&Entry],
    options: Options,
    gpus: &mut Gpus,
    temporary: &Path,
    progress: &Progress,
) -> Result<Report> {
    let folder = temporary.join("exchange");
    let (mut images, mut prover) = (Images::default(), Prover::default());
    let mut latest_binary = None;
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
                // A run may have many binaries, and a parsed one is large.
                if latest_binary.replace(&harness.binary.path) != Some(&harness.binary.path) {
                    (images, prover) = Default::default();
                }
                let mut measuring = Measuring {
                    runner: Runner { suite, entry, harness, folder: &folder },
                    measured: MeasuredEntry { suite, entry, harness },
                    images: &mut images,
                    prover: &mut prover,
                    gpus,
                    options,
                    report: blank(suite, built, entry),
                };
                let outcome = measuring.fill_report();
                process::stop_if_interrupted()?;
                match outcome {
                    Ok(()) => measuring.report,
                    Err(error) => {
                        let (status, message) = status_after(&error);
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

/// The status and message of an entry whose measurement ended in this error.
fn status_after(error: &anyhow::Error) -> (Status, String) {
    match error.downcast_ref() {
        Some(Failed { failure: Failure::NoDevice(reason), .. }) => (Status::Skipped, reason.clone()),
        _ => (Status::Error, format!("{error:#}")),
    }
}

/// An entry's report with only its settings. Its status is `error` until it is judged.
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
