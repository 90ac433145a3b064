//! Each hardship ends in the right figure or a clear error. `tests/stress` runs these at full length.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod damage;
mod entries;
mod interruptions;

use crate::support::{Output, Project, Report, Status, is_full_stress, is_running, wait_until};

fn rounds(quick: u64, full: u64) -> u64 {
    if is_full_stress() { full } else { quick }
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

/// The run has the right figure, or exits 2 with an error. Returns whether it was measured.
#[track_caller]
fn assert_measured_or_refused(output: Output, bytes: u64) -> bool {
    let said = format!("{}\n{}", output.stdout, output.stderr);
    assert_eq!(own_panics(&said), [""; 0], "{said}");
    if output.status != Some(2) {
        assert_measured(output, bytes);
        return true;
    }
    let run_failed = output.stderr.lines().any(|line| line.starts_with("error"));
    let entry_failed = output.stdout.contains(r#""status": "error""#);
    assert!(run_failed || entry_failed, "{said}");
    false
}

/// The lines that report a panic, but for those of rustc and Cargo, which a damaged cache can crash.
fn own_panics(said: &str) -> Vec<&str> {
    const TOOLCHAIN: [&str; 4] = ["thread 'rustc'", "compiler/rustc_", "src/cargo/", "src/tools/cargo/"];
    // A message in a JSON report has its line breaks escaped.
    let lines = said.lines().flat_map(|line| line.split("\\n"));
    let panics = lines.filter(|line| line.contains("panicked"));
    panics.filter(|line| !TOOLCHAIN.iter().any(|mark| line.contains(mark))).collect()
}

#[test]
fn a_panic_in_any_of_the_tools_code_is_noticed() {
    let own = [
        "thread 'main' panicked at config/src/matrix.rs:1:1:",
        "thread '<unnamed>' panicked at /home/me/.cargo/registry/src/gimli/src/read.rs:1:1:",
        "thread 'main' panicked at library/core/src/slice/mod.rs:1:1:",
    ];
    let compiler = "thread 'rustc' panicked at compiler/rustc_metadata/src/lib.rs:1:1:";
    assert_eq!(own_panics(&format!("{}\n{}\n{compiler}\\n{}", own[0], own[1], own[2])), own);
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
