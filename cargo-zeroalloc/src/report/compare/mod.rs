//! Sets a report against an earlier one. Each entry is compared alone, so no gain offsets a loss.

mod proofs;
mod sites;

use super::function_name;
use super::metric::Measured;
use super::{
    Device, EntryReport, Host, Kind, Provenance, Report, Settings, Site, Status, TestRun, loosened, movement,
    test_run,
};
use serde::{Deserialize, Serialize};
use sites::site_changes;
use std::collections::{BTreeMap, BTreeSet};
use zeroalloc_config::Limit;

const OWN_ENTRY: &str = "today's entry does not compile on the base, so the base was measured with its own";
const OWN_WATCH: &str = "today's entry does not fit the base's code, so the base was measured with its own";
const PARTIAL_BASELINE: &str =
    "the baseline lacks this entry: it was made with a filter or a partition, or its run was incomplete";

/// What another commit, or a saved report, says about entries.
#[derive(Clone, Serialize, Deserialize)]
pub struct Past {
    pub provenance: Provenance,
    pub entries: BTreeMap<String, PastEntry>,
    /// The entries that it had itself.
    pub listed: Vec<Listed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum PastEntry {
    Measured(Box<EntryReport>),
    /// What the entry measures did not exist yet.
    Absent(String),
    /// The watched function existed, but no call of it was measured.
    Uncalled(String),
    Unavailable(String),
}

/// An entry as the other side's own file has it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub iterations: u64,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Worse,
    Better,
    Same,
    New,
    Removed,
    Unavailable,
}

/// What a report was compared with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Baseline {
    #[serde(flatten)]
    pub provenance: Provenance,
    /// What else differs between the two sides, such as the toolchain.
    #[serde(default)]
    pub differences: Vec<String>,
}

/// An entry on the base.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Base {
    pub status: Status,
    pub message: Option<String>,
    pub host: Option<Host>,
    pub device: Option<Device>,
    /// What stood against its proof, if one was tried.
    pub objections: Option<u64>,
    /// The numbers of measured and of warm-up calls that its totals cover.
    pub calls: Option<u64>,
    pub warmup: Option<u64>,
    /// With `run`: the tests that made those calls.
    pub tests: Vec<TestRun>,
}

/// All sites with one function and cause, before and after. Their lines may move.
#[derive(Clone, Serialize, Deserialize)]
pub struct SiteChange {
    pub change: SiteFate,
    pub function: String,
    pub cause: String,
    pub kind: Kind,
    pub before: SiteTotals,
    pub after: SiteTotals,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SiteFate {
    New,
    Gone,
    Changed,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteTotals {
    /// For a site that frees or enters the kernel, how often it does that.
    pub allocs: u64,
    pub bytes: u64,
}

impl Base {
    /// What a comparison keeps of the earlier side: its figures, without sites.
    pub fn of(entry: &EntryReport) -> Self {
        let without_sites = |device| Device { sites: Vec::new(), trace: Vec::new(), ..device };
        let own_entry = if entry.settings.watch.is_some() { OWN_WATCH } else { OWN_ENTRY };
        Self {
            status: entry.status,
            message: entry.uses_own_entry.then(|| own_entry.to_owned()),
            tests: entry.tests.clone(),
            host: entry.host.clone(),
            device: entry.device.clone().map(without_sites),
            objections: entry.measured().objections,
            calls: Some(entry.measured_calls()),
            warmup: Some(entry.settings.warmup),
        }
    }

    pub fn measured(&self) -> Measured<'_> {
        Measured { host: self.host.as_ref(), device: self.device.as_ref(), objections: self.objections }
    }

    /// Whether the totals of the two sides can be compared. An equal sum over other tests is not enough.
    pub fn has_same_calls(&self, entry: &EntryReport) -> bool {
        self.calls.is_none_or(|calls| {
            calls == entry.measured_calls() && test_run::make_same_calls(&self.tests, &entry.tests)
        })
    }
}

impl SiteTotals {
    fn add(&mut self, site: &Site) {
        self.allocs = self.allocs.saturating_add(site.events());
        self.bytes = self.bytes.saturating_add(site.bytes);
    }
}

impl SiteChange {
    /// The group that a site belongs to, with nothing counted on either side.
    fn empty(site: &Site) -> Self {
        Self {
            change: SiteFate::Changed,
            function: site.function.clone(),
            cause: site.cause.clone(),
            kind: site.kind,
            before: SiteTotals::default(),
            after: SiteTotals::default(),
        }
    }

    pub fn is_new(&self) -> bool {
        self.change == SiteFate::New
    }

    /// Whether the site is one of this group.
    pub fn covers(&self, site: &Site) -> bool {
        self.cause == site.cause && function_name::is_same(&self.function, &site.function)
    }

    pub fn has_grown(&self) -> bool {
        self.after.allocs > self.before.allocs || self.after.bytes > self.before.bytes
    }
}

impl From<EntryReport> for PastEntry {
    fn from(entry: EntryReport) -> Self {
        match entry.status {
            Status::Pass | Status::Fail => Self::Measured(Box::new(entry)),
            Status::Error if entry.has_no_calls() => Self::Uncalled(entry.message.unwrap_or_default()),
            Status::Error | Status::Skipped => Self::Unavailable(entry.message.unwrap_or_default()),
        }
    }
}

impl Past {
    /// A saved report as the past of these entries. One that it lacks is new, unless it was only a part.
    pub fn of_saved(saved: Report, names: &[&str]) -> Self {
        let lacking = if saved.is_partial() {
            PastEntry::Unavailable(PARTIAL_BASELINE.to_owned())
        } else {
            PastEntry::Absent(String::new())
        };
        let mut entries: BTreeMap<_, _> =
            names.iter().map(|&name| (name.to_owned(), lacking.clone())).collect();
        let mut listed = Vec::new();
        for entry in saved.entries.into_iter().filter(|entry| !entry.is_removed()) {
            if !entry.is_error_of_run() {
                let (name, settings) = (entry.name.clone(), entry.settings.clone());
                listed.push(Listed { name, iterations: entry.iterations, settings });
            }
            entries.insert(entry.name.clone(), entry.into());
        }
        Self { provenance: saved.provenance, entries, listed }
    }
}

/// How an entry stands against an earlier measurement of it.
///
/// Where the sides made different calls, totals say nothing, so a new site is `worse` by itself.
pub fn change(before: &EntryReport, after: &EntryReport) -> Change {
    let base = Base::of(before);
    let by_figures = movement::overall(&movement::deciding(&base, after));
    if by_figures != Change::Unavailable && proofs::changes(before, after).iter().any(SiteChange::has_grown) {
        return Change::Worse;
    }
    if by_figures == Change::Unavailable || base.has_same_calls(after) {
        return by_figures;
    }
    let has_new_site = counted_site_changes(before, after).iter().any(SiteChange::is_new);
    if has_new_site { Change::Worse } else { by_figures }
}

/// Compares each entry with its past, in place of any earlier comparison.
///
/// `is_removed` is asked of each name that only the past has.
pub fn compare(report: &mut Report, past: &Past, is_removed: impl Fn(&str) -> bool) {
    report.entries.retain(|entry| !entry.is_removed());
    let mut differences = BTreeSet::new();
    differences.extend(difference("toolchain", &past.provenance.toolchain, &report.provenance.toolchain));
    let mut unmatched: BTreeMap<_, _> = past.listed.iter().map(|listed| (&listed.name, listed)).collect();
    for entry in &mut report.entries {
        let listed = unmatched.remove(&entry.name);
        entry.loosened = listed.map(|listed| loosened::since(listed, entry)).unwrap_or_default();
        let earlier = match past.entries.get(&entry.name) {
            // The entry came with its first test. Had the base its own, that may have run other tests.
            Some(PastEntry::Uncalled(_)) if listed.is_none() => None,
            earlier => earlier,
        };
        compare_entry(entry, earlier);
        if let Some(PastEntry::Measured(before)) = earlier
            && entry.host.is_some()
        {
            for ((what, before), (_, after)) in conditions(before).into_iter().zip(conditions(entry)) {
                differences.extend(difference(what, &before, &after));
            }
        }
    }
    let removed = past.listed.iter().filter(|old| unmatched.contains_key(&old.name) && is_removed(&old.name));
    report.entries.extend(removed.map(removed_row));
    let differences = differences.into_iter().collect();
    report.base = Some(Baseline { provenance: past.provenance.clone(), differences });
}

/// The conditions of a measurement that can explain a change, each with its name.
fn conditions(entry: &EntryReport) -> [(&'static str, String); 4] {
    let counters: Vec<_> = entry.counters.iter().map(|counter| counter.name()).collect();
    let iterations = match entry.iterations {
        0 => "unlimited".to_owned(),
        iterations => iterations.to_string(),
    };
    [
        ("target", entry.settings.target.clone().unwrap_or_default()),
        ("profile", entry.settings.profile.clone()),
        ("counter", counters.join("+")),
        ("number of iterations", iterations),
    ]
}

/// A sentence about a condition that is known on both sides, and differs.
fn difference(what: &str, before: &str, after: &str) -> Option<String> {
    if before == after || before.is_empty() || after.is_empty() {
        return None;
    }
    Some(format!("the {what} was `{before}`, and is `{after}`"))
}

fn removed_row(old: &Listed) -> EntryReport {
    EntryReport {
        name: old.name.clone(),
        status: Status::Skipped,
        message: Some("the base has this entry, and it has been removed".to_owned()),
        iterations: old.iterations,
        // Its place is in another commit's file.
        settings: Settings { file: String::new(), line: 0, ..old.settings.clone() },
        change: Some(Change::Removed),
        ..EntryReport::default()
    }
}

/// The warning about figures that could make a compared entry worse, and that one side lacks.
fn uncompared_warning(entry: &EntryReport) -> Option<String> {
    let lacking = movement::uncompared(entry.base.as_ref()?, entry);
    if lacking.is_empty() {
        return None;
    }
    let names: Vec<_> = lacking.iter().map(|metric| metric.name).collect();
    Some(format!("the comparison leaves out what was not measured on both sides: {}", names.join(", ")))
}

/// Compares one entry with its past, in place of any earlier comparison.
pub fn compare_entry(entry: &mut EntryReport, earlier: Option<&PastEntry>) {
    if let Some(outdated) = uncompared_warning(entry) {
        entry.warnings.retain(|warning| *warning != outdated);
    }
    entry.site_changes.clear();
    entry.proof_changes.clear();
    entry.new_allowed_sites.clear();
    entry.base = None;
    entry.change = Some(Change::Unavailable);
    let is_measured = entry.host.is_some();
    match earlier {
        None | Some(PastEntry::Absent(_)) if is_measured => entry.change = Some(Change::New),
        None | Some(PastEntry::Absent(_)) => {}
        Some(PastEntry::Uncalled(reason) | PastEntry::Unavailable(reason)) => {
            entry.base = Some(Base { message: Some(reason.clone()), ..Base::default() });
        }
        Some(PastEntry::Measured(before)) => {
            entry.change = Some(change(before, entry));
            entry.base = Some(Base::of(before));
            if is_measured {
                entry.site_changes = counted_site_changes(before, entry);
                entry.proof_changes = proofs::changes(before, entry);
                entry.new_allowed_sites = site_changes(&before.allowed_sites, &entry.allowed_sites);
                entry.new_allowed_sites.retain(SiteChange::is_new);
                entry.warnings.extend(uncompared_warning(entry));
            }
        }
    }
}

/// The changes among the sites that are in the figures of both sides.
fn counted_site_changes(before: &EntryReport, after: &EntryReport) -> Vec<SiteChange> {
    let mut changes = site_changes(before.counted_sites(), after.counted_sites());
    changes.retain(|change| lists_sites(before, change.kind) && lists_sites(after, change.kind));
    // A site's totals compare only over the same calls, and not between a sample and the whole.
    if !Base::of(before).has_same_calls(after) || is_sampled(before) != is_sampled(after) {
        changes.retain(|change| change.change != SiteFate::Changed);
    }
    changes
}

/// Whether the entry would have sites of this kind, if its code did such a thing.
fn lists_sites(entry: &EntryReport, kind: Kind) -> bool {
    match kind {
        Kind::Rust | Kind::C | Kind::Mapping | Kind::Lock => true,
        Kind::Device | Kind::Copy | Kind::Sync => entry.device.is_some(),
        // An earlier release counted frees, and had no sites for them.
        Kind::Free => entry.figure(Limit::Frees) == Some(0) || !entry.free_sites.is_empty(),
        Kind::Syscall => entry.figure(Limit::Syscalls).is_some(),
    }
}

/// Whether the entry's sites cover only some of its allocations. Only a whole trace knows what stays live.
fn is_sampled(entry: &EntryReport) -> bool {
    entry.sites.iter().any(|site| site.live_allocs.is_none())
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod watch_tests;
