//! The shapes of allocation that an average, or a look at one thread, would miss.

use crate::support::{Project, Report, Spread, Status, Violation};
use std::sync::LazyLock;

/// The fixture's report under the `rust` counter, then under `libc` where there is one.
static REPORTS: LazyLock<Vec<Report>> = LazyLock::new(|| {
    let mut reports = vec![measure("rust", &["either.toml"])];
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        reports.push(measure("libc", &["either.toml", "libc.toml"]));
    }
    reports
});

fn measure(counter: &str, files: &[&str]) -> Report {
    let project = Project::fixture("patterns");
    let entries: String = files.iter().map(|file| project.read(file)).collect();
    project.entries(&format!("[defaults]\ncounter = \"{counter}\"\n{entries}"));
    let report = project.check(&[]).exits(1);
    assert!(report.entries.iter().all(|entry| entry.counters == [counter]));
    report
}

/// Runs the assertions on each counter's report. The output of a failure ends with that counter's name.
fn with_each_counter(assertions: impl Fn(&Report)) {
    for report in REPORTS.iter() {
        println!("counter {}", report.entries[0].counters[0]);
        assertions(report);
    }
}

fn line_with(text: &str) -> String {
    Project::fixture("patterns").place_of("src/lib.rs", text)
}

fn spread(total: u64, max: u64) -> Spread {
    Spread { total, max }
}

#[test]
fn amortised_growth_is_counted_exactly() {
    with_each_counter(|report| {
        // Sixteen warm-up pushes fill the vector, which then doubles from 32 to 1024 words.
        let amortised = report.host("amortised");
        assert_eq!((amortised.allocs, amortised.reallocs), (spread(6, 1), spread(6, 1)));
        assert_eq!((amortised.bytes, amortised.frees), (spread(16128, 8192), spread(0, 0)));
        assert_eq!((amortised.first_call_allocs, amortised.leaked_bytes), (1, Some(8192 - 128)));
    });
}

#[test]
fn rare_allocations_fail() {
    with_each_counter(|report| {
        // Iterations 16 to 1015 hold the multiples 64 to 960.
        let periodic = report.host("every_64th");
        assert_eq!((periodic.allocs, periodic.allocating_calls), (spread(15, 1), 15));
        let rare = report.entry("once_in_1000");
        assert_eq!((rare.status, rare.host().allocs), (Status::Fail, spread(1, 1)));
    });
}

#[test]
fn an_allocation_in_the_first_call_alone_passes() {
    with_each_counter(|report| {
        let (status, host) = (report.entry("lazy").status, report.host("lazy"));
        assert_eq!((status, host.allocs.total, host.first_call_allocs), (Status::Pass, 0, 1));
    });
}

#[test]
fn first_calls_frees_and_leaks_can_be_limited() {
    with_each_counter(|report| {
        let broken = |budget: &str, limit, measured| [Violation { budget: budget.into(), limit, measured }];
        assert_eq!(report.entry("lazy_budgeted").violations, broken("first-call-allocs", 0, 1));
        assert_eq!(report.entry("free_budgeted").violations, broken("frees", 0, 1));
        assert_eq!(report.entry("leak").violations, broken("leaked-bytes", 9999, 10_000));
    });
}

#[test]
fn the_window_holds_the_call_alone() {
    with_each_counter(|report| {
        let totals = |name| (report.host(name).allocs.total, report.host(name).frees.total);
        assert_eq!(totals("returned"), (1000, 0));
        assert_eq!(report.host("returned").leaked_bytes, Some(0));
        assert_eq!(totals("dropped"), (1000, 1000));
        assert_eq!(totals("free_only"), (0, 1000));
        for name in ["uncounted_snippets", "twelve", "question_marks", "environment"] {
            assert_eq!((totals(name), report.entry(name).status), ((0, 0), Status::Pass), "{name}");
        }
    });
}

#[test]
fn aligned_and_large_blocks_are_one_request_each() {
    with_each_counter(|report| {
        assert_eq!(report.host("aligned").bytes, spread(256_000, 256));
        // glibc maps a block of this size, and that is still one request.
        assert_eq!(report.host("large").allocs, spread(10, 1));
    });
}

#[test]
fn what_an_entry_prints_changes_no_figure() {
    with_each_counter(|report| assert_eq!(report.host("chatty").bytes, spread(5000, 5)));
}

#[test]
fn allocations_on_other_threads_are_counted_on_their_line() {
    with_each_counter(|report| {
        for name in ["worker", "handed_off"] {
            let (entry, host) = (report.entry(name), report.host(name));
            let totals = (host.allocs.total, host.other_thread_allocs.unwrap(), host.bytes.total);
            assert_eq!(totals, (50, 50, 2400), "{name}");
            assert_eq!(entry.sites[0].place(), line_with("the worker's allocation"));
            assert_eq!((entry.status, entry.sites[0].thread.as_str()), (Status::Fail, "other"));
        }
        assert_eq!(report.host("worker").allocs.max, 1);
        assert_eq!(report.host("straggler").bytes.total, 40);
    });
}

#[test]
fn other_threads_can_be_left_out() {
    with_each_counter(|report| {
        let ignored = report.entry("noise_ignored");
        assert_eq!((ignored.status, ignored.host().allocs.total), (Status::Pass, 0));
        assert_eq!(report.entry("noise_counted").status, Status::Fail);
    });
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_libc_counter_sees_c_and_anonymous_mappings() {
    let report = &REPORTS[1];
    let per_call = |name| {
        let host = report.host(name);
        assert_eq!(host.allocs.total, 1000 * host.allocs.max, "{name}");
        (host.allocs.max, host.bytes.max, host.frees.max)
    };
    assert_eq!(per_call("strdup"), (1, 12, 1));
    assert_eq!(per_call("family"), (6, 30 + 100 + 64 + 128 + 256 + 512, 5));
    assert_eq!(per_call("mmap"), (1, 8192, 1));
    assert_eq!(per_call("mmap_of_a_file"), (0, 0, 0));
    let site = |name| &report.entry(name).sites[0];
    assert_eq!(site("strdup").place(), line_with("eleven char"));
    assert_eq!((site("strdup").kind.as_str(), site("mmap").kind.as_str()), ("c", "mapping"));
}
