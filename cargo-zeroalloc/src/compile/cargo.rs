//! Runs Cargo on the untouched workspace, with this program as its rustc wrapper.

use super::messages::Messages;
use super::wrapper::plan::{self, Job};
use super::{Scratch, freshness, units};
use crate::project::{CargoSettings, Workspace};
use crate::support::terminal::Progress;
use crate::support::{files, process};
use anyhow::{Context, Result, bail};
use std::process::Command;
use zeroalloc_harness::protocol::{WATCH_OFF, WATCH_VARIABLE};

/// Cargo's builds in one folder.
pub struct Cargo<'a> {
    pub workspace: &'a Workspace,
    pub scratch: &'a Scratch,
    pub progress: &'a Progress,
    inputs: freshness::Record,
}

impl<'a> Cargo<'a> {
    /// Removes what Cargo would wrongly take for fresh.
    pub fn new(workspace: &'a Workspace, scratch: &'a Scratch, progress: &'a Progress) -> Result<Self> {
        if workspace.flags.rebuild {
            units::keep_only_shared(&scratch.cargo_target(), &scratch.cargo_target())?;
        }
        let inputs = freshness::Record::verify(scratch.input_record(), &scratch.cargo_target())?;
        Ok(Self { workspace, scratch, progress, inputs })
    }

    /// A subcommand with the flags for these settings. It selects no target yet.
    pub fn command(&self, subcommand: &str, settings: &CargoSettings) -> Result<Command> {
        let (workspace, target) = (self.workspace, self.scratch.cargo_target());
        let mut cargo = workspace.cargo(subcommand);
        cargo.arg("--manifest-path").arg(&settings.manifest).args(["--package", &settings.id]);
        cargo.args(["--message-format=json", &format!("--profile={}", settings.profile)]);
        cargo.arg("--target-dir").arg(&target);
        // Not a variable: a Cargo that a build script runs would inherit it, and wait for this one's lock.
        if workspace.config.build.build_dir.is_some() {
            cargo.arg(format!("--config=build.build-dir={}", serde_json::to_string(&target)?));
        }
        cargo.args(settings.features.iter().map(|feature| format!("--features={feature}")));
        cargo.args((!settings.default_features).then_some("--no-default-features"));
        cargo.args(settings.triple.iter().map(|triple| format!("--target={triple}")));
        cargo.args(workspace.flags.jobs.iter().map(|jobs| format!("--jobs={jobs}")));
        cargo
            .env("RUSTC_WRAPPER", std::env::current_exe().context("could not find this program's own path")?);
        cargo.env("CARGO_TERM_PROGRESS_WHEN", "never").env_remove(plan::BUILD_SCRIPT_VARIABLE);
        // A build script may call a watched function too.
        cargo.env(WATCH_VARIABLE, WATCH_OFF);
        Ok(cargo)
    }

    /// Runs the command with this job for the wrapper. A build that fails is an error.
    pub fn run(&mut self, mut cargo: Command, settings: &CargoSettings, job: &Job) -> Result<Messages> {
        let (job_file, target) = (self.scratch.temporary().join("job.json"), self.scratch.cargo_target());
        files::write(&job_file, serde_json::to_vec(job)?)?;
        cargo.env(plan::PLAN_VARIABLE, &job_file).env(plan::COUNTER_VARIABLE, job.wrapping().counter.name());

        self.inputs.begin_build()?;
        let said = self.capture(cargo, &settings.package)?;
        units::record(&target, &said.shared_outputs())?;
        if !said.finished.succeeded() || said.artifacts.iter().any(|artifact| !artifact.fresh) {
            self.inputs.add_build(&target, self.workspace.root(), said.build_script_inputs())?;
        }
        self.inputs.end_build()?;
        if !said.finished.succeeded() {
            bail!("could not build package `{}`\n{}", settings.package, said.failure());
        }
        Ok(said)
    }

    fn capture(&self, cargo: Command, package: &str) -> Result<Messages> {
        self.progress.detail("Running", &format!("{cargo:?}"));
        self.progress.detail("Building", package);
        let display = self.progress.clone();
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
}
