//! Runs Cargo on the untouched workspace, with this program as its rustc wrapper.

use super::messages::Messages;
use super::{Scratch, executables, freshness, units};
use crate::compile::wrapper::plan::{self, Plan, Receipt};
use crate::project::{Subject, Workspace};
use crate::suite::{PackageFolders, Variable};
use crate::support::terminal::Progress;
use crate::support::{files, process};
use anyhow::{Context, Result, bail};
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

pub fn build(
    workspace: &Workspace,
    subject: &Subject,
    plan: &Plan,
    scratch: &Scratch,
    inputs: &mut freshness::Record,
    progress: &Progress,
) -> Result<Built> {
    let plan_file = scratch.temporary().join(format!("plan-{}.json", plan.stamp));
    files::write(&plan_file, serde_json::to_vec(plan)?)?;
    // Cargo believes its own records, so output that is damaged or lacks an entry needs a stamp that
    // they cannot match.
    for stamp in [plan.stamp.as_str(), "rebuild"] {
        let mut cargo = command(workspace, subject, plan, scratch)?;
        cargo.env(plan::PLAN_VARIABLE, &plan_file).env(plan::STAMP_VARIABLE, stamp);
        cargo.env(plan::COUNTER_VARIABLE, plan.counter.name());
        inputs.begin_build()?;
        let said = run(cargo, subject, progress)?;
        units::record(&scratch.cargo_target(), &said.shared_outputs())?;
        if !said.finished.succeeded() || said.artifacts.iter().any(|artifact| !artifact.fresh) {
            inputs.add_build(&scratch.cargo_target(), workspace.root(), said.build_script_inputs())?;
        }
        inputs.end_build()?;
        if !said.finished.succeeded() {
            bail!("could not build package `{}`\n{}", subject.package, said.failure());
        }

        let is_subject = |artifact: &&Artifact| {
            artifact.manifest_path == subject.manifest
                && artifact.target.name == subject.target_name
                && artifact.target.src_path == subject.root_file
        };
        let of_subject: Vec<_> = said.artifacts.iter().filter(is_subject).collect();
        if let Some(receipt) = read_receipt(&of_subject).filter(|receipt| fulfils(receipt, plan)) {
            let mut packages = said.package_folders();
            packages.0.insert(scratch.cargo_target(), false);
            let is_optimised = of_subject.iter().any(|artifact| artifact.profile.opt_level != "0");
            let variables = executables::keep(subject, &said.artifacts, &plan.executables)?;
            return Ok(Built { receipt, packages, is_optimised, variables });
        }
    }
    bail!(
        "Cargo finished without the harness for `{}`; remove {} and try again",
        subject.package,
        scratch.cargo_target().display()
    )
}

/// The wrapper's receipt, which Cargo takes for a binary.
fn read_receipt(artifacts: &[&Artifact]) -> Option<Receipt> {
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

fn command(workspace: &Workspace, subject: &Subject, plan: &Plan, scratch: &Scratch) -> Result<Command> {
    let mut cargo = workspace.cargo(if subject.unit.needs_cargo_test() { "test" } else { "rustc" });
    cargo.arg("--manifest-path").arg(&subject.manifest).args(["--package", &subject.id]);
    cargo.args(["--message-format=json", &format!("--profile={}", subject.profile)]);
    cargo.arg("--target-dir").arg(scratch.cargo_target());
    // Not a variable: a Cargo that a build script runs would inherit it, and wait for this one's lock.
    if workspace.config.build.build_dir.is_some() {
        cargo.arg(format!("--config=build.build-dir={}", serde_json::to_string(&scratch.cargo_target())?));
    }
    cargo.args(subject.features.iter().map(|feature| format!("--features={feature}")));
    cargo.args((!subject.default_features).then_some("--no-default-features"));
    cargo.args(subject.triple.iter().map(|triple| format!("--target={triple}")));
    cargo.args(workspace.flags.jobs.iter().map(|jobs| format!("--jobs={jobs}")));
    cargo.arg(subject.unit.flag(&subject.target_name));
    if subject.unit.needs_cargo_test() {
        cargo.arg("--no-run");
    } else {
        cargo.args((!subject.unit.is_program()).then_some("--crate-type=bin")).args([
            "--",
            "--cfg",
            &plan.mark(),
        ]);
    }
    cargo.env("RUSTC_WRAPPER", std::env::current_exe().context("could not find this program's own path")?);
    cargo.env("CARGO_TERM_PROGRESS_WHEN", "never").env_remove(plan::BUILD_SCRIPT_VARIABLE);
    Ok(cargo)
}

fn run(cargo: Command, subject: &Subject, progress: &Progress) -> Result<Messages> {
    progress.detail("Running", &format!("{cargo:?}"));
    progress.detail("Building", &subject.package);
    let display = progress.clone();
    let (finished, messages) =
        process::capture(cargo, move |line| match line.trim_start().split_once(' ') {
            Some((verb @ ("Compiling" | "Downloading" | "Updating" | "Blocking"), what)) => {
                display.step(verb, what)
            }
            _ if display.is_verbose() => display.detail("", line),
            _ => {}
        })?;
    Ok(Messages::parse(finished, &messages))
}
