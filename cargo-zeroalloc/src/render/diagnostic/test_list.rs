//! The tests, benchmarks or programs that an entry's diagnostic names.

use super::broken_evidence;
use crate::render::watch;
use crate::report::metric::Evidence;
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
    deed: Deed,
    since_base: SinceBase,
}

/// What the tests are listed for.
#[derive(Clone, Copy, PartialEq)]
enum Deed {
    Allocating,
    Freeing,
    EnteringKernel,
}

impl Deed {
    /// Allocating, unless only limits on the other two are broken.
    fn of(entry: &EntryReport) -> Self {
        let breaks = |wanted| broken_evidence(entry).any(|evidence| evidence == wanted);
        match (breaks(Evidence::OnHost), breaks(Evidence::Frees), breaks(Evidence::Syscalls)) {
            (false, true, _) => Self::Freeing,
            (false, false, true) => Self::EnteringKernel,
            _ => Self::Allocating,
        }
    }

    fn count(self, test: &TestRun) -> u64 {
        match self {
            Self::Allocating => test.allocs,
            Self::Freeing => test.frees,
            Self::EnteringKernel => test.syscalls.unwrap_or(0),
        }
    }

    /// Its verb in the past tense, and its noun.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Allocating => ("allocated", "allocation"),
            Self::Freeing => ("freed", "free"),
            Self::EnteringKernel => ("entered the kernel", "system call"),
        }
    }
}

/// How a test stands against the base. The later ones are more to blame for a `worse`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SinceBase {
    NoNews,
    Added,
    Grown,
}

impl<'a> TestList<'a> {
    /// The worst few tests, or with `lists_all` every one that called the function.
    pub fn new(entry: &'a EntryReport, lists_all: bool) -> Option<Self> {
        entry.host.as_ref()?;
        let deed = Deed::of(entry);
        let mut tests = ranked(entry, deed);
        let at_fault = tests.iter().filter(|test| deed.count(test.run) > 0).count();
        let (noun, (verb, _)) = (watch::test_noun(entry), deed.words());
        let heading = format!("{noun}s that {verb}: {at_fault} of {}", tests.len());
        // A limit on something else may be broken, and then a lone test is still the one to blame.
        if !lists_all && tests.len() > 1 {
            tests.truncate(at_fault.min(MOST_TESTS));
        }
        let first = tests.first()?.run;
        let omission = (at_fault > tests.len()).then(|| {
            let entry = zeroalloc_config::shell_word(&entry.name);
            format!("and {} more; `cargo zeroalloc explain {entry}` lists all", at_fault - tests.len())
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
        let (count, (_, noun)) = (self.deed.count(self.run), self.deed.words());
        let mut figures = format!("{} in {}", counted(count, noun), counted(calls, "call"));
        if self.deed == Deed::Allocating && allocs > 1 && calls > 1 {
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
fn ranked(entry: &EntryReport, deed: Deed) -> Vec<ListedTest<'_>> {
    let on_base = entry.base.iter().flat_map(|base| &base.tests);
    let on_base: BTreeMap<_, _> = on_base.map(|test| (test.identity(), test)).collect();
    let since_base = |test: &TestRun| match on_base.get(&test.identity()) {
        Some(earlier) if test.has_grown_since(earlier) => SinceBase::Grown,
        None if !on_base.is_empty() => SinceBase::Added,
        _ => SinceBase::NoNews,
    };
    let mut tests: Vec<_> =
        entry.tests.iter().map(|run| ListedTest { run, deed, since_base: since_base(run) }).collect();
    let is_only_worse = entry.change == Some(Change::Worse) && entry.violations.is_empty();
    tests.sort_by_key(|&ListedTest { run, since_base, .. }| {
        let news = if is_only_worse { since_base } else { SinceBase::NoNews };
        Reverse((deed.count(run) > 0, news, run.max_allocs, deed.count(run)))
    });
    tests
}
