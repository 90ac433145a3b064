//! Takes a suite's entries in order, and gives each its report. Those that can share a run of the tests do.

use super::Options;
use super::entry::Measuring;
use super::seeds;
use super::watch::{SharedRun, can_share_run};
use crate::binary::Images;
use crate::project::starter;
use crate::prove::Prover;
use crate::report::{EntryReport, Settings, Status, judge};
use crate::runner::cuda::Gpus;
use crate::runner::programs::ProgramRunner;
use crate::runner::{Failed, Runner};
use crate::sites::MeasuredEntry;
use crate::suite::{Binaries, Harness, Program, Suite, Unbuilt};
use crate::support::process;
use crate::support::terminal::Progress;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::path::Path;
use zeroalloc_config::Entry;
use zeroalloc_harness::protocol::Failure;

pub(super) struct Queue<'a> {
    suite: &'a Suite,
    options: Options,
    gpus: &'a mut Gpus,
    /// For the files that are shared with the processes.
    folder: &'a Path,
    progress: &'a Progress,
    /// What was read of `latest_binary`. A run may have many binaries, and a parsed one is large.
    images: Images,
    prover: Prover,
    latest_binary: Option<&'a Path>,
}

impl<'a> Queue<'a> {
    pub fn new(
        suite: &'a Suite,
        options: Options,
        gpus: &'a mut Gpus,
        folder: &'a Path,
        progress: &'a Progress,
    ) -> Self {
        let (images, prover) = Default::default();
        Self { suite, options, gpus, folder, progress, images, prover, latest_binary: None }
    }

    pub fn measure(mut self, entries: &[&Entry]) -> Result<Vec<EntryReport>> {
        let (suite, mut reports) = (self.suite, Vec::new());
        // The reports of entries that shared an earlier one's run, by name.
        let mut ahead = BTreeMap::new();
        for (index, &entry) in entries.iter().enumerate() {
            self.progress
                .detail("Measuring", &format!("{} ({} of {})", entry.name, index + 1, entries.len()));
            let unmeasured = |status, message: &str| unmeasured(suite, entry, status, message.to_owned());
            reports.push(match (&suite.entries[&entry.name].binaries, self.gpus.skip_reason(entry)?) {
                (Err(Unbuilt::Skipped(reason)), _) => unmeasured(Status::Skipped, reason),
                (Err(unbuilt), _) => EntryReport {
                    faults: unbuilt.faults(&suite.file.source),
                    ..unmeasured(Status::Error, &unbuilt.message(&suite.file.source))
                },
                (Ok(_), Some(reason)) => unmeasured(Status::Skipped, &reason),
                (Ok(Binaries::Harness(harness)), None) => self.measure_snippet(entry, harness),
                (Ok(Binaries::Programs(programs)), None) => {
                    if !ahead.contains_key(&entry.name) {
                        let mut group = vec![entry];
                        for later in
                            entries[index + 1..].iter().filter(|later| !ahead.contains_key(&later.name))
                        {
                            if can_share_run(suite, later, &group) {
                                group.push(later);
                            }
                        }
                        let measured = self.measure_programs(&group, programs)?;
                        ahead.extend(measured.into_iter().map(|report| (report.name.clone(), report)));
                    }
                    ahead.remove(&entry.name).context("an entry was not measured")?
                }
            });
            process::stop_if_interrupted()?;
        }
        Ok(reports)
    }

    fn turn_to(&mut self, harness: &'a Harness) {
        if self.latest_binary.replace(&harness.binary.path) != Some(&harness.binary.path) {
            self.images = Images::default();
            self.prover.forget_binaries();
        }
    }

    fn measure_snippet(&mut self, entry: &Entry, harness: &'a Harness) -> EntryReport {
        self.turn_to(harness);
        let suite = self.suite;
        let mut measuring = Measuring {
            runner: Runner { suite, entry, harness, folder: self.folder, seed: 0 },
            measured: MeasuredEntry { suite, entry, harness },
            images: &mut self.images,
            prover: &mut self.prover,
            gpus: self.gpus,
            options: self.options,
            report: blank(suite, entry),
        };
        let outcome = measuring.fill_report();
        conclude(suite, entry, measuring.report, outcome.as_ref().err())
    }

    fn measure_programs(&mut self, entries: &[&Entry], programs: &'a [Program]) -> Result<Vec<EntryReport>> {
        let count = entries[0].seed_count();
        let mut by_entry = vec![Vec::new(); entries.len()];
        for seed in 0..count {
            let reports = self.run_programs(entries, programs, seed)?;
            by_entry.iter_mut().zip(reports).for_each(|(earlier, report)| earlier.push(report));
            if by_entry.iter().all(|reports| !reports.iter().all(EntryReport::is_judged)) {
                break;
            }
        }
        Ok(by_entry.into_iter().map(|reports| over_all_seeds(reports, count)).collect())
    }

    fn run_programs(
        &mut self,
        entries: &[&Entry],
        programs: &'a [Program],
        seed: u64,
    ) -> Result<Vec<EntryReport>> {
        self.turn_to(&programs[0].harness);
        let (suite, entry) = (self.suite, entries[0]);
        let run = entry.run().context("an entry without `run` has programs")?;
        let runner =
            ProgramRunner { suite, entry, run, programs, folder: self.folder, progress: self.progress, seed };
        let shared = SharedRun::new(&runner, entries, self.options);
        process::stop_if_interrupted()?;
        let mut reports = Vec::new();
        for (index, &entry) in entries.iter().enumerate() {
            let mut report = blank(suite, entry);
            let outcome = shared
                .as_ref()
                .map(|shared| shared.fill_report(entry, index, &mut self.images, self.gpus, &mut report));
            let error = match &outcome {
                Ok(filled) => filled.as_ref().err(),
                Err(of_all) => Some(*of_all),
            };
            reports.push(conclude(suite, entry, report, error));
        }
        Ok(reports)
    }
}

/// One report from those under each of `count` seeds. The first that has no verdict stands for all.
fn over_all_seeds(mut reports: Vec<EntryReport>, count: u64) -> EntryReport {
    match reports.iter().position(|report| !report.is_judged()) {
        None if count > 1 => {
            let mut worst = seeds::worst(reports);
            judge::judge(&mut worst, true);
            worst
        }
        None | Some(0) => reports.swap_remove(0),
        Some(seed) => {
            let report = reports.swap_remove(seed);
            let message =
                report.message.map(|message| format!("{}: {message}", seeds::under(seed as u64, count)));
            EntryReport { message, ..report }
        }
    }
}

/// The report as it is, or what stands of it after an error.
fn conclude(suite: &Suite, entry: &Entry, report: EntryReport, error: Option<&anyhow::Error>) -> EntryReport {
    let Some(error) = error else { return report };
    let (status, message) = match error.downcast_ref() {
        Some(Failed { failure: Failure::NoDevice(reason), .. }) => (Status::Skipped, reason.clone()),
        _ => (Status::Error, format!("{error:#}")),
    };
    let calls = report.has_no_calls().then_some(0);
    EntryReport {
        proof: report.proof,
        calls,
        needs_own_build: report.needs_own_build,
        ..unmeasured(suite, entry, status, message)
    }
}

fn unmeasured(suite: &Suite, entry: &Entry, status: Status, message: String) -> EntryReport {
    EntryReport { status, message: Some(message), warnings: Vec::new(), ..blank(suite, entry) }
}

/// An entry's report with only what its build says. Its status is `error` until it is judged.
fn blank(suite: &Suite, entry: &Entry) -> EntryReport {
    let built = &suite.entries[&entry.name];
    let functions = built.watched.iter().flat_map(|watched| &watched.functions);
    let mut functions = Vec::from_iter(functions.map(|function| function.path.clone()));
    functions.dedup();
    let settings = Settings {
        file: suite.file_name(),
        line: suite.file.source.position(entry.span.start).line,
        package: built.package.clone(),
        profile: built.profile.clone(),
        optimised: built.harnesses().next().map(|harness| harness.is_optimised),
        target: built.target.clone(),
        functions,
        ..Settings::of(entry)
    };
    let warnings = built.watched.iter().flat_map(|watched| watched.warnings.clone());
    EntryReport {
        name: entry.name.clone(),
        iterations: entry.iterations,
        warnings: warnings.chain(starter::warning(entry)).collect(),
        settings,
        ..EntryReport::default()
    }
}
