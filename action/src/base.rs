//! Which commit an event should be compared with, fetched into a shallow checkout as far as needed.

use crate::context::{Context, PullRequest, is_commit_id};
use crate::tool;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::path::Path;

/// The last is git's own number for all history.
const DEPTHS: [u32; 3] = [50, 1000, 0x7fff_ffff];

pub struct Checkout<'a> {
    context: &'a Context,
    folder: &'a Path,
    pub head: String,
}

impl<'a> Checkout<'a> {
    pub fn open(context: &'a Context, folder: &'a Path) -> Option<Self> {
        let unknown = Self { context, folder, head: String::new() };
        Some(Self { head: unknown.git(&["rev-parse", "--verify", "HEAD"])?, ..unknown })
    }

    /// Nothing for an event that has no base, and an error for one whose base cannot be had.
    pub fn base(&self) -> Result<Option<String>, String> {
        let event = &self.context.event;
        let (found, what) = match (&event.pull_request, &event.merge_group, &event.before) {
            (Some(pull), ..) => (self.base_of_pull_request(pull), "the pull request's base"),
            (_, Some(group), _) => (self.fetch(&group.base_sha), "the merge group's base"),
            (.., Some(before)) => (self.base_of_push(before), "a commit from before this push"),
            _ => return Ok(None),
        };
        found.map(Some).ok_or_else(|| format!("could not fetch {what}, so nothing is compared; `fetch-depth: 0` on the checkout avoids the fetch"))
    }

    /// The payload's `base.sha` can be stale, and the test merge commit cannot.
    fn base_of_pull_request(&self, pull: &PullRequest) -> Option<String> {
        let target_in = |merge: &str| match &self.parents(merge)[..] {
            [target, source] if *source == pull.head.sha => Some(target.clone()),
            _ => None,
        };
        if let Some(target) = target_in(&self.head) {
            return self.fetch(&target);
        }
        // The head alone lacks what the base branch gained since, so it is set against where the two parted.
        let from_merge = || self.fetch(&target_in(&self.fetch(self.context.sha.as_ref()?)?)?);
        let target = from_merge()
            .or_else(|| self.branch(pull.base.name.as_ref()?))
            .or_else(|| self.fetch(&pull.base.sha))?;
        self.connect(&target)
    }

    /// After a forced push, where the old and new history part. For a new branch, where it left the default one.
    fn base_of_push(&self, before: &str) -> Option<String> {
        let parted_from = |other: Option<String>| self.connect(&other?).filter(|common| *common != self.head);
        let default_branch = || self.branch(self.context.event.repository.as_ref()?.default_branch.as_ref()?);
        parted_from(self.fetch(before))
            .or_else(|| parted_from(default_branch()))
            .or_else(|| self.fetch(self.parents(&self.head).first()?))
    }

    /// Deepens the checkout until it has all that leads from `other` to the head. Returns where the two part.
    pub fn connect(&self, other: &str) -> Option<String> {
        let mut depths = DEPTHS.into_iter();
        loop {
            let common = self.git(&["merge-base", other, &self.head]);
            let cut_off = self.git(&["rev-list", "--max-parents=0", &self.head, &format!("^{other}"), "--"]);
            if common.is_some() && cut_off.as_deref() == Some("") || !self.is_shallow() {
                return common;
            }
            let Some(depth) = depths.next() else { return common };
            self.download(depth, &[other, &self.head])?;
        }
    }

    /// Whether these files, relative to the repository's root, are the same in another commit as in the head.
    pub fn has_same_files(&self, other: &str, files: &[String]) -> bool {
        let blob = |commit: &str, file: &String| {
            self.git(&["rev-parse", "--verify", "--quiet", &format!("{commit}:{file}")])
        };
        self.fetch(other).is_some() && files.iter().all(|file| blob(other, file) == blob(&self.head, file))
    }

    /// A shallow clone hides a commit's parents from every command but this one.
    fn parents(&self, commit: &str) -> Vec<String> {
        let text = self.git(&["cat-file", "commit", commit]).unwrap_or_default();
        text.lines()
            .take_while(|line| !line.is_empty())
            .filter_map(|line| line.strip_prefix("parent "))
            .map(str::to_owned)
            .collect()
    }

    fn fetch(&self, commit: &str) -> Option<String> {
        is_commit_id(commit).then_some(())?;
        let present = || self.git(&["cat-file", "-e", commit]).map(|_| commit.to_owned());
        present().or_else(|| self.download(1, &[commit]).and_then(|()| present()))
    }

    fn branch(&self, name: &str) -> Option<String> {
        let known = self.git(&["rev-parse", "--verify", "--quiet", &format!("refs/remotes/origin/{name}")]);
        known.or_else(|| {
            self.download(1, &[&format!("refs/heads/{name}")])
                .and_then(|()| self.git(&["rev-parse", "FETCH_HEAD"]))
        })
    }

    fn is_shallow(&self) -> bool {
        self.git(&["rev-parse", "--is-shallow-repository"]).as_deref() == Some("true")
    }

    /// The token is offered only if the checkout's own credentials fail, and only to this server, through the environment.
    fn download(&self, depth: u32, wanted: &[&str]) -> Option<()> {
        let fetch = || {
            let mut git = self.command(&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]);
            git.args(self.is_shallow().then(|| format!("--depth={depth}"))).arg("origin").args(wanted);
            git
        };
        let succeeds = |git: &mut std::process::Command| {
            git.output().is_ok_and(|output| output.status.success()).then_some(())
        };
        succeeds(&mut fetch()).or_else(|| {
            let credentials =
                BASE64_STANDARD.encode(format!("x-access-token:{}", self.context.token.as_ref()?));
            let mut git = fetch();
            // An empty value clears the headers that are configured already.
            for (index, value) in
                [String::new(), format!("AUTHORIZATION: basic {credentials}")].into_iter().enumerate()
            {
                git.env(
                    format!("GIT_CONFIG_KEY_{index}"),
                    format!("http.{}/.extraheader", self.context.server_url),
                );
                git.env(format!("GIT_CONFIG_VALUE_{index}"), value);
            }
            succeeds(git.env("GIT_CONFIG_COUNT", "2"))
        })
    }

    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut git = tool::without_secrets("git");
        git.current_dir(self.folder).env("GIT_TERMINAL_PROMPT", "0").args(["-c", "core.hooksPath=/dev/null"]);
        git.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]).args(args);
        git
    }

    fn git(&self, args: &[&str]) -> Option<String> {
        let output = self.command(args).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
