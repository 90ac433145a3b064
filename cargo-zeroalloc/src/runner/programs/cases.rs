//! Finds a program's tests or benchmarks, and the arguments that run one of them alone.
//!
//! Custom frameworks take the flags that [nextest](https://nexte.st/docs/design/custom-test-harnesses/) asks for.

use crate::runner::{Runner, launch};
use crate::suite::{Framework, Program};
use crate::support::process;
use anyhow::{Result, bail};
use std::collections::BTreeSet;
use zeroalloc_config::{Run, Subcommand};
use zeroalloc_harness::protocol::{WATCH_OFF, WATCH_VARIABLE};

/// The flags that choose ignored tests. They matter to the listing and to each run.
const IGNORED: [&str; 2] = ["--ignored", "--include-ignored"];
/// Flags about libtest's output, which would change the listing's form.
const OUTPUT: [&str; 4] = ["--format", "--logfile", "--color", "--test-threads"];

/// What one process runs.
#[derive(Clone)]
pub struct Case<'a> {
    pub program: &'a Program,
    /// A program without a framework has one case, with no name of its own.
    pub name: Option<String>,
}

/// How a benchmark runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    AsAsked,
    /// Its framework's test mode calls it once.
    Once,
}

impl Case<'_> {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.program.name)
    }

    /// The program's arguments.
    pub fn arguments(&self, run: &Run, pace: Pace) -> Vec<String> {
        let mut arguments = self.selection(run);
        // Capturing output allocates where printing does not.
        if self.program.framework == Framework::Libtest {
            arguments.push("--nocapture".to_owned());
        }
        if run.subcommand == Subcommand::Bench && pace == Pace::AsAsked {
            arguments.push("--bench".to_owned());
        }
        arguments
    }

    /// The `run` that has this case alone.
    pub fn as_run(&self, run: &Run) -> Vec<String> {
        let arguments = self.selection(run);
        let mut words = vec![run.subcommand.name().to_owned(), self.program.flag.clone()];
        if !arguments.is_empty() {
            words.push("--".to_owned());
            words.extend(arguments);
        }
        words
    }

    /// The arguments that choose this case, and the user's own that choose no other.
    fn selection(&self, run: &Run) -> Vec<String> {
        let Some(name) = &self.name else { return [&run.filters[..], &run.arguments].concat() };
        let is_setting = |argument: &&String| match argument.split_once('=') {
            Some((flag, _)) => flag.starts_with("--") && flag != "--skip" && !OUTPUT.contains(&flag),
            None => IGNORED.contains(&argument.as_str()),
        };
        let settings = run.arguments.iter().filter(is_setting).cloned();
        ["--exact".to_owned(), name.clone()].into_iter().chain(settings).collect()
    }
}

/// The cases of one program that `run` selects.
pub fn list<'a>(runner: &Runner<'_>, program: &'a Program, run: &Run) -> Result<Vec<Case<'a>>> {
    let whole = || Ok(vec![Case { program, name: None }]);
    if program.framework == Framework::None || run.subcommand == Subcommand::Run {
        return whole();
    }
    let mut names = match names(runner, program, run, None) {
        Ok(names) => names,
        // Earlier releases of these frameworks have no such listing.
        Err(_) if program.framework == Framework::LikeLibtest => {
            return process::stop_if_interrupted().and(whole());
        }
        Err(error) => return Err(error),
    };
    // A program may link a framework, and still do its work in its own `main`. Cargo would run it.
    if program.framework == Framework::LikeLibtest && names.is_empty() && lists_nothing(runner, program, run)?
    {
        return whole();
    }
    let chooses_ignored = run.arguments.iter().any(|argument| IGNORED.contains(&argument.as_str()));
    if program.framework == Framework::Libtest && !chooses_ignored && !names.is_empty() {
        names = &names - &self::names(runner, program, run, Some("--ignored"))?;
    }
    Ok(names.into_iter().map(|name| Case { program, name: Some(name) }).collect())
}

/// Whether a listing was empty of itself, and not because the user's filters left nothing.
fn lists_nothing(runner: &Runner<'_>, program: &Program, run: &Run) -> Result<bool> {
    if run.filters.is_empty() && run.arguments.is_empty() {
        return Ok(true);
    }
    let unfiltered = Run { filters: Vec::new(), arguments: Vec::new(), ..run.clone() };
    Ok(names(runner, program, &unfiltered, None)?.is_empty())
}

fn names(runner: &Runner<'_>, program: &Program, run: &Run, more: Option<&str>) -> Result<BTreeSet<String>> {
    let (mut command, _open_files) = launch::command(runner, None)?;
    command.args(["--list", "--format", "terse"]).args(more).args(&run.filters);
    command.args(without_output_flags(&run.arguments)).env(WATCH_VARIABLE, WATCH_OFF);
    // divan gives this listing only to nextest.
    command.env("NEXTEST", "1");
    let (finished, output) = process::capture_within(command, runner.entry.timeout)?;
    if !finished.succeeded() {
        bail!("`{}` could not list its tests:\n{}", program.flag, finished.tail.trim());
    }
    let runs_tests = run.subcommand == Subcommand::Test || program.framework == Framework::LikeLibtest;
    let name = |line: &str| match line.rsplit_once(": ")? {
        (name, "benchmark" | "bench") => Some(name.to_owned()),
        (name, "test") if runs_tests => Some(name.to_owned()),
        _ => None,
    };
    Ok(String::from_utf8_lossy(&output).lines().filter_map(name).collect())
}

fn without_output_flags(arguments: &[String]) -> Vec<&String> {
    let (mut kept, mut arguments) = (Vec::new(), arguments.iter());
    while let Some(argument) = arguments.next() {
        let flag = argument.split('=').next().unwrap_or_default();
        if OUTPUT.contains(&argument.as_str()) {
            arguments.next();
        } else if !OUTPUT.contains(&flag) && !matches!(flag, "--list" | "-q" | "--quiet") {
            kept.push(argument);
        }
    }
    kept
}

/// How many cases may run at once, if the user has said so as they would to libtest.
pub fn test_threads(run: &Run, variable: Option<String>) -> Option<usize> {
    let mut words = run.arguments.iter().flat_map(|argument| argument.splitn(2, '='));
    let given = words.find(|word| *word == "--test-threads").and_then(|_| words.next());
    given.or(variable.as_deref())?.parse().ok().filter(|&threads| threads > 0)
}
