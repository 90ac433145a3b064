//! Device limits on a watched function, under a snippet and under the fixture's own tests.

use super::{replayer, tool};
use crate::support::{Output, Report, Status, Violation, assert_has};
use std::sync::LazyLock;

/// Each also gets `watch = "sim::frame"`.
const ENTRIES: &str = r#"
[[entry]]
name = "snippet"
call = "{ script.run(); sim::frame(|| script.run()); sim::frame(|| script.run()) }"
env.CALLS = "cuMemAllocAsync:0:0:64 cuLaunchKernel cuStreamSynchronize_ptsz cuMemFreeAsync"
device = { allocs = 1, expect = ["cuMemAllocAsync(64)", "cuStreamSynchronize", "cuMemFreeAsync(64)"] }

[[entry]]
name = "faulty snippet"
call = "sim::frame(|| script.run())"
env.CALLS = "faultyKernel"

[[entry]]
name = "mixed"
run = "test --test=frames mixed"
device = { allocs = 1, bytes = 19, syncs = 0, copied-bytes = 6, leaked-bytes = 39 }

[[entry]]
name = "overlapping"
run = "test --test=frames overlapping"
device.expect = ["cuMemcpyHtoD(7)", "cuStreamSynchronize"]

[[entry]]
name = "irregular"
run = "test --test=frames irregular"
device = { allocs = 1, expect = ["cuMemAlloc(10)", "cuMemFree"] }

[[entry]]
name = "warm"
run = "test --test=frames warms_up_and_panics"
warmup = 1
device.expect = []

[[entry]]
name = "graph"
run = "test --test=frames scripted"
env.CALLS = "cuGraphLaunch"

[[entry]]
name = "allowed"
run = "test --test=frames mixed::frees"
allow = "sim::Script::run"

[[entry]]
name = "unread"
run = "test --test=frames scripted"
env.CALLS = "cuMemAllocSomeNewWay:0:0:10"

[[entry]]
name = "endless"
run = "test --test=frames endless"
device = { allocs = 1, expect = ["cuMemAlloc(10)", "cuMemFree(10)"] }

[[entry]]
name = "worker"
run = "test --test=frames delegates"
threads = "all"
budget = "none"
device.expect = ["cuMemAlloc(10)", "cuMemFree(10)"]

[[entry]]
name = "late worker"
run = "test --test=frames leaves_work_behind"
threads = "all"
budget = "none"

[[entry]]
name = "worker ignored"
run = "test --test=frames delegates"
budget = "none"
device.expect = []

[[entry]]
name = "untouched"
run = "test --test=frames leaves_cuda_alone"

[[entry]]
name = "killed"
run = "test --test=frames dies_under_the_probe"

[[entry]]
name = "forked"
run = "test --test=frames forks"
budget = "none"

[[entry]]
name = "blind under a test"
run = "test --test=frames leaves_cuda_alone"
env.ZEROALLOC_CUPTI = "BLIND"

[[entry]]
name = "blind under a snippet"
call = "sim::frame(|| script.run())"
env = { CALLS = "", ZEROALLOC_CUPTI = "BLIND" }
"#;

/// The JSON report, and what a terminal shows of it.
static CHECKED: LazyLock<(Report, String)> = LazyLock::new(|| {
    let project = replayer(&ENTRIES.replace("[[entry]]", "[[entry]]\nwatch = \"sim::frame\""));
    project.entries(&project.read("zeroalloc.toml").replace("BLIND", project.path("old").to_str().unwrap()));
    let mut check = tool(&project, &["check", "--format=json", "--report=saved.json"]);
    let report = Output::of(&mut check).exits(2).json();
    (report, project.run(&["report", "saved.json"]).exits(2).stdout)
});

fn report() -> &'static Report {
    &CHECKED.0
}

fn broken(budget: &str, limit: u64, measured: u64) -> Violation {
    Violation { budget: budget.into(), limit, measured }
}

fn assert_passes(name: &str) {
    let entry = report().entry(name);
    assert_eq!(entry.status, Status::Pass, "{entry:#?}");
    assert_eq!(report().device(name).probe, "cupti");
}

fn total_allocs(name: &str) -> u64 {
    report().device(name).allocs.as_ref().unwrap().total
}

#[test]
fn only_the_functions_part_of_a_snippet_counts() {
    assert_passes("snippet");
    assert_eq!(total_allocs("snippet"), 200);
    report().assert_error("faulty snippet", &["CUDA_ERROR_ILLEGAL_ADDRESS (700)"]);
}

/// The stand-in asks the host for four blocks with each allocation.
#[test]
fn the_drivers_own_mallocs_are_shown_apart() {
    for (name, allocations) in [("snippet", 200), ("mixed", 5)] {
        assert_eq!(report().host(name).allocs.total, 0, "{name}");
        assert_eq!(report().device(name).driver_mallocs, Some(4 * allocations), "{name}");
    }
}

#[test]
fn every_limit_holds_over_several_tests_and_the_one_that_breaks_them_is_named() {
    let mixed = report().entry("mixed");
    let violations = [
        broken("device.bytes", 19, 20),
        broken("device.syncs", 0, 1),
        broken("device.copied-bytes", 6, 7),
        broken("device.leaked-bytes", 39, 40),
    ];
    assert_eq!(mixed.violations, violations);
    assert_eq!(mixed.notes[0], "a device limit is broken under `mixed::leaks`");
    assert_has(&CHECKED.1, &[&mixed.notes[0], "check --only=mixed::leaks --exact mixed"]);
}

#[test]
fn each_process_names_its_own_driver_functions() {
    let sites = report().device("mixed").sites.iter();
    let mut sites =
        Vec::from_iter(sites.map(|site| (site.stack[0].function.as_str(), site.allocs, site.bytes)));
    sites.sort_unstable();
    let expected = [
        ("cuMemAlloc", 3, 30),
        ("cuMemAllocManaged", 2, 40),
        ("cuMemcpyHtoD", 2, 14),
        ("cuStreamSynchronize", 2, 0),
    ];
    assert_eq!(sites, expected);
}

#[test]
fn calls_that_overlap_each_have_their_own_sequence() {
    assert_passes("overlapping");
    assert_eq!(report().device("overlapping").copied_bytes.as_ref().unwrap().total, 4 * 5 * 7);
}

#[test]
fn a_call_without_driver_calls_is_unexpected_too() {
    assert_eq!(report().entry("irregular").violations, [broken("device.expect", 0, 3)]);
    let said = [
        "call 2 (- expected, + made):\n    - cuMemAlloc(10)\n    - cuMemFree\n",
        "is from `irregular::then_not`",
        "`cuMemAlloc` returned CUDA_ERROR_OUT_OF_MEMORY (2)",
    ];
    assert_has(&CHECKED.1, &said);
}

#[test]
fn the_warm_up_and_a_call_that_panics_are_left_out() {
    assert_passes("warm");
}

#[test]
fn the_probe_knows_a_graph_from_before_the_first_call() {
    assert_eq!(report().entry("graph").violations, [broken("device.allocs", 0, 1)]);
    assert_eq!(report().device("graph").by_kind["graph"].bytes.total, 3 * 4096);
}

#[test]
fn allowed_device_allocations_are_listed_and_pass() {
    assert_passes("allowed");
    assert_eq!(report().entry("allowed").allowed_sites[0].allocs, 3);
}

#[test]
fn iterations_end_an_endless_test() {
    assert_passes("endless");
    assert_eq!(total_allocs("endless"), 100);
}

#[test]
fn other_threads_count_only_on_request() {
    assert_eq!(report().entry("worker").violations, [broken("device.allocs", 0, 1)]);
    assert_eq!(report().entry("late worker").violations, [broken("device.allocs", 0, 1)]);
    assert_passes("worker ignored");
}

/// The stand-in aborts if `cuInit` is called at any time in this test's process.
#[test]
fn the_probe_does_not_initialise_cuda_in_a_program() {
    assert_passes("untouched");
}

#[test]
fn what_the_probe_cannot_follow_is_an_error() {
    report().assert_error("killed", &["under the device probe", "dies_under_the_probe"]);
    report().assert_error("forked", &["a child of `fork`"]);
    let unread = report().entry("unread");
    assert_eq!(unread.status, Status::Error);
    assert_has(unread.message.as_ref().unwrap(), &["`device.allocs`", "cuMemAllocSomeNewWay"]);
}

#[test]
fn a_blind_cupti_makes_a_skip() {
    for name in ["blind under a test", "blind under a snippet"] {
        let entry = report().entry(name);
        assert_eq!(entry.status, Status::Skipped, "{entry:#?}");
        assert_has(
            &entry.notes.join("\n"),
            &["missed a deliberate stream-ordered", "cannot follow a watched"],
        );
    }
}
