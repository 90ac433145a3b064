//! What must work on every system: exact counts from the `rust` counter, without stacks.

use crate::support::{Project, Spread, Status};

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
