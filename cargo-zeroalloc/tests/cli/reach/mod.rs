//! Code that is hard to get at, in workspaces of every shape.
//!
//! Most fixture functions reserve a number of bytes that no other does, so a figure shows which code ran.

mod allocators;
mod allow;
mod asynchronous;
mod binaries;
mod cargo_settings;
mod crate_kinds;
mod dependencies;
mod layout;
mod matrix;
mod modules;
mod staleness;
mod targets;
mod test_targets;

use crate::support::{Checked, Output, Project, Report, Spread};

/// A file with one entry, `work`, that only tracks `sim::work()`.
const WORK: &str = "[[entry]]\nname = \"work\"\ncall = \"sim::work()\"\nbudget = \"none\"\n";

/// An entry to add to [`WORK`], which makes the same call from inside the crate.
const WORK_INSIDE: &str =
    "[[entry]]\nname = \"inside\"\nmodule = \"crate\"\ncall = \"work()\"\nbudget = \"none\"\n";

/// A public function `work` that makes one allocation of this many bytes.
fn reserving(bytes: impl std::fmt::Display) -> String {
    format!("pub fn work() -> Vec<u8> {{ Vec::with_capacity({bytes}) }}\n")
}

/// Every measured call made this many allocations, of this many bytes in all.
#[track_caller]
fn assert_each_call(report: &Report, name: &str, allocs: u64, bytes: u64) {
    let entry = report.entry(name);
    let steady = |max| Spread { total: max * entry.iterations, max };
    assert_eq!((entry.host().allocs, entry.host().bytes), (steady(allocs), steady(bytes)), "`{name}`");
}

#[track_caller]
fn places(report: &Report, name: &str) -> Vec<String> {
    report.entry(name).sites.iter().map(|site| site.place()).collect()
}

fn check_with_env(project: &Project, variables: &[(&str, &str)]) -> Checked {
    Checked(Output::of(project.command(&["check", "--format=json"]).envs(variables.iter().copied())))
}

#[cfg(unix)]
fn write_script(project: &Project, file: &str, body: &str) {
    use std::os::unix::fs::PermissionsExt;
    project.write(file, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(project.path(file), std::fs::Permissions::from_mode(0o755)).unwrap();
}
