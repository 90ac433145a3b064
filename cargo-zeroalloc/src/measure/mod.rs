//! From built entries to a report: count, trace where something allocated, and judge.

mod blind_spots;
mod device;
mod entry;
mod host;
mod locks;
mod queue;
pub mod scan;
mod seeds;
mod stacks;
mod syscalls;
mod time;
mod watch;

use crate::compile::{self, Scratch, Sharing};
use crate::project::Project;
use crate::report::{Demands, EntryReport, Report, SCHEMA, Status};
use crate::runner::cuda::{Gpus, Policy};
use crate::suite::Suite;
use crate::support::terminal::Progress;
use anyhow::{Result, ensure};
use queue::Queue;
use std::path::Path;
use std::time::Duration;
use zeroalloc_config::Entry;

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
    let skips = gpus.skips(selected)?;
    let mut build_and_run = |entries: &[&Entry], sharing| {
        let suite = compile::build(project, entries, &skips, sharing, &scratch, progress)?;
        run(&suite, entries, options, &mut gpus, &scratch.temporary(), progress)
    };
    let mut report = build_and_run(selected, Sharing::Provisional)?;
    let in_doubt = selected.iter().zip(&mut report.entries).filter(|(_, measured)| measured.needs_own_build);
    let (mut failed, mut again): (Vec<_>, Vec<_>) =
        in_doubt.partition(|(_, measured)| measured.status == Status::Error);
    let mut measure_alone = |places: &mut [(&&Entry, &mut EntryReport)]| -> Result<()> {
        let entries = Vec::from_iter(places.iter().map(|(entry, _)| **entry));
        if !entries.is_empty() {
            for ((_, place), measured) in
                places.iter_mut().zip(build_and_run(&entries, Sharing::Never)?.entries)
            {
                **place = measured;
            }
        }
        Ok(())
    };
    // A test that fails with each of two functions alone is no one window's doing, and needs no further builds.
    let later = failed.split_off(failed.len().min(2));
    measure_alone(&mut failed)?;
    if failed.iter().any(|(_, measured)| measured.status != Status::Error) {
        again.extend(later);
    }
    measure_alone(&mut again)?;
    Ok(report)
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
    ensure!(selected.iter().all(|entry| suite.entries.contains_key(&entry.name)), "an entry was not built");
    let mut entries =
        Queue::new(suite, options, gpus, &temporary.join("exchange"), progress).measure(selected)?;
    entries.iter_mut().for_each(EntryReport::spell_functions);
    Ok(Report {
        schema: SCHEMA,
        tool: env!("CARGO_PKG_VERSION").to_owned(),
        provenance: suite.provenance.clone(),
        demands: Demands { device: options.devices == Policy::Require, ..Demands::default() },
        entries,
        ..Report::default()
    })
}
