//! `bench` times the calls that `check` makes, and its verdict is theirs. No test here sets an upper bound on a time.

use crate::support::{Project, Report};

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
    let is_counted = std::fs::read_to_string("/proc/self/maps").is_ok_and(|maps| maps.contains("libc_counter"));
    std::fs::write(if is_counted { "counted" } else { "uncounted" }, "")?;
'''
call = "iteration + 1"
"#;

#[test]
fn calls_are_batched_and_timed_without_the_counter() {
    let project = Project::library("");
    let report: Report =
        project.entries(ENTRIES).run(&["bench", "--time=0", "--format=json"]).exits(1).json();
    let [short, sleeps, prepared, allocates] =
        ["short", "sleeps", "prepared", "allocates"].map(|name| report.entry(name).timing.as_ref().unwrap());
    assert!(short.calls_per_sample > 1 && !short.clock_per_call);
    assert_eq!((sleeps.samples, sleeps.calls_per_sample), (5, 1));
    assert!(sleeps.median_ns >= sleeps.min_ns && sleeps.min_ns >= 999_000.0);
    // Neither `each` nor dropping the result may be part of the time.
    assert!(prepared.clock_per_call && allocates.clock_per_call);
    assert!(project.path("uncounted").exists());

    project.run(&["bench", "--time=0", "short"]).exits(0).says(&[
        "min ",
        "median ",
        "mean ",
        "█",
        "time/call",
    ]);
    project
        .run(&["bench", "--time=0", "allocates"])
        .exits(1)
        .says(&["allocations per call: 1 ", "bytes per call: 24 "]);
    project.run(&["bench", "--time=-1"]).exits(2);
}
