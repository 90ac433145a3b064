//! Comparisons of entries whose calls are made by tests, which come and go.

use super::*;
use crate::testing::watched::{Calls, watched};
use Change::{Better, New, Same, Unavailable, Worse};
use zeroalloc_config::Budget;

fn tracked(tests: &[Calls<'_>]) -> EntryReport {
    watched(Budget::NONE, tests)
}

fn compared(before: EntryReport, after: EntryReport) -> (EntryReport, Vec<String>) {
    let report = |entry| Report { entries: vec![entry], ..Report::default() };
    let mut head = report(after);
    compare(&mut head, &Past::of_saved(report(before), &[]), |_| true);
    (head.entries.remove(0), head.base.unwrap().differences)
}

#[test]
fn adding_or_removing_a_test_changes_nothing() {
    let few = tracked(&[("a", &[1, 0])]);
    let mut more = tracked(&[("a", &[1, 0]), ("b", &[1, 1, 1])]);
    more.host.as_mut().unwrap().leaked_bytes = Some(24);
    for (before, after) in [(few.clone(), more.clone()), (more, few)] {
        let (entry, differences) = compared(before, after);
        assert_eq!(entry.change, Some(Same));
        assert!(entry.site_changes.is_empty() && entry.loosened.is_empty() && differences.is_empty());
        assert!(!entry.needs_attention());
    }
}

#[test]
fn totals_compare_only_where_each_test_made_as_many_calls() {
    let before = tracked(&[("a", &[1, 0]), ("b", &[0, 0])]);
    let against = |after| {
        let (entry, _) = compared(before.clone(), after);
        (entry.change.unwrap(), entry.site_changes.len())
    };
    // Each of these has 4 calls, as the base does, and 2 allocations where it has 1.
    assert_eq!(against(tracked(&[("a", &[1, 0]), ("b", &[1, 0])])), (Worse, 1));
    assert_eq!(against(tracked(&[("b", &[1, 0]), ("a", &[1, 0])])), (Worse, 1));
    assert_eq!(against(tracked(&[("a", &[1, 0]), ("b", &[1, 0]), ("warm-up only", &[])])), (Worse, 1));
    assert_eq!(against(tracked(&[("a", &[1, 0]), ("c", &[1, 0])])), (Same, 0));
    assert_eq!(against(tracked(&[("a", &[1, 0, 1]), ("b", &[0])])), (Same, 0));
    let mut in_another_target = tracked(&[("a", &[1, 0]), ("b", &[1, 0])]);
    in_another_target.tests[1].target = "--test=api".to_owned();
    assert_eq!(against(in_another_target), (Same, 0));
}

#[test]
fn among_other_tests_the_worst_call_and_new_sites_decide() {
    let before = tracked(&[("a", &[2, 0])]);
    let with_worst = |allocs| tracked(&[("renamed", &[allocs, 0])]);
    assert_eq!([3, 2, 1].map(|allocs| change(&before, &with_worst(allocs))), [Worse, Same, Better]);
    let mut elsewhere = with_worst(1);
    elsewhere.sites[0].function = "sim::log".to_owned();
    assert_eq!(change(&before, &elsewhere), Worse);
}

#[test]
fn a_function_that_the_base_never_called_is_new_unless_the_base_had_the_entry() {
    let against = |before: EntryReport, is_listed: bool| {
        let mut past = Past::of_saved(Report { entries: vec![before], ..Report::default() }, &[]);
        if !is_listed {
            past.listed.clear();
        }
        let mut head = Report { entries: vec![tracked(&[("a", &[0])])], ..Report::default() };
        compare(&mut head, &past, |_| true);
        head.entries[0].change.unwrap()
    };
    assert_eq!([false, true].map(|is_listed| against(tracked(&[]), is_listed)), [New, Unavailable]);
    let with_failing_test = EntryReport { calls: None, ..tracked(&[]) };
    assert_eq!(against(with_failing_test, false), Unavailable);
}

#[test]
fn each_way_to_watch_less_is_loosened() {
    type Edit = fn(&mut EntryReport);
    let loosened = |on_base: Edit, on_head: Edit| {
        let (mut before, mut after) = (tracked(&[("a", &[0])]), tracked(&[("a", &[0])]));
        on_base(&mut before);
        on_head(&mut after);
        compared(before, after).0.loosened.join("; ")
    };
    let unchanged: Edit = |_| {};
    // Each edit, what is said of it, and what is said of undoing it.
    let cases: [(Edit, &str, &str); 7] = [
        (
            |entry| entry.settings.watch = Some("idle".to_owned()),
            "`watch` changed from `Engine::step` to `idle`",
            "`watch` changed from `idle` to `Engine::step`",
        ),
        (|entry| entry.settings.watch = None, "", "`watch` is new, so only calls of `Engine::step` count"),
        (
            |entry| entry.settings.run = Some("test a".to_owned()),
            "`run` changed from `test` to `test a`",
            "`run` changed from `test a` to `test`",
        ),
        (
            |entry| entry.settings.run = None,
            "`cargo test` no longer runs",
            "`cargo test` runs in place of `call`",
        ),
        (|entry| entry.settings.allow_sites.push("mock::*".to_owned()), "`allow-sites` gained `mock::*`", ""),
        (|entry| entry.settings.warmup = 1, "`warmup` rose from 0 to 1", ""),
        (|entry| entry.iterations = 50, "`iterations` fell from no end to 50", ""),
    ];
    for (edit, done, undone) in cases {
        assert_eq!([loosened(unchanged, edit), loosened(edit, unchanged)], [done, undone]);
    }
}

#[test]
fn an_entry_with_no_end_and_no_file_is_still_an_entry() {
    let mut uncalled = tracked(&[]);
    uncalled.settings.file.clear();
    assert!(!uncalled.is_error_of_run() && EntryReport::default().is_error_of_run());
}
