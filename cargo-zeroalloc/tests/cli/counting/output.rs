//! What `check` prints, and where.

use crate::support::{Output, Project, Report};
use std::process::Stdio;
use std::sync::LazyLock;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::library("pub fn record(log: &mut Vec<u64>) {\n    log.push(1);\n}\n").shared();
    project.entries(
        r#"[[entry]]
        name = "record"
        setup = "let mut log = Vec::new();"
        call = "sim::record(&mut log)"
        [[entry]]
        name = "idle"
        call = "iteration + 1""#,
    );
    project
});

#[test]
fn the_terminal_format_shows_the_limit_the_calls_and_the_line() {
    PROJECT.run(&["check"]).exits(1).says(&[
        "the budget is `allocs = 0`",
        "6 of 1000, first at call 1",
        "src/lib.rs:2:9",
        "log.push(1);",
        "1 passed, 1 failed (profile release, counter",
    ]);
}

#[test]
fn the_table_is_aligned_and_holds_the_figures() {
    let stdout = PROJECT.run(&["check"]).exits(1).stdout;
    let rows: Vec<_> = stdout.lines().rev().skip(2).take(3).collect();
    assert!(rows.iter().all(|row| row.len() == rows[0].len()), "{rows:#?}");
    let cells: Vec<_> = rows[1].split_whitespace().collect();
    assert_eq!(cells, ["FAIL", "record", "6", "1", "16128", "B", "0", "1"]);
}

#[test]
fn a_json_report_is_saved_beside_the_terminal_format() {
    PROJECT.run(&["check", "--report", "saved.json"]).exits(1).says(&["1 passed, 1 failed"]);
    let saved: Report = serde_json::from_str(&PROJECT.read("saved.json")).unwrap();
    assert_eq!((saved.schema, saved.host("record").allocs.total), (1, 6));
}

#[test]
fn a_pipe_gets_colour_only_when_it_is_forced() {
    let has_colour = |args: &[&str], variables: &[&str]| {
        let mut check = PROJECT.command(args);
        check.envs(variables.iter().map(|name| (name, "1")));
        Output::of(&mut check).exits(1).stdout.contains('\x1b')
    };
    assert!(!has_colour(&["check"], &[]));
    assert!(has_colour(&["check", "--color=always"], &[]));
    assert!(has_colour(&["check"], &["CLICOLOR_FORCE"]));
    assert!(!has_colour(&["check"], &["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn quiet_leaves_out_progress_and_passing_entries() {
    let quiet = PROJECT.run(&["check", "-q"]).exits(1).says(&["record"]);
    assert!(!quiet.stdout.contains("idle") && quiet.stderr.is_empty(), "{}", quiet.stderr);
}

#[test]
fn a_reader_that_has_gone_changes_no_verdict() {
    for (filter, status) in [("idle", 0), ("record", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut check = PROJECT.command(&["check", filter]);
        check.stderr(Stdio::from(writer.try_clone().unwrap())).stdout(writer);
        assert_eq!(check.status().unwrap().code(), Some(status));
    }
}
