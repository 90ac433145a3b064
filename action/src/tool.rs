//! Runs cargo-zeroalloc in a process that has neither the token nor a way to speak to the runner.

use crate::args::INPUT_PREFIX;
use crate::context::{redact, variable};
use crate::runner::{self, CommandsStopped};
use crate::sys;
use anyhow::{Context, Result};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// Starts of the names of credentials, and of the files through which a step commands the runner.
const WITHHELD: [&str; 13] = [
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_",
    "INPUT_",
    INPUT_PREFIX,
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
    "GITHUB_ARTIFACTS",
    "GH_ENTERPRISE_TOKEN",
];
/// The start of the names of the variables that turn on sccache's use of GitHub's cache.
const SCCACHE_ON_GITHUB: &str = "SCCACHE_GHA_";
/// One more than the port on which sccache's server listens by default.
const OWN_SCCACHE_PORT: &str = "4227";
/// How often the time limit is looked at while the tool is silent.
const POLL: Duration = Duration::from_millis(50);

/// Takes from a command its standard input, the withheld variables, and any variable that holds the token.
pub fn withhold_secrets(command: &mut Command) {
    let token = variable("GITHUB_TOKEN");
    for (name, value) in std::env::vars_os() {
        let (text, value) = (name.to_string_lossy(), value.to_string_lossy());
        let holds_token = redact(&value) != value || token.as_deref() == Some(&value);
        if holds_token || WITHHELD.iter().any(|start| text.starts_with(start)) {
            command.env_remove(&name);
        }
    }
    command.stdin(Stdio::null());
}

/// Makes sccache do without GitHub's cache. That needs `ACTIONS_RUNTIME_TOKEN`, and every build fails without it.
fn keep_sccache_local(command: &mut Command) {
    let names = std::env::vars_os().map(|(name, _)| name);
    for name in names.filter(|name| name.to_string_lossy().starts_with(SCCACHE_ON_GITHUB)) {
        command.env_remove(name);
        // The server outlives this step, and would keep the job's later steps from GitHub's cache too.
        if variable("SCCACHE_SERVER_PORT").is_none() {
            command.env("SCCACHE_SERVER_PORT", OWN_SCCACHE_PORT);
        }
    }
}

/// How a run of the tool ended.
pub struct Exit {
    /// The exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// Its output from the first error on.
    pub error: String,
}

/// Where and how the tool runs.
pub struct Tool<'a> {
    pub folder: &'a Path,
    /// The global configuration without which git refuses the checkout.
    pub git_config: Option<&'a Path>,
}

impl Tool<'_> {
    /// Runs the tool, with its output going to the log. Past `limit` it is told to stop.
    pub fn run(&self, args: &[String], limit: Option<Duration>) -> Result<Exit> {
        let Self { folder, git_config } = self;
        let (reader, writer) = std::io::pipe()?;
        let mut command = Command::new(std::env::current_exe()?);
        withhold_secrets(&mut command);
        keep_sccache_local(&mut command);
        command.envs(git_config.map(|file| ("GIT_CONFIG_GLOBAL", file)));
        command.current_dir(folder).arg("zeroalloc").args(args).stdout(writer.try_clone()?).stderr(writer);
        let mut child = command
            .spawn()
            .with_context(|| format!("could not run cargo-zeroalloc in {}", folder.display()))?;
        // The command holds the writing end of the pipe, and the reader sees no end until that is closed.
        drop(command);

        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader).split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let _stopped = CommandsStopped::new();
        let mut deadline = limit.map(|limit| Instant::now() + limit);
        let mut error = String::new();
        loop {
            match lines.recv_timeout(POLL) {
                Ok(line) => {
                    let line = String::from_utf8_lossy(&line);
                    runner::log(&line);
                    if !error.is_empty() || line.starts_with("error") {
                        error += &format!("{line}\n");
                    }
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return Ok(Exit { status: child.wait()?.code(), error });
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
            if deadline.take_if(|deadline| Instant::now() > *deadline).is_some() {
                sys::terminate(&mut child);
            }
        }
    }
}
