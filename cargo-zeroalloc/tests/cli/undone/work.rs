//! Each group of `tests/fixtures/undone/zeroalloc.toml` has one right answer, which its names begin with.

use crate::support::{Entry, Project, Report, Status, assert_has};
use std::sync::LazyLock;

static PROJECT: LazyLock<Project> = LazyLock::new(|| Project::fixture("undone").shared());
static REPORT: LazyLock<Report> = LazyLock::new(|| PROJECT.check(&[]).exits(2));

/// The entries of a group, of which there must be some.
fn group<'a>(report: &'a Report, prefix: &str) -> Vec<&'a Entry> {
    let entries: Vec<_> = report.entries.iter().filter(|entry| entry.name.starts_with(prefix)).collect();
    assert!(!entries.is_empty(), "no entry starts with `{prefix}`");
    entries
}

/// The line of an entry that is written on one.
fn line_of(entry: &Entry) -> String {
    PROJECT.place_of("zeroalloc.toml", &format!("\"{}\"", entry.name))
}

#[track_caller]
fn assert_errors(prefix: &str, text: &str) {
    for entry in group(&REPORT, prefix) {
        REPORT.assert_error(&entry.name, &[&format!("{} ", line_of(entry)), text, "returns = \"any\""]);
    }
}

#[track_caller]
fn assert_warnings(prefix: &str, text: &str) {
    for entry in group(&REPORT, prefix) {
        assert!(entry.status == Status::Pass && entry.warnings.len() == 1, "{entry:#?}");
        assert_has(&entry.warnings[0], &[text, "returns = \"any\""]);
    }
}

#[test]
fn a_dropped_future_is_an_error_on_its_line() {
    assert_errors("error future", "a future that was never polled");
}

#[test]
fn a_dropped_err_is_an_error_on_its_line() {
    assert_errors("error err", "dropped an `Err`");
}

#[test]
fn a_function_that_is_only_named_is_an_error_on_its_line() {
    assert_errors("error named", "names a function that was never called");
}

#[test]
fn the_line_is_the_statements_own() {
    let line = PROJECT.place_of("zeroalloc.toml", "sim::send(77)");
    REPORT.assert_error("several lines", &[&format!("{line} dropped a future")]);
}

#[test]
fn what_looks_like_undone_work_passes_with_one_warning() {
    assert_warnings("warn err", "an `Err`");
    assert_warnings("warn future", "a future that was never polled");
    assert_warnings("warn closure", "that was never called");
    assert_warnings("warn lazy", "never driven");
    assert_warnings("warn pending", "`Poll::Pending` on every call");
}

#[test]
fn ordinary_entries_still_compile_and_pass_with_no_such_warning() {
    let is_suspected = |entry: &Entry| entry.warnings.iter().any(|text| text.contains("may not have run"));
    let mut entries = group(&REPORT, "clean");
    entries.retain(|entry| entry.status != Status::Pass || is_suspected(entry));
    let faults: Vec<_> = entries.iter().map(|entry| (&entry.name, &entry.message, &entry.warnings)).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_dropped_value_does_not_escape() {
    // Nothing reads either box, so an optimised build makes neither.
    for name in ["clean unread box", "warn err unread box"] {
        assert_eq!(REPORT.host(name).allocs.total, 0);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
fn inspection_neither_stops_a_proof_nor_hides_a_path_from_it() {
    use crate::support::{Checked, Verdict};

    for profile in ["release", "dev"] {
        let project = Project::fixture("undone");
        let report =
            Checked(project.run(&["prove", "--format=json", "--profile", profile, "proof"])).exits(1);
        for entry in group(&report, "clean proof") {
            assert_eq!(entry.verdict, Some(Verdict::Proved), "{profile}: {entry:#?}");
        }
        assert_eq!(
            report.entry("proof of an allocating error").verdict,
            Some(Verdict::Reachable),
            "{profile}"
        );
    }
}
