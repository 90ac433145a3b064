//! Watched functions under the user's own tests, benchmarks or program.

use super::host::CaseFigures;
use super::observed::Process;
use super::{Reading, births, device, note_lack_of_timing, only_unmeasured_calls, repeat, request};
use crate::binary::Images;
use crate::measure::entry::{OtherThreads, add_proof};
use crate::measure::{Options, blind_spots};
use crate::prove::Prover;
use crate::report::{EntryReport, ProofVerdict, TestRun, judge};
use crate::runner::cuda::Gpus;
use crate::runner::programs::{Case, Pace, ProgramRunner, Ran};
use crate::sites::MeasuredEntry;
use crate::suite::{Harness, Program, Suite, Watched};
use crate::support::text::counted;
use anyhow::{Result, bail};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use zeroalloc_config::{Entry, Limit, Subcommand, Threads};
use zeroalloc_harness::protocol::{MOST_TRACED_WATCHES, Probing, Watching};

/// How many cases a message names.
const MOST_NAMED: usize = 5;
/// A name that selects no benchmark.
const NO_CASE: &str = "zeroalloc: no such benchmark";

/// Whether an entry can be measured in the same processes as some others.
pub fn can_share_run(suite: &Suite, entry: &Entry, others: &[&Entry]) -> bool {
    let binaries = |entry: &Entry| suite.entries[&entry.name].harnesses().map(|harness| &harness.binary.path);
    // `iterations` would end the process for all, and which threads count depends on who has made calls.
    let may_share = |entry: &Entry| {
        entry.call_limit().is_none() && entry.device.is_none() && entry.threads == Threads::Caller
    };
    let fits = |other: &&Entry| {
        let theirs = watched_by(suite, other);
        (other.run(), &other.env, other.timeout) == (entry.run(), &entry.env, entry.timeout)
            && (other.build.counter, other.prove) == (entry.build.counter, entry.prove)
            && (other.seeds, other.limits(Limit::Syscalls)) == (entry.seeds, entry.limits(Limit::Syscalls))
            && may_share(other)
            && binaries(other).eq(binaries(entry))
            && !watched_by(suite, entry).functions.iter().any(|function| theirs.has(function.id))
    };
    may_share(entry) && others.len() < MOST_TRACED_WATCHES && others.iter().all(fits)
}

fn watched_by<'a>(suite: &'a Suite, entry: &Entry) -> &'a Watched {
    static NOTHING: Watched = Watched { functions: Vec::new(), warnings: Vec::new(), shares_build: false };
    suite.entries[&entry.name].watched.as_ref().unwrap_or(&NOTHING)
}

/// One run of the cases, with a watch for each of several entries.
pub struct SharedRun<'a> {
    runner: &'a ProgramRunner<'a>,
    options: Options,
    request: Watching,
    /// How many cases `run` selects.
    selected: usize,
    ran: Vec<Ran<'a>>,
    warnings: Vec<String>,
}

impl<'a> SharedRun<'a> {
    pub fn new(runner: &'a ProgramRunner<'a>, entries: &[&Entry], options: Options) -> Result<Self> {
        let watched = Vec::from_iter(entries.iter().map(|&entry| (entry, watched_by(runner.suite, entry))));
        let request = request(&watched, &runner.programs[0].harness, options);
        let cases = runner.cases()?;
        let mut run =
            Self { runner, options, request, selected: cases.len(), ran: Vec::new(), warnings: Vec::new() };
        let (ran, missed) = runner.noting_missed_calls(|| run.run_cases(cases))?;
        run.ran = ran?;
        run.warnings.extend(missed.iter().map(|binary| {
            format!(
                "`{binary}` called a watched function in a process whose environment was cleared, and those calls \
                 are not counted; let it inherit `ZEROALLOC_WATCH` and `LD_PRELOAD`"
            )
        }));
        if let Some(ran) = run.ran.iter().find(|ran| ran.finished.left_children && !was_stopped(ran)) {
            run.warnings.push(format!(
                "`{}` left a child process running, whose later calls are not counted; wait for it, or end it",
                ran.case.name()
            ));
        }
        let outcomes =
            run.ran.iter().flat_map(|ran| &ran.recordings).flat_map(|recording| &recording.outcome);
        let unhooked: BTreeSet<_> = outcomes.flat_map(|outcome| &outcome.unhooked_libraries).collect();
        run.warnings.extend(unhooked.into_iter().map(|library| blind_spots::unhooked(library)));
        Ok(run)
    }

    fn run_cases(&mut self, mut cases: Vec<Case<'a>>) -> Result<Vec<Ran<'a>>> {
        if self.runner.run.subcommand == Subcommand::Bench {
            let once = self.keep_reaching_benchmarks(&mut cases)?;
            if cases.is_empty() || once.iter().any(|ran| !ran.finished.succeeded()) {
                return Ok(once);
            }
        }
        self.runner.run(&cases, Pace::AsAsked, &self.request, None)
    }

    /// A benchmark takes seconds, so each is first called once, to find those that reach the function.
    /// Returns what those calls recorded.
    fn keep_reaching_benchmarks(&mut self, cases: &mut Vec<Case<'a>>) -> Result<Vec<Ran<'a>>> {
        let (runner, request) = (self.runner, &self.request);
        let calls = |ran: &Ran<'_>| -> u64 {
            ran.recordings.iter().flat_map(|recording| &recording.counts).map(|counts| counts.begun).sum()
        };
        let named = Vec::from_iter(cases.extract_if(.., |case| case.name.is_some()));
        // The code around a program's benchmarks runs in each of its processes.
        let mut idle = named.clone();
        idle.dedup_by_key(|case| &case.program.flag);
        idle.iter_mut().for_each(|case| case.name = Some(NO_CASE.to_owned()));
        let idle = runner.run(&idle, Pace::Once, request, None)?;
        let in_setup: BTreeMap<_, _> = idle.iter().map(|ran| (&ran.case.program.flag, calls(ran))).collect();

        let once = runner.run(&named, Pace::Once, request, None)?;
        let limit = runner.entry.warmup.saturating_add(runner.entry.iterations);
        let reaches = |ran: &&Ran<'_>| calls(ran) > in_setup[&ran.case.program.flag];
        cases.extend(once.iter().filter(reaches).map(|ran| ran.case.clone()));
        for (flag, &calls) in in_setup.iter().filter(|(_, calls)| **calls > runner.entry.warmup) {
            let outcome =
                if calls >= limit { "a process may end before it reaches one" } else { "those count too" };
            self.warnings.push(format!(
                "`{flag}` makes at least {} outside its benchmarks, and {outcome}; a `warmup` of that many \
                 leaves them out",
                counted(calls, "call")
            ));
        }
        Ok(once)
    }

    /// Fills in and judges the report of the entry with this place in the request.
    pub fn fill_report(
        &self,
        entry: &Entry,
        index: usize,
        images: &mut Images,
        gpus: &mut Gpus,
        report: &mut EntryReport,
    ) -> Result<()> {
        let Self { runner, options, request, ran, .. } = self;
        note_lack_of_timing(*options, report);
        let processes = processes_of(ran);
        let mut reading = Reading { suite: runner.suite, entry, options: *options, images, report };
        let cases = reading.read_host(&processes, request, index)?;
        let has_failed = |case: &usize| !ran[*case].finished.succeeded();
        let allocs =
            cases.iter().filter(|(case, _)| has_failed(case)).map(|(_, figures)| figures.allocs).sum();
        let shares_build = reading.shares_build();
        if let Some(failures) = runner.describe_failures(ran, &allocated_before_failing(allocs, report)) {
            // A window can change what a test sees, and another entry's must not fail this one.
            (report.calls, report.needs_own_build) = (None, shares_build);
            bail!(failures);
        }
        if report.has_no_calls() {
            bail!(only_unmeasured_calls(&processes, index, entry).unwrap_or_else(|| self.never_ran(entry)));
        }
        report.tests = cases
            .iter()
            .map(|(&case, figures)| self.test_run(entry, &ran[case].case, figures, report))
            .collect();
        report.warnings.extend_from_slice(&self.warnings);
        match (runner.run.subcommand, ran.iter().filter(|ran| was_stopped(ran)).count() as u64) {
            (Subcommand::Test, stopped @ 1..) => report.notes.push(format!(
                "`iterations` ended {} early, after {} each",
                counted(stopped, "test"),
                counted(entry.iterations, "call")
            )),
            (Subcommand::Run, 0) if report.measured_calls() < entry.iterations => report.warnings.push(format!(
                "the program ended by itself after {} of its {} `iterations`; its standard input is empty, so it \
                 must not wait for a key",
                report.measured_calls(),
                entry.iterations
            )),
            _ => {}
        }
        self.find_births(
            &cases,
            index,
            Reading { suite: runner.suite, entry, options: *options, images, report },
        );
        let mut is_settled = other_threads(ran).but_for_the_drivers(report) == OtherThreads::Settled;
        if entry.device.is_some() {
            let callers = Vec::from_iter(cases.keys().map(|&case| ran[case].case.clone()));
            let reading = Reading { suite: runner.suite, entry, options: *options, images, report };
            is_settled &= self.run_on_device(&callers, gpus, reading)? == OtherThreads::Settled;
        }
        self.prove(entry, &processes, images, report)?;
        judge::judge(report, is_settled);
        Ok(())
    }

    /// Proves the function in every binary that was built, whether or not a test called it there.
    fn prove(
        &self,
        entry: &Entry,
        processes: &[Process<'_>],
        images: &mut Images,
        report: &mut EntryReport,
    ) -> Result<()> {
        let ProgramRunner { suite, programs, .. } = self.runner;
        let mut harnesses = BTreeMap::new();
        let mut add = |path: PathBuf, like: &Harness| {
            harnesses.entry(path).or_insert_with_key(|path| like.with_binary_at(path.clone()));
        };
        for Program { harness, children, .. } in *programs {
            children.iter().chain([&harness.binary.path]).for_each(|path| add(path.clone(), harness));
        }
        for Process { harness, recording, .. } in processes {
            add(suite.as_built(recording.process.executable.as_ref()), harness);
        }
        let binaries =
            Vec::from_iter(harnesses.values().map(|harness| MeasuredEntry { suite, entry, harness }));
        add_proof(&binaries, self.options, &mut Prover::default(), images, report)?;
        // Another function's window can only bring back a site that the optimiser would remove.
        let is_unproved = report.proof.as_ref().is_some_and(|proof| proof.verdict != ProofVerdict::Proved);
        report.needs_own_build |= is_unproved && watched_by(suite, entry).shares_build;
        Ok(())
    }

    /// Runs a few of the cases that freed again, if their blocks are from outside the function.
    fn find_births(&self, cases: &BTreeMap<usize, CaseFigures>, index: usize, mut reading: Reading<'_>) {
        if !reading.lacks_births() {
            return;
        }
        let freeing = cases.iter().filter(|(_, figures)| figures.frees > 0);
        let freeing = Vec::from_iter(freeing.take(MOST_NAMED).map(|(&case, _)| self.ran[case].case.clone()));
        let (folder, request) = (self.runner.folder.join("births"), births::request(&self.request));
        let ran =
            ProgramRunner { folder: &folder, ..*self.runner }.run(&freeing, Pace::AsAsked, &request, None);
        if let Err(error) = ran.and_then(|ran| reading.read_births(&processes_of(&ran), &request, index)) {
            reading.note_failed_births(&error);
        }
    }

    /// Runs the cases that called the function again, under the probe. The others are spared CUPTI.
    fn run_on_device(
        &self,
        cases: &[Case<'a>],
        gpus: &mut Gpus,
        mut reading: Reading<'_>,
    ) -> Result<OtherThreads> {
        let folder = self.runner.folder.join("device");
        let runner = ProgramRunner { folder: &folder, ..*self.runner };
        let choice = gpus.choice(runner.entry, |probing| runner.try_probe(&cases[0], probing))?;
        if !matches!(choice.probing, Probing::Cupti(_)) {
            reading.lack_cupti(choice);
            return Ok(OtherThreads::Settled);
        }
        let (request, device) = device::requests(&self.request, choice.probing.clone());
        let ran = runner.run(cases, Pace::AsAsked, &request, Some(&device))?;
        if let Some(failures) = runner.describe_failures(&ran, "") {
            bail!("in the second run, under the device probe, {failures}");
        }
        reading.read_device(&processes_of(&ran), &request, Vec::new(), choice)?;
        Ok(other_threads(&ran))
    }

    fn never_ran(&self, entry: &Entry) -> String {
        let ProgramRunner { run, programs, .. } = self.runner;
        let name = entry.watch.as_ref().map_or("", |watch| &watch.value);
        let flags = Vec::from_iter(programs.iter().map(|program| program.flag.as_str())).join("`, `");
        if let (Some(only), 0) = (&run.only, self.selected) {
            return format!(
                "`cargo {run}` has no {} `{only}`\nhelp: give `--only` a whole name",
                self.runner.noun()
            );
        }
        let what = match self.selected {
            0 => format!("`cargo {run}` selects no {} in `{flags}`", self.runner.noun()),
            count => {
                let names = Vec::from_iter(self.ran.iter().take(MOST_NAMED).map(|ran| ran.case.name()));
                let more = if count > names.len() { ", …" } else { "" };
                let count = counted(count as u64, self.runner.noun());
                format!("`cargo {run}` ran {count} in `{flags}` (`{}`{more})", names.join("`, `"))
            }
        };
        format!(
            "`{name}` never ran: {what}\n\
             help: set `run` to a test, benchmark or program that calls it, and turn on the `features` that it \
             needs; documentation tests and ignored tests do not run\n\
             help: `cargo zeroalloc scan` lists the functions that do run"
        )
    }

    fn test_run(
        &self,
        entry: &Entry,
        case: &Case<'_>,
        figures: &CaseFigures,
        report: &EntryReport,
    ) -> TestRun {
        let CaseFigures { calls, allocs, max_allocs, frees, syscalls } = *figures;
        let ProgramRunner { suite, run, .. } = self.runner;
        TestRun {
            name: case.name().to_owned(),
            calls,
            allocs,
            max_allocs,
            frees,
            syscalls,
            target: case.program.flag.clone(),
            command: repeat::command(suite, entry, run, case, &report.settings),
        }
    }
}

/// Whether other threads had stopped allocating when each process ended.
fn other_threads(ran: &[Ran<'_>]) -> OtherThreads {
    let mut outcomes = ran.iter().flat_map(|ran| &ran.recordings).flat_map(|recording| &recording.outcome);
    if outcomes.all(|outcome| outcome.settled) {
        OtherThreads::Settled
    } else {
        OtherThreads::StillAllocating
    }
}

fn was_stopped(ran: &Ran<'_>) -> bool {
    ran.recordings.iter().flat_map(|recording| &recording.outcome).any(|outcome| outcome.was_stopped)
}

fn processes_of<'a>(ran: &'a [Ran<'_>]) -> Vec<Process<'a>> {
    let mut processes = Vec::new();
    for (case, ran) in ran.iter().enumerate() {
        let harness = &ran.case.program.harness;
        processes.extend(ran.recordings.iter().map(|recording| Process { harness, recording, case }));
    }
    processes
}

/// A test that guards against allocations fails for one, and does not say where it is.
fn allocated_before_failing(allocs: u64, report: &EntryReport) -> String {
    if allocs == 0 {
        return String::new();
    }
    let place = report.sites.iter().find_map(|site| Some(format!("{}:{}", site.file.as_ref()?, site.line?)));
    let place = place.map(|place| format!("; its largest site is {place}")).unwrap_or_default();
    format!(
        "\nnote: the watched function made {} there{place}\n\
         help: if that is what made it fail, remove the allocation",
        counted(allocs, "allocation")
    )
}
