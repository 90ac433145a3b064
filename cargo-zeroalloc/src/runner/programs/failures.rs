//! Words for tests, benchmarks and programs that did not end well.

use super::{ProgramRunner, Ran};
use crate::runner::failure::{REFUSED_ALLOCATION, how_it_ended, last_output};
use crate::suite::Framework;
use crate::support::process::Ending;
use crate::support::text::{counted, shortened};
use zeroalloc_config::{Run, Subcommand};

const MOST_NAMED: usize = 5;
/// A failed assertion can take many lines, and libtest's summary follows it.
const LAST_LINES: usize = 30;

impl ProgramRunner<'_> {
    /// What `run` runs, as a singular noun.
    pub fn noun(&self) -> &'static str {
        match self.run.subcommand {
            Subcommand::Test => "test",
            Subcommand::Bench => "benchmark",
            Subcommand::Run => "program",
        }
    }

    /// How a case that did not succeed ended, as the predicate of a sentence.
    pub fn how_it_failed(&self, ran: &Ran<'_>) -> String {
        match ran.finished.ending {
            Ending::Exited(status) => how_it_ended(status),
            Ending::TimedOut => format!("timed out after {} s", self.entry.timeout.as_secs_f64()),
        }
    }

    /// The message for the cases that failed, if any did. `evidence` goes ahead of the advice.
    pub fn describe_failures(&self, ran: &[Ran<'_>], evidence: &str) -> Option<String> {
        let failed = Vec::from_iter(ran.iter().filter(|ran| !ran.finished.succeeded()));
        let (first, others) = failed.split_first()?;
        let how = self.how_it_failed(first);
        let mut message = format!("{} `{}` {how}", self.noun(), shortened(first.case.name(), 200));
        if !others.is_empty() {
            let names = Vec::from_iter(others.iter().take(MOST_NAMED).map(|ran| ran.case.name()));
            let more = if others.len() > MOST_NAMED { ", …" } else { "" };
            let count = counted(others.len() as u64, &format!("other {}", self.noun()));
            message += &format!(", and {count} failed: `{}`{more}", names.join("`, `"));
        }
        message += &last_output(&first.finished, LAST_LINES);
        message += evidence;
        if first.finished.tail.contains(REFUSED_ALLOCATION) {
            message += "\nhelp: an allocator refused a request. If it is a guard such as `assert_no_alloc`, the code \
                        allocates; to see the line, measure a profile or features without the guard";
        }
        if matches!(first.finished.ending, Ending::TimedOut) {
            message += match self.entry.call_limit() {
                None => {
                    "\nhelp: if it has no end, set `iterations` to stop it after that many calls; or raise `timeout`"
                }
                Some(_) => "\nhelp: it had not finished `iterations` calls; lower that, or raise `timeout`",
            };
        }
        if self.run.subcommand == Subcommand::Test {
            message += &self.how_to_skip(&failed, ran);
        }
        Some(message)
    }

    fn how_to_skip(&self, failed: &[&Ran<'_>], all: &[Ran<'_>]) -> String {
        let is_listed =
            |ran: &&Ran<'_>| ran.case.name.is_some() && ran.case.program.framework != Framework::None;
        let profile = self
            .suite
            .entries
            .get(&self.entry.name)
            .map_or(&self.entry.build.profile, |built| &built.profile);
        let advice = format!("\nhelp: it ran alone, in the `{profile}` profile");
        if !failed.iter().all(is_listed) {
            return format!("{advice}; to leave it out, name the other targets in `run`, as in `test --lib`");
        }
        let mut without = Run::clone(self.run);
        let names = Vec::from_iter(failed.iter().take(MOST_NAMED + 1).map(|ran| ran.case.name()));
        without.arguments.extend(names.iter().flat_map(|&name| ["--skip".to_owned(), name.to_owned()]));

        // `--skip` takes every name that holds its word, unless `--exact` is given.
        let passed = all.iter().filter(|ran| ran.finished.succeeded()).map(|ran| ran.case.name());
        let is_caught = |other: &&str| names.iter().any(|name| other != name && other.contains(name));
        let caught = passed.filter(is_caught).count() as u64;
        let mut caveat = String::new();
        if caught > 0 && !self.run.arguments.iter().any(|argument| argument == "--exact") {
            if has_name_patterns(self.run) {
                caveat = format!(", which also skips {} with a longer name", counted(caught, "test"));
            } else {
                without.arguments.push("--exact".to_owned());
            }
        }
        format!(
            "{advice}; to skip it, set `run = {}`{caveat}",
            zeroalloc_config::quoted(&without.to_string())
        )
    }
}

/// Whether `run` may choose or skip tests by a part of their names, which `--exact` would change.
fn has_name_patterns(run: &Run) -> bool {
    let may_be_pattern = |argument: &String| !argument.starts_with('-') || argument.starts_with("--skip");
    !run.filters.is_empty() || run.arguments.iter().any(may_be_pattern)
}
