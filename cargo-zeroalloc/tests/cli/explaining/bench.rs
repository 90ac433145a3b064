//! `bench` times the calls that `check` makes, and its verdict is theirs.
//!
//! No test here sets an upper bound on a time.

use crate::support::{Project, Report, Timing};
use std::sync::LazyLock;

const ENTRIES: &str = r#"
[[entry]]
name = "short"
setup = "let table = vec![1u8; 1016];"
call = "table[iteration]"

[[entry]]
name = "sleeps"
call = "std::thread::sleep(std::time::Duration::from_millis(1))"
iterations = 5

[[entry]]
name = "prepared"
each = "let text = iteration.to_string();"
call = "text.len()"

[[entry]]
name = "allocates"
call = "vec![1u8; 24]"

[[entry]]
name = "counter"
setup = '''
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let process = if maps.contains("libc_counter") { "counted\n" } else { "uncounted\n" };
    std::fs::write("processes", std::fs::read_to_string("processes").unwrap_or_default() + process)?;
'''
call = "iteration + 1"
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::library("").shared();
    project.entries(ENTRIES);
    project
});

static REPORT: LazyLock<Report> =
    LazyLock::new(|| PROJECT.run(&["bench", "--time=0", "--format=json"]).exits(1).json());

fn timing(name: &str) -> &'static Timing {
    REPORT.entry(name).timing.as_ref().unwrap()
}

#[test]
fn short_calls_are_timed_in_batches() {
    assert!(timing("short").calls_per_sample > 1 && !timing("short").clock_per_call);
}

#[test]
fn long_calls_are_timed_one_at_a_time() {
    let sleeps = timing("sleeps");
    assert_eq!((sleeps.samples, sleeps.calls_per_sample), (5, 1));
    assert!(sleeps.median_ns >= sleeps.min_ns && sleeps.min_ns >= 999_000.0);
}

#[test]
fn neither_each_nor_dropping_the_result_is_part_of_the_time() {
    assert!(timing("prepared").clock_per_call && timing("allocates").clock_per_call);
}

/// The counted process shows that the entry can recognise the counter at all.
#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn one_process_counts_and_the_others_are_timed_without_the_counter() {
    assert!(timing("counter").samples > 0);
    let processes = PROJECT.read("processes");
    let timed = processes.strip_prefix("counted\n").unwrap_or_else(|| panic!("{processes}"));
    assert!(!timed.is_empty() && timed.lines().all(|process| process == "uncounted"), "{processes}");
}

#[test]
fn the_terminal_shows_times_and_a_histogram() {
    let benched = PROJECT.run(&["bench", "--time=0", "short"]).exits(0);
    benched.says(&["min ", "median ", "mean ", "█", "time/call"]);
}

#[test]
fn an_entry_that_allocates_fails_with_its_figures() {
    let benched = PROJECT.run(&["bench", "--time=0", "allocates"]).exits(1);
    benched.says(&["allocations per call: 1 ", "bytes per call: 24 "]);
}

#[test]
fn a_negative_time_is_refused() {
    PROJECT.run(&["bench", "--time=-1"]).exits(2).says(&["--time"]);
}
