//! Stands in for the compilation of the measured crate: it builds the harness binaries, and leaves
//! Cargo a receipt.

use super::compiler::Compiler;
use super::invocation::Invocation;
use super::plan::{self, Plan, Receipt};
use super::programs;
use crate::compile::layout;
use crate::support::files;
use anyhow::Result;
use std::path::{Path, PathBuf};

pub fn compile(plan: &Plan, cargo_command: &Invocation) -> Result<()> {
    let receipt_path = cargo_command.output_path(&plan.executable_suffix)?;
    // Removing it leaves the hard link that Cargo made alone.
    files::remove_file(&receipt_path)?;

    let compiler = Compiler::new(plan, cargo_command)?;
    let outcomes = programs::build_all(&compiler)?;

    // A failed compilation does not say all that it read, so its result is never reused.
    let is_whole = outcomes.values().all(Result::is_ok);
    let mut dep_info = compiler.into_dep_info();
    dep_info.watch_variable(plan::STAMP_VARIABLE, if is_whole { &plan.stamp } else { "failed" });
    dep_info.write(&cargo_command.output_path(".d")?)?;

    let receipt =
        Receipt { stamp: plan.stamp.clone(), outcomes, library_folders: library_folders(cargo_command)? };
    files::write(&receipt_path, serde_json::to_vec(&receipt)?)
}

/// What `cargo run` would put on the loader's path: link folders inside the build, and the standard
/// library's.
fn library_folders(rustc: &Invocation) -> Result<Vec<PathBuf>> {
    let build = layout::profile_folder(Path::new(rustc.value("--out-dir").unwrap_or_default()));
    let searched = rustc
        .values("-L")
        .map(|search| Path::new(search.split_once('=').map_or(search, |(_, folder)| folder)));
    let mut folders: Vec<_> =
        searched.filter(|folder| folder.starts_with(build)).map(Path::to_owned).collect();
    let may_be_dynamic = rustc.codegen("prefer-dynamic").is_some()
        || rustc.values("--extern").any(|library| library.ends_with(std::env::consts::DLL_SUFFIX));
    if may_be_dynamic {
        let answer = rustc.command()?.arg("--print=target-libdir").output()?;
        folders.push(String::from_utf8_lossy(&answer.stdout).trim().into());
    }
    Ok(folders)
}
