//! git in the job's checkout or one of its submodules. Unlike the tool, the Action may fetch into them.

use crate::context::{Context, variable};
use crate::tool;
use anyhow::{Context as _, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use cargo_zeroalloc::internal::git;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone)]
pub struct Git<'a> {
    pub context: &'a Context,
    pub folder: PathBuf,
    /// A file that takes the place of the user's global configuration.
    pub global_config: Option<PathBuf>,
}

impl Git<'_> {
    pub fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self.clone() }
    }

    /// The tool's own git command, without secrets, and made to give up on a stalled transfer.
    pub fn command(&self) -> Command {
        let mut git = git::command(&self.folder);
        tool::withhold_secrets(&mut git);
        git.envs(self.global_config.iter().map(|file| ("GIT_CONFIG_GLOBAL", file)));
        git.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]);
        git
    }

    /// The trimmed output of a command, or else what git said against it.
    pub fn ask(&self, args: &[&str]) -> Result<String> {
        output_of(self.command().args(args))
    }

    pub fn is_shallow(&self) -> bool {
        self.ask(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }

    pub fn has_commit(&self, id: &str) -> bool {
        // A partial clone would fetch it, with all its history.
        output_of(self.command().env("GIT_NO_LAZY_FETCH", "1").args(["cat-file", "-e", id])).is_ok()
    }

    /// Fetches commits or references. A shallow clone gets so many generations of them.
    pub fn fetch(&self, depth: u32, wanted: &[&str]) -> Result<()> {
        let depth = format!("--depth={depth}");
        let mut args = vec!["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--stdin"];
        args.extend(self.is_shallow().then_some(depth.as_str()));
        args.push("origin");
        self.download(&args, wanted)
    }

    /// Runs a command that talks to the remote, with these lines as its input.
    ///
    /// The token is offered only if the checkout's own credentials fail.
    pub fn download(&self, args: &[&str], input: &[&str]) -> Result<()> {
        let attempt = |mut git: Command| {
            let mut file = tempfile::tempfile()?;
            input.iter().try_for_each(|line| writeln!(file, "{line}"))?;
            file.rewind()?;
            output_of(git.args(args).stdin(file)).map(drop)
        };
        attempt(self.command()).or_else(|refusal| match &self.context.token {
            Some(token) => attempt(self.authorised(token)),
            None => Err(refusal),
        })
    }

    /// git with the token, for this server only. It goes in the environment, which no process list shows.
    ///
    /// See `GIT_CONFIG_COUNT` and `http.extraHeader` in <https://git-scm.com/docs/git-config>.
    fn authorised(&self, token: &str) -> Command {
        let server = &self.context.server_url;
        let header = format!("http.{server}/.extraheader");
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        let mut settings = vec![
            // An empty value clears the headers that are configured already.
            (header.clone(), String::new()),
            (header, format!("AUTHORIZATION: basic {credentials}")),
        ];
        // actions/checkout fetches a submodule with an SSH address in this way too.
        if let Some(host) = server.parse::<http::Uri>().ok().as_ref().and_then(http::Uri::host) {
            settings.push((format!("url.{server}/.insteadOf"), format!("git@{host}:")));
        }
        let mut git = self.command();
        let mut count: usize = variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        for (key, value) in settings {
            git.env(format!("GIT_CONFIG_KEY_{count}"), key).env(format!("GIT_CONFIG_VALUE_{count}"), value);
            count += 1;
        }
        git.env("GIT_CONFIG_COUNT", count.to_string());
        git
    }
}

fn output_of(git: &mut Command) -> Result<String> {
    let output = git.output().context("could not start git")?;
    ensure!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
