//! Compiles a crate under the measured one. It gains debug information, and its allocator a counter.

use super::invocation::Invocation;
use super::mirror::Mirror;
use super::plan::{self, Plan};
use super::rewrite::allocator::{self, Rewrite};
use super::rustc;
use crate::compile::dep_info::DepInfo;
use crate::support::files;
use anyhow::Result;
use std::path::Path;
use std::process::ExitCode;

/// Ends the name of an empty file beside a crate whose allocator only forwards to `System`.
const FORWARDER_SUFFIX: &str = ".forwards";

pub fn compile(plan: &Plan, mut rustc: Invocation) -> Result<ExitCode> {
    let Rewrite { patches, forwarder_files } = allocator::rewrite(&rustc.source_path()?, plan.counter);
    let has_forwarder = !forwarder_files.is_empty();
    let marker = rustc.output_path(FORWARDER_SUFFIX)?;
    files::remove_file(&marker)?;
    if patches.is_empty() && !has_forwarder {
        return super::hand_over(rustc.command());
    }
    // The real compilation says best what is wrong with the crate.
    let Ok(inputs) = rustc::inputs(&rustc, &plan.mirrors) else { return super::hand_over(rustc.command()) };

    let mut mirror = None;
    let mut redirected = rustc.clone();
    let working_folder = std::env::current_dir()?;
    if inputs.iter().any(|input| patches.touches(&working_folder.join(input))) {
        rustc.set("--cap-lints", "allow");
        let copies = mirror.insert(Mirror::new(&plan.mirrors, &rustc, &inputs, &patches)?);
        redirected = copies.redirect(rustc.clone())?;
    }
    // Written first, because Cargo starts dependents before this compilation ends.
    if has_forwarder {
        files::write(&marker, "")?;
    }
    if !redirected.command().status()?.success() {
        return Ok(ExitCode::FAILURE);
    }

    let dep_info_file = rustc.output_path(".d")?;
    let mut dep_info = DepInfo::read(&dep_info_file)?;
    if let Some(mirror) = &mirror {
        dep_info.inputs = mirror.originals_of(&dep_info.inputs, &rustc)?;
    }
    if has_forwarder {
        dep_info.watch_variable(plan::COUNTER_VARIABLE, plan.counter.name());
    }
    dep_info.write(&dep_info_file)?;
    Ok(ExitCode::SUCCESS)
}

/// Whether a crate that was compiled into `folder` has an allocator that only forwards to `System`.
pub fn has_forwarder(folder: &Path, crate_name: &str) -> bool {
    let names = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.file_name());
    let mut names = names.filter_map(|name| name.into_string().ok());
    names.any(|name| name.starts_with(&format!("{crate_name}-")) && name.ends_with(FORWARDER_SUFFIX))
}
