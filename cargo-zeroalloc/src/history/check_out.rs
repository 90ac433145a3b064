//! Writes a commit's files and submodules to a folder, as complete as the working tree has them.

use crate::support::git::{self, Repository, short_id};
use crate::support::lfs::{self, WorkingFiles};
use crate::support::{files, process};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

/// How many paths one command is given. Windows allows a command line 32,767 characters.
const PATHS_AT_ONCE: usize = 100;

/// The user's repository does the checkout, with its own filters, into an index of ours.
pub fn check_out(repository: &Repository, commit: &str, to: &Path) -> Result<()> {
    let own_folder = to.join(".git");
    borrow_history(repository, commit, &own_folder)?;
    let git_folder = repository.ask(&["rev-parse", "--absolute-git-dir"])?;
    let git_in_tree = || {
        let mut git = git::command(to);
        git.env("GIT_DIR", &git_folder);
        git.env("GIT_WORK_TREE", to).env("GIT_INDEX_FILE", own_folder.join("index"));
        git
    };
    let mut read_tree = git_in_tree();
    read_tree.env(lfs::SKIP_CONTENT, "1").args(["read-tree", "--reset", "-u", commit]);
    process::output(read_tree).with_context(|| format!("could not check out {}", short_id(commit)))?;
    fill_lfs_files(repository, to, git_in_tree).with_context(|| {
        format!("could not get the Git LFS files of {0}; try `git lfs fetch origin {0}`", short_id(commit))
    })?;

    if !to.join(".gitmodules").exists() {
        return Ok(());
    }
    for line in repository.ask(&["ls-tree", "-r", "-z", "--full-tree", commit])?.split('\0') {
        let Some((id, path)) = line.strip_prefix("160000 commit ").and_then(|rest| rest.split_once('\t'))
        else {
            continue;
        };
        // One that the working tree does without stays empty, and the build says so if it needs it.
        if let Some(submodule) = submodule(repository, to, path, id)? {
            check_out(&submodule, id, &to.join(path))?;
        }
    }
    Ok(())
}

/// Replaces LFS pointers by their content where the working tree has content, so that both sides read alike.
fn fill_lfs_files(repository: &Repository, tree: &Path, git_in_tree: impl Fn() -> Command) -> Result<()> {
    let mut wanted = lfs::tracked(git_in_tree())?;
    wanted.retain(|path| lfs::is_pointer(&tree.join(path)));
    if wanted.is_empty() {
        return Ok(());
    }
    let today = if repository.root.join(".git").exists() {
        WorkingFiles::read(git::command(&repository.root), &repository.root)?
    } else {
        WorkingFiles::default()
    };
    wanted.retain(|path| today.wants_content(path));

    // `git lfs install --skip-smudge` leaves filters that write pointers.
    let mut settings = Vec::new();
    for key in ["filter.lfs.process", "filter.lfs.smudge"] {
        if let Some(filter) = repository.try_ask(&["config", "--get", key])? {
            settings.extend(["-c".to_owned(), format!("{key}={}", filter.replace(" --skip", ""))]);
        }
    }
    for paths in wanted.chunks(PATHS_AT_ONCE) {
        // git would not write a file again that it takes for current.
        paths.iter().try_for_each(|path| std::fs::remove_file(tree.join(path)))?;
        let mut git = git_in_tree();
        git.env_remove(lfs::SKIP_CONTENT).args(&settings).args(["checkout-index", "-u", "--"]).args(paths);
        process::output(git)?;
    }
    for path in wanted.iter().filter(|path| today.has_content(path)) {
        ensure!(!lfs::is_pointer(&tree.join(path)), "`{path}` is only a pointer there");
    }
    Ok(())
}

/// The repository of the submodule at `path` in `tree`, which has that commit. It may have moved or gone since.
///
/// If the working tree has the submodule, a missing commit is an error: an empty folder might build all the same.
fn submodule(parent: &Repository, tree: &Path, path: &str, id: &str) -> Result<Option<Repository>> {
    let listed = submodules_in(parent, tree)?;
    let name = listed.iter().find(|submodule| submodule.path == path).map(|submodule| &submodule.name);
    let today = submodules_in(parent, &parent.root)?;
    let moved = today.iter().filter(|submodule| Some(&submodule.name) == name);
    let checked_out: Vec<PathBuf> = moved
        .map(|submodule| submodule.path.as_str())
        .chain([path])
        .map(|path| parent.root.join(path))
        .filter(|folder| folder.join(".git").exists())
        .collect();
    let stored = name
        .map(|name| {
            parent.own_path("modules").map(|modules| modules.join(files::without_root(Path::new(name))))
        })
        .transpose()?;
    for root in checked_out.iter().cloned().chain(stored) {
        let candidate = Repository { root };
        if candidate.try_ask(&["cat-file", "-e", id])?.is_some() {
            return Ok(Some(candidate));
        }
    }
    if let Some(folder) = checked_out.first() {
        bail!(
            "the submodule `{path}` lacks the commit {}\nhelp: run `git fetch origin {id}` in {}",
            short_id(id),
            folder.display()
        );
    }
    Ok(None)
}

/// The submodules that the `.gitmodules` in a folder lists.
fn submodules_in(repository: &Repository, folder: &Path) -> Result<Vec<git::Submodule>> {
    let file = format!("--file={}", folder.join(".gitmodules").display());
    let listing = repository.try_ask(&git::Submodule::question(&file))?;
    Ok(git::Submodule::parse(&listing.unwrap_or_default()))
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
