//! The guards beside allocations: frees, system calls, peaks, and figures that do not depend on luck.
#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

mod example;
mod frees;
mod peaks;
mod seeds;
mod syscalls;

use crate::support::{Output, Project, Report};
use std::sync::LazyLock;

/// The fixture, and its report, which is also saved as `report.json`.
static REALTIME: LazyLock<(Project, Report)> = LazyLock::new(|| {
    let project = Project::fixture("realtime").shared();
    let output = project.check(&[]).0.exits(2);
    project.write("report.json", &output.stdout);
    (project, output.json())
});

/// The saved report in another format.
fn rendered(format: &str) -> Output {
    REALTIME.0.run(&["report", "report.json", "--format", format])
}
