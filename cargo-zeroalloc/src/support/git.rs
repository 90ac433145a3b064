//! Questions to the user's repository. Nothing here writes to it, or runs its hooks.

use crate::support::{files, process};
use anyhow::{Context, Result, bail, ensure};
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
/// The first git whose `rev-parse` knows `--end-of-options`. To an older one, no commit seems to exist.
pub const OLDEST_VERSION: Version = Version(2, 30);
/// The remedy for history that a shallow clone lacks.
pub const DEEPEN: &str =
    "this clone is shallow: run `git fetch --unshallow`, or set `fetch-depth: 0` in the workflow";

/// A commit's full id, and the first line of its message.
#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// git's major and minor version.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads the output of `git --version`, to which vendors add words of their own.
    fn parse(said: &str) -> Option<Self> {
        let mut numbers = said.strip_prefix("git version ")?.split(['.', ' ', '\n']);
        Some(Self(numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    }

    /// Fails if git is missing, or older than this.
    pub fn require(self) -> Result<()> {
        let needed = format!("git {}.{} or later is needed", self.0, self.1);
        let mut git = Command::new("git");
        git.arg("--version");
        let said = process::output(git).with_context(|| format!("{needed}; install it"))?;
        ensure!(
            Self::parse(&said).is_none_or(|installed| installed >= self),
            "{needed}, and this is {}\nhelp: put a newer git on `PATH`",
            said.trim()
        );
        Ok(())
    }
}

/// A submodule as `.gitmodules` lists it. Its name stays when it moves to another path.
pub struct Submodule {
    pub name: String,
    pub path: String,
}

impl Submodule {
    /// The arguments that make git list them. `source` is `--file=PATH` or `--blob=COMMIT:.gitmodules`.
    pub fn question(source: &str) -> [&str; 5] {
        ["config", "-z", source, "--get-regexp", r"^submodule\..*\.path$"]
    }

    /// Reads git's answer to that question.
    pub fn parse(listing: &str) -> Vec<Self> {
        let parse_one = |pair: &str| {
            let (key, path) = pair.split_once('\n')?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            Some(Self { name: name.to_owned(), path: path.to_owned() })
        };
        listing.split('\0').filter_map(parse_one).collect()
    }
}

/// The start of a commit's id, as people quote it.
pub fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(10)]
}

/// A git command in `folder` that runs no hook, asks for no password, and takes paths literally.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).args(["--no-optional-locks", "--literal-pathspecs"]);
    git.env("GIT_TERMINAL_PROMPT", "0");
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
        OLDEST_VERSION.require()?;
        let top = Self { root: folder.to_owned() }.ask(&["rev-parse", "--show-toplevel"]);
        let root = top.with_context(|| {
            format!(
                "found no git repository at {}; run this in one, or compare saved reports with `--baseline`",
                folder.display()
            )
        })?;
        Ok(Self { root: files::real_path(root)? })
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
                 help: check the spelling, or `git fetch` it; a remote branch is `origin/NAME`{}",
                self.likely_branches(revision)?
            ),
        }
    }

    /// A line of help with the branches that may have been meant: a remote one of that name, or the usual bases.
    fn likely_branches(&self, revision: &str) -> Result<String> {
        let branches =
            self.ask(&["for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes"])?;
        let is_likely = |branch: &&str| {
            let without_remote = branch.split_once('/').map_or(*branch, |(_, name)| name);
            [revision, "main", "master", "trunk", "develop"].contains(&without_remote)
        };
        Ok(match Vec::from_iter(branches.lines().filter(is_likely)).join("`, `") {
            likely if likely.is_empty() => likely,
            likely => format!("\nhelp: this repository has `{likely}`"),
        })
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

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn each_vendors_version_is_read() {
        assert_eq!(Version::parse("git version 2.9.5\n"), Some(Version(2, 9)));
        assert_eq!(Version::parse("git version 2.39.5 (Apple Git-154)\n"), Some(Version(2, 39)));
        assert_eq!(Version::parse("git version 2.47.1.windows.1\n"), Some(Version(2, 47)));
        assert!(Version(2, 9) < Version(2, 30) && Version(3, 0) > Version(2, 30));
    }
}
