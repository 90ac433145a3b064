//! Questions to the user's repository. Nothing here writes to it, or runs its hooks.

use crate::support::process;
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Variables that git sets inside a hook, where they would point every command at one repository and index.
///
/// <https://git-scm.com/docs/git#_the_git_repository>
const LOCATING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
/// Settings that keep the user's configuration from running programs, or changing a checkout or an answer.
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "submodule.recurse=false",
    "log.showSignature=false",
];
/// The remedy for history that a shallow clone lacks.
pub const DEEPEN: &str =
    "this clone is shallow: run `git fetch --unshallow`, or set `fetch-depth: 0` in the workflow";

/// A commit's full id, and the first line of its message.
#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// The start of a commit's id, as people quote it.
pub fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(10)]
}

/// A git command in `folder` that runs no hook, and takes paths literally.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).args(["--no-optional-locks", "--literal-pathspecs"]);
    for setting in SETTINGS {
        git.args(["-c", setting]);
    }
    for variable in LOCATING_VARIABLES {
        git.env_remove(variable);
    }
    git
}

/// The commit that is checked out at `folder`, and whether tracked files differ from it.
pub fn head(folder: &Path) -> Option<(String, bool)> {
    let mut git = command(folder);
    git.args(["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"]);
    let status = process::output(git).ok()?;
    let id =
        status.lines().find_map(|line| line.strip_prefix("# branch.oid ")).filter(|id| *id != "(initial)")?;
    Some((id.to_owned(), status.lines().any(|line| !line.starts_with('#'))))
}

pub struct Repository {
    /// The top of its working tree.
    pub root: PathBuf,
}

impl Repository {
    pub fn containing(folder: &Path) -> Result<Self> {
        let top = Self { root: folder.to_owned() }.ask(&["rev-parse", "--show-toplevel"]);
        let root = top.with_context(|| {
            format!(
                "found no git repository at {}; run this in one, or compare saved reports with `--baseline`",
                folder.display()
            )
        })?;
        Ok(Self { root: Path::new(&root).canonicalize()? })
    }

    /// Runs git, and returns its output without the final line break.
    pub fn ask(&self, args: &[&str]) -> Result<String> {
        let mut git = command(&self.root);
        git.args(args);
        let output = process::output(git)?;
        Ok(output.strip_suffix('\n').unwrap_or(&output).to_owned())
    }

    /// The output of a question that git may refuse with a status. Only an interrupt is an error.
    pub fn try_ask(&self, args: &[&str]) -> Result<Option<String>> {
        let answer = self.ask(args).ok();
        process::stop_if_interrupted().map(|()| answer)
    }

    /// The full id of the commit that the user named.
    pub fn resolve(&self, revision: &str) -> Result<String> {
        let find = |name: &str| self.try_ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]);
        // In two steps, because `:/text` would take the suffix for more text.
        let commit = match find(revision)? {
            Some(object) => find(&format!("{object}^{{commit}}"))?,
            None => None,
        };
        match commit {
            Some(id) => Ok(id),
            None if !self.shallow_commits()?.is_empty() => {
                bail!("git knows no commit `{revision}`\nhelp: {DEEPEN}")
            }
            None => bail!(
                "git knows no commit `{revision}`\n\
                 help: check the spelling, or `git fetch` it; a remote branch is `origin/NAME`"
            ),
        }
    }

    pub fn commit(&self, id: &str) -> Result<Commit> {
        Ok(Commit { id: id.to_owned(), subject: self.ask(&["log", "-1", "--format=%s", id, "--"])? })
    }

    pub fn is_ignored(&self, path: &Path) -> Result<bool> {
        let ignored = [
            "ls-files",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "--",
            &path.to_string_lossy(),
        ];
        Ok(self.try_ask(&ignored)?.is_some_and(|listed| !listed.is_empty()))
    }

    /// A file in the repository's own folder, wherever a linked worktree keeps that.
    pub fn own_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.root.join(self.ask(&["rev-parse", "--git-path", name])?))
    }

    /// The commits whose parents a shallow clone lacks.
    pub fn shallow_commits(&self) -> Result<Vec<String>> {
        let listed = std::fs::read_to_string(self.own_path("shallow")?).unwrap_or_default();
        Ok(listed.lines().map(str::to_owned).collect())
    }
}
