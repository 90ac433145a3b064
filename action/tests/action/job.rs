//! A runner's side of one step: its variables, its files, and its reading of the log.

use crate::server::{GitHub, TOKEN};
use crate::support::{Output, Project};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::process::Command;

pub struct Job<'a> {
    pub project: &'a Project,
    pub command: Command,
}

pub fn pull_request(base: &str, head: &str) -> (&'static str, Value) {
    (
        "pull_request",
        json!({ "pull_request": {
            "number": 7, "head": { "sha": head, "ref": "topic" }, "base": { "sha": base, "ref": "main" },
        } }),
    )
}

impl<'a> Job<'a> {
    pub fn new(
        project: &'a Project,
        github: &GitHub,
        (event, payload): (&str, Value),
        args: &[&str],
    ) -> Self {
        let mut command = project.program(crate::TOOL);
        // These tests may themselves run on a runner, or behind a proxy.
        let is_of_machine = |name: &str| {
            name.starts_with("GITHUB_")
                || name.starts_with("SCCACHE_")
                || name.to_lowercase().ends_with("_proxy")
        };
        for (name, _) in std::env::vars().filter(|(name, _)| is_of_machine(name)) {
            command.env_remove(name);
        }
        for (variable, file) in
            [("GITHUB_EVENT_PATH", "event"), ("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary")]
        {
            let file = format!("../runner/{file}");
            command.env(
                variable,
                project
                    .write(&file, if file.ends_with("event") { payload.to_string() } else { String::new() })
                    .path(&file),
            );
        }
        command
            .env("GITHUB_EVENT_NAME", event)
            .env("GITHUB_REPOSITORY", "acme/sim")
            .env("GITHUB_RUN_ID", "100");
        command
            .env("GITHUB_API_URL", github.api_url())
            .env("GITHUB_SERVER_URL", &github.url)
            .env("GITHUB_TOKEN", TOKEN);
        command.env("RUNNER_TEMP", project.path("../runner")).args(args);
        Self { project, command }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    #[track_caller]
    pub fn exits(mut self, status: i32) -> Finished {
        let Output { stdout, stderr, .. } = Output::of(&mut self.command).exits(status);
        let (outputs, summary) =
            (self.project.read("../runner/output"), self.project.read("../runner/summary"));
        assert!(![&stdout, &stderr, &outputs, &summary].iter().any(|text| text.contains(TOKEN)));
        let outputs = outputs
            .lines()
            .map(|line| line.split_once('=').unwrap())
            .map(|(name, value)| (name.into(), value.into()));
        Finished { commands: obeyed(&(stdout + &stderr)), outputs: outputs.collect(), summary }
    }
}

pub struct Finished {
    /// The lines of the log that a runner would obey.
    pub commands: Vec<String>,
    pub outputs: BTreeMap<String, String>,
    pub summary: String,
}

impl Finished {
    #[track_caller]
    pub fn says(self, severity: &str, text: &str) -> Self {
        let is_it =
            |command: &String| command.starts_with(&format!("::{severity} ")) && command.contains(text);
        assert!(self.commands.iter().any(is_it), "{:#?}", self.commands);
        self
    }
}

fn obeyed(log: &str) -> Vec<String> {
    let (mut commands, mut resume) = (Vec::new(), None);
    for line in log.lines().map(str::trim_start) {
        match (&resume, line.strip_prefix("::stop-commands::")) {
            (Some(awaited), _) if awaited == line => resume = None,
            (None, Some(token)) => resume = Some(format!("::{token}::")),
            (None, None) if line.starts_with("::") || line.contains("##[") => commands.push(line.to_owned()),
            _ => {}
        }
    }
    assert!(resume.is_none());
    commands
}

/// A repository whose workspace is in `rust/`, with a pull request that makes `step` allocate in its second
/// of three commits.
pub struct Origin {
    pub project: Project,
    /// Where the branch left `main`, and where `main` is now.
    pub fork_point: String,
    pub main: String,
    pub culprit: String,
    pub head: String,
}

pub const CLEAN: &str = "pub fn step(tick: usize) -> usize {\n    tick + 1\n}\n";
pub const ALLOCATING: &str = "pub fn step(tick: usize) -> usize {\n    format!(\"tick {tick}\").len()\n}\n";

impl Origin {
    pub fn new() -> Self {
        let project = Project::named("origin");
        project.init_git().git(&["config", "uploadpack.allowAnySHA1InWant", "true"]);
        project.write("rust/Cargo.toml", crate::support::manifest("sim")).write("rust/src/lib.rs", CLEAN);
        project.write(
            "rust/zeroalloc.toml",
            "[[entry]]\nname = \"step\"\ncall = \"sim::step(iteration)\"\n\
             [[entry]]\nname = \"idle\"\ncall = \"iteration + 1\"\n",
        );
        project.commit("first");
        let fork_point = project.commit("second");
        project.git(&["checkout", "--quiet", "-b", "topic"]);
        project.commit("prepare");
        let culprit = project.write("rust/src/lib.rs", ALLOCATING).commit("Label each tick for @octocat");
        let head = project.commit("polish");
        project.git(&["checkout", "--quiet", "main"]);
        let main = project.write("notes", "").commit("meanwhile");
        Self { project, fork_point, main, culprit, head }
    }

    /// GitHub's test merge commit for the branch as it is now.
    pub fn merge(&self) -> String {
        self.project.git(&["checkout", "--quiet", "--detach", "main"]);
        self.project.git(&["merge", "--quiet", "--no-ff", "--message=merge", "topic"]);
        self.project.git(&["update-ref", "refs/pull/7/merge", "HEAD"]);
        self.project.git(&["rev-parse", "HEAD"])
    }

    /// As actions/checkout does it by default: one commit, detached.
    pub fn check_out(&self, commit: &str) -> Project {
        let clone = Project::empty();
        clone.git(&["init", "--quiet"]);
        clone.git(&["remote", "add", "origin", &format!("file://{}", self.project.root().display())]);
        clone.git(&["fetch", "--quiet", "--depth=1", "origin", commit]);
        clone.git(&["checkout", "--quiet", "--detach", commit]);
        clone
    }
}
