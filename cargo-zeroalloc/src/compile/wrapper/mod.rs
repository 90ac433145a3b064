//! Cargo's `RUSTC_WRAPPER` during a harness build.
//!
//! Cargo builds the user's untouched workspace, so lockfile, profile, features and flags are theirs.
//! Every crate passes through here and gains debug information. In place of the measured crate,
//! the harness binaries are built. For `run` there are none, and the user's own programs are the result.

mod compiler;
mod debug_info;
mod dependency;
mod exports;
mod invocation;
mod mirror;
mod note;
pub mod plan;
mod programs;
mod rewrite;
mod rustc;
mod subject;
mod watched;

pub use note::UnitNote;
pub use programs::expansions;
pub use rewrite::modules::Module;
pub use rewrite::read_source;

use anyhow::{Context, Result};

use crate::support::sys;
use dependency::Role;
use invocation::Invocation;
use plan::{Job, Plan};
use std::process::{Command, ExitCode};

/// A build script may itself run `cargo zeroalloc`, and inherits the variable.
pub fn is_requested() -> bool {
    std::env::var_os(plan::PLAN_VARIABLE).is_some()
        && std::env::args_os().nth(1).is_some_and(|first| first != "zeroalloc")
}

pub fn main() -> ExitCode {
    wrap().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn wrap() -> Result<ExitCode> {
    let path = std::env::var_os(plan::PLAN_VARIABLE).unwrap_or_default();
    let job: Job = serde_json::from_slice(&std::fs::read(&path)?).context("could not read the build plan")?;
    let wrapping = job.wrapping();
    let words: Vec<_> =
        wrapping.own_wrapper.iter().map(Into::into).chain(std::env::args_os().skip(1)).collect();
    // What a build script compiles, perhaps for another target, is no part of the measured program.
    let is_for_build_script = std::env::var_os(plan::BUILD_SCRIPT_VARIABLE).is_some();
    let crate_name = if is_for_build_script { None } else { std::env::var("CARGO_CRATE_NAME").ok() };
    let Some(mut rustc) = Invocation::of_crate(&words, crate_name.as_deref())? else {
        let mut question = Command::new(&words[0]);
        question.args(&words[1..]);
        return hand_over(question);
    };
    if wrapping.has_triple && rustc.value("--target").is_none() {
        return hand_over(rustc.command()?);
    }
    rustc.search_beside_dependencies();
    // Any crate may depend on one whose allocator is wrapped, or call its macro that declares one.
    for kind in ["dependency", "crate"] {
        rustc.add("-L", format!("{kind}={}", wrapping.harness.display()));
    }

    let is_program = rustc.has("--crate-type", "bin") || is_test(&rustc);

    let is_build_script = crate_name.is_some_and(|name| name.starts_with("build_script_"));
    let role = match &job {
        Job::Harnesses(plan) if is_subject(plan, &rustc) => {
            debug_info::add(&mut rustc, wrapping.has_remap_scope);
            return subject::compile(plan, &rustc).map(|()| ExitCode::SUCCESS);
        }
        Job::Programs(_) if is_program && !is_build_script => Role::Program,
        _ if is_program || rustc.has("--crate-type", "proc-macro") => return hand_over(rustc.command()?),
        _ => Role::Library,
    };
    debug_info::add(&mut rustc, wrapping.has_remap_scope);
    dependency::compile(wrapping, rustc, role)
}

fn is_test(rustc: &Invocation) -> bool {
    rustc.has_switch("--test") || rustc.has("--cfg", "test") && rustc.value("--crate-type").is_none()
}

fn is_subject(plan: &Plan, rustc: &Invocation) -> bool {
    let is_marked =
        if plan.unit.needs_cargo_test() { is_test(rustc) } else { rustc.has("--cfg", &plan.mark()) };
    is_marked && std::env::var_os("CARGO_PRIMARY_PACKAGE").is_some()
}

fn hand_over(mut command: Command) -> Result<ExitCode> {
    let status = sys::hand_over(&mut command)
        .with_context(|| format!("could not start `{}`", command.get_program().to_string_lossy()))?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
