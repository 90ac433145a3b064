//! The first `zeroalloc.toml` of a workspace.

use super::Workspace;
use super::subject::library_of;
use anyhow::{Context, Result};
use cargo_metadata::Package;

/// Its one live entry needs nothing from the package, so it passes as soon as the package builds.
pub fn text(workspace: &Workspace, wanted: Option<&str>) -> Result<String> {
    let usable = |package: &&Package| {
        library_of(package).is_some() || package.targets.iter().any(|target| target.is_bin())
    };
    let rank = |package: &&Package| {
        let folder = package.manifest_path.parent().map(|folder| folder.as_std_path());
        let is_default = workspace.metadata.workspace_default_members.contains(&package.id);
        let dependents = workspace
            .members()
            .iter()
            .filter(|other| {
                other.dependencies.iter().any(|dependency| dependency.name == package.name.as_str())
            })
            .count();
        (folder == Some(&workspace.folder), is_default, library_of(package).is_some(), dependents)
    };
    let candidates = workspace
        .members()
        .iter()
        .rev()
        .filter(usable)
        .filter(|package| wanted.is_none_or(|name| package.name == name));
    let package = candidates
        .max_by_key(rank)
        .context("found no such package with a library or a binary; `-p` names one")?;

    let mut defaults = format!("package = \"{}\"\n", package.name);
    let path = match (
        library_of(package),
        package
            .targets
            .iter()
            .filter(|target| target.is_bin())
            .min_by_key(|target| target.required_features.len()),
    ) {
        (None, Some(binary)) => {
            defaults += &format!("bin = \"{}\"\n", binary.name);
            if !binary.required_features.is_empty() {
                defaults += &format!("features = {:?}\n", binary.required_features);
            }
            "crate".to_owned()
        }
        (library, _) => library.map_or(package.name.as_str(), |library| &library.name).replace('-', "_"),
    };
    Ok(format!(include_str!("starter.toml.in"), defaults = defaults, path = path))
}
