//! Runs the cases, and gathers what each left behind.

use super::tallies::Tallies;
use crate::compile::functions::Function;
use crate::measure::blind_spots;
use crate::report::scan::{FailedTest, Finding};
use crate::runner::programs::{Pace, ProgramRunner, Ran};
use crate::suite::Framework;
use crate::support::process::{self, Ending};
use crate::support::text::counted;
use anyhow::{Result, bail, ensure};
use std::collections::BTreeSet;
use zeroalloc_config::{Counter, Run, Subcommand};
use zeroalloc_harness::protocol::{Watch, Watching};

/// Each process leaves a row for every function. So many rows are on disk and in memory at a time.
const MOST_ROWS_HELD: usize = 500_000;
const FEWEST_CASES_AT_A_TIME: usize = 64;

/// What is known once the cases have run.
pub struct Outcome {
    pub tallies: Tallies,
    pub tests_run: u64,
    pub noun: &'static str,
    pub failures: Vec<FailedTest>,
    pub warnings: BTreeSet<String>,
    pub was_stopped: bool,
}

/// Runs every case once. A benchmark runs in its framework's test mode, where it has one.
pub fn run_all(runner: &ProgramRunner<'_>, functions: &[&Function], counter: Counter) -> Result<Outcome> {
    let cases = runner.cases()?;
    let (noun, run) = (runner.noun(), runner.run);
    ensure!(
        !cases.is_empty(),
        "`cargo {run}` selects no {noun}, so nothing would run\n\
         help: `--run` names another command, such as 'bench' or 'run --example NAME', and `--features` turns \
         on more; documentation tests and ignored tests do not run"
    );
    runner.progress.step(
        "Scanning",
        &format!(
            "{} under {}",
            counted(functions.len() as u64, "watchable function"),
            counted(cases.len() as u64, noun)
        ),
    );
    if run.subcommand == Subcommand::Run {
        let seconds = runner.entry.timeout.as_secs_f64();
        runner
            .progress
            .log("Running", &format!("the program for at most {seconds} s; `--timeout` changes that"));
    }
    let request = request(functions, counter);
    let mut outcome = Outcome {
        tallies: Tallies::new(functions),
        tests_run: cases.len() as u64,
        noun,
        failures: Vec::new(),
        warnings: BTreeSet::new(),
        was_stopped: false,
    };
    let batch = (MOST_ROWS_HELD / functions.len().max(1)).max(FEWEST_CASES_AT_A_TIME);
    let (result, missed) = runner.noting_missed_calls(|| -> Result<()> {
        for cases in cases.chunks(batch) {
            let ran = runner.run(cases, Pace::Once, &request, None)?;
            process::stop_if_interrupted()?;
            ran.iter().try_for_each(|ran| outcome.add(runner, ran))?;
        }
        Ok(())
    })?;
    result?;
    outcome.warnings.extend(missed.iter().map(|binary| {
        format!(
            "`{binary}` ran in a process whose environment was cleared, and its calls there are not counted"
        )
    }));
    if outcome.failures.is_empty()
        && outcome.tallies.figures.iter().all(|it| it.finding() == Finding::NeverRan)
    {
        bail!(nothing_ran(run, &counted(outcome.tests_run, noun)));
    }
    Ok(outcome)
}

fn nothing_ran(run: &Run, cases: &str) -> String {
    format!(
        "`cargo {run}` ran {cases}, and none of the package's functions was called\n\
         help: `--run` names another command, and `--features` turns on more"
    )
}

/// A watch for each function. Without a sample it takes no stacks, so there may be any number.
fn request(functions: &[&Function], counter: Counter) -> Watching {
    let watch = |function: &&Function| Watch {
        functions: vec![function.id],
        warmup: 0,
        iterations: None,
        all_threads: false,
        sample: Some(0),
        follows_frees: None,
    };
    Watching {
        watches: functions.iter().map(watch).collect(),
        is_preloaded: counter == Counter::Libc,
        follows_setup: false,
        needs_every_frame: false,
        libtest_executable: None,
        follows_births: None,
    }
}

impl Outcome {
    fn add(&mut self, runner: &ProgramRunner<'_>, ran: &Ran<'_>) -> Result<()> {
        for recording in &ran.recordings {
            self.tallies.add(recording)?;
            let unhooked = recording.outcome.iter().flat_map(|outcome| &outcome.unhooked_libraries);
            self.warnings.extend(unhooked.map(|library| blind_spots::unhooked(library)));
        }
        let Ran { case, finished, .. } = ran;
        // A server or a game has no end but this one.
        if runner.run.subcommand == Subcommand::Run && matches!(finished.ending, Ending::TimedOut) {
            self.was_stopped = true;
            let seconds = runner.entry.timeout.as_secs_f64();
            self.warnings
                .insert(format!("the program was stopped after {seconds} s; `--timeout` changes that"));
        } else if !finished.succeeded() {
            self.failures.push(FailedTest {
                name: case.name().to_owned(),
                target: case.program.flag.clone(),
                message: runner.how_it_failed(ran),
                output: finished.tail.clone(),
                can_be_skipped: case.name.is_some()
                    && (case.program.framework == Framework::Libtest
                        || runner.run.subcommand == Subcommand::Test),
            });
        }
        Ok(())
    }
}
