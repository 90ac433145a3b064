//! What is said about the calls of a watched function as a whole.

use crate::report::{EntryReport, TestRun};
use crate::support::text::counted;
use std::collections::BTreeSet;
use zeroalloc_config::Threads;

/// How many tests a sentence names before it counts the rest.
const MOST_NAMED: usize = 3;

/// What the entry's `run` starts: `test`, `benchmark` or `program`.
pub fn test_noun(entry: &EntryReport) -> &'static str {
    match entry.settings.run.as_deref().and_then(|run| run.split(' ').next()) {
        Some("bench") => "benchmark",
        Some("run") => "program",
        _ => "test",
    }
}

/// The tests that made a measured call.
pub fn measured_tests(tests: &[TestRun]) -> impl Iterator<Item = &TestRun> {
    tests.iter().filter(|test| test.calls > 0)
}

/// Whether the entry's calls are those of several tests, so that their numbers make no pattern.
pub fn has_several_tests(entry: &EntryReport) -> bool {
    measured_tests(&entry.tests).count() > 1
}

/// ` in 3 tests`, or nothing where a snippet made the calls.
fn in_tests(entry: &EntryReport, tests: &[TestRun]) -> String {
    match measured_tests(tests).count() {
        0 => String::new(),
        count => format!(" in {}", counted(count as u64, test_noun(entry))),
    }
}

/// What a watched entry's figures cover: ``40 calls of `Engine::step` in 3 tests, calling thread only``
pub fn scope(entry: &EntryReport) -> Option<String> {
    entry.host.as_ref()?;
    let (function, calls) = (entry.settings.watch.as_ref()?, counted(entry.calls?, "call"));
    let functions = match entry.settings.functions.len() {
        0 | 1 => String::new(),
        count => format!(" ({count} functions)"),
    };
    let threads = if entry.settings.threads == Threads::Caller { ", calling thread only" } else { "" };
    Some(format!("{calls} of `{function}`{functions}{}{threads}", in_tests(entry, &entry.tests)))
}

/// The functions that `watch` stands for, unless it is the full path of the only one.
pub fn functions(entry: &EntryReport) -> Option<String> {
    let (watch, functions) = (entry.settings.watch.as_ref()?, &entry.settings.functions);
    if functions.iter().all(|function| function == watch) {
        return None;
    }
    let paths: Vec<_> = functions.iter().map(|function| format!("`{function}`")).collect();
    Some(format!("`{watch}` stands for {}", paths.join(", ")))
}

/// How a watched entry's calls differ from the base's, if they do, and what follows from that.
pub fn other_calls(entry: &EntryReport) -> Option<String> {
    let base = entry.base.as_ref()?;
    if entry.calls.is_none() || !entry.has_other_calls_than_base() {
        return None;
    }
    let mut changes = Vec::new();
    changes.extend(only_in(&entry.tests, &base.tests).map(|names| format!("added {names}")));
    changes.extend(only_in(&base.tests, &entry.tests).map(|names| format!("gone {names}")));
    if changes.is_empty() && base.calls == entry.calls {
        changes.push("divided differently".to_owned());
    }
    let changes = if changes.is_empty() { String::new() } else { format!(" ({})", changes.join("; ")) };
    Some(format!(
        "the base made {}{}, and the head {}{}{changes}, so the worst call and new sites decide",
        counted(base.calls?, "call"),
        in_tests(entry, &base.tests),
        entry.measured_calls(),
        in_tests(entry, &entry.tests),
    ))
}

/// The names of the tests that made a measured call on one side only, if there are any.
fn only_in(side: &[TestRun], other: &[TestRun]) -> Option<String> {
    let shared: BTreeSet<_> = measured_tests(other).map(TestRun::identity).collect();
    names(measured_tests(side).filter(|test| !shared.contains(&test.identity())))
}

/// A note on the tests whose every call was a warm-up call, if there are any. Nothing judges them.
pub fn unmeasured_tests(entry: &EntryReport) -> Option<String> {
    entry.host.as_ref()?;
    let names = names(entry.tests.iter().filter(|test| test.calls == 0))?;
    Some(format!("only warm-up calls were made under {names}, so nothing there was measured"))
}

/// `` `a`, `b`, `c` and 2 more ``
fn names<'a>(mut tests: impl Iterator<Item = &'a TestRun>) -> Option<String> {
    let named: Vec<_> = tests.by_ref().take(MOST_NAMED).map(|test| format!("`{}`", test.name)).collect();
    match (named.is_empty(), tests.count()) {
        (true, _) => None,
        (false, 0) => Some(named.join(", ")),
        (false, more) => Some(format!("{} and {more} more", named.join(", "))),
    }
}

/// The advice for an entry in which only each process's first call allocates.
pub fn first_call_advice(entry: &EntryReport) -> Option<String> {
    if entry.settings.warmup > 0 || !allocates_only_in_first_calls(entry) {
        return None;
    }
    // Without a later call that is clean, nothing suggests start-up work, and a warm-up would hide a fault.
    if !entry.tests.iter().any(|test| test.allocs > 0 && test.calls > 1) {
        return None;
    }
    let mut advice = "only the first call in a process allocated; \
                      if that is start-up work, `warmup = 1` leaves it out"
        .to_owned();
    let calling_once = entry.tests.iter().filter(|test| test.calls == 1).count() as u64;
    if calling_once > 0 {
        advice += &format!(", and with it the only call under {}", counted(calling_once, test_noun(entry)));
    }
    Some(advice)
}

/// Whether each test that allocated did so in one call, and every such call that is recorded was a first.
fn allocates_only_in_first_calls(entry: &EntryReport) -> bool {
    let Some(host) = &entry.host else { return false };
    // Calls are numbered from 1, one test after another.
    let (mut next, mut first_calls) = (1u64, Vec::new());
    for test in &entry.tests {
        if test.allocs > 0 {
            first_calls.push(next);
        }
        next = next.saturating_add(test.calls);
    }
    if first_calls.len() as u64 != host.allocating_calls {
        return false;
    }
    match host.earliest_allocating_calls.as_slice() {
        [] => host.allocating_calls == 1 && host.first_call_allocs == host.allocs.total,
        earliest => first_calls.starts_with(earliest),
    }
}
