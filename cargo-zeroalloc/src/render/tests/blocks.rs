//! The sites of one line are one block.

use super::reports::{HEAD, host, judged, per_call, report, site, with};
use super::{EXPLAIN, assert_snapshot, shown};
use crate::render::{Detail, Format};
use crate::report::{Report, judge};
use serde_json::{Value, json};

const TEXTS: [Format; 6] =
    [Format::Human, Format::Markdown, Format::Html, Format::Junit, Format::Sarif, Format::Github];

/// A site on line 1, reached through these functions and lines, innermost first.
fn called_from(callers: &[(&str, u32)], allocs: u64) -> Value {
    let mut site = site("sim::line", 1, allocs);
    let frames = callers.iter().map(
        |(function, line)| json!({ "function": function, "file": "src/lib.rs", "line": line, "code": "own" }),
    );
    site["stack"].as_array_mut().unwrap().splice(2..2, frames);
    site
}

/// An entry that breaks its limits on allocations, frees and system calls.
fn failing(fields: Value) -> Report {
    let budget = json!({ "allocs": 0, "frees": 0, "syscalls": 0 });
    let host = with(host(1), json!({ "syscalls": per_call(1) }));
    report(HEAD, vec![judged("rebuild", json!({ "budget": budget }), with(json!({ "host": host }), fields))])
}

fn four_callers() -> Report {
    let mut sites = Vec::from_iter((6..10).map(|line| called_from(&[("sim::rebuild", line)], 100)));
    sites.push(site("sim::rebuild", 10, 100));
    failing(json!({ "sites": sites }))
}

fn human(report: &Report) -> String {
    shown(report, Format::Human, Detail::default())
}

/// The place of each block in the terminal's format.
fn places(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.trim().strip_prefix("--> ")).collect()
}

#[track_caller]
fn assert_once(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert_eq!(text.matches(phrase).count(), 1, "`{phrase}` in:\n{text}");
    }
}

#[test]
fn a_line_with_four_callers_leaves_room_for_the_next_line() {
    assert_snapshot("callers-human", &human(&four_callers()));
    for format in TEXTS {
        let text = shown(&four_callers(), format, Detail::default());
        assert_once(
            &text,
            &["400 allocations, 3200 B", "called from 4 places", "100 allocations, 800 B (8 B"],
        );
        assert!((6..10).all(|line| text.contains(&format!("src/lib.rs:{line}"))), "{text}");
    }
}

#[test]
fn explain_has_the_stack_of_each_caller() {
    let text = shown(&four_callers(), Format::Human, EXPLAIN);
    assert_eq!(text.matches("stack of 100 allocations, 800 B (25%), innermost first").count(), 4, "{text}");
}

#[test]
fn lines_are_ranked_by_their_sums() {
    let mut sites = Vec::from_iter((2..6).map(|line| site("sim::step", line, 150)));
    sites.extend([6, 7].map(|line| called_from(&[("sim::rebuild", line)], 100)));
    let text = human(&failing(json!({ "sites": sites })));
    assert_eq!(places(&text), ["src/lib.rs:1:13", "src/lib.rs:2:13", "src/lib.rs:3:13"]);
    assert_once(&text, &["2 more lines not shown"]);
}

#[test]
fn callers_are_named_where_the_stacks_part_and_the_smallest_are_counted() {
    let through = |line, allocs| called_from(&[("sim::helper", 3), ("sim::rebuild", line)], allocs);
    let sites = Vec::from_iter((10..17).map(|line| through(line, if line == 12 { 9994 } else { 1 })));
    assert_once(
        &human(&failing(json!({ "sites": sites }))),
        &[
            "called through `sim::helper` from 7 places",
            "`sim::rebuild` at src/lib.rs:12: 9994 allocations, 79952 B (over 99%)",
            "2 more: 2 allocations, 16 B (under 1%)",
        ],
    );
}

#[test]
fn every_reason_and_help_of_a_line_is_kept() {
    let advised = |allocs, fields| with(site("sim::step", 12, allocs), fields);
    let report = failing(json!({ "sites": [
        advised(200, json!({ "reason": "It is lost.", "help": "Keep it." })),
        advised(100, json!({ "reason": "It shrinks.", "help": "Size it exactly." })),
        advised(100, json!({ "cause": "format", "column": 22, "reason": "It formats.", "help": "Reuse it." })),
    ] }));
    assert_snapshot("advice-human", &human(&report));
    for format in TEXTS {
        assert_once(
            &shown(&report, format, Detail::default()),
            &["It is lost.", "Keep it.", "It shrinks.", "Size it exactly.", "It formats.", "Reuse it."],
        );
    }
}

/// A line that allocates, frees two types and makes three kinds of system call.
fn spawning() -> Report {
    let event = |fields| with(site("sim::start", 5, 0), fields);
    let free = |name| event(json!({ "kind": "free", "cause": "drop", "count": 100, "dropped": name }));
    let call =
        |name, count| event(json!({ "kind": "syscall", "cause": "thread", "count": count, "syscall": name }));
    failing(json!({
        "sites": [site("sim::start", 5, 100), with(site("sim::start", 5, 100), json!({ "kind": "c" }))],
        "free_sites": [free("sim::Packet"), free("alloc::sync::Arc<sim::Inner>")],
        "syscall_sites": [call("mmap", 100), call("clone3", 100), call("futex", 60), call("futex", 60)],
    }))
}

#[test]
fn a_block_names_the_system_calls_and_dropped_types_of_its_line() {
    assert_once(
        &human(&spawning()),
        &[
            "box-new: 200 allocations, 1600 B",
            "drop: 200 frees (dropping `Packet` and `Arc<Inner>`)",
            "thread: 320 system calls (120 `futex`, 100 `mmap` and 100 `clone3`)",
        ],
    );
}

#[test]
fn a_line_has_one_annotation_for_an_entry() {
    for (format, finding) in [(Format::Github, "::error "), (Format::Sarif, "\"ruleId\"")] {
        let text = shown(&spawning(), format, Detail::default());
        assert_once(&text, &[finding, "200 allocations", "200 frees", "320 system calls"]);
    }
}

#[test]
fn a_site_without_a_line_shows_its_file() {
    let mut merged = with(site("sim::step", 1, 100), json!({ "file": "src/merged.rs", "line": null }));
    merged["stack"][1]["line"] = Value::Null;
    let report = failing(json!({ "sites": [merged] }));
    for format in TEXTS {
        assert_once(&shown(&report, format, Detail::default()), &["src/merged.rs"]);
    }
}

#[test]
fn a_block_says_what_holds_for_only_some_of_its_sites() {
    let in_closure =
        with(site("sim::step::{{closure}}", 1, 100), json!({ "thread": "other", "temporary": 0 }));
    let of_first_release = human(&failing(json!({ "sites": [site("sim::step", 1, 200), in_closure] })));
    assert!(!of_first_release.contains("freed within"), "{of_first_release}");
    let with_history = with(site("sim::step", 1, 200), json!({ "last_call": 100 }));
    let text = human(&failing(json!({ "sites": [with_history, in_closure] })));
    assert_once(&text, &["partly on another thread in `sim::step` and `sim::step::{{closure}}`"]);
    assert_once(&text, &["most of its blocks are freed within the same call"]);
}

fn proved(proof: Value) -> String {
    let mut entry = judged("start", json!({}), json!({ "proof": proof }));
    judge::by_proof(&mut entry);
    human(&report(HEAD, vec![entry]))
}

#[test]
fn a_proof_names_the_system_calls_of_a_line_by_what_the_run_showed() {
    let call = |name, seen| {
        with(
            site("sim::start", 5, 0),
            json!({ "kind": "syscall", "cause": "thread", "syscall": name, "seen": seen }),
        )
    };
    let sites = [call("mmap", true), call("futex", false), call("clone3", true)];
    let text = proved(json!({ "verdict": "reachable", "sites": sites }));
    let title = "`mmap` and `clone3` are reachable, and seen in the run, \
                 and `futex` is reachable, but not seen in the run, in `sim::start`";
    assert_once(&text, &[title, "-->"]);
    assert!(!text.contains("`trust`"), "{text}");
}

#[test]
fn a_proof_says_which_line_ran_only_in_the_warm_up() {
    let seen = |function, line| with(site(function, line, 0), json!({ "seen": true }));
    let sites = [seen("sim::grow", 5), seen("sim::step", 6)];
    assert_once(
        &proved(json!({ "verdict": "reachable", "sites": sites, "warmup_only": ["src/lib.rs:5"] })),
        &["seen only in the warm-up, in `sim::grow`", "seen in the run, in `sim::step`"],
    );
}

#[test]
fn a_proof_begins_with_the_lines_that_the_run_showed() {
    let on_line = |line, seen| with(site("sim::step", line, 0), json!({ "seen": seen }));
    let text = proved(json!({ "verdict": "reachable", "sites": [on_line(5, false), on_line(6, true)] }));
    assert_eq!(places(&text), ["src/lib.rs:6:13", "src/lib.rs:5:13"]);
}

#[test]
fn explain_leaves_the_smaller_stacks_of_a_line_to_verbose() {
    let sites = Vec::from_iter((10..18).map(|line| called_from(&[("sim::rebuild", line)], 100)));
    let report = failing(json!({ "sites": sites }));
    let text = shown(&report, Format::Human, EXPLAIN);
    assert_eq!(text.matches("innermost first").count(), 5, "{text}");
    assert_once(&text, &["`-v` shows 3 more stacks"]);
    let text = shown(&report, Format::Human, Detail { verbose: true, ..EXPLAIN });
    assert_eq!(text.matches("innermost first").count(), 8, "{text}");
}

#[test]
fn a_line_that_runs_its_own_closure_has_one_caller() {
    let mut in_closure = site("sim::line::{{closure}}", 1, 100);
    let outer = json!({ "function": "sim::line", "file": "src/lib.rs", "line": 1, "code": "own" });
    in_closure["stack"].as_array_mut().unwrap().insert(2, outer);
    let text = human(&failing(json!({ "sites": [in_closure, site("sim::line", 1, 100)] })));
    assert!(text.contains("200 allocations") && !text.contains("called from"), "{text}");
}
