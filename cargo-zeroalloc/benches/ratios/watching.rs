//! What `watch` adds to a project's own tests, and to each call.

use crate::support::{Output, Project};
use crate::{Goal, best, milliseconds, row};
use std::process::Command;

const TESTS: usize = 200;

const LIBRARY: &str = "#[inline(never)]
pub fn scale(values: &mut [f32]) -> f32 {
    values.iter_mut().for_each(|value| *value = *value * 0.5 + 1.0);
    values.iter().sum()
}
#[inline(never)]
pub fn next(state: u64) -> u64 { state + 1 }
#[inline(never)]
pub fn boxed(state: u64) -> u64 { *std::hint::black_box(Box::new(state + 1)) }
";

/// Calls a function in a loop, and writes down the nanoseconds for each call and its own peak memory in kB.
const LOOP: &str = r#"fn main() {
    let calls: u64 = std::env::var("CALLS").unwrap().parse().unwrap();
    let function = if std::env::args().nth(1).is_some() { sim::boxed } else { sim::next };
    let start = std::time::Instant::now();
    (0..calls).fold(0, |state, _| std::hint::black_box(function)(state));
    let nanos = start.elapsed().as_nanos() as f64 / calls as f64;
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    std::fs::write("figures", format!("{nanos} {}", peak.trim())).unwrap();
}
"#;

const ENTRIES: &str = r#"
[[entry]]
name = "suite"
watch = "scale"
run = "test --test suite"
[[entry]]
name = "clean"
watch = "next"
run = "run --example calls"
[[entry]]
name = "allocating"
watch = "boxed"
run = "run --example calls -- boxed"
budget = "none"
"#;

pub fn run() {
    let project = Project::library(LIBRARY);
    // Each test builds its input, which is allocation outside any window, and makes a thousand calls.
    let test = |n| {
        format!(
            "#[test]\nfn t{n}() {{
                for length in 1..=1000 {{ assert!(sim::scale(&mut vec![{n}.0; length]) > 0.0) }}
            }}\n"
        )
    };
    project.write("tests/suite.rs", (0..TESTS).map(test).collect::<String>());
    project.write("examples/calls.rs", LOOP).entries(ENTRIES);
    let cargo = |args: &[&str]| {
        let mut cargo = project.program(env!("CARGO"));
        cargo.args(args);
        cargo
    };

    let watched = || milliseconds(&mut project.command(&["check", "suite"]));
    let nextest = || milliseconds(&mut cargo(&["nextest", "run", "--release", "--test=suite"]));
    let times = best(11, [&watched, &nextest]);
    row(
        "`check` of 200 watched tests, against `cargo nextest run --release`",
        times,
        "ms",
        Goal::Times(1.25),
    );

    let figure = |mut command: Command, calls: u64, index: usize| -> f64 {
        Output::of(command.env("CALLS", calls.to_string())).exits(0);
        project.read("figures").split(' ').nth(index).unwrap().parse().unwrap()
    };
    let watched = || figure(project.command(&["check", "clean"]), 20_000_000, 0);
    let bare = || figure(cargo(&["run", "--release", "--example=calls"]), 20_000_000, 0);
    row("a clean watched call, against a plain one", best(11, [&watched, &bare]), "ns", Goal::More(10.0));

    for (name, work) in [("clean", "clean calls"), ("allocating", "calls that allocate")] {
        let megabytes = |calls| figure(project.command(&["check", name]), calls, 1) / 1024.0;
        let work = format!("a program's peak memory over 50 million watched {work}, against 500,000");
        row(&work, [megabytes(50_000_000), megabytes(500_000)], "MB", Goal::More(1.0));
    }
}
