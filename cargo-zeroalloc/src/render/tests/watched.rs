//! How the formats tell of entries that watch a function.

use super::reports::{BASE, HEAD, report};
use super::{EXPLAIN, assert_formats, assert_snapshot, shown};
use crate::render::{Detail, Format};
use crate::report::compare::{self, Past};
use crate::report::{EntryReport, Report, Site, judge, merge, stored};
use crate::testing::watched::{Calls, watched};
use clap::ValueEnum;
use zeroalloc_config::{Budget, Threads};

const READABLE: [Format; 6] =
    [Format::Human, Format::Markdown, Format::Html, Format::Junit, Format::Sarif, Format::Github];

fn named(name: &str, budget: Budget, tests: &[Calls<'_>]) -> EntryReport {
    EntryReport { name: name.to_owned(), ..watched(budget, tests) }
}

fn alone(entry: EntryReport, format: Format) -> String {
    shown(&report(HEAD, vec![entry]), format, Detail::default())
}

/// An entry with each kind of driver.
fn checked() -> Report {
    let entry = |name, tests: &[Calls<'_>]| named(name, Budget::default(), tests);
    let many = entry(
        "many",
        &[
            ("tests::clean", &[0, 0]),
            ("tests::once", &[1]),
            ("tests::often", &[1, 1, 1, 1]),
            ("tests::worst", &[0, 3]),
            ("tests::late", &[0, 0, 1]),
            ("tests::pair", &[2, 2]),
            ("tests::twice", &[1, 1]),
        ],
    );
    let mut benched = entry("benched", &[("mix/8", &[0, 0]), ("mix/64", &[0, 0]), ("mix/0", &[])]);
    (benched.settings.run, benched.settings.warmup) = (Some("bench --bench=mix".to_owned()), 1);
    benched.settings.watch = Some("Effect::run".to_owned());
    benched.settings.functions = ["<Gain as Effect>::run", "<Pan as Effect>::run"].map(String::from).to_vec();

    let mut program = entry("program", &[("host", &[1, 0, 0, 0])]);
    (program.settings.run, program.settings.threads) = (Some("run --example=host".to_owned()), Threads::All);
    program.tests[0].target = "--example=host".to_owned();
    program.tests[0].command = "cargo zeroalloc check --watch Engine::step --run 'run --example=host'".into();

    let mut snippet = entry("snippet", &[("", &[0; 6])]);
    (snippet.settings.run, snippet.iterations, snippet.tests) = (None, 2, Vec::new());
    report(HEAD, vec![many, benched, program, snippet])
}

#[test]
fn a_check() {
    assert_formats("watch", &checked(), &READABLE);
    assert_snapshot("watch-explain", &shown(&checked(), Format::Human, EXPLAIN));
    let benched = &checked().entries[1];
    assert_snapshot("watch-json", &alone(benched.clone(), Format::Json));
}

#[test]
fn a_comparison() {
    let tracked = |name, tests: &[Calls<'_>]| named(name, Budget::NONE, tests);
    let before = vec![
        tracked("test-added", &[("a", &[1, 0])]),
        tracked("tests-swapped", &[("a", &[1, 0]), ("b", &[0])]),
        tracked("total-rose", &[("a", &[5, 0]), ("b", &[1, 0])]),
        tracked("worst-rose", &[("a", &[1, 0])]),
    ];
    let after = vec![
        tracked("test-added", &[("a", &[1, 0]), ("b", &[1, 1])]),
        tracked("tests-swapped", &[("a", &[1, 0]), ("c", &[1])]),
        tracked("total-rose", &[("a", &[5, 0]), ("b", &[1, 1])]),
        tracked("worst-rose", &[("a", &[2, 0]), ("b", &[1])]),
    ];
    let mut head = report(HEAD, after);
    compare::compare(&mut head, &Past::of_saved(report(BASE, before), &[]), |_| true);
    assert_formats("watch-comparison", &head, &[Format::Human, Format::Markdown, Format::Github]);
}

#[test]
fn every_format_says_what_a_pass_covers() {
    for format in READABLE {
        let text = alone(watched(Budget::default(), &[("a", &[0, 0]), ("b", &[0])]), format);
        for phrase in ["3 calls of", "Engine::step", "in 2 tests, calling thread only"] {
            assert!(text.contains(phrase), "{text}");
        }
    }
}

#[test]
fn a_saved_and_merged_report_shows_the_same() {
    let mut parts = [checked(), checked()];
    parts[1].entries = parts[0].entries.split_off(2);
    let saved = |part: Report| stored::parse(&serde_json::to_vec(&part).unwrap()).unwrap();
    let merged = merge::merge(parts.map(saved).to_vec());
    for &format in Format::value_variants() {
        assert_eq!(shown(&merged, format, EXPLAIN), shown(&checked(), format, EXPLAIN));
    }
}

#[test]
fn the_name_and_the_command_of_a_test_stay_text() {
    let name = "x\n::error::forged\u{1b}[2J ``` <img src=x> @team ##[group] [a](b)";
    let mut before = watched(Budget::default(), &[("old", &[0])]);
    before.tests[0].name = name.replace('x', "y");
    let mut head = report(HEAD, vec![watched(Budget::default(), &[(name, &[1]), (name, &[])])]);
    compare::compare(&mut head, &Past::of_saved(report(BASE, vec![before]), &[]), |_| true);
    for format in READABLE {
        let text = crate::render::render(&head, format, Detail::default()).unwrap();
        assert!(text.contains("forged") && !text.contains("\u{1b}[2J") && !text.contains("##["), "{text}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::error::forged")), "{text}");
        if matches!(format, Format::Html | Format::Junit) {
            assert!(!text.contains("<img"), "{text}");
        }
    }
    // What is left of the Markdown without its code has nothing of the name that could act.
    let markdown = shown(&head, Format::Markdown, Detail::default());
    let outside = without_code(&markdown);
    assert!(["<img", "@team", "[a](b)"].iter().all(|markup| !outside.contains(markup)), "{markdown}");
}

/// Markdown without its spans and blocks of code, each of which ends at a run of as many backticks.
fn without_code(markdown: &str) -> String {
    let characters: Vec<_> = markdown.chars().collect();
    let (mut outside, mut fence) = (String::new(), None);
    for run in characters.chunk_by(|a, b| (*a == '`') == (*b == '`')) {
        match (run[0], fence) {
            ('`', None) => fence = Some(run.len()),
            ('`', Some(length)) if length == run.len() => fence = None,
            (_, None) => outside.extend(run),
            _ => {}
        }
    }
    assert_eq!(fence, None, "{markdown}");
    outside
}

#[test]
fn a_warm_up_is_advised_only_where_first_calls_alone_allocate() {
    let advises = |entry| alone(entry, Format::Human).contains("`warmup = 1`");
    let failing = |tests: &[Calls<'_>]| watched(Budget::default(), tests);
    assert!(advises(failing(&[("a", &[2, 0]), ("clean", &[0, 0, 0]), ("b", &[1, 0])])));
    assert!(!advises(failing(&[("a", &[2, 0]), ("b", &[0, 1])])));
    assert!(!advises(failing(&[("a", &[2, 0]), ("b", &[1, 1])])));
    // These may allocate in every call.
    assert!(!advises(failing(&[("a", &[1]), ("b", &[1])])));
    let hides_a_test = alone(failing(&[("a", &[1, 0]), ("b", &[1])]), Format::Human);
    assert!(hides_a_test.contains("and with it the only call under 1 test"), "{hides_a_test}");

    let mut warmed_up = failing(&[("a", &[1, 0])]);
    warmed_up.settings.warmup = 1;
    assert!(!advises(warmed_up));
    for (calls, is_first) in [([1, 0], true), ([0, 1], false)] {
        let mut unnumbered = failing(&[("a", &calls)]);
        unnumbered.host.as_mut().unwrap().earliest_allocating_calls.clear();
        assert_eq!(advises(unnumbered), is_first);
    }
}

#[test]
fn later_warm_up_calls_are_told_of_though_another_process_has_a_worse_first_call() {
    let mut entry = watched(Budget::default(), &[("a", &[0]), ("b", &[0])]);
    // The warm-up calls of one test make 5 and 0 allocations, and those of the other 0 and 2.
    let host = entry.host.as_mut().unwrap();
    (host.first_call_allocs, host.warmup_allocs, entry.settings.warmup) = (5, Some(5), 2);
    entry.warmup_sites.push(Site { allocs: 2, ..Site::default() });
    judge::judge(&mut entry, true);
    let text = alone(entry, Format::Human);
    assert!(text.contains("after each process's first made at least 2 allocations"), "{text}");
}
