//! The result of a run, as one plain value. Its JSON form is a stored format: fields are only ever
//! added, and each added one has a default.

pub mod bisection;
pub mod bless;
pub mod causes;
pub mod compare;
pub mod device;
mod fault;
pub mod judge;
mod loosened;
pub mod merge;
mod place;
pub mod proof;
mod site;
pub mod stored;
mod timing;

pub use crate::support::git::{Commit, short_id};
pub use compare::{Base, Baseline, Change, SiteChange};
pub use device::Device;
pub use fault::Fault;
pub use place::Place;
pub use proof::{Proof, ProofVerdict};
pub use site::{Code, Frame, Kind, Site, Thread};
pub use timing::{Histogram, Timing};

use serde::{Deserialize, Serialize};
use zeroalloc_config::{Budget, Counter, Limit, Threads};
use zeroalloc_harness::protocol::{Figures, Tally};

pub const SCHEMA: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    /// The version of this tool.
    #[serde(default)]
    pub tool: String,
    #[serde(flatten)]
    pub provenance: Provenance,
    #[serde(default)]
    pub demands: Demands,
    /// Whether a filter left entries of the file out.
    #[serde(default)]
    pub filtered: bool,
    pub partition: Option<Part>,
    pub base: Option<Baseline>,
    pub entries: Vec<EntryReport>,
}

/// One of several reports that together cover a selection of entries.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    /// Counted from 1.
    pub index: u32,
    pub count: u32,
    /// The same in every part of one selection.
    pub selection: String,
}

/// What was measured.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub commit: Option<String>,
    /// Whether tracked files differed from the commit.
    pub dirty: bool,
    /// The first line of `rustc -V`.
    pub toolchain: String,
    /// The workspace's folder within its repository. Paths in the report start from there.
    pub workspace: String,
}

/// Flags that the exit status depends on. They are stored so that a saved report has the same one.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Demands {
    pub device: bool,
    pub no_slack: bool,
    pub no_increase: bool,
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
    /// The faults that `message` describes, where they lie in the entry as it is written.
    #[serde(default)]
    pub faults: Vec<Fault>,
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
    pub device: Option<Device>,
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
    pub proof: Option<Proof>,
    /// Only from the `prove` command, where this decides the status, and `sites` are the proof's.
    pub verdict: Option<ProofVerdict>,
    pub change: Option<Change>,
    pub base: Option<Base>,
    #[serde(default)]
    pub site_changes: Vec<SiteChange>,
    /// How the entry asks less than it did on the base.
    #[serde(default)]
    pub loosened: Vec<String>,
    /// The commit that made the change, where a bisection found it.
    pub introduced_by: Option<Commit>,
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
    /// Set only if the entry names one.
    pub counter: Option<Counter>,
    pub allow: Vec<String>,
    pub budget: Budget,
    pub device: Option<zeroalloc_config::Device>,
    pub prove: bool,
    pub trust: Vec<String>,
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
}

impl Spread {
    pub fn add_call(&mut self, figure: u64) {
        *self = Self { total: self.total.saturating_add(figure), max: self.max.max(figure) };
    }
}

impl Settings {
    /// What the entry alone says.
    pub fn of(entry: &zeroalloc_config::Entry) -> Self {
        Self {
            warmup: entry.warmup,
            threads: entry.threads,
            counter: entry.build.counter,
            allow: entry.allow.clone(),
            budget: entry.budget.clone(),
            device: entry.device.clone(),
            prove: entry.prove,
            trust: entry.trust.clone(),
            ..Self::default()
        }
    }

    pub fn limits(&self) -> impl Iterator<Item = (Limit, u64)> + '_ {
        let on_device = self.device.iter().flat_map(|device| {
            device.budget.limits().chain(device.expect.as_ref().map(|_| (Limit::DeviceExpect, 0)))
        });
        self.budget.limits().chain(self.prove.then_some((Limit::Prove, 0))).chain(on_device)
    }
}

impl EntryReport {
    /// The figure that a limit bounds, if it was measured.
    pub fn figure(&self, limit: Limit) -> Option<u64> {
        let (host, device) = (self.host.as_ref(), self.device.as_ref());
        match limit {
            Limit::Allocs => Some(host?.allocs.max),
            Limit::TotalAllocs => Some(host?.allocs.total),
            Limit::Bytes => Some(host?.bytes.max),
            Limit::Frees => Some(host?.frees.max),
            Limit::FirstCallAllocs => Some(host?.first_call_allocs),
            Limit::LeakedBytes => host?.leaked_bytes,
            Limit::Prove => self.proof.as_ref().map(Proof::objections),
            Limit::DeviceAllocs => Some(device?.allocs?.max),
            Limit::DeviceBytes => Some(device?.bytes?.max),
            Limit::DeviceSyncs => Some(device?.syncs?.max),
            Limit::DeviceCopiedBytes => Some(device?.copied_bytes?.max),
            Limit::DeviceLeakedBytes => device?.leaked_bytes,
            Limit::DeviceExpect => device?.unexpected_calls,
        }
    }

    pub fn allocates_unoptimised(&self) -> bool {
        self.settings.optimised == Some(false) && self.host.as_ref().is_some_and(|host| host.allocs.total > 0)
    }

    pub fn needs_attention(&self) -> bool {
        self.is_concern() || self.change.is_some_and(|change| change != Change::Same)
    }

    /// Whether it is bad news, and not merely news.
    pub fn is_concern(&self) -> bool {
        self.status != Status::Pass
            || !self.loosened.is_empty()
            || matches!(self.change, Some(Change::Worse | Change::Unavailable))
    }

    /// Such an entry is only a row that says so.
    pub fn is_removed(&self) -> bool {
        self.change == Some(Change::Removed)
    }

    /// The sites that are in the figures, on the host and the device.
    pub fn counted_sites(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter().chain(self.device.iter().flat_map(|device| &device.sites))
    }
}

impl Report {
    pub fn count(&self, status: Status) -> usize {
        self.entries.iter().filter(|entry| entry.status == status && !entry.is_removed()).count()
    }
}
