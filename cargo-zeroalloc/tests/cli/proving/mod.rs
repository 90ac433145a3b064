//! `prove`, and `prove = true`.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod cross_check;
mod demands;
mod merged;
mod pointers;
mod realtime;
mod soundness;
mod verdicts;
mod vouching;

use crate::support::{Checked, Entry, Project, Proof, Report, Verdict};

fn prove(project: &Project, args: &[&str]) -> Checked {
    Checked(project.run(&[&["prove", "--format=json"], args].concat()))
}

/// Each entry's name starts with the verdicts that are right for it.
#[track_caller]
fn assert_verdicts_match_names(report: &Report) {
    let is_wrong = |(name, verdict): &(&String, Verdict)| {
        !name.split_once(':').unwrap().0.contains(&format!("{verdict:?}").to_lowercase())
    };
    let verdicts = report.entries.iter().map(|entry| (&entry.name, analysis(entry).verdict));
    let wrong: Vec<_> = verdicts.filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(report.entries.iter().all(|entry| entry.verdict == Some(analysis(entry).verdict)));
}

/// What the analysis found by itself, before the run could contradict it.
#[track_caller]
fn analysis(entry: &Entry) -> &Proof {
    entry.proof.as_ref().unwrap_or_else(|| panic!("{entry:#?}"))
}
