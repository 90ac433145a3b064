//! The result of a run, as one plain value. Its JSON form is a stored format: fields are only ever
//! added, and each added one has a default.

pub mod judge;
mod place;
mod site;
pub mod stored;
mod timing;

pub use place::Place;
pub use site::{Code, Frame, Kind, Site, Thread};
pub use timing::{Histogram, Timing};

use serde::{Deserialize, Serialize};
use zeroalloc_config::{Budget, Counter, Limit, Threads};
use zeroalloc_harness::wire::{Figures, Tally};

pub const SCHEMA: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    /// The version of this tool.
    #[serde(default)]
    pub tool: String,
    /// The first line of `rustc -V`.
    #[serde(default)]
    pub toolchain: String,
    /// The workspace's folder within its repository. Paths in the report start from there.
    #[serde(default)]
    pub workspace: String,
    pub entries: Vec<EntryReport>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    #[default]
    Error,
    Skipped,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EntryReport {
    pub name: String,
    pub status: Status,
    /// Why the entry was not measured.
    pub message: Option<String>,
    #[serde(default)]
    pub iterations: u64,
    #[serde(default)]
    pub counters: Vec<Counter>,
    #[serde(default)]
    pub violations: Vec<Excess>,
    /// Limits that could be lower.
    #[serde(default)]
    pub slack: Vec<Excess>,
    pub host: Option<Host>,
    pub device: Option<()>,
    #[serde(default)]
    pub sites: Vec<Site>,
    /// Sites that `allow` leaves out of the figures.
    #[serde(default)]
    pub allowed_sites: Vec<Site>,
    /// Sites of the very first call, where they were asked for or break its budget.
    #[serde(default)]
    pub first_call_sites: Vec<Site>,
    /// What a reader should know about how the figures or sites were obtained.
    #[serde(default)]
    pub notes: Vec<String>,
    #[serde(default)]
    pub settings: Settings,
    pub timing: Option<Timing>,
    pub change: Option<()>,
    pub base: Option<()>,
}

/// What the entry asked for.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Where the entry is written.
    pub file: String,
    pub line: u32,
    pub package: Option<String>,
    pub profile: String,
    /// Whether the profile optimises the package. Known once it is built.
    pub optimised: Option<bool>,
    pub target: Option<String>,
    pub warmup: u64,
    pub threads: Threads,
    pub allow: Vec<String>,
    pub budget: Budget,
}

/// A limit beside its figure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excess {
    pub budget: Limit,
    pub limit: u64,
    pub measured: u64,
}

/// A figure over all measured calls, and in the worst one.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub total: u64,
    pub max: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Host {
    pub allocs: Spread,
    pub reallocs: Spread,
    pub bytes: Spread,
    pub frees: Spread,
    pub allocating_calls: u64,
    pub first_call_allocs: u64,
    pub other_thread_allocs: u64,
    pub leaked_bytes: Option<u64>,
    #[serde(default)]
    pub first_call_bytes: u64,
    /// The most bytes that one call held at once, of those that it allocated.
    pub peak_live_bytes: Option<u64>,
    /// The first few calls that allocated, counted from 1.
    #[serde(default)]
    pub earliest_allocating_calls: Vec<u64>,
    /// Allocations in each equal stretch of the measured calls.
    #[serde(default)]
    pub allocs_over_calls: Vec<u64>,
}

impl Host {
    /// What only a trace can tell is known here only if nothing allocated.
    pub fn new(figures: &Figures) -> Self {
        let spread =
            |figure: fn(Tally) -> u64| Spread { total: figure(figures.total), max: figure(figures.max) };
        let nothing_held = (figures.total.allocs == 0).then_some(0);
        Self {
            allocs: spread(|tally| tally.allocs),
            reallocs: spread(|tally| tally.reallocs),
            bytes: spread(|tally| tally.bytes),
            frees: spread(|tally| tally.frees),
            allocating_calls: figures.allocating_calls,
            first_call_allocs: figures.first_call.allocs,
            other_thread_allocs: figures.other_thread_allocs,
            leaked_bytes: nothing_held,
            first_call_bytes: figures.first_call.bytes,
            peak_live_bytes: nothing_held,
            earliest_allocating_calls: figures.earliest.clone(),
            allocs_over_calls: if figures.total.allocs == 0 { Vec::new() } else { figures.stretches.clone() },
        }
    }

    pub fn figure(&self, limit: Limit) -> Option<u64> {
        match limit {
            Limit::Allocs => Some(self.allocs.max),
            Limit::TotalAllocs => Some(self.allocs.total),
            Limit::Bytes => Some(self.bytes.max),
            Limit::Frees => Some(self.frees.max),
            Limit::FirstCallAllocs => Some(self.first_call_allocs),
            Limit::LeakedBytes => self.leaked_bytes,
        }
    }
}

impl EntryReport {
    pub fn allocates_unoptimised(&self) -> bool {
        self.settings.optimised == Some(false) && self.host.as_ref().is_some_and(|host| host.allocs.total > 0)
    }

    pub fn needs_attention(&self) -> bool {
        self.status != Status::Pass
    }
}

impl Report {
    pub fn count(&self, status: Status) -> usize {
        self.entries.iter().filter(|entry| entry.status == status).count()
    }
}
