//! Has Cargo build a plan's harness binaries, and takes the wrapper's receipt for them.

use super::cargo::Cargo;
use super::executables;
use super::wrapper::plan::{self, Job, Plan, Receipt};
use crate::project::Subject;
use crate::suite::{PackageFolders, Variable};
use crate::support::files;
use anyhow::{Result, bail};
use cargo_metadata::Artifact;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

/// What one run of Cargo made.
pub struct Built {
    pub receipt: Receipt,
    pub packages: PackageFolders,
    pub is_optimised: bool,
    /// What Cargo would tell the target when it runs it.
    pub variables: Vec<Variable>,
}

pub fn obtain(cargo: &mut Cargo<'_>, subject: &Subject, plan: &Plan) -> Result<Built> {
    let (settings, job) = (&subject.settings, Job::Harnesses(plan.clone()));
    // Cargo believes its own records, so output that is damaged or lacks an entry needs a stamp that
    // they cannot match.
    for stamp in [plan.stamp.as_str(), "rebuild"] {
        let mut command = command(cargo, subject, plan)?;
        command.env(plan::STAMP_VARIABLE, stamp);
        let said = cargo.run(command, settings, &job)?;
        let is_subject = |artifact: &&Artifact| {
            artifact.manifest_path == settings.manifest
                && artifact.target.name == subject.target_name
                && artifact.target.src_path == subject.root_file
        };
        let of_subject: Vec<_> = said.artifacts.iter().filter(is_subject).collect();
        if let Some(receipt) = read(&of_subject).filter(|receipt| fulfils(receipt, plan)) {
            let packages = said.package_folders(&cargo.scratch.cargo_target());
            let is_optimised = of_subject.iter().any(|artifact| artifact.profile.opt_level != "0");
            let variables = executables::keep(subject, &said.artifacts, &plan.executables)?;
            return Ok(Built { receipt, packages, is_optimised, variables });
        }
    }
    bail!(
        "Cargo finished without the harness for `{}`; remove {} and try again",
        settings.package,
        cargo.scratch.cargo_target().display()
    )
}

fn command(cargo: &Cargo<'_>, subject: &Subject, plan: &Plan) -> Result<Command> {
    let unit = subject.unit;
    let mut command =
        cargo.command(if unit.needs_cargo_test() { "test" } else { "rustc" }, &subject.settings)?;
    command.arg(unit.flag(&subject.target_name));
    if unit.needs_cargo_test() {
        command.arg("--no-run");
    } else {
        command.args((!unit.is_program()).then_some("--crate-type=bin"));
        command.args(["--", "--cfg", &plan.mark()]);
    }
    Ok(command)
}

/// Cargo takes the receipt for a binary.
fn read(artifacts: &[&Artifact]) -> Option<Receipt> {
    let is_binary =
        |artifact: &&&Artifact| artifact.profile.test || artifact.target.crate_types == ["bin".into()];
    let mut outputs = artifacts.iter().filter(is_binary).flat_map(|artifact| &artifact.filenames);
    outputs.find_map(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok())
}

/// Whether the receipt is for this plan, covers every wanted entry, and names binaries that are intact.
fn fulfils(receipt: &Receipt, plan: &Plan) -> bool {
    let outcomes: Option<Vec<_>> = plan.wanted.iter().map(|number| receipt.outcomes.get(number)).collect();
    let Some(outcomes) = outcomes else { return false };
    let binaries: BTreeSet<_> =
        outcomes.into_iter().flatten().map(|binary| (&binary.path, binary.checksum)).collect();
    let is_intact =
        |(path, checksum): (&PathBuf, u32)| files::checksum(path).is_ok_and(|found| found == checksum);
    receipt.stamp == plan.stamp && binaries.into_iter().all(is_intact)
}
