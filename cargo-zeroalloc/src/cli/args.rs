//! Commands and flags. Their comments are the text of `--help`.

use crate::bisect::{Find, Metric};
use crate::gpu::{Policy, survey};
use crate::measure::Options;
use crate::project::{CargoFlags, EntryFile, Overrides, Partition};
use crate::render::flame::Weight;
use crate::render::{Detail, Format};
use crate::terminal::Verbosity;
use clap::{Args, ColorChoice, Parser, Subcommand};
use std::path::PathBuf;
use std::time::Duration;
use zeroalloc_config::Entry;

const EXIT_STATUSES: &str =
    "Exit status: 0 every budget holds, 1 one is broken, 2 something could not be measured.";

#[derive(Parser)]
#[command(bin_name = "cargo")]
pub enum Cargo {
    Zeroalloc(Zeroalloc),
}

/// Keeps Rust hot paths free of allocations
#[derive(Parser)]
#[command(version, display_name = "cargo-zeroalloc", after_help = EXIT_STATUSES, arg_required_else_help = true)]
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
    /// Show time per call beside allocations; only the budgets decide the exit status
    #[command(after_help = EXIT_STATUSES)]
    Bench(Bench),
    /// Write measured values into the budgets
    Bless(Selection),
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
    SurveyGpus,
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
    /// Whole names win over the longer names that contain them.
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
    /// Measure the same entries on this commit too, and compare
    #[arg(long, value_name = "REV", conflicts_with_all = ["baseline", "archive"])]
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
    /// The entry, or a part of its name that no other has
    #[arg(required_unless_present = "call", conflicts_with = "call")]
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
    pub metric: Option<Metric>,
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
    #[arg(long, value_name = "FILE", conflicts_with_all = ["call", "config_file", "manifest_path", "features", "profile", "target"])]
    pub archive: Option<PathBuf>,
    #[command(flatten)]
    pub inline: Inline,
}

/// An entry on the command line.
#[derive(Args, Default)]
#[command(next_help_heading = "Without a file")]
pub struct Inline {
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
    /// The binary target that holds the code
    #[arg(long, value_name = "NAME", requires = "call")]
    pub bin: Option<String>,
}

#[derive(Args)]
pub struct Shared {
    /// The entries [default: the nearest zeroalloc.toml]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Workspace")]
    pub config_file: Option<PathBuf>,
    /// The workspace [default: the one that contains the entries]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Workspace")]
    pub manifest_path: Option<PathBuf>,
    /// Only this package's entries; it also serves entries that name none
    #[arg(short, long, global = true, value_name = "NAME", help_heading = "Workspace")]
    pub package: Vec<String>,

    /// Features to add to each entry's own, separated by commas or spaces
    #[arg(short = 'F', long, global = true, help_heading = "Build")]
    pub features: Vec<String>,
    /// Build every entry with this profile
    #[arg(long, global = true, value_name = "NAME", help_heading = "Build")]
    pub profile: Option<String>,
    /// Build every entry for this target
    #[arg(long, global = true, value_name = "TRIPLE", help_heading = "Build")]
    pub target: Option<String>,
    /// Cargo's target folder; builds go under `zeroalloc/` in it
    #[arg(long, global = true, value_name = "FOLDER", help_heading = "Build")]
    pub target_dir: Option<PathBuf>,
    /// Require Cargo.lock to stay as it is
    #[arg(long, global = true, help_heading = "Build")]
    pub locked: bool,
    /// Do not use the network
    #[arg(long, global = true, help_heading = "Build")]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long, global = true, help_heading = "Build")]
    pub frozen: bool,
    /// Compile local packages anew, whatever their files' times say
    #[arg(long, global = true, help_heading = "Build")]
    pub rebuild: bool,
    /// Parallel build jobs; entries always run one at a time
    #[arg(
        short,
        long,
        global = true,
        value_name = "N",
        allow_negative_numbers = true,
        help_heading = "Build"
    )]
    pub jobs: Option<String>,

    /// What to do with entries that need a GPU
    #[arg(long, global = true, value_enum, value_name = "WHEN", default_value_t, help_heading = "Run")]
    pub device: Policy,
    /// Only the Kth of N parts of the entries; `report` merges the parts
    #[arg(long, global = true, value_name = "K/N", help_heading = "Run")]
    pub partition: Option<Partition>,

    /// What standard output holds
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Output")]
    pub format: Format,
    /// Also write the JSON report to this file
    #[arg(long, global = true, value_name = "FILE", help_heading = "Output")]
    pub report: Option<PathBuf>,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t, help_heading = "Output")]
    pub color: ColorChoice,
    /// No progress, and no rows for passing entries
    #[arg(short, long, global = true, conflicts_with = "verbose", help_heading = "Output")]
    pub quiet: bool,
    /// Cargo's own output, and whole stacks
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = "Output")]
    pub verbose: u8,
}

impl Shared {
    pub fn verbosity(&self) -> Verbosity {
        match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (false, 0) => Verbosity::Normal,
            (false, _) => Verbosity::Verbose,
        }
    }

    /// This job's part of the entries.
    pub fn part_of<'a>(&self, entries: Vec<&'a Entry>) -> Vec<&'a Entry> {
        self.partition.map(|partition| partition.of(&entries).0).unwrap_or(entries)
    }

    pub fn options(&self) -> Options {
        Options { devices: self.device, ..Options::default() }
    }

    pub fn detail(&self) -> Detail {
        Detail { quiet: self.quiet, verbose: self.verbose > 0, explain: false }
    }

    pub fn colour(&self) -> anstream::ColorChoice {
        match self.color {
            ColorChoice::Auto => anstream::ColorChoice::Auto,
            ColorChoice::Always => anstream::ColorChoice::Always,
            ColorChoice::Never => anstream::ColorChoice::Never,
        }
    }

    pub fn cargo_flags(&self) -> CargoFlags {
        CargoFlags {
            manifest_path: self.manifest_path.clone(),
            target_dir: self.target_dir.clone(),
            locked: self.locked || self.frozen,
            offline: self.offline || self.frozen,
            jobs: self.jobs.clone(),
            rebuild: self.rebuild,
        }
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            packages: self.package.clone(),
            features: self
                .features
                .iter()
                .flat_map(|list| list.split([',', ' ']))
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            profile: self.profile.clone(),
            target: self.target.clone(),
        }
    }
}
