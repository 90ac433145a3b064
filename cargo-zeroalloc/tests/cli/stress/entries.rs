//! Entries that are hard to count.

use super::{assert_no_strays, rounds};
use crate::support::{Project, Report, Spread};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const HARD: &str = r#"
defaults = { prelude = "use sim::*;", budget = "none", iterations = 5, warmup = 2, counter = "COUNTER" }
entry = [
    { name = "256 threads", setup = "let pool = Pool::new(256, take);", call = "pool.round()" },
    { name = "700 threads", setup = "let pool = Pool::new(700, take);", call = "pool.round()" },
    { name = "idle threads", call = "short_lived(120, || {})" },
    { name = "working threads", call = "short_lived(120, take)" },
    { name = "destructors", call = "short_lived(3, in_destructor)" },
    { name = "fork", call = "forking(false)" },
    { name = "fork that returns", call = "forking(true)" },
    { name = "child left running", setup = 'std::process::Command::new("sleep").arg("999").spawn()?;', call = "take()" },
    { name = "deep", call = "descend(50_000)" },
    { name = "bottomless", call = "descend(usize::MAX)" },
    { name = "loud", call = "print_megabyte()", iterations = MEGABYTES },
    { name = "long", setup = "let before = peak_kilobytes();", call = "iteration + 1", iterations = 5_000_000, threads = "caller", verify = "iteration < 5_000_000 || peak_kilobytes() < before + 1000" },
]
"#;

/// The report of the hard entries under each counter. Neither run may leave a process behind.
static REPORTS: LazyLock<[(&str, Report); 2]> = LazyLock::new(|| {
    let project = Project::fixture("stress");
    let entries = HARD.replace("MEGABYTES", &rounds(30, 1024).to_string());
    ["libc", "rust"].map(|counter| {
        let report = project.entries(&entries.replace("COUNTER", counter)).check(&[]).exits(2);
        assert_no_strays(&project);
        (counter, report)
    })
});

/// Under both counters, each of the entry's five calls took this many of the fixture's blocks of 777 bytes.
#[track_caller]
fn assert_blocks(name: &str, count: u64) {
    let each_call = |amount| Spread { total: 5 * amount, max: amount };
    for (counter, report) in REPORTS.iter() {
        let host = report.host(name);
        assert_eq!(
            (host.allocs, host.bytes),
            (each_call(count), each_call(777 * count)),
            "{name}, {counter}"
        );
    }
}

/// Under both counters, the entry's sites put this many allocations of each call on the fixture's line.
#[track_caller]
fn assert_traced(name: &str, count: u64) {
    let line = Project::fixture("stress").place_of("src/lib.rs", "// the allocation");
    for (counter, report) in REPORTS.iter() {
        let entry = report.entry(name);
        let traced: u64 =
            entry.sites.iter().filter(|site| site.place() == line).map(|site| site.allocs).sum();
        assert_eq!(traced, 5 * count, "{name}, {counter}: {:?}", entry.notes);
    }
}

#[test]
fn hundreds_of_threads_are_counted_exactly() {
    assert_blocks("256 threads", 256);
    assert_blocks("700 threads", 700);
}

#[test]
fn short_lived_threads_are_counted_exactly() {
    for (counter, report) in REPORTS.iter() {
        // Starting a thread allocates too, and the idle twin shows how much.
        let [working, idle] = ["working threads", "idle threads"].map(|name| report.host(name).allocs.total);
        assert_eq!(working - idle, 5 * 120, "{counter}");
    }
    assert_traced("working threads", 120);
}

#[test]
fn the_destructors_of_thread_locals_are_counted() {
    for (counter, report) in REPORTS.iter() {
        let starting_three_threads = report.host("idle threads").allocs.total / 40;
        assert!(report.host("destructors").allocs.total >= starting_three_threads + 5 * 3, "{counter}");
    }
    assert_traced("destructors", 3);
}

#[test]
fn child_processes_change_no_figure() {
    for name in ["fork", "fork that returns", "child left running"] {
        assert_blocks(name, 1);
    }
    assert_traced("fork that returns", 1);
}

#[test]
fn deep_recursion_is_traced_and_endless_recursion_is_an_error() {
    assert_blocks("deep", 1);
    assert_traced("deep", 1);
    for (_, report) in REPORTS.iter() {
        report.assert_error("bottomless", &["overflowed its stack"]);
    }
}

#[test]
fn megabytes_of_output_and_millions_of_calls_add_nothing() {
    assert_blocks("loud", 0);
    assert_blocks("long", 0);
}

#[test]
fn clean_entries_stay_at_zero_under_load() {
    struct Load<'a>(&'a AtomicBool);
    impl Drop for Load<'_> {
        fn drop(&mut self) {
            self.0.store(false, Relaxed);
        }
    }
    let project = Project::fixture("stress");
    project.entries(
        r#"entry = [
            { name = "sort", setup = "let mut values = vec![0; 500];", each = "values.fill(iteration);", call = "values.sort_unstable()" },
            { name = "reuse", setup = "let mut text = String::new();", each = "text.clear();", call = "text.push_str(\"warm\")" },
            { name = "pool", setup = "let pool = sim::Pool::new(3, || {});", call = "pool.round()", iterations = 20 },
        ]"#,
    );
    let first = project.check(&[]).exits(0);
    let is_loaded = AtomicBool::new(true);
    std::thread::scope(|scope| {
        let _load = Load(&is_loaded);
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while is_loaded.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        for _ in 0..rounds(4, 1000) {
            let again = project.check(&[]).exits(0);
            assert!(first.entries.iter().all(|entry| entry.host() == again.host(&entry.name)), "{again:#?}");
        }
    });
}
