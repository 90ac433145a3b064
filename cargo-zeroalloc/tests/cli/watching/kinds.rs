//! Each kind of function is watched under the package's unit tests.

use super::{calls_allocs_bytes, places, tests_of};
use crate::support::{Project, Report, Status, assert_has, manifest};
use std::sync::LazyLock;

/// The fixture `watched`, and its report.
pub(super) static WATCHED: LazyLock<(Project, Report)> = LazyLock::new(|| {
    let project = Project::fixture("watched").shared();
    let sources = "source.crates-io.replace-with = 'vendored'\nsource.vendored.directory = 'vendor'\n";
    project
        .write(".cargo/config.toml", sources)
        .write("vendor/packer/Cargo.toml", manifest("packer").replace("0.0.0", "1.0.0"))
        .write("vendor/packer/.cargo-checksum.json", r#"{"files":{}}"#)
        .write("vendor/packer/src/lib.rs", "pub fn pack(bytes: &[u8]) -> Vec<u8> {\n    bytes.to_vec()\n}\n");
    let report = project.check(&[]).0.json();
    (project, report)
});

#[test]
fn each_kind_has_its_calls_and_its_line() {
    let (project, report) = &*WATCHED;
    let expected: [(&str, _, &[&str]); 10] = [
        ("clean", (1, 0, 0), &[]),
        ("free", (3, 3, 20 + 30 + 40), &["// free"]),
        ("private", (1, 1, 11), &["// private"]),
        ("generic", (2, 2, 2 + 32), &["// generic"]),
        ("method", (3, 3, 1 + 2 + 3), &["// method"]),
        ("one-impl", (2, 2, 200), &["// gain"]),
        ("short-impl", (1, 1, 1000), &["// delay"]),
        ("all-impls", (3, 3, 1200), &["// gain", "// delay"]),
        ("default-body", (3, 3, 21), &["// default body"]),
        ("closure", (2, 2, 51 + 52), &["// closure"]),
    ];
    for (name, figures, marks) in expected {
        let entry = report.entry(name);
        assert_eq!(calls_allocs_bytes(entry), figures, "{name}");
        let lines = marks.iter().map(|mark| project.place_of("src/kinds.rs", mark));
        assert_eq!(places(&entry.sites), lines.collect(), "{name}");
        assert_eq!(entry.status, if marks.is_empty() { Status::Pass } else { Status::Fail }, "{name}");
    }
    assert_eq!(tests_of(report.entry("free")), [("kinds::methods", 1, 1), ("kinds::plain_functions", 2, 2)]);
}

#[test]
fn a_dependency_is_watched() {
    let (project, report) = &*WATCHED;
    let by_path = report.entry("path-dependency");
    assert_eq!(calls_allocs_bytes(by_path), (1, 1, 24));
    assert_eq!(places(&by_path.sites), [project.place_of("ring/src/lib.rs", "// slots")].into());

    let vendored = report.entry("vendored");
    assert_eq!(calls_allocs_bytes(vendored), (1, 1, 4));
    assert_eq!((vendored.sites[0].function.as_str(), vendored.sites[0].line), ("packer::pack", Some(2)));
}

#[test]
fn a_future_counts_during_its_own_polls_on_any_thread() {
    let (project, report) = &*WATCHED;
    let entry = report.entry("async");
    assert_eq!(tests_of(entry), [("futures::cancelled", 1, 2), ("futures::interleaved", 2, 6)]);
    let host = entry.host();
    assert_eq!((host.allocs.max, host.bytes.max, host.bytes.total), (3, 7, 7 + 7 + 3));
    let polls = ["// first poll", "// second poll", "// third poll"];
    assert_eq!(places(&entry.sites), polls.map(|mark| project.place_of("src/futures.rs", mark)).into());
}

#[test]
fn a_recursive_functions_call_is_the_outermost() {
    let entry = WATCHED.1.entry("recursion");
    assert_eq!((calls_allocs_bytes(entry), entry.host().allocs.max), ((2, 4 + 2, 60), 4));
}

#[test]
fn calls_that_are_open_at_once_keep_their_own_figures() {
    let entry = WATCHED.1.entry("together");
    // Four threads make 25 calls each, of 0, 1, 2 and 3 blocks.
    assert_eq!(calls_allocs_bytes(entry), (100, 150, 150 * 16));
    assert_eq!((entry.host().allocs.max, entry.host().allocating_calls), (3, 75));
}

#[test]
fn a_watched_callee_does_not_change_its_caller() {
    let report = &WATCHED.1;
    assert_eq!(calls_allocs_bytes(report.entry("outer")), (1, 0, 0));
    assert_eq!(calls_allocs_bytes(report.entry("inner")), (1, 1, 8));
}

#[test]
fn a_filter_changes_no_figure() {
    let (project, whole) = &*WATCHED;
    let filtered = project.check(&["outer", "one-impl"]).exits(1);
    assert_eq!(filtered.entries.len(), 2);
    for entry in &filtered.entries {
        assert_eq!((entry.host(), entry.calls), (whole.host(&entry.name), whole.entry(&entry.name).calls));
    }
}

#[test]
fn a_snippet_drives_and_only_the_watched_part_counts() {
    // The set-up makes call 1, the warm-up calls 2 and 3, and each allocates as many bytes as its number.
    let entry = WATCHED.1.entry("rig");
    assert_eq!(calls_allocs_bytes(entry), (4, 4, 4 + 5 + 6 + 7));
    assert_eq!((entry.host().allocs.max, entry.host().warmup_allocs), (1, Some(2)));
}

#[test]
fn a_call_counts_however_its_thread_or_process_ends() {
    let figures = ["exit", "open", "destructor"].map(|name| calls_allocs_bytes(WATCHED.1.entry(name)));
    assert_eq!(figures, [(1, 1, 7), (1, 1, 3), (1, 1, 9)]);
}

#[test]
fn a_forked_child_counts_without_stacks() {
    let entry = WATCHED.1.entry("fork");
    assert_eq!((entry.status, calls_allocs_bytes(entry)), (Status::Fail, (2, 1, 5)));
    assert_has(&entry.notes.join("\n"), &["`fork`", "0 of 1"]);
}

#[test]
fn a_closure_on_another_thread_keeps_its_name() {
    let (project, report) = &*WATCHED;
    let site = report.entry("spawn").sites.iter().find(|site| site.bytes == 77).unwrap();
    assert_eq!(site.place(), project.place_of("src/endings.rs", "// fan out"));
    assert_eq!(site.function.matches("closure").count(), 1, "{}", site.function);
}
