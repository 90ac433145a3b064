//! All that a report says about one entry.

use super::metric::{Measured, Metric};
use super::{
    Base, Change, Commit, Device, Fault, Host, Proof, ProofVerdict, Settings, Site, SiteChange, TestRun,
    Timing, function_name,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use zeroalloc_config::{Counter, Limit};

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
    /// The entry's setting. With `run`, it is 0 where a process has no end.
    #[serde(default)]
    pub iterations: u64,
    /// With `watch`: the measured calls of the function.
    pub calls: Option<u64>,
    /// With `run`: each test, benchmark or program that called the function, in a stable order.
    #[serde(default)]
    pub tests: Vec<TestRun>,
    /// How many seeds of the hashers it was measured under, if more than one.
    pub seeds: Option<u64>,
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
    /// Where the measured calls freed, if the entry limits frees.
    #[serde(default)]
    pub free_sites: Vec<Site>,
    /// Where they entered the kernel, if it limits that.
    #[serde(default)]
    pub syscall_sites: Vec<Site>,
    /// Sites that `allow` or `allow-sites` leaves out of the figures.
    #[serde(default)]
    pub allowed_sites: Vec<Site>,
    /// Sites of the very first call, where they were asked for or break its budget.
    #[serde(default)]
    pub first_call_sites: Vec<Site>,
    /// Sites of the warm-up calls after the first.
    #[serde(default)]
    pub warmup_sites: Vec<Site>,
    /// Sentences that say what the verdict may not cover.
    #[serde(default)]
    pub warnings: Vec<String>,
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
    /// The same for the sites, obstacles and vouched calls of its proof. Their `allocs` count places.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proof_changes: Vec<SiteChange>,
    /// Sites that `allow` leaves out, and that the base did not have.
    #[serde(default)]
    pub new_allowed_sites: Vec<SiteChange>,
    /// How the entry asks less than it did on the base.
    #[serde(default)]
    pub loosened: Vec<String>,
    /// The commit that made the change, where a bisection found it.
    pub introduced_by: Option<Commit>,
    /// Whether another commit was measured with its own entry, because today's does not compile there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uses_own_entry: bool,
    /// Whether this is only the row that shows a problem of a merge. See `Report::with_problem_rows`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_problem_row: bool,
    /// Whether another entry's window, in the same build, may have added to the figures. No report is saved so.
    #[serde(skip)]
    pub needs_own_build: bool,
}

/// A limit beside its figure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excess {
    pub budget: Limit,
    pub limit: u64,
    pub measured: u64,
}

impl EntryReport {
    /// Spells each function as every compiler's report does. This comes last in a measurement, because it
    /// drops what tells one instance or closure from another.
    pub fn spell_functions(&mut self) {
        let mut lists = vec![
            &mut self.sites,
            &mut self.free_sites,
            &mut self.syscall_sites,
            &mut self.allowed_sites,
            &mut self.first_call_sites,
            &mut self.warmup_sites,
        ];
        lists.extend(self.device.as_mut().map(|device| &mut device.sites));
        if let Some(Proof { sites, obstacles, assumptions, implementations, .. }) = &mut self.proof {
            lists.extend([sites, obstacles]);
            for functions in [assumptions, implementations] {
                let spelled = functions.iter().map(|function| function_name::spelled(function));
                *functions = Vec::from_iter(BTreeSet::from_iter(spelled));
            }
        }
        lists.into_iter().flatten().for_each(Site::spell_functions);
    }

    pub fn measured(&self) -> Measured<'_> {
        Measured {
            host: self.host.as_ref(),
            device: self.device.as_ref(),
            objections: self.proof.as_ref().map(Proof::objections),
        }
    }

    /// The figure that a limit bounds, if it was measured.
    pub fn figure(&self, limit: Limit) -> Option<u64> {
        Metric::of(limit).read(self.measured())
    }

    /// The number of measured calls that the totals cover.
    pub fn measured_calls(&self) -> u64 {
        self.calls.unwrap_or(self.iterations)
    }

    /// Whether the entry watches a function of which no call was measured.
    pub fn has_no_calls(&self) -> bool {
        self.calls == Some(0)
    }

    /// Whether both sides of its comparison were measured, over calls that differ.
    pub fn has_other_calls_than_base(&self) -> bool {
        self.host.is_some() && self.base.as_ref().is_some_and(|base| !base.has_same_calls(self))
    }

    /// Whether the entry was measured, and held against its budget.
    pub fn is_judged(&self) -> bool {
        matches!(self.status, Status::Pass | Status::Fail)
    }

    pub fn allocates_unoptimised(&self) -> bool {
        self.settings.optimised == Some(false) && self.host.as_ref().is_some_and(|host| host.allocs.total > 0)
    }

    /// Whether there is news of it, good or bad.
    pub fn needs_attention(&self) -> bool {
        self.is_concern()
            || self.change.is_some_and(|change| change != Change::Same)
            || !self.new_allowed_sites.is_empty()
    }

    /// Whether there is bad news of it.
    pub fn is_concern(&self) -> bool {
        self.has_setback() || !self.warnings.is_empty()
    }

    /// Whether it did not pass, or stands less well than on the base.
    pub fn has_setback(&self) -> bool {
        self.status != Status::Pass
            || !self.loosened.is_empty()
            || matches!(self.change, Some(Change::Worse | Change::Unavailable))
    }

    /// Whether it is an error of the whole run, such as a missing part or a file that does not parse.
    ///
    /// Such a row stands for no entry. The first release marks it only by its lack of settings.
    pub fn is_error_of_run(&self) -> bool {
        let has_settings =
            self.iterations > 0 || !self.settings.file.is_empty() || self.settings.watch.is_some();
        self.status == Status::Error && !has_settings
    }

    /// Whether only the base has it. Such an entry is only a row that says so.
    pub fn is_removed(&self) -> bool {
        self.change == Some(Change::Removed)
    }

    /// The sites that are in the figures, on the host and the device.
    pub fn counted_sites(&self) -> impl Iterator<Item = &Site> {
        let on_host = self.sites.iter().chain(&self.free_sites).chain(&self.syscall_sites);
        on_host.chain(self.device.iter().flat_map(|device| &device.sites))
    }
}
