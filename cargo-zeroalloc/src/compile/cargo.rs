//! Runs Cargo on the untouched workspace, with this program as its rustc wrapper.

use super::{Scratch, units};
use crate::compile::wrapper::plan::{self, Plan, Receipt};
use crate::project::{Subject, Workspace};
use crate::suite::PackageFolders;
use crate::support::terminal::Progress;
use crate::support::{files, process};
use anyhow::{Context, Result, bail};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message, PackageId};
use std::path::PathBuf;
use std::process::Command;

pub struct Built {
    pub receipt: Receipt,
    pub packages: PackageFolders,
    pub is_optimised: bool,
}

pub fn build(
    workspace: &Workspace,
    subject: &Subject,
    plan: &Plan,
    scratch: &Scratch,
    progress: &Progress,
) -> Result<Built> {
    let plan_file = scratch.temporary().join(format!("plan-{}.json", plan.stamp));
    files::write(&plan_file, serde_json::to_vec(plan)?)?;
    // Cargo believes its own records, so damaged output needs a stamp that they cannot match.
    for stamp in [plan.stamp.as_str(), "rebuild"] {
        let mut cargo = command(workspace, subject, plan, scratch)?;
        cargo.env(plan::PLAN_VARIABLE, &plan_file).env(plan::STAMP_VARIABLE, stamp);
        let artifacts = run(cargo, subject, scratch, progress)?;
        let is_subject = |artifact: &&Artifact| {
            artifact.manifest_path == subject.manifest && artifact.target.name == subject.target_name
        };
        let candidates = artifacts
            .iter()
            .filter(is_subject)
            .filter(|artifact| artifact.profile.test || artifact.target.crate_types == ["bin".into()]);
        let receipt = candidates
            .flat_map(|artifact| &artifact.filenames)
            .find_map(|file| serde_json::from_slice::<Receipt>(&std::fs::read(file).ok()?).ok());
        let is_intact =
            |receipt: &Receipt| {
                receipt.programs.iter().flatten().all(|binary| {
                    files::checksum(&binary.path).is_ok_and(|checksum| checksum == binary.checksum)
                })
            };
        if let Some(receipt) = receipt.filter(|receipt| receipt.stamp == plan.stamp && is_intact(receipt)) {
            let folder_of = |artifact: &Artifact| {
                Some((artifact.manifest_path.parent()?.into(), is_local(&artifact.package_id)))
            };
            let packages = artifacts.iter().filter_map(folder_of).chain([(scratch.cargo_target(), false)]);
            let is_optimised =
                artifacts.iter().filter(is_subject).any(|artifact| artifact.profile.opt_level != "0");
            return Ok(Built { receipt, packages: PackageFolders(packages.collect()), is_optimised });
        }
    }
    bail!(
        "Cargo finished without the harness for `{}`; remove {} and try again",
        subject.package,
        scratch.cargo_target().display()
    )
}

fn command(workspace: &Workspace, subject: &Subject, plan: &Plan, scratch: &Scratch) -> Result<Command> {
    // Only a test build has the dev-dependencies, and their features, in its graph.
    let mut cargo = workspace.cargo(if subject.dev_dependencies { "test" } else { "rustc" });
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
    cargo.arg(if subject.is_binary { format!("--bin={}", subject.target_name) } else { "--lib".to_owned() });
    if subject.dev_dependencies {
        cargo.arg("--no-run");
    } else {
        cargo.args((!subject.is_binary).then_some("--crate-type=bin")).args(["--", "--cfg", &plan.mark()]);
    }
    cargo.env("RUSTC_WRAPPER", std::env::current_exe().context("could not find this program's own path")?);
    cargo.env("CARGO_TERM_PROGRESS_WHEN", "never").env_remove(plan::BUILD_SCRIPT_VARIABLE);
    Ok(cargo)
}

fn run(cargo: Command, subject: &Subject, scratch: &Scratch, progress: &Progress) -> Result<Vec<Artifact>> {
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
    let (mut artifacts, mut errors) = (Vec::new(), String::new());
    let mut shared = Vec::new();
    for message in Message::parse_stream(&messages[..]).flatten() {
        match message {
            Message::CompilerArtifact(artifact) => {
                shared.extend(
                    artifact.filenames.iter().filter(|_| !is_local(&artifact.package_id)).map(PathBuf::from),
                );
                artifacts.push(artifact);
            }
            Message::BuildScriptExecuted(script) if !is_local(&script.package_id) => {
                shared.push(script.out_dir.into())
            }
            Message::CompilerMessage(said)
                if matches!(said.message.level, DiagnosticLevel::Error | DiagnosticLevel::Ice) =>
            {
                errors += said.message.rendered.as_ref().unwrap_or(&said.message.message);
            }
            _ => {}
        }
    }
    units::record(&scratch.cargo_target(), &shared)?;
    if !finished.succeeded() {
        let tail = finished.tail.as_str();
        let starts_line = |&start: &usize| start == 0 || tail[..start].ends_with('\n');
        let first_error = tail.match_indices("error").map(|(start, _)| start).find(starts_line);
        let said = &tail[first_error.unwrap_or(0)..];
        bail!("could not build package `{}`\n{errors}{}", subject.package, said.trim_end());
    }
    Ok(artifacts)
}

fn is_local(package: &PackageId) -> bool {
    package.repr.contains("path+file:")
}
