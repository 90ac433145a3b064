//! Fetches what the files of other commits need, because the tool checks them out without credentials.

use crate::git::Git;
use anyhow::{Context, Result};
use cargo_zeroalloc::internal::git::Submodule;
use cargo_zeroalloc::internal::lfs::WorkingFiles;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// Windows allows a command line 32,767 characters. These two limits keep one within that.
const COMMITS_AT_ONCE: usize = 200;
const LONGEST_EXCLUSION: usize = 16_000;

/// Fetches the trees, blobs, LFS content and submodules of these commits. `git` runs at the repository's root.
pub fn fetch(git: &Git<'_>, commits: &[&str]) -> Result<()> {
    for commits in commits.chunks(COMMITS_AT_ONCE) {
        fetch_objects(git, commits).context("could not fetch the files that this partial clone lacks")?;
        fetch_lfs_content(git, commits).context("could not fetch the Git LFS files")?;
        for (folder, ids) in submodule_commits(git, commits)? {
            let (submodule, ids) = (git.at(&folder), Vec::from_iter(ids.iter().map(String::as_str)));
            let missing: Vec<_> = ids.iter().copied().filter(|id| !submodule.has_commit(id)).collect();
            let fetched = if missing.is_empty() { Ok(()) } else { submodule.fetch(1, &missing) };
            fetched
                .and_then(|()| fetch(&submodule, &ids))
                .with_context(|| format!("could not fetch the submodule in {}", folder.display()))?;
        }
    }
    Ok(())
}

/// Fetches what a partial clone lacks, in the way that git would on demand. A sparse checkout is such a clone.
fn fetch_objects(git: &Git<'_>, commits: &[&str]) -> Result<()> {
    if git.ask(&["config", "--get", "remote.origin.promisor"]).is_err() {
        return Ok(());
    }
    let list = [&["rev-list", "--objects", "--no-walk", "--missing=print"], commits, &["--"]].concat();
    let fetch = [
        "-c",
        "fetch.negotiationAlgorithm=noop",
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "--filter=blob:none",
        "--stdin",
        "origin",
    ];
    let fetch_missing = || {
        let listing = git.ask(&list)?;
        let missing: Vec<_> = listing.lines().filter_map(|line| line.strip_prefix('?')).collect();
        if missing.is_empty() { Ok(()) } else { git.download(&fetch, &missing) }
    };
    // Only once the trees have come can their blobs be listed. That first round may fail and still bring them,
    // because a server filters out a blob that is asked for together with its tree.
    let _ = fetch_missing();
    fetch_missing()
}

/// Fetches LFS content, but not that of files which the checkout does without.
fn fetch_lfs_content(git: &Git<'_>, commits: &[&str]) -> Result<()> {
    let search = ["--no-literal-pathspecs", "grep", "--quiet", "--fixed-strings", "filter=lfs"];
    let search = [&search, commits, &["--", ":(glob)**/.gitattributes"]].concat();
    if git.ask(&["config", "--get", "filter.lfs.smudge"]).is_err() || git.ask(&search).is_err() {
        return Ok(());
    }
    let today = WorkingFiles::read(git.command(), &git.folder)?;
    if today.does_without_content() {
        return Ok(());
    }
    let exclusion = format!("--exclude={}", patterns(&today.without_content));
    git.download(&[&["lfs", "fetch", &exclusion, "origin"], commits].concat(), &[])
}

/// git-lfs's list of patterns for these paths. One that is left out only costs a download.
fn patterns(paths: &BTreeSet<String>) -> String {
    let mut list = String::new();
    for path in paths.iter().filter(|path| !path.contains([',', '*', '?', '[', '\\'])) {
        if list.len() + path.len() < LONGEST_EXCLUSION {
            list += &format!("/{path},");
        }
    }
    list.trim_end_matches(',').to_owned()
}

/// The commits at which these commits have each submodule that is checked out, by its folder today.
fn submodule_commits(git: &Git<'_>, commits: &[&str]) -> Result<BTreeMap<PathBuf, BTreeSet<String>>> {
    let listed = |source: &str| Submodule::parse(&git.ask(&Submodule::question(source)).unwrap_or_default());
    let mut today = listed("--blob=HEAD:.gitmodules");
    today.retain(|submodule| git.folder.join(&submodule.path).join(".git").exists());
    let mut pinned = BTreeMap::<_, BTreeSet<_>>::new();
    if today.is_empty() {
        return Ok(pinned);
    }
    for commit in commits {
        for then in listed(&format!("--blob={commit}:.gitmodules")) {
            let by_name = today.iter().find(|now| now.name == then.name);
            let Some(now) = by_name.or_else(|| today.iter().find(|now| now.path == then.path)) else {
                continue;
            };
            let row = git.ask(&["ls-tree", commit, "--", &then.path])?;
            if let Some((id, _)) = row.strip_prefix("160000 commit ").and_then(|rest| rest.split_once('\t')) {
                pinned.entry(git.folder.join(&now.path)).or_default().insert(id.to_owned());
            }
        }
    }
    Ok(pinned)
}
