//! The files that `init` writes.

use super::Workspace;
use super::unit::library_of;
use crate::support::git::Repository;
use anyhow::{Context, Result, anyhow};
use cargo_metadata::{Package, Target};
use std::path::Path;
use zeroalloc_config::{Call, Entry, Source};

/// The `call` of the starter file's live entry.
const EXAMPLE_CALL: &str = "samples.iter().sum::<f32>()";

/// The starter file. Its one live entry needs nothing from the package, so it passes once that builds.
pub fn text(workspace: &Workspace, wanted: Option<&str>) -> Result<String> {
    let package = match wanted {
        Some(name) => named_package(workspace, name)?,
        None => likeliest_package(workspace)?,
    };
    let mut defaults = format!("package = \"{}\"\n", package.name);
    let path = if let Some(library) = library_of(package) {
        library.name.replace('-', "_")
    } else {
        let binary = plainest_binary(package).with_context(|| {
            format!("package `{}` has no library or binary to measure; `-p` names another", package.name)
        })?;
        defaults += &format!("bin = \"{}\"\n", binary.name);
        if !binary.required_features.is_empty() {
            defaults += &format!("features = {:?}\n", binary.required_features);
        }
        "crate".to_owned()
    };
    Ok(format!(include_str!("starter.toml.in"), defaults = defaults, path = path, call = EXAMPLE_CALL))
}

/// A warning for the starter file's entry as it was written, whose pass guards nothing.
pub fn warning(entry: &Entry) -> Option<String> {
    let Call::Expression(call) = &entry.code()?.call else { return None };
    let warning = "this is the starter entry, which measures none of your code; `cargo zeroalloc scan` shows \
                   what to put in its place";
    (entry.name == "example" && call.text() == EXAMPLE_CALL).then(|| warning.to_owned())
}

fn named_package<'a>(workspace: &'a Workspace, name: &str) -> Result<&'a Package> {
    workspace.member(name).map_err(|problem| anyhow!(problem.render(&Source::from_text("", ""))))
}

/// The package that the user stands in, or else the library that most other members use.
fn likeliest_package(workspace: &Workspace) -> Result<&Package> {
    let members = workspace.members();
    let default_members = &workspace.metadata.workspace_default_members;
    let rank = |package: &&Package| {
        let folder = package.manifest_path.parent().filter(|folder| workspace.folder.starts_with(folder));
        let is_default = default_members.is_available() && default_members.contains(&package.id);
        let uses_it = |other: &&Package| other.dependencies.iter().any(|used| package.name == used.name);
        let depth = folder.map(|folder| folder.components().count());
        (depth, is_default, library_of(package).is_some(), members.iter().filter(uses_it).count())
    };
    let is_measurable = |package: &&Package| library_of(package).or(plainest_binary(package)).is_some();
    // Reversed, so that the first of equals wins.
    let likeliest = members.iter().rev().filter(is_measurable).max_by_key(rank);
    likeliest.context("the workspace has no library or binary to measure")
}

fn plainest_binary(package: &Package) -> Option<&Target> {
    let binaries = package.targets.iter().filter(|target| target.is_bin());
    binaries.min_by_key(|binary| (binary.required_features.len(), package.name != binary.name))
}

/// This tool's `owner/name` on GitHub.
pub fn repository() -> &'static str {
    env!("CARGO_PKG_REPOSITORY").splitn(4, '/').last().unwrap_or_default()
}

/// The starter workflow. `entries` is the path of the file of entries within the repository.
pub fn workflow(entries: &str, branch: &str) -> String {
    let (folder, name) = entries.rsplit_once('/').unwrap_or((".", entries));
    let inputs = [("working-directory", folder, "."), ("config-file", name, zeroalloc_config::FILE_NAME)];
    let inputs = inputs.into_iter().filter(|(_, value, usual)| value != usual);
    let inputs: String =
        inputs.map(|(key, value, _)| format!("          {key}: {}\n", quoted(value))).collect();
    let inputs = if inputs.is_empty() { inputs } else { format!("        with:\n{inputs}") };
    format!(
        include_str!("workflow.yml.in"),
        action = format_args!("{}/action@v{}", repository(), env!("CARGO_PKG_VERSION")),
        branch = if matches!(branch, "main" | "master") { branch.to_owned() } else { quoted(branch) },
        inputs = inputs
    )
}

/// JSON's strings are YAML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The branch that pull requests go to: the remote's default, a usual name that this repository has, or else
/// the current branch.
pub fn default_branch(folder: &Path) -> Result<String> {
    let repository = Repository { root: folder.to_owned() };
    let remote = repository.try_ask(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])?;
    let usual = repository.try_ask(&["branch", "--list", "--format=%(refname:short)", "main", "master"])?;
    let branch = remote.as_deref().and_then(|branch| branch.strip_prefix("origin/"));
    let current = repository.try_ask(&["symbolic-ref", "--short", "HEAD"])?;
    let usual = usual.as_deref().and_then(|names| names.lines().next());
    Ok(branch.or(usual).or(current.as_deref()).unwrap_or("main").to_owned())
}
