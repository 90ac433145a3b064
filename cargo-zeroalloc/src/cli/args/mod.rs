//! Commands and flags. Their comments are the text of `--help`.

mod examples;
pub mod parser;
#[cfg(test)]
mod reference;
mod shared;

pub use shared::Shared;

use crate::history::bisect::{Find, Followed};
use crate::project::EntryFile;
use crate::render::flame::Weight;
use crate::report::bless::Headroom;
use crate::runner::cuda::survey;
use clap::{Args, Parser, Subcommand};
use std::path::PathBuf;
use std::time::Duration;

const EXIT_STATUSES: &str = "Exit status: 0 every budget and demanded proof holds, 1 one is broken, \
    2 something could not be measured.";

#[derive(Parser)]
#[command(bin_name = "cargo")]
pub enum Cargo {
    Zeroalloc(Zeroalloc),
}

/// Keeps Rust hot paths free of allocations
#[derive(Parser)]
#[command(version, display_name = "cargo-zeroalloc")]
#[command(after_help = EXIT_STATUSES, arg_required_else_help = true)]
pub struct Zeroalloc {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Subcommand)]
pub enum Command {
    /// Measure entries, and judge them against their budgets
    #[command(after_help = EXIT_STATUSES)]
    Check(Check),
    /// Show every site of one entry, with its stack, cause and remedy
    #[command(after_help = EXIT_STATUSES)]
    Explain(Explain),
    /// Show time per call beside allocations; times never decide the exit status
    #[command(after_help = EXIT_STATUSES)]
    Bench(Bench),
    /// Show which of a package's functions allocate under its tests, and which never do
    #[command(after_help = "Exit status: 0 every test passed, 2 one failed or nothing could be measured.")]
    Scan(Scan),
    /// Write measured values into the budgets
    #[command(after_help = "Exit status: 0 all is written, 1 a figure breaks a limit that had to stay, \
        2 an entry could not be measured.")]
    Bless(Bless),
    /// Render saved reports, merged into one or compared with another
    #[command(after_help = EXIT_STATUSES)]
    Report(Reports),
    /// Find the commit that changed an entry
    #[command(after_help = "Exit status: 0 one commit was found, 1 candidates or no change, 2 an error.")]
    Bisect(Bisect),
    /// Find every allocation that entries can reach, run or not
    #[command(
        after_help = "Exit status: 0 all are proved, 1 an allocation is reachable, 2 unknown or an error."
    )]
    Prove(Prove),
    /// Build entries into one file, to run where there is no toolchain
    Archive(Archive),
    /// Write a starter zeroalloc.toml
    Init {
        /// Also write a GitHub workflow, and keep a zeroalloc.toml that exists
        #[arg(long)]
        github: bool,
    },
    /// List entries
    List(Selection),
    /// Print the JSON Schema of zeroalloc.toml, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = survey::SUBCOMMAND, hide = true)]
    SurveyGpus { cupti: Option<PathBuf> },
}

#[derive(Args, Default)]
pub struct Selection {
    /// Only entries whose names contain one of these
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// A filter must be the whole name
    #[arg(long)]
    pub exact: bool,
}

impl Selection {
    /// The entries with these names, or parts of names. Whole names win over longer ones that contain them.
    pub fn by_names(names: &[String], file: &EntryFile) -> Self {
        let exact = names.iter().all(|name| file.entries.iter().any(|entry| entry.name == *name));
        Self { filters: names.to_vec(), exact }
    }

    pub fn covers(&self, name: &str) -> bool {
        self.filters.is_empty()
            || self.filters.iter().any(|filter| EntryFile::matches(filter, self.exact, name))
    }
}

#[derive(Args)]
pub struct Comparison {
    /// Compare with this saved report
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Fail where an entry is worse than on the base
    #[arg(long)]
    pub deny_increase: bool,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub selection: Selection,
    /// Fail where a budget is higher than its figure
    #[arg(long)]
    pub deny_slack: bool,
    /// Exit 2 where an entry has a warning
    #[arg(long)]
    pub deny_warnings: bool,
    /// Measure the same entries on this commit too, and compare
    #[arg(long, value_name = "REV", conflicts_with_all = ["baseline", "archive", "only"])]
    pub base: Option<String>,
    #[command(flatten)]
    pub comparison: Comparison,
    /// Measure the base again, even if its results are stored
    #[arg(long, requires = "base")]
    pub no_cache: bool,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Explain {
    /// The entry, or a part of its name that no other has; a file's only entry needs none
    #[arg(conflicts_with_all = ["call", "watch"])]
    pub name: Option<String>,
    /// Explain the very first call too, and draw that one
    #[arg(long)]
    pub first_call: bool,
    /// Draw the stacks: an interactive SVG, or folded stacks for a name ending in .folded or .txt
    #[arg(long, value_name = "FILE")]
    pub flamegraph: Option<PathBuf>,
    /// What a frame's width stands for
    #[arg(long, value_enum, default_value_t, requires = "flamegraph")]
    pub by: Weight,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    pub selection: Selection,
    /// How long to keep taking samples of each entry
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    pub time: Duration,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Scan {
    /// Only functions whose paths or files contain one of these
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// What follows `cargo` to run the functions, such as 'bench --bench mix' [default: test]
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    pub run: Option<String>,
    /// Stop each test, benchmark or program after this long [default: the file's `timeout`, or 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Add entries to zeroalloc.toml for the outermost functions that never allocated
    #[arg(long)]
    pub write: bool,
}

#[derive(Args)]
pub struct Bless {
    #[command(flatten)]
    pub selection: Selection,
    /// Write each limit this much above its figure, rounded up, unless that is 0
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    pub headroom: Option<Headroom>,
}

#[derive(Args)]
pub struct Prove {
    #[command(flatten)]
    pub selection: Selection,
    /// Also follow paths that can only end in a panic, which allocates
    #[arg(long)]
    pub include_panics: bool,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Reports {
    /// JSON reports, as --report writes them
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Exit 2 where an entry has a warning
    #[arg(long)]
    pub deny_warnings: bool,
    #[command(flatten)]
    pub comparison: Comparison,
}

#[derive(Args)]
pub struct Bisect {
    /// The entries, or parts of their names [default: those that fail at the bad end]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    /// A commit from before the change [default: walk back in doubling steps]
    #[arg(long, value_name = "REV")]
    pub good: Option<String>,
    /// A commit from after the change
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    pub bad: String,
    /// Which way the change went
    #[arg(long, value_enum, default_value_t)]
    pub find: Find,
    /// Follow this figure, and not the budget
    #[arg(long, value_enum)]
    pub metric: Option<Followed>,
    /// Stay out of side branches, and name the merge instead
    #[arg(long)]
    pub first_parent: bool,
    /// Start no build after this long, and list the candidates
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time_limit: Option<Duration>,
    /// Measure each commit again, even if its results are stored
    #[arg(long)]
    pub no_cache: bool,
    #[command(flatten)]
    pub inline: Inline,
}

#[derive(Args)]
pub struct Archive {
    #[command(flatten)]
    pub selection: Selection,
    /// The archive to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// A file or folder that entries read while they run
    #[arg(long, value_name = "PATH")]
    pub include: Vec<PathBuf>,
    /// Carry this commit too, for `check --archive` to compare with
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// Where entries come from, if not from a file.
#[derive(Args)]
pub struct Input {
    /// Run the entries that `archive` built
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["call", "watch", "run", "realtime", "warmup", "iterations"])]
    #[arg(conflicts_with_all = ["config_file", "manifest_path", "features", "profile", "target"])]
    pub archive: Option<PathBuf>,
    /// Of what `run` selects, only the test, benchmark or program of this name
    #[arg(long, value_name = "NAME", conflicts_with = "call")]
    pub only: Option<String>,
    #[command(flatten)]
    pub inline: Inline,
}

/// An entry on the command line.
#[derive(Args, Default)]
#[command(next_help_heading = "Without a file")]
pub struct Inline {
    /// Count each call of this function, under the tests, --run or --call
    #[arg(long, value_name = "FUNCTION", conflicts_with = "config_file")]
    pub watch: Option<String>,
    /// What follows `cargo` to reach that function, such as 'bench --bench mix' [default: test]
    #[arg(
        long,
        value_name = "COMMAND",
        allow_hyphen_values = true,
        requires = "watch",
        conflicts_with = "call"
    )]
    pub run: Option<String>,
    /// Calls to leave out, before the measured ones
    #[arg(long, value_name = "N")]
    pub warmup: Option<u64>,
    /// Calls to measure; with --run, they end a program that has no end
    #[arg(long, value_name = "N")]
    pub iterations: Option<u64>,
    /// Allow no allocation, free or system call, from the first call on
    #[arg(long)]
    pub realtime: bool,
    /// Measure this expression
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, conflicts_with = "config_file")]
    pub call: Option<String>,
    /// Statements that run once
    #[arg(long, value_name = "CODE", requires = "call")]
    pub setup: Option<String>,
    /// Statements that run before every call
    #[arg(long, value_name = "CODE", requires = "call")]
    pub each: Option<String>,
    /// Items, such as `use` lines
    #[arg(long, value_name = "CODE", requires = "call")]
    pub prelude: Option<String>,
    /// Compile the call inside this module, so that private items are visible
    #[arg(long, value_name = "PATH", requires = "call")]
    pub module: Option<String>,
    /// Accept a result that is an `Err`, a future or an iterator
    #[arg(long, value_name = "WHAT", requires = "call", value_parser = ["any"])]
    pub returns: Option<String>,
    /// The binary target that holds the code
    #[arg(long, value_name = "NAME", requires = "call")]
    pub bin: Option<String>,
    /// Compile the call with the unit tests, or in the integration test of this name
    #[arg(long, value_name = "NAME", requires = "call")]
    pub test: Option<Option<String>>,
    /// Compile the call in this benchmark target
    #[arg(long, value_name = "NAME", requires = "call")]
    pub bench: Option<String>,
    /// Compile the call in this example
    #[arg(long, value_name = "NAME", requires = "call")]
    pub example: Option<String>,
}

impl Inline {
    /// The flag that makes an entry of these flags, if one is given.
    pub fn main_flag(&self) -> Option<&'static str> {
        match (&self.call, &self.watch) {
            (Some(_), _) => Some("--call"),
            (None, Some(_)) => Some("--watch"),
            (None, None) => None,
        }
    }
}
