//! Lets git into a workspace that another user owns, as the runner's user does in a container job.
//!
//! actions/checkout declares the folder safe only for its own step.

use crate::context::variable;
use crate::git::Git;
use anyhow::Result;
use std::path::{Path, PathBuf};

/// The setting that git names, in every language, when it refuses a repository for its owner.
pub const SETTING: &str = "safe.directory";

/// Writes a global configuration that adds the checkout to the user's own, if it is in the job's workspace.
///
/// It is a file, because git before 2.38 ignores the setting on the command line and in the environment.
pub fn trusting_config(git: &Git<'_>) -> Result<Option<PathBuf>> {
    let (Some(workspace), Some(temporary)) = (variable("GITHUB_WORKSPACE"), variable("RUNNER_TEMP")) else {
        return Ok(None);
    };
    let (workspace, folder) = (Path::new(&workspace).canonicalize()?, git.folder.canonicalize()?);
    let mut in_workspace = folder.ancestors().take_while(|folder| folder.starts_with(&workspace));
    let Some(root) = in_workspace.find(|folder| folder.join(".git").exists()) else { return Ok(None) };

    // Its path is the same in every run, since the tool keys stored results by the environment.
    let file = Path::new(&temporary).join("zeroalloc.gitconfig");
    std::fs::write(&file, "")?;
    let includes = usual_configs().into_iter().map(|path| ("include.path", path));
    for (key, path) in includes.chain([(SETTING, as_git_spells(root))]) {
        git.ask(&["config", "--file", &file.to_string_lossy(), "--add", key, &path])?;
    }
    Ok(Some(file))
}

/// The files that git would read as its global configuration. It skips an included one that does not exist.
fn usual_configs() -> Vec<String> {
    if let Some(file) = variable("GIT_CONFIG_GLOBAL") {
        return vec![file];
    }
    let home = variable("HOME").or_else(|| variable("USERPROFILE"));
    let shared = variable("XDG_CONFIG_HOME").or_else(|| Some(format!("{}/.config", home.as_ref()?)));
    let shared = shared.map(|folder| format!("{folder}/git/config"));
    shared.into_iter().chain(home.map(|home| format!("{home}/.gitconfig"))).collect()
}

/// A real path as git compares it: on Windows, with forward slashes and no `\\?\`.
fn as_git_spells(path: &Path) -> String {
    path.to_string_lossy().trim_start_matches(r"\\?\").replace(std::path::MAIN_SEPARATOR, "/")
}
