//! The tests, benchmarks or programs that an entry's diagnostic names.

use crate::render::watch;
use crate::report::{Change, EntryReport, TestRun};
use crate::support::text::counted;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Without `explain`, an entry names this many tests.
const MOST_TESTS: usize = 5;

pub struct TestList<'a> {
    pub heading: String,
    /// The one most to blame comes first.
    pub tests: Vec<ListedTest<'a>>,
    /// A sentence that counts the tests that were left out, if any were.
    pub omission: Option<String>,
    /// Words that lead up to `command`.
    pub command_label: &'static str,
    /// The command that repeats the first test. A report need not have one.
    pub command: Option<&'a str>,
}

pub struct ListedTest<'a> {
    pub run: &'a TestRun,
    since_base: SinceBase,
}

/// How a test stands against the base. The later ones are more to blame for a `worse`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SinceBase {
    NoNews,
    Added,
    Grown,
}

impl<'a> TestList<'a> {
    /// The worst few tests that allocated, or with `lists_all` every one that called the function.
    pub fn new(entry: &'a EntryReport, lists_all: bool) -> Option<Self> {
        entry.host.as_ref()?;
        let mut tests = ranked(entry);
        let allocating = tests.iter().filter(|test| test.run.allocs > 0).count();
        let noun = watch::test_noun(entry);
        let heading = format!("{noun}s that allocated: {allocating} of {}", tests.len());
        // A limit on something else may be broken, and then a lone test is still the one to blame.
        if !lists_all && tests.len() > 1 {
            tests.truncate(allocating.min(MOST_TESTS));
        }
        let first = tests.first()?.run;
        let omission = (allocating > tests.len()).then(|| {
            format!("and {} more; `cargo zeroalloc explain NAME` lists all", allocating - tests.len())
        });
        let command_label = if tests.len() > 1 { "to repeat the first" } else { "to repeat it" };
        let command = (!first.command.is_empty()).then_some(first.command.as_str());
        Some(Self { heading, tests, omission, command_label, command })
    }

    /// The list as plain text. Each line is still to be escaped, line breaks in names included.
    pub fn lines(&self) -> Vec<String> {
        let line = |test: &ListedTest<'_>| {
            let TestRun { name, target, .. } = test.run;
            let target = if target.is_empty() { String::new() } else { format!(" ({target})") };
            format!("  `{name}`{target}: {}", test.figures())
        };
        let mut lines = vec![self.heading.clone()];
        lines.extend(self.tests.iter().map(line));
        lines.extend(self.omission.iter().map(|omission| format!("  {omission}")));
        lines.extend(self.command.map(|command| format!("{}: {command}", self.command_label)));
        lines
    }
}

impl ListedTest<'_> {
    /// `6 allocations in 40 calls, 2 in the worst`
    pub fn figures(&self) -> String {
        let TestRun { calls, allocs, max_allocs, .. } = *self.run;
        let mut figures = format!("{} in {}", counted(allocs, "allocation"), counted(calls, "call"));
        if allocs > 0 && calls > 1 {
            figures += &format!(", {max_allocs} in the worst");
        }
        figures += match self.since_base {
            SinceBase::NoNews => "",
            SinceBase::Added => "; new since the base",
            SinceBase::Grown => "; more than on the base",
        };
        figures
    }
}

/// The entry's tests, with the worst call first. Where only the comparison objects, its news come first.
fn ranked(entry: &EntryReport) -> Vec<ListedTest<'_>> {
    let on_base = entry.base.iter().flat_map(|base| &base.tests);
    let on_base: BTreeMap<_, _> = on_base.map(|test| (test.identity(), test)).collect();
    let since_base = |test: &TestRun| match on_base.get(&test.identity()) {
        Some(earlier) if test.has_grown_since(earlier) => SinceBase::Grown,
        None if !on_base.is_empty() => SinceBase::Added,
        _ => SinceBase::NoNews,
    };
    let mut tests: Vec<_> =
        entry.tests.iter().map(|run| ListedTest { run, since_base: since_base(run) }).collect();
    let is_only_worse = entry.change == Some(Change::Worse) && entry.violations.is_empty();
    tests.sort_by_key(|&ListedTest { run, since_base }| {
        let news = if is_only_worse { since_base } else { SinceBase::NoNews };
        Reverse((run.allocs > 0, news, run.max_allocs, run.allocs))
    });
    tests
}
