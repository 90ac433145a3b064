//! `prove`, and `prove = true`.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod cross_check;
mod demands;
mod soundness;
mod verdicts;

use crate::support::{Checked, Entry, Project, Proof};

fn prove(project: &Project, args: &[&str]) -> Checked {
    Checked(project.run(&[&["prove", "--format=json"], args].concat()))
}

/// What the analysis found by itself, before the run could contradict it.
#[track_caller]
fn analysis(entry: &Entry) -> &Proof {
    entry.proof.as_ref().unwrap_or_else(|| panic!("{entry:#?}"))
}
