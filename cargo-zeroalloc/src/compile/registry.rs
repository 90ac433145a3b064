//! The registry crates that a counter needs, fetched outside the user's workspace: that one may be
//! configured for vendored sources only.

use crate::project::Workspace;
use crate::support::{files, process};
use anyhow::{Context, Result};
use cargo_metadata::{Metadata, MetadataCommand, PackageId};
use std::path::PathBuf;
use std::process::Command;

/// Pinned crates, as lines of a manifest's `[dependencies]`.
pub struct Needs {
    pub user: &'static str,
    pub dependencies: &'static str,
    /// The same, as `cargo add` takes them.
    pub names: &'static str,
}

pub const STATS_ALLOC: Needs = Needs {
    user: "the `rust` counter",
    dependencies: "stats_alloc = '=0.1.10'",
    names: "stats_alloc@=0.1.10",
};

pub const CUDARC: Needs = Needs {
    user: "the device probe",
    dependencies: "libloading = '=0.9.0'\n\
                   [dependencies.cudarc]\n\
                   version = '=0.19.10'\n\
                   default-features = false\n\
                   features = ['std', 'cupti', 'dynamic-loading', 'cuda-13000']",
    names: "cudarc@=0.19.10 libloading@=0.9.0",
};

/// What cudarc's build script would set, for the feature above. It does nothing else when loading
/// dynamically.
pub const CUDARC_VARIABLES: [(&str, &str); 2] = [("CUDA_MAJOR_VERSION", "13"), ("CUDA_MINOR_VERSION", "0")];

/// What rustc needs to compile a registry crate.
pub struct Crate {
    pub name: String,
    pub root_file: PathBuf,
    pub edition: &'static str,
    pub features: Vec<String>,
    pub dependencies: Vec<String>,
}

/// Each crate comes after those that it depends on.
pub fn fetch(needs: &Needs, workspace: &Workspace, triple: &str) -> Result<Vec<Crate>> {
    let package = tempfile::tempdir()?;
    let head =
        "[workspace]\n[package]\nname = 'fetch'\nversion = '0.0.0'\n[lib]\npath = 'lib.rs'\n[dependencies]";
    files::write(&package.path().join("Cargo.toml"), format!("{head}\n{}\n", needs.dependencies))?;
    files::write(&package.path().join("lib.rs"), "")?;
    let ask = |offline: bool| {
        let mut cargo = Command::new(workspace.cargo("metadata").get_program());
        cargo.args(["metadata", "--format-version=1", "--color=never", "--filter-platform", triple]);
        cargo.args(offline.then_some("--offline")).current_dir(package.path());
        process::output(cargo)
    };
    let answer = ask(true).or_else(|error| if workspace.flags.offline { Err(error) } else { ask(false) });
    let answer = answer.with_context(|| {
        let Needs { user, names, .. } = needs;
        format!(
            "{user} needs crates that are neither in Cargo's cache nor reachable; once, with a network and \
             in a scratch package, run `cargo add {names} && cargo fetch`"
        )
    })?;
    let metadata = MetadataCommand::parse(answer)?;
    let mut crates = Vec::new();
    metadata
        .root_package()
        .and_then(|root| list(&metadata, &root.id, &mut crates))
        .context("Cargo did not list every crate")?;
    crates.pop();
    Ok(crates)
}

/// Adds the package's library to `crates`, after its dependencies.
fn list(metadata: &Metadata, id: &PackageId, crates: &mut Vec<Crate>) -> Option<()> {
    let node = &metadata.resolve.as_ref()?[id];
    let library = metadata[id].targets.iter().find(|target| target.is_lib())?;
    node.deps.iter().try_for_each(|dependency| list(metadata, &dependency.pkg, crates))?;
    if crates.iter().all(|listed| listed.name != library.name) {
        crates.push(Crate {
            name: library.name.clone(),
            root_file: library.src_path.clone().into(),
            edition: library.edition.as_str(),
            features: node.features.iter().map(ToString::to_string).collect(),
            dependencies: node.deps.iter().map(|dependency| dependency.name.clone()).collect(),
        });
    }
    Some(())
}
