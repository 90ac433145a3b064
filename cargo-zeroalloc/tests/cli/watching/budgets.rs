//! Limits, `allow`, `explain` and `bless` work for a watched function as they do for a snippet.

use super::kinds::WATCHED;
use super::{calls_allocs_bytes, places, tests_of};
use crate::support::{Entry, Status, assert_has};

/// Each broken limit, with its figure.
fn violations(entry: &Entry) -> Vec<(&str, u64)> {
    let mut all = Vec::from_iter(entry.violations.iter().map(|broken| (&*broken.budget, broken.measured)));
    all.sort_unstable();
    all
}

#[test]
fn each_limit_holds_at_its_figure_and_breaks_below_it() {
    let (project, report) = &*WATCHED;
    // Two warm-up calls make 3 and 2 blocks of 10 bytes, and the measured ones 1, 4 and 0.
    let within = report.entry("within");
    assert_eq!((within.status, within.slack.len(), within.calls), (Status::Pass, 0, Some(3)), "{within:#?}");

    let beyond = report.entry("beyond");
    let expected = [
        ("allocs", 4),
        ("bytes", 40),
        ("first-call-allocs", 3),
        ("frees", 4),
        ("total-allocs", 5),
        ("warmup-allocs", 5),
    ];
    assert_eq!(violations(beyond), expected);
    for (sites, allocs) in [(&beyond.sites, 5), (&beyond.first_call_sites, 3), (&beyond.warmup_sites, 2)] {
        let found = Vec::from_iter(sites.iter().map(|site| (site.place(), site.allocs)));
        assert_eq!(found, [(project.place_of("src/budgets.rs", "// ramp"), allocs)]);
    }
}

#[test]
fn a_leak_is_what_the_calls_added_to_the_heap() {
    let report = &WATCHED.1;
    assert_eq!(violations(report.entry("lose")), [("leaked-bytes", 300)]);
    assert_eq!(violations(report.entry("hoard")), [("leaked-bytes", 24)]);
    assert_eq!(
        (report.entry("replace").status, report.host("replace").leaked_bytes),
        (Status::Pass, Some(0))
    );
}

#[test]
fn allow_hides_what_a_mock_calls_back_and_allow_sites_does_not() {
    let (project, report) = &*WATCHED;
    let lines = |marks: &[&str]| marks.iter().map(|mark| project.place_of("src/budgets.rs", mark)).collect();
    let by_stack = report.entry("allowed");
    assert_eq!(calls_allocs_bytes(by_stack), (1, 1, 2));
    assert_eq!(places(&by_stack.allowed_sites), lines(&["// mock", "// receive"]));

    let by_site = report.entry("site-allowed");
    assert_eq!(calls_allocs_bytes(by_site), (1, 2, 2 + 8));
    assert_eq!(places(&by_site.allowed_sites), lines(&["// mock"]));
    assert_eq!(places(&by_site.sites), lines(&["// poll", "// receive"]));
}

#[test]
fn an_expected_panic_is_left_out_with_a_note() {
    let entry = WATCHED.1.entry("panics");
    assert_eq!((calls_allocs_bytes(entry), entry.sites.len()), ((1, 1, 6), 1));
    assert!(tests_of(entry).contains(&("budgets::accepts", 1, 1)));
    assert_has(&entry.notes.join("\n"), &["1 call", "panic"]);
}

#[test]
fn other_threads_count_only_when_asked() {
    let (project, report) = &*WATCHED;
    assert_eq!(calls_allocs_bytes(report.entry("own-thread")), (5, 0, 0));
    let all = report.entry("all-threads");
    assert_eq!((calls_allocs_bytes(all), all.host().allocs.max), ((5, 5, 5 * 48), 1));
    assert_eq!(places(&all.sites), [project.place_of("src/budgets.rs", "// worker")].into());
}

#[test]
fn counts_stay_exact_where_stacks_are_sampled() {
    let entry = WATCHED.1.entry("flood");
    assert_eq!(calls_allocs_bytes(entry), (70_002, 210_009, 3 * 210_009));
    let host = entry.host();
    // The worst call is the last, long after the sample.
    assert_eq!((host.allocs.max, host.frees.total, host.allocating_calls), (9, 210_009, 70_001));
    assert!((1..=200_000).contains(&entry.sites[0].allocs), "{entry:#?}");
    assert_has(&entry.notes.join("\n"), &["sampled", "210009"]);

    // A warm-up that fills the sample leaves the measured calls their stacks.
    let after = WATCHED.1.entry("early-flood");
    assert_eq!((calls_allocs_bytes(after), after.host().warmup_allocs), ((1, 9, 27), Some(210_000)));
    assert_eq!((after.sites[0].allocs, after.notes.len()), (9, 0), "{:?}", after.notes);
}

#[test]
fn explain_shows_the_line_and_draws_a_flame_graph() {
    let project = &WATCHED.0;
    let graph = project.path("../recursion.svg");
    let line = project.place_of("src/kinds.rs", "// recursion");
    project.run(&["explain", "recursion", "--flamegraph", graph.to_str().unwrap()]).exits(1).says(&[
        &line,
        "vec![1u8; 10]",
        "kinds::plain_functions",
    ]);
    let graph = std::fs::read_to_string(graph).unwrap();
    assert_has(&graph, &["<svg", "descend"]);
    assert!(!graph.contains("__zeroalloc"), "{graph}");
}

#[test]
fn blessed_limits_pass_the_next_check() {
    let project = &WATCHED.0;
    project.write("blessed.toml", project.read("zeroalloc.toml"));
    let selection = ["--config-file=blessed.toml", "beyond", "private"];
    project.run(&[&["bless"], &selection[..]].concat()).exits(0);
    let limits =
        "allocs = 4, bytes = 40, frees = 4, total-allocs = 5, first-call-allocs = 3, warmup-allocs = 5 }";
    assert_has(&project.read("blessed.toml"), &[limits]);
    assert_eq!(project.check(&[&["--deny-slack"], &selection[..]].concat()).exits(0).entries.len(), 2);
}
