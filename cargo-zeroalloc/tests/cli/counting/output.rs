//! What `check` prints, and where.

use crate::support::{Output, Project, Report};
use std::process::Stdio;

#[test]
fn the_terminal_format_shows_the_limit_the_calls_and_the_line() {
    let project = Project::library("pub fn record(log: &mut Vec<u64>) {\n    log.push(1);\n}\n");
    project.entries(
        r#"[[entry]]
        name = "record"
        setup = "let mut log = Vec::new();"
        call = "sim::record(&mut log)"
        [[entry]]
        name = "idle"
        call = "iteration + 1""#,
    );
    let plain = project.run(&["check", "--report", "saved.json"]).exits(1).says(&[
        "the budget is `allocs = 0`",
        "6 of 1000, first at call 1",
        "src/lib.rs:2:9",
        "log.push(1);",
        "1 passed, 1 failed (profile release, counter",
    ]);
    let rows: Vec<_> = plain.stdout.lines().rev().skip(2).take(3).collect();
    assert!(rows.iter().all(|row| row.len() == rows[0].len()), "{rows:#?}");
    assert_eq!(
        Vec::from_iter(rows[1].split_whitespace()),
        ["FAIL", "record", "6", "1", "16128", "B", "0", "1"]
    );
    assert!(!plain.stdout.contains('\x1b'));
    let saved: Report = serde_json::from_str(&project.read("saved.json")).unwrap();
    assert_eq!((saved.schema, saved.host("record").allocs.total), (1, 6));

    assert!(project.run(&["check", "--color=always"]).stdout.contains('\x1b'));
    let forced = || project.command(&["check"]);
    assert!(Output::of(forced().env("CLICOLOR_FORCE", "1")).stdout.contains('\x1b'));
    assert!(!Output::of(forced().env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1")).stdout.contains('\x1b'));
    let quiet = project.run(&["check", "-q"]);
    assert!(!quiet.stdout.contains("idle") && quiet.stderr.is_empty(), "{}", quiet.stderr);

    // A reader that has gone changes no verdict.
    for (filter, status) in [("idle", 0), ("record", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut check = project.command(&["check", filter]);
        check.stderr(Stdio::from(writer.try_clone().unwrap())).stdout(writer);
        assert_eq!(check.status().unwrap().code(), Some(status));
    }
}
