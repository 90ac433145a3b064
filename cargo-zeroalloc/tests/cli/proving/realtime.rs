//! The frees, locks and system calls that an entry can reach.

use super::{analysis, assert_verdicts_match_names, prove};
use crate::support::{Project, Report, assert_has};
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::LazyLock;

static PROJECT: LazyLock<Project> = LazyLock::new(|| Project::fixture("locks").shared());

fn line(comment: &str) -> String {
    PROJECT.place_of("src/lib.rs", &format!("// {comment}"))
}

/// Holds a proof's sites of one kind against the comments on their lines, their causes and one more field.
#[track_caller]
fn assert_sites(
    report: &Value,
    name: &str,
    kind: &str,
    field: &str,
    expected: &[(&str, &str, Option<&str>)],
) {
    let entry = report["entries"].as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap();
    let sites = entry["sites"].as_array().unwrap().iter().filter(|site| site["kind"] == kind);
    let place = |site: &Value| format!("{}:{}", site["file"].as_str().unwrap(), site["line"]);
    let found: BTreeSet<_> =
        sites.map(|site| (place(site), site["cause"].as_str().unwrap(), site[field].as_str())).collect();
    assert_eq!(
        found,
        expected.iter().map(|&(comment, cause, field)| (line(comment), cause, field)).collect()
    );
}

fn assert_proofs(profile: &str) {
    let checked = prove(&PROJECT, &["--locked", profile]);
    let json: Value = checked.0.json();
    let report = checked.exits(1);
    assert_verdicts_match_names(&report);
    assert_eq!(
        analysis(report.entry("proved: trusted")).assumptions,
        ["`trust` covers `sim::Engine::tries`"]
    );

    let frees = [
        ("the drop", "drop", Some("core::option::Option<sim::Voice>")),
        ("the C free", "c-free", None),
        ("the unmapping", "c-free", None),
    ];
    assert_sites(&json, "reachable: frees", "free", "dropped", &frees);
    assert_sites(&json, "reachable: frees", "syscall", "syscall", &[]);
    let by_frees = [
        ("the drop", "kernel-memory", None),
        ("the C free", "kernel-memory", None),
        ("the unmapping", "kernel-memory", Some("munmap")),
    ];
    assert_sites(&json, "reachable: frees into the kernel", "syscall", "syscall", &by_frees);

    let locks = [
        "the mutex",
        "the read lock",
        "parking_lot's",
        "the once",
        "the poisoned guard",
        "the release",
        "the condition variable",
        "pthread's",
        "the printing",
    ];
    assert_sites(&json, "reachable: locks", "lock", "syscall", &locks.map(|comment| (comment, "lock", None)));
    assert_sites(
        &json,
        "reachable: locks",
        "syscall",
        "syscall",
        &[("the printing", "print", Some("write"))],
    );
    let syscalls = [
        ("the wrapper", "sleep", Some("sched_yield")),
        ("the numbered call", "system-call", Some("getppid")),
        ("the instruction", "system-call", Some("getuid")),
        ("the slow clock", "system-call", Some("clock_gettime")),
        ("the interrupt", "system-call", None),
    ];
    assert_sites(&json, "reachable: kernel", "syscall", "syscall", &syscalls);
}

#[test]
fn a_proof_lists_the_frees_locks_and_system_calls_that_its_entry_bans() {
    assert_proofs("--profile=release");
}

#[test]
#[ignore = "a longer check: two more builds"]
fn those_sites_are_the_same_unoptimised_and_under_fat_lto() {
    assert_proofs("--profile=dev");
    assert_proofs("--profile=fat");
}

#[test]
fn a_check_warns_of_each_lock_that_a_watched_function_can_reach() {
    let report: Report = PROJECT.check(&["--locked", "--config-file=watched.toml"]).0.json();
    let warnings = &report.entry("locks").warnings;
    let comments = ["the mutex", "the read lock", "parking_lot's", "the once"];
    assert_eq!(warnings.len(), comments.len(), "{warnings:#?}");
    for (warning, comment) in warnings.iter().zip(comments) {
        assert_has(warning, &[&line(comment), "can wait for", "`trust = [\"sim::Engine::locks\"]`"]);
    }
    for name in ["tries", "called"] {
        let [warning] = &report.entry(name).warnings[..] else { panic!("{:#?}", report.entry(name)) };
        assert_has(warning, &["`sim::Engine::tries` at src/lib.rs:", "can release a lock"]);
    }
    for name in ["trusted", "behind dyn", "clean", "not real-time"] {
        let entry = report.entry(name);
        assert!(entry.calls > Some(0) && entry.warnings.is_empty() && entry.notes.is_empty(), "{entry:#?}");
    }
}

#[test]
fn a_check_warns_of_the_first_few_locks_that_a_call_can_reach() {
    let report: Report = PROJECT.check(&["--locked"]).0.json();
    // Of the eight, the warnings name those in `locks` and in `tries`, and count the three in `signals`.
    let warnings = &report.entry("reachable: locks").warnings;
    assert_eq!(warnings.len(), 6, "{warnings:#?}");
    assert_has(&warnings[0], &["`sim::Engine::locks`", &line("the mutex"), "a triple buffer"]);
    assert_eq!(warnings[5], "a lock is also within reach from 3 more lines");
    for name in ["proved: clean", "proved: nothing banned", "proved: trusted", "reachable: kernel"] {
        assert_eq!(report.entry(name).warnings, [""; 0], "{name}");
    }
}
