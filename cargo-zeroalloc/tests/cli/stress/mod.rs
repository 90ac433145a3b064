//! Each hardship ends in the right figure or a clear error. `tests/stress` runs these at full length.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod damage;
mod entries;
mod interruptions;

use crate::support::{Output, Project, Report, Status, is_running, wait_until};

fn is_full() -> bool {
    std::env::var_os("ZEROALLOC_FULL_STRESS").is_some()
}

fn rounds(quick: u64, full: u64) -> u64 {
    if is_full() { full } else { quick }
}

/// A library whose `make` takes this many bytes, which shows which source was measured.
fn source(bytes: u64) -> String {
    format!("pub fn make() -> Vec<u8> {{ Vec::with_capacity({bytes}) }}\n")
}

/// A repository with one failing entry, already built.
fn failing(bytes: u64) -> Project {
    let project = Project::library(&source(bytes));
    project.entries("[[entry]]\nname = \"make\"\ncall = \"sim::make()\"\n").init_git();
    assert_measured(project.check(&[]).0, bytes);
    project.commit("first");
    project
}

#[track_caller]
fn assert_measured(output: Output, bytes: u64) {
    let report: Report = output.exits(1).json();
    assert_eq!((report.entries[0].status, report.host("make").bytes.total), (Status::Fail, 1000 * bytes));
}

/// Returns whether it was measured.
#[track_caller]
fn assert_measured_or_refused(output: Output, bytes: u64) -> bool {
    let said = format!("{}{}", output.stdout, output.stderr);
    assert!(!output.stderr.contains("panicked at cargo-zeroalloc"), "{said}");
    let is_refused = output.status == Some(2);
    if is_refused {
        assert!(said.contains("error"), "{said}")
    } else {
        assert_measured(output, bytes)
    }
    !is_refused
}

fn processes_in(project: &Project) -> Vec<String> {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let inside = processes.filter(|process| {
        process.path().join("cwd").read_link().is_ok_and(|folder| folder.starts_with(project.root()))
    });
    inside.map(|process| process.file_name().into_string().unwrap()).filter(|id| is_running(id)).collect()
}

#[track_caller]
fn assert_no_strays(project: &Project) {
    wait_until("no process is left in the project", || processes_in(project).is_empty());
}
