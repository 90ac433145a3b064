//! What must work on every system, with the `rust` counter. Linux has deeper tests of its own, so most of these
//! run there only when `tests/wine` asks.

mod elsewhere;
mod endings;
mod sites;

use crate::support::{Project, Spread, Status, launcher};

/// `tests/wine` names its launchers after what they do.
fn is_launched_by(name: &str) -> bool {
    launcher().is_some_and(|launcher| launcher.ends_with(name))
}

fn is_windows_tool() -> bool {
    cfg!(windows) || is_launched_by("windows-tool")
}

fn is_windows_target() -> bool {
    is_windows_tool() || is_launched_by("windows-target")
}

#[test]
fn a_failure_is_counted_and_blessed() {
    let project = Project::library("pub fn make(size: usize) -> Vec<u8> { vec![1; size] }\n");
    project.entries(
        r#"defaults = { counter = "rust" }
        [[entry]]
        name = "clean"
        call = "iteration + 1"
        [[entry]]
        name = "rare"
        call = "(iteration == 500).then(|| sim::make(24))"
        [[entry]]
        name = "panics"
        call = "assert!(iteration < 20)""#,
    );
    let report = project.check(&[]).exits(2);
    assert_eq!(report.entry("clean").status, Status::Pass);
    assert_eq!(
        (report.entry("rare").status, report.host("rare").bytes),
        (Status::Fail, Spread { total: 24, max: 24 })
    );
    report.assert_error("panics", &["iteration < 20"]);
    project.run(&["bless", "rare"]).exits(0);
    project.check(&["rare", "--deny-slack"]).exits(0);
}
