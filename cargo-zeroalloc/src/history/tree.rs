//! A commit's files in a temporary folder, among links to everything around the real repository.
//!
//! It is outside the user's tree, so that Cargo finds the commit's configuration and not today's.
//! Its files are new and its path is never used twice, so Cargo cannot take it for another tree.

use crate::support::files;
use crate::support::git::{self, Repository};
use crate::support::process;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

const PREFIX: &str = "zeroalloc-tree-";

pub struct Tree {
    folder: tempfile::TempDir,
    /// The folder's real path, which is how Cargo will name it.
    mount: PathBuf,
    /// Where the repository's root is in it.
    pub root: PathBuf,
}

impl Tree {
    /// Checks the commit out in a new temporary folder.
    ///
    /// `record` is a file that names the tree while it exists, so that the run after a kill can remove it.
    pub fn new(repository: &Repository, commit: &str, record: &Path) -> Result<Self> {
        let left_over = PathBuf::from(std::fs::read_to_string(record).unwrap_or_default());
        if left_over.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX)) {
            let _ = files::remove_folder(&left_over);
        }
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir()
            .context("could not create a temporary folder")?;
        let mount = folder.path().canonicalize()?;
        let tree = Self { root: mount.join(files::without_root(&repository.root)), mount, folder };
        files::write(record, tree.folder.path().to_string_lossy().as_bytes())?;
        check_out(repository, commit, &tree.root)?;
        Ok(tree)
    }

    /// Where a path of the real file system is in this one.
    pub fn path_of(&self, real: &Path) -> PathBuf {
        self.mount.join(files::without_root(real))
    }

    /// Links to everything around the real repository, so that `../` paths out of it lead to today's files.
    ///
    /// Cargo's home is left out: Cargo reads the configuration there in any case, and would add its flags
    /// twice.
    pub fn link_surroundings(&self, real_root: &Path, cargo_home: Option<&Path>) -> Result<()> {
        for folder in real_root.ancestors().skip(1) {
            for neighbour in
                std::fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
            {
                if !real_root.starts_with(&neighbour) && Some(neighbour.as_path()) != cargo_home {
                    files::link(&neighbour, &self.path_of(&neighbour))?;
                }
            }
        }
        Ok(())
    }
}

/// Writes a commit's files and submodules to a folder.
///
/// The user's repository does the checkout, with its own filters, into an index of ours.
fn check_out(repository: &Repository, commit: &str, to: &Path) -> Result<()> {
    let own_folder = to.join(".git");
    borrow_history(repository, commit, &own_folder)?;
    let mut git = git::command(to);
    git.env("GIT_DIR", repository.ask(&["rev-parse", "--absolute-git-dir"])?);
    git.env("GIT_WORK_TREE", to).env("GIT_INDEX_FILE", own_folder.join("index"));
    git.args(["read-tree", "--reset", "-u", commit]);
    process::output(git).with_context(|| format!("could not check out {commit}"))?;

    if !to.join(".gitmodules").exists() {
        return Ok(());
    }
    for line in repository.ask(&["ls-tree", "-r", "-z", "--full-tree", commit])?.split('\0') {
        let Some((id, path)) = line.strip_prefix("160000 commit ").and_then(|rest| rest.split_once('\t'))
        else {
            continue;
        };
        // One that was never fetched stays empty, and the build says so if it needs it.
        if let Some(submodule) = submodule(repository, to, path, id)? {
            check_out(&submodule, id, &to.join(path))?;
        }
    }
    Ok(())
}

/// The submodule's repository, if it has that commit. It may have moved or gone since.
fn submodule(parent: &Repository, tree: &Path, path: &str, id: &str) -> Result<Option<Repository>> {
    let listing = tree.join(".gitmodules");
    let paths = parent.try_ask(&[
        "config",
        "-z",
        "--file",
        &listing.to_string_lossy(),
        "--get-regexp",
        r"^submodule\..*\.path$",
    ])?;
    let pairs = paths.iter().flat_map(|paths| paths.split('\0')).filter_map(|pair| pair.split_once('\n'));
    let name = pairs
        .filter(|(_, listed)| *listed == path)
        .find_map(|(key, _)| key.strip_prefix("submodule.")?.strip_suffix(".path"));
    let stored = name
        .map(|name| {
            parent.own_path("modules").map(|modules| modules.join(files::without_root(Path::new(name))))
        })
        .transpose()?;
    let checked_out = Some(parent.root.join(path)).filter(|folder| folder.join(".git").exists());
    for root in checked_out.into_iter().chain(stored) {
        let candidate = Repository { root };
        if candidate.try_ask(&["cat-file", "-e", id])?.is_some() {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

/// Makes a repository at that commit, on the user's objects, for build scripts that ask git for a version.
fn borrow_history(repository: &Repository, commit: &str, own_folder: &Path) -> Result<()> {
    let format = if commit.len() == 64 {
        "repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
    } else {
        ""
    };
    files::write(&own_folder.join("config"), format!("[core]\n{format}"))?;
    files::write(&own_folder.join("HEAD"), format!("{commit}\n"))?;
    let objects = repository.own_path("objects")?;
    files::write(&own_folder.join("objects/info/alternates"), format!("{}\n", objects.display()))?;
    let tags = repository.ask(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"])?;
    files::write(
        &own_folder.join("packed-refs"),
        tags.lines().map(|tag| format!("{tag}\n")).collect::<String>(),
    )?;
    if let Ok(boundary) = std::fs::read(repository.own_path("shallow")?) {
        files::write(&own_folder.join("shallow"), boundary)?;
    }
    Ok(std::fs::create_dir_all(own_folder.join("refs"))?)
}
