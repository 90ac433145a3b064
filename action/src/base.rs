//! Which commit an event should be compared with, fetched into a shallow checkout as far as needed.

use crate::context::{Context, PullRequest, is_commit_id};
use crate::tool;
use base64::prelude::{BASE64_STANDARD, Engine};
use cargo_zeroalloc::internal::git::command as git_command;
use std::path::Path;
use std::process::Command;

/// The depths to which a shallow checkout is deepened, in turn. The last is git's number for all history.
const DEPTHS: [u32; 3] = [50, 1000, 0x7fff_ffff];

/// The job's git checkout. Unlike the tool, the Action may fetch into it.
pub struct Checkout<'a> {
    context: &'a Context,
    folder: &'a Path,
    /// The id of the commit that is checked out.
    pub head: String,
}

impl<'a> Checkout<'a> {
    /// The checkout that holds `folder`, if there is one with a commit.
    pub fn open(context: &'a Context, folder: &'a Path) -> Option<Self> {
        let mut checkout = Self { context, folder, head: String::new() };
        checkout.head = checkout.ask(&["rev-parse", "--verify", "HEAD"])?;
        Some(checkout)
    }

    /// The event's base commit, if it is of a kind that has one. A base that cannot be had is an error.
    pub fn base(&self) -> Result<Option<String>, String> {
        let event = &self.context.event;
        let (found, what) = match (&event.pull_request, &event.merge_group, &event.before) {
            (Some(pull), ..) => (self.base_of_pull_request(pull), "the pull request's base"),
            (_, Some(group), _) => (self.fetch(&group.base_sha), "the merge group's base"),
            (.., Some(before)) => (self.base_of_push(before), "a commit from before this push"),
            _ => return Ok(None),
        };
        if found.is_none() {
            return Err(format!(
                "could not fetch {what}, so nothing is compared; \
                 `fetch-depth: 0` on the checkout avoids the fetch"
            ));
        }
        Ok(found)
    }

    /// A pull request's base. It is read from the test merge commit, since the payload's can be stale.
    fn base_of_pull_request(&self, pull: &PullRequest) -> Option<String> {
        let target_in = |merge: &str| match &self.parents(merge)[..] {
            [target, source] if *source == pull.head.sha => Some(target.clone()),
            _ => None,
        };
        if let Some(target) = target_in(&self.head) {
            return self.fetch(&target);
        }
        // The head alone lacks what the base branch gained since, so it is set against where the two parted.
        let from_merge = || {
            let merge = self.fetch(self.context.sha.as_ref()?)?;
            self.fetch(&target_in(&merge)?)
        };
        let target = from_merge()
            .or_else(|| self.branch(pull.base.name.as_ref()?))
            .or_else(|| self.fetch(&pull.base.sha))?;
        self.merge_base(&target)
    }

    /// A push's base: where the head parts from the old tip or, for a new branch, from the default branch.
    /// The head's parent is the last resort.
    fn base_of_push(&self, before: &str) -> Option<String> {
        let parted_from = |other: String| self.merge_base(&other).filter(|common| *common != self.head);
        let default_branch = || self.branch(self.context.event.repository.as_ref()?.default_branch.as_ref()?);
        self.fetch(before)
            .and_then(parted_from)
            .or_else(|| default_branch().and_then(parted_from))
            .or_else(|| self.fetch(self.parents(&self.head).first()?))
    }

    /// The commit where `other` and the head part. The checkout is deepened until it has all commits since.
    pub fn merge_base(&self, other: &str) -> Option<String> {
        let mut depths = DEPTHS.into_iter();
        loop {
            let common = self.ask(&["merge-base", other, &self.head]);
            let cut_off = self.ask(&["rev-list", "--max-parents=0", &self.head, &format!("^{other}"), "--"]);
            let is_complete = common.is_some() && cut_off.as_deref() == Some("");
            if is_complete || !self.is_shallow() {
                return common;
            }
            let Some(depth) = depths.next() else { return common };
            if !self.download(depth, &[other, &self.head]) {
                return None;
            }
        }
    }

    /// Whether these files, relative to the repository's root, are the same in another commit as in the head.
    pub fn has_same_files(&self, other: &str, files: &[String]) -> bool {
        let blob = |commit: &str, file: &String| {
            self.ask(&["rev-parse", "--verify", "--quiet", &format!("{commit}:{file}")])
        };
        self.fetch(other).is_some() && files.iter().all(|file| blob(other, file) == blob(&self.head, file))
    }

    /// A commit's parents, which a shallow clone hides from every command but `cat-file`.
    fn parents(&self, commit: &str) -> Vec<String> {
        let text = self.ask(&["cat-file", "commit", commit]).unwrap_or_default();
        let headers = text.lines().take_while(|line| !line.is_empty());
        headers.filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect()
    }

    /// The commit's id, once the checkout has that commit.
    fn fetch(&self, commit: &str) -> Option<String> {
        if !is_commit_id(commit) {
            return None;
        }
        let is_present = || self.ask(&["cat-file", "-e", commit]).is_some();
        if is_present() || (self.download(1, &[commit]) && is_present()) {
            return Some(commit.to_owned());
        }
        None
    }

    /// The tip of one of the remote's branches, fetched if need be.
    fn branch(&self, name: &str) -> Option<String> {
        let tip = self.ask(&["rev-parse", "--verify", "--quiet", &format!("refs/remotes/origin/{name}")]);
        if tip.is_none() && self.download(1, &[&format!("refs/heads/{name}")]) {
            return self.ask(&["rev-parse", "FETCH_HEAD"]);
        }
        tip
    }

    fn is_shallow(&self) -> bool {
        self.ask(&["rev-parse", "--is-shallow-repository"]).as_deref() == Some("true")
    }

    /// Fetches commits or references, and returns whether that worked.
    ///
    /// The token is offered only if the checkout's own credentials fail.
    fn download(&self, depth: u32, wanted: &[&str]) -> bool {
        let mut fetch = self.git(&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]);
        if self.is_shallow() {
            fetch.arg(format!("--depth={depth}"));
        }
        fetch.arg("origin").args(wanted);
        if output_of(&mut fetch).is_some() {
            return true;
        }
        let Some(token) = &self.context.token else { return false };
        self.authorise(&mut fetch, token);
        output_of(&mut fetch).is_some()
    }

    /// Gives git the token, for this server only. It goes in the environment, which no process list shows.
    ///
    /// See `GIT_CONFIG_COUNT` and `http.extraHeader` in <https://git-scm.com/docs/git-config>.
    fn authorise(&self, git: &mut Command, token: &str) {
        let key = format!("http.{}/.extraheader", self.context.server_url);
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        git.env("GIT_CONFIG_COUNT", "2");
        // An empty value clears the headers that are configured already.
        git.env("GIT_CONFIG_KEY_0", &key).env("GIT_CONFIG_VALUE_0", "");
        git.env("GIT_CONFIG_KEY_1", &key);
        git.env("GIT_CONFIG_VALUE_1", format!("AUTHORIZATION: basic {credentials}"));
    }

    /// The tool's own git command, without secrets, and made to give up on a prompt or a stalled transfer.
    fn git(&self, args: &[&str]) -> Command {
        let mut git = git_command(self.folder);
        tool::withhold_secrets(&mut git);
        git.env("GIT_TERMINAL_PROMPT", "0");
        git.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]).args(args);
        git
    }

    fn ask(&self, args: &[&str]) -> Option<String> {
        output_of(&mut self.git(args))
    }
}

/// The command's trimmed output, if it succeeds.
fn output_of(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
