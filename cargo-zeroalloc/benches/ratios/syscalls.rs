//! What it costs to count system calls, and what an entry without that limit pays.

use crate::support::{Output, Project};
use crate::{Goal, best, row};
use std::process::Command;

/// Makes the cheapest system call that there is in a loop, and writes down the nanoseconds for each.
const LIBRARY: &str = r#"pub fn enter_kernel() {
    let start = std::time::Instant::now();
    (0..100_000).for_each(|_| drop(std::hint::black_box(std::process::id())));
    std::fs::write("time", (start.elapsed().as_nanos() as f64 / 1e5).to_string()).unwrap();
}
"#;

/// `allow` makes one process do, so that the time is the counted one's.
const ENTRIES: &str = r#"
[defaults]
warmup = 0
iterations = 1
allow = ["std::fs::*", "alloc::*"]
[[entry]]
name = "counted"
call = "sim::enter_kernel()"
budget = { syscalls = 100010 }
[[entry]]
name = "unlimited"
call = "sim::enter_kernel()"
"#;

pub fn run() {
    let project = Project::library(LIBRARY);
    project.write("src/main.rs", "fn main() { sim::enter_kernel() }").entries(ENTRIES);
    let nanos = |command: &mut Command| -> f64 {
        Output::of(command).exits(0);
        project.read("time").parse().unwrap()
    };
    let checked = |name| nanos(&mut project.command(&["check", name]));
    let bare = || nanos(project.program(env!("CARGO")).args(["run", "--release"]));
    let [counted, unlimited, bare] = best(11, [&|| checked("counted"), &|| checked("unlimited"), &bare]);
    row("a counted system call, against a plain one", [counted, bare], "ns", Goal::None);
    row("the same in an entry that does not limit them", [unlimited, bare], "ns", Goal::Times(1.05));
}
