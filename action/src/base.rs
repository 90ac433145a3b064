//! Which commit an event should be compared with, fetched into a shallow checkout as far as needed.

use crate::context::{Context, PullRequest, is_commit_id};
use crate::git::Git;
use crate::{contents, ownership};
use anyhow::{Context as _, Result, anyhow, ensure};
use cargo_zeroalloc::internal::git::{OLDEST_VERSION, Version};
use std::path::Path;

/// The depths to which a shallow checkout is deepened, in turn. The last is git's number for all history.
const DEPTHS: [u32; 3] = [50, 1000, 0x7fff_ffff];
/// The first git that takes the token, and a global configuration, from the environment.
const FULLY_USABLE_GIT: Version = Version(2, 32);

/// The job's git checkout.
pub struct Checkout<'a> {
    /// It runs at the checkout's root.
    pub git: Git<'a>,
    /// The id of the commit that is checked out.
    head: String,
}

impl<'a> Checkout<'a> {
    /// The checkout that holds `folder`.
    pub fn open(context: &'a Context, folder: &Path) -> Result<Self> {
        OLDEST_VERSION.require()?;
        let mut git = Git { context, folder: folder.to_owned(), global_config: None };
        let find_root = ["rev-parse", "--show-toplevel"];
        let mut root = git.ask(&find_root);
        if root.as_ref().is_err_and(|refusal| refusal.to_string().contains(ownership::SETTING)) {
            git.global_config = ownership::trusting_config(&git)?;
            root = git.ask(&find_root).map_err(blame_old_git);
        }
        git.folder = root.context("could not open the git checkout")?.into();
        let head = git.ask(&["rev-parse", "--verify", "HEAD"]).context("the checkout has no commit")?;
        Ok(Self { git, head })
    }

    /// The event's base commit, if it is of a kind that has one. A base that cannot be had is an error.
    pub fn base(&self) -> Result<Option<String>> {
        let event = &self.git.context.event;
        let (found, what) = match (&event.pull_request, &event.merge_group, &event.before) {
            (Some(pull), ..) => (self.base_of_pull_request(pull), "the pull request's base"),
            (_, Some(group), _) => (self.fetch(&group.base_sha), "the merge group's base"),
            (.., Some(before)) => (self.base_of_push(before), "a commit from before this push"),
            _ => return Ok(None),
        };
        found.map(Some).map_err(blame_old_git).map_err(|cause| {
            anyhow!(
                "could not fetch {what}: {cause:#}\nhelp: `fetch-depth: 0` on the checkout avoids the fetch"
            )
        })
    }

    /// Fetches whatever else the tool needs to check this commit out.
    pub fn fetch_files_of(&self, commit: &str) -> Result<()> {
        // A sparse checkout lacks some of the head's own attribute files, which say what is in LFS.
        contents::fetch(&self.git, &[commit, &self.head]).map_err(blame_old_git)
    }

    /// The same for each commit that the head has and `base` has not, and for the one where the two part.
    pub fn fetch_files_since(&self, base: &str) -> Result<()> {
        let listing = self.git.ask(&["rev-list", "--boundary", &format!("{base}..{}", self.head), "--"])?;
        contents::fetch(&self.git, &Vec::from_iter(listing.lines().map(|id| id.trim_start_matches('-'))))
    }

    /// A pull request's base. It is read from the test merge commit, since the payload's can be stale.
    fn base_of_pull_request(&self, pull: &PullRequest) -> Result<String> {
        let target_in = |merge: &str| match &self.parents(merge)[..] {
            [target, source] if *source == pull.head.sha => Some(target.clone()),
            _ => None,
        };
        if let Some(target) = target_in(&self.head) {
            return self.fetch(&target);
        }
        // The head alone lacks what the base branch gained since, so it is set against where the two parted.
        let from_merge = || {
            let merge = self.fetch(self.git.context.sha.as_ref()?).ok()?;
            self.fetch(&target_in(&merge)?).ok()
        };
        let target = from_merge()
            .or_else(|| self.branch(pull.base.name.as_ref()?))
            .map_or_else(|| self.fetch(&pull.base.sha), Ok)?;
        self.merge_base(&target)
    }

    /// A push's base: where the head parts from the old tip or, for a new branch, from the default branch.
    /// The head's parent is the last resort.
    fn base_of_push(&self, before: &str) -> Result<String> {
        let parted_from = |other: String| self.merge_base(&other).ok().filter(|common| *common != self.head);
        let repository = self.git.context.event.repository.as_ref();
        let default_branch = || self.branch(repository?.default_branch.as_ref()?);
        let parent = || self.fetch(self.parents(&self.head).first().context("the head is the first commit")?);
        self.fetch(before)
            .ok()
            .and_then(parted_from)
            .or_else(|| default_branch().and_then(parted_from))
            .map_or_else(parent, Ok)
    }

    /// The commit where `other` and the head part. The checkout is deepened until it has all commits since.
    pub fn merge_base(&self, other: &str) -> Result<String> {
        let mut depths = DEPTHS.into_iter();
        loop {
            let common = self.git.ask(&["merge-base", other, &self.head]);
            let cut_off =
                self.git.ask(&["rev-list", "--max-parents=0", &self.head, &format!("^{other}"), "--"]);
            let is_complete = common.is_ok() && cut_off.is_ok_and(|roots| roots.is_empty());
            match depths.next() {
                Some(depth) if !is_complete && self.git.is_shallow() => {
                    self.git.fetch(depth, &[other, &self.head])?
                }
                _ => return common.map_err(|_| anyhow!("{other} shares no history with the head")),
            }
        }
    }

    /// Whether these files, relative to the repository's root, are the same in another commit as in the head.
    pub fn has_same_files(&self, other: &str, files: &[String]) -> bool {
        let blob = |commit: &str, file: &String| {
            self.git.ask(&["rev-parse", "--verify", "--quiet", &format!("{commit}:{file}")]).ok()
        };
        self.fetch(other).is_ok() && files.iter().all(|file| blob(other, file) == blob(&self.head, file))
    }

    /// A commit's parents, which a shallow clone hides from every command but `cat-file`.
    fn parents(&self, commit: &str) -> Vec<String> {
        let text = self.git.ask(&["cat-file", "commit", commit]).unwrap_or_default();
        let headers = text.lines().take_while(|line| !line.is_empty());
        headers.filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect()
    }

    /// The commit's id, once the checkout has that commit.
    fn fetch(&self, commit: &str) -> Result<String> {
        ensure!(is_commit_id(commit), "`{commit}` is not the id of a commit");
        if !self.git.has_commit(commit) {
            self.git.fetch(1, &[commit])?;
            ensure!(self.git.has_commit(commit), "the remote did not send {commit}");
        }
        Ok(commit.to_owned())
    }

    /// The tip of one of the remote's branches, fetched if need be.
    fn branch(&self, name: &str) -> Option<String> {
        let fetched = |_| {
            self.git.fetch(1, &[&format!("refs/heads/{name}")])?;
            self.git.ask(&["rev-parse", "FETCH_HEAD"])
        };
        let known =
            self.git.ask(&["rev-parse", "--verify", "--quiet", &format!("refs/remotes/origin/{name}")]);
        known.or_else(fetched).ok()
    }
}

/// Adds git's age to a failure that it may have caused.
fn blame_old_git(failure: anyhow::Error) -> anyhow::Error {
    match FULLY_USABLE_GIT.require() {
        Ok(()) => failure,
        Err(too_old) => anyhow!("{failure:#}\n{too_old:#}"),
    }
}
