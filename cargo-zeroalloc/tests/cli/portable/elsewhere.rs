//! Code from other commits, and binaries from archives.

use super::{is_windows_target, is_windows_tool};
use crate::support::{Project, Status};

const ENTRY: &str = "[[entry]]\nname = 'work'\ncounter = 'rust'\ncall = 'sim::work()'\niterations = 10\n";

fn library(size: usize) -> String {
    format!("pub fn work() -> Vec<u8> {{\n    Vec::with_capacity({size} * env!(\"UNIT\").len())\n}}\n")
}

/// Copies an archive without its debug files, and says how many it had.
fn without_debug_files(project: &Project, from: &str, to: &str) -> usize {
    let mut whole =
        tar::Archive::new(flate2::read::GzDecoder::new(std::fs::File::open(project.path(from)).unwrap()));
    let file = std::fs::File::create(project.path(to)).unwrap();
    let mut copy = tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast()));
    let mut dropped = 0;
    for entry in whole.entries().unwrap().map(Result::unwrap) {
        let (mut header, path) = (entry.header().clone(), entry.path().unwrap().into_owned());
        if [".pdb", ".dSYM"].iter().any(|mark| path.to_string_lossy().contains(mark)) {
            dropped += 1;
        } else {
            copy.append_data(&mut header, path, entry).unwrap();
        }
    }
    copy.into_inner().unwrap().finish().unwrap();
    dropped
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn a_base_is_compared_and_bisected_with_the_settings_that_git_ignores() {
    let project = Project::library(&library(0));
    project.entries(ENTRY).init_git().write(".gitignore", "target\n.cargo\n");
    project.write(".cargo/config.toml", "env.UNIT = 'four'");
    let clean = project.commit("Start");
    project.write("src/lib.rs", library(6));
    let culprit = project.commit("Reserve");
    project.write("notes", "").commit("Take notes");

    let output = project.check(&["--base", &clean]).0;
    assert!(!output.stdout.contains(r"\\?\") && !output.stderr.contains(r"\\?\"), "{}", output.stdout);
    let report: crate::support::Report = output.exits(1).json();
    let entry = report.entry("work");
    assert_eq!((entry.host().bytes.max, entry.sites[0].place()), (6 * 4, "src/lib.rs:2".to_owned()));
    assert_eq!(entry.base.as_ref().unwrap().status, Status::Pass);
    project.run(&["bisect", "work", "--good", &clean]).exits(0).says(&[&culprit[..7], "Reserve"]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn an_archive_has_sites_only_with_its_debug_files() {
    // An archive runs only on the system that it is for.
    if is_windows_target() && !is_windows_tool() {
        return;
    }
    let project = Project::library("pub fn work() -> Vec<u8> {\n    Vec::with_capacity(8)\n}\n");
    project.entries(&format!("{ENTRY}{}allow = ['sim::work']", ENTRY.replace("'work'", "'allowed'")));
    project.run(&["archive", "--output", "whole.tar.gz"]).exits(0);
    std::fs::remove_dir_all(project.path("target")).unwrap();
    let report = project.check(&["--archive", "whole.tar.gz"]).exits(1);
    assert_eq!(report.entry("work").sites[0].place(), "src/lib.rs:2");
    assert_eq!(report.entry("allowed").status, Status::Pass);

    if without_debug_files(&project, "whole.tar.gz", "bare.tar.gz") == 0 {
        return assert!(cfg!(target_os = "linux") && !is_windows_target());
    }
    let report = project.check(&["--archive", "bare.tar.gz"]).exits(2);
    let entry = report.entry("work");
    assert_eq!((entry.status, entry.host().allocs.total, entry.sites.len()), (Status::Fail, 10, 0));
    crate::support::assert_has(&entry.notes.join("\n"), &["there are no sites here"]);
    report.assert_error("allowed", &["`allow` cannot work here", "debug information is missing"]);
}
