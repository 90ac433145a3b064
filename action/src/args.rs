//! Commands and flags. Each flag is also an input of `action.yml`, which passes it in a variable.

use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
use std::path::PathBuf;

/// The start of the name of each variable in which `action.yml` passes an input.
pub const INPUT_PREFIX: &str = "ZEROALLOC_INPUT_";

/// Runs cargo-zeroalloc in GitHub Actions. It reads the runner's GITHUB_* variables, GITHUB_TOKEN among them.
#[derive(Parser)]
#[command(version, name = "zeroalloc-action")]
pub enum Command {
    /// Measure against the event's base, write the summary, annotate and comment
    Check(Check),
    /// Build the entries and the event's base into the file that --archive names
    Archive(Check),
    /// Comment with saved reports, which are treated as untrusted data
    Comment(Relay),
}

#[derive(Args)]
pub struct Check {
    /// The folder to run in
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    pub working_directory: PathBuf,
    /// The entries [default: the nearest zeroalloc.toml]
    #[arg(long, value_name = "FILE")]
    pub config_file: Option<String>,
    /// Only entries whose names contain one of these lines
    #[arg(long, value_delimiter = '\n')]
    pub filter: Vec<String>,
    /// What to do with entries that need a GPU
    #[arg(long, default_value = "auto", value_parser = ["auto", "require", "skip"])]
    pub device: String,
    /// Run this archive, and build nothing
    #[arg(long, value_name = "FILE")]
    pub archive: Option<String>,
    /// For `archive`: files or folders that entries read, one to a line
    #[arg(long, value_name = "PATH", value_delimiter = '\n')]
    pub include: Vec<String>,
    /// Only this part of the entries. `comment` then merges the parts
    #[arg(long, value_name = "K/N")]
    pub partition: Option<String>,
    /// Fail where an entry is worse than on the base
    #[arg(long, action = ArgAction::Set, num_args = 0..=1)]
    #[arg(default_value = "false", default_missing_value = "true")]
    pub deny_increase: bool,
    /// Fail where an entry has a warning
    #[arg(long, action = ArgAction::Set, num_args = 0..=1)]
    #[arg(default_value = "false", default_missing_value = "true")]
    pub deny_warnings: bool,
    /// Find the commit that made each entry worse
    #[arg(long, action = ArgAction::Set, num_args = 0..=1)]
    #[arg(default_value = "true", default_missing_value = "true")]
    pub bisect: bool,
    /// How long bisecting may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    pub bisect_time_limit: u32,
    /// Whether a broken budget fails the job. What could not be measured always does
    #[arg(long, action = ArgAction::Set, num_args = 0..=1)]
    #[arg(default_value = "true", default_missing_value = "true")]
    pub fail_on_violation: bool,
    /// Where to save the JSON report [default: a file under RUNNER_TEMP]
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Cargo's target folder
    #[arg(long, value_name = "FOLDER")]
    pub target_dir: Option<String>,
    #[command(flatten)]
    pub commenting: Commenting,
}

#[derive(Args)]
pub struct Relay {
    /// Saved reports to merge: paths or globs, one to a line
    #[arg(long, value_name = "FILE", required = true, num_args = 1.., value_delimiter = '\n')]
    pub report: Vec<String>,
    #[command(flatten)]
    pub commenting: Commenting,
}

#[derive(Args)]
pub struct Commenting {
    /// When to comment on the pull request
    #[arg(long, value_enum, default_value_t)]
    pub comment: When,
    /// Each key has a comment of its own
    #[arg(long, default_value = "default", value_parser = key)]
    pub key: String,
    /// How long one request to GitHub may take
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    pub http_timeout: u32,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum When {
    #[default]
    Always,
    /// Start a comment only if something failed or changed; one that exists is always updated
    Changes,
    Never,
}

fn key(text: &str) -> Result<String, &'static str> {
    if (1..=200).contains(&text.len()) { Ok(text.to_owned()) } else { Err("a key has 1 to 200 bytes") }
}

/// The command, from the arguments and the inputs.
///
/// An input that was left out arrives as an empty variable, and must not hide the flag's default.
pub fn parse() -> Command {
    let with_input = |flag: clap::Arg| {
        let variable = format!("{INPUT_PREFIX}{}", flag.get_id().as_str().to_uppercase());
        let is_given = std::env::var(&variable).is_ok_and(|value| !value.trim().is_empty());
        if is_given { flag.env(variable).hide_env(true) } else { flag }
    };
    let matches =
        Command::command().mut_subcommands(|subcommand| subcommand.mut_args(with_input)).get_matches();
    Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// The values that are not blank. A block of YAML ends in a line break, and may have blank lines.
pub fn lines(values: &[String]) -> impl Iterator<Item = &str> {
    values.iter().map(|line| line.trim()).filter(|line| !line.is_empty())
}
