//! The shapes of allocation that an average, or a look at one thread, would miss.

use crate::support::{Project, Report, Spread, Status, Violation};

fn measure(counter: &str, files: &[&str]) -> (Project, Report) {
    let project = Project::fixture("patterns");
    let entries: String = files.iter().map(|file| project.read(file)).collect();
    project.entries(&format!("[defaults]\ncounter = \"{counter}\"\n{entries}"));
    let report = project.check(&[]).exits(1);
    assert!(report.entries.iter().all(|entry| entry.counters == [counter]));
    (project, report)
}

fn spread(total: u64, max: u64) -> Spread {
    Spread { total, max }
}

#[test]
fn the_rust_counter_is_exact() {
    let (project, report) = measure("rust", &["either.toml"]);
    rare_allocations_fail(&report);
    windows_hold_the_call_alone(&report);
    other_threads_count(&project, &report);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_libc_counter_is_exact_and_sees_c() {
    let (project, report) = measure("libc", &["either.toml", "libc.toml"]);
    rare_allocations_fail(&report);
    windows_hold_the_call_alone(&report);
    other_threads_count(&project, &report);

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
    assert_eq!(site("strdup").place(), project.place_of("src/lib.rs", "eleven char"));
    assert_eq!((site("strdup").kind.as_str(), site("mmap").kind.as_str()), ("c", "mapping"));
}

fn rare_allocations_fail(report: &Report) {
    // Sixteen warm-up pushes fill the vector, which then doubles from 32 to 1024 words.
    let amortised = report.host("amortised");
    assert_eq!((amortised.allocs, amortised.reallocs), (spread(6, 1), spread(6, 1)));
    assert_eq!((amortised.bytes, amortised.frees), (spread(16128, 8192), spread(0, 0)));
    assert_eq!((amortised.first_call_allocs, amortised.leaked_bytes), (1, Some(8192 - 128)));

    // Iterations 16 to 1015 hold the multiples 64 to 960.
    let periodic = report.host("every_64th");
    assert_eq!((periodic.allocs, periodic.allocating_calls), (spread(15, 1), 15));
    let rare = report.entry("once_in_1000");
    assert_eq!((rare.status, rare.host().allocs), (Status::Fail, spread(1, 1)));

    let lazy = report.entry("lazy");
    assert_eq!((lazy.status, lazy.host().allocs.total, lazy.host().first_call_allocs), (Status::Pass, 0, 1));
    let broken = |budget: &str, limit, measured| [Violation { budget: budget.into(), limit, measured }];
    assert_eq!(report.entry("lazy_budgeted").violations, broken("first-call-allocs", 0, 1));
    assert_eq!(report.entry("free_budgeted").violations, broken("frees", 0, 1));
    assert_eq!(report.entry("leak").violations, broken("leaked-bytes", 9999, 10_000));
}

fn windows_hold_the_call_alone(report: &Report) {
    let totals = |name| (report.host(name).allocs.total, report.host(name).frees.total);
    assert_eq!(totals("returned"), (1000, 0));
    assert_eq!(report.host("returned").leaked_bytes, Some(0));
    assert_eq!(totals("dropped"), (1000, 1000));
    assert_eq!(totals("free_only"), (0, 1000));
    for name in ["uncounted_snippets", "twelve", "question_marks", "environment"] {
        assert_eq!((totals(name), report.entry(name).status), ((0, 0), Status::Pass), "{name}");
    }
    assert_eq!(report.host("aligned").bytes, spread(256_000, 256));
    // glibc maps a block of this size, and that is still one request.
    assert_eq!(report.host("large").allocs, spread(10, 1));
    assert_eq!(report.host("chatty").bytes, spread(5000, 5));
}

fn other_threads_count(project: &Project, report: &Report) {
    for name in ["worker", "handed_off"] {
        let (entry, host) = (report.entry(name), report.host(name));
        assert_eq!((host.allocs.total, host.other_thread_allocs, host.bytes.total), (50, 50, 2400), "{name}");
        assert_eq!(entry.sites[0].place(), project.place_of("src/lib.rs", "the worker's allocation"));
        assert_eq!((entry.status, entry.sites[0].thread.as_str()), (Status::Fail, "other"));
    }
    assert_eq!(report.host("worker").allocs.max, 1);
    assert_eq!(report.host("straggler").bytes.total, 40);

    let ignored = report.entry("noise_ignored");
    assert_eq!((ignored.status, ignored.host().allocs.total), (Status::Pass, 0));
    assert_eq!(report.entry("noise_counted").status, Status::Fail);
}
