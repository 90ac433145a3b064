//! The package's binaries, which an integration test or a benchmark finds through
//! [`CARGO_BIN_EXE_<name>`](https://doc.rust-lang.org/cargo/reference/environment-variables.html#environment-variables-cargo-sets-for-crates).
//!
//! Cargo has one path for a binary in all builds. A later build of the same run would put one with other
//! features there, or a receipt, so each build keeps its own in a folder.

use crate::project::Subject;
use crate::suite::Variable;
use crate::support::files;
use anyhow::{Context, Result};
use cargo_metadata::Artifact;
use std::fs;
use std::path::{Path, PathBuf};

const PREFIX: &str = "CARGO_BIN_EXE_";

/// For the wrapper: the variables that Cargo gave it, as they must read to lead into `folder`.
pub fn redirected_variables(folder: &Path) -> Vec<(String, PathBuf)> {
    let redirect = |(name, path): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.into_string().ok().filter(|name| name.starts_with(PREFIX))?;
        Some((name, folder.join(Path::new(&path).file_name()?)))
    };
    std::env::vars_os().filter_map(redirect).collect()
}

/// Puts the binaries that Cargo has just built into `folder`, and returns their variables.
///
/// The wrapper cannot do this, because a change to a binary does not make Cargo compile the test again.
pub fn keep(subject: &Subject, artifacts: &[Artifact], folder: &Path) -> Result<Vec<Variable>> {
    if !subject.unit.has_executables() {
        return Ok(Vec::new());
    }
    files::remove_folder(folder)?;
    fs::create_dir_all(folder)?;
    let is_own = |artifact: &&Artifact| {
        artifact.manifest_path == subject.settings.manifest && artifact.target.is_bin()
    };
    let mut variables = Vec::new();
    for artifact in artifacts.iter().filter(is_own) {
        let Some(built) = &artifact.executable else { continue };
        let kept = folder.join(built.file_name().unwrap_or_default());
        if fs::hard_link(built, &kept).is_err() {
            fs::copy(built, &kept).with_context(|| format!("could not copy {built}"))?;
        }
        variables.push(Variable {
            name: format!("{PREFIX}{}", artifact.target.name),
            value: kept.to_string_lossy().into_owned(),
            force: true,
            is_path: true,
        });
    }
    Ok(variables)
}
