//! The flags that commands share. They may also stand before the command.

use crate::measure::Options;
use crate::project::{CargoFlags, Overrides, Partition};
use crate::render::{Detail, Format};
use crate::runner::cuda::Policy;
use crate::support::terminal::Verbosity;
use clap::{Args, ColorChoice};
use std::path::PathBuf;
use zeroalloc_config::Entry;

#[derive(Args)]
pub struct Shared {
    /// The entries [default: the nearest zeroalloc.toml]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Workspace")]
    pub config_file: Option<PathBuf>,
    /// The workspace [default: the one that contains the entries]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Workspace")]
    pub manifest_path: Option<PathBuf>,
    /// Only this package's entries; an entry without `package` takes this one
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
    /// Cargo's target folder; builds go into a folder of their own in it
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
    #[arg(short, long, global = true, overrides_with = "verbose", help_heading = "Output")]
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
