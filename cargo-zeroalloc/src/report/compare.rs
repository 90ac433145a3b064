//! Sets a report against an earlier one. Each entry is compared alone, so no gain offsets a loss.

use super::{Device, EntryReport, Host, Kind, Provenance, Report, Settings, Site, Status, loosened};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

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
    Unavailable(String),
}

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
}

/// All sites with one function and cause, before and after. Their lines may move.
#[derive(Clone, Serialize, Deserialize)]
pub struct SiteChange {
    pub change: SiteFate,
    pub function: String,
    pub cause: String,
    pub kind: Kind,
    pub before: Weight,
    pub after: Weight,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SiteFate {
    New,
    Gone,
    Changed,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Weight {
    pub allocs: u64,
    pub bytes: u64,
}

impl SiteChange {
    pub fn covers(&self, site: &Site) -> bool {
        self.function == site.function && self.cause == site.cause
    }

    pub fn has_grown(&self) -> bool {
        self.after.allocs > self.before.allocs || self.after.bytes > self.before.bytes
    }
}

impl From<EntryReport> for PastEntry {
    fn from(entry: EntryReport) -> Self {
        match entry.status {
            Status::Pass | Status::Fail => Self::Measured(Box::new(entry)),
            Status::Error | Status::Skipped => Self::Unavailable(entry.message.unwrap_or_default()),
        }
    }
}

impl Past {
    pub const OWN_ENTRY: &str =
        "today's entry does not compile on the base, so the base was measured with its own";

    /// An entry that the saved report lacks is new, unless that report was only a part.
    pub fn of_saved(saved: Report, names: &[&str]) -> Self {
        let is_whole = saved.partition.is_none() && !saved.filtered;
        let lacking = match is_whole {
            true => PastEntry::Absent(String::new()),
            false => PastEntry::Unavailable(
                "the baseline was made with a filter or a partition, and lacks this entry".to_owned(),
            ),
        };
        let mut entries: BTreeMap<_, _> =
            names.iter().map(|&name| (name.to_owned(), lacking.clone())).collect();
        let mut listed = Vec::new();
        for entry in saved.entries.into_iter().filter(|entry| !entry.is_removed()) {
            listed.push(Listed {
                name: entry.name.clone(),
                iterations: entry.iterations,
                settings: entry.settings.clone(),
            });
            entries.insert(entry.name.clone(), entry.into());
        }
        Self { provenance: saved.provenance, entries, listed }
    }
}

/// `worse` if total allocations, the worst call or total bytes rose, on the host or the device, or a proof was lost,
/// whatever else fell.
pub fn change(before: &EntryReport, after: &EntryReport) -> Change {
    let figures = |entry: &EntryReport| {
        let (host, device) = (entry.host.as_ref(), entry.device.as_ref());
        let allocs = [host.map(|host| host.allocs), device.and_then(|device| device.allocs)];
        let bytes = [host.map(|host| host.bytes), device.and_then(|device| device.bytes)];
        let totals = allocs.into_iter().chain(bytes).map(|spread| Some(spread?.total));
        let lacks_proof = entry.proof.as_ref().map(|proof| proof.objections().min(1));
        Vec::from_iter(totals.chain(allocs.map(|spread| Some(spread?.max))).chain([lacks_proof]))
    };
    direction(figures(before).into_iter().zip(figures(after)))
}

/// Pairs of before and after. One that either side lacks says nothing.
pub fn direction(figures: impl IntoIterator<Item = (Option<u64>, Option<u64>)>) -> Change {
    let moves: BTreeSet<_> =
        figures.into_iter().filter_map(|(before, after)| Some(after?.cmp(&before?))).collect();
    if moves.contains(&Ordering::Greater) {
        Change::Worse
    } else if moves.contains(&Ordering::Less) {
        Change::Better
    } else if moves.is_empty() {
        Change::Unavailable
    } else {
        Change::Same
    }
}

/// Replaces any earlier comparison. `is_removed` is asked of each name that only the past has.
pub fn compare(report: &mut Report, past: &Past, is_removed: impl Fn(&str) -> bool) {
    report.entries.retain(|entry| !entry.is_removed());
    let mut differences = BTreeSet::new();
    let mut differ = |what: &str, before: &str, after: &str| {
        if before != after && !before.is_empty() && !after.is_empty() {
            differences.insert(format!("the {what} was `{before}`, and is `{after}`"));
        }
    };
    differ("toolchain", &past.provenance.toolchain, &report.provenance.toolchain);
    let mut listed: BTreeMap<_, _> = past.listed.iter().map(|listed| (&listed.name, listed)).collect();
    for entry in &mut report.entries {
        entry.loosened =
            listed.remove(&entry.name).map(|listed| loosened::since(listed, entry)).unwrap_or_default();
        let earlier = past.entries.get(&entry.name);
        compare_entry(entry, earlier);
        if let Some(PastEntry::Measured(before)) = earlier.filter(|_| entry.host.is_some()) {
            let described = |entry: &EntryReport| {
                let counters = Vec::from_iter(entry.counters.iter().map(|counter| counter.name())).join("+");
                [
                    entry.settings.target.clone().unwrap_or_default(),
                    entry.settings.profile.clone(),
                    counters,
                    entry.iterations.to_string(),
                ]
            };
            let aspects = ["target", "profile", "counter", "number of iterations"].into_iter();
            aspects
                .zip(described(before).iter().zip(&described(entry)))
                .for_each(|(what, (before, after))| differ(what, before, after));
        }
    }
    let removed = past.listed.iter().filter(|old| listed.contains_key(&old.name) && is_removed(&old.name));
    report.entries.extend(removed.map(|old| EntryReport {
        name: old.name.clone(),
        status: Status::Skipped,
        message: Some("the base has this entry, and it has been removed".to_owned()),
        iterations: old.iterations,
        settings: Settings { file: String::new(), line: 0, ..old.settings.clone() },
        change: Some(Change::Removed),
        ..EntryReport::default()
    }));
    report.base = Some(Baseline {
        provenance: past.provenance.clone(),
        differences: differences.into_iter().collect(),
    });
}

pub fn compare_entry(entry: &mut EntryReport, earlier: Option<&PastEntry>) {
    entry.site_changes.clear();
    (entry.change, entry.base) = match earlier {
        None | Some(PastEntry::Absent(_)) if entry.host.is_some() => (Some(Change::New), None),
        None | Some(PastEntry::Absent(_)) => (Some(Change::Unavailable), None),
        Some(PastEntry::Unavailable(reason)) => {
            (Some(Change::Unavailable), Some(Base { message: Some(reason.clone()), ..Base::default() }))
        }
        Some(PastEntry::Measured(before)) => {
            if entry.host.is_some() {
                entry.site_changes = site_changes(before, entry);
            }
            let message = before.notes.iter().find(|note| *note == Past::OWN_ENTRY).cloned();
            let device =
                before.device.clone().map(|device| Device { sites: Vec::new(), trace: Vec::new(), ..device });
            (
                Some(change(before, entry)),
                Some(Base { status: before.status, message, host: before.host.clone(), device }),
            )
        }
    };
}

fn site_changes(before: &EntryReport, after: &EntryReport) -> Vec<SiteChange> {
    let mut groups = BTreeMap::<_, (Kind, [Weight; 2])>::new();
    let has_both = before.device.is_some() == after.device.is_some();
    for (side, entry) in [before, after].into_iter().enumerate() {
        for site in entry.counted_sites().filter(|site| has_both || site.kind.is_on_host()) {
            let weight =
                &mut groups.entry((&site.function, &site.cause)).or_insert((site.kind, Default::default())).1
                    [side];
            *weight = Weight {
                allocs: weight.allocs.saturating_add(site.allocs),
                bytes: weight.bytes.saturating_add(site.bytes),
            };
        }
    }
    let changed = groups.into_iter().filter(|(_, (_, [before, after]))| before != after);
    let describe =
        |((function, cause), (kind, [before, after])): ((&String, &String), (Kind, [Weight; 2]))| {
            let change = match (before.allocs, after.allocs) {
                (0, _) => SiteFate::New,
                (_, 0) => SiteFate::Gone,
                _ => SiteFate::Changed,
            };
            SiteChange { change, function: function.clone(), cause: cause.clone(), kind, before, after }
        };
    changed.map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Spread;

    /// Total allocations, the worst call and total bytes, on the host and then on the device.
    fn entry(figures: [u64; 6]) -> EntryReport {
        let spread = |total, max| Spread { total, max };
        let host =
            Host { allocs: spread(figures[0], figures[1]), bytes: spread(figures[2], 1), ..Host::default() };
        let device = Device {
            allocs: Some(spread(figures[3], figures[4])),
            bytes: Some(spread(figures[5], 1)),
            ..Device::default()
        };
        EntryReport { host: Some(host), device: Some(device), ..EntryReport::default() }
    }

    #[test]
    fn any_rise_is_worse_whatever_else_fell() {
        assert_eq!(change(&entry([5; 6]), &entry([5; 6])), Change::Same);
        for index in 0..6 {
            let with =
                |others, figure| entry(std::array::from_fn(|at| if at == index { figure } else { others }));
            assert_eq!(change(&entry([5; 6]), &with(0, 6)), Change::Worse, "{index}");
            assert_eq!(change(&entry([5; 6]), &with(5, 4)), Change::Better, "{index}");
        }
        assert_eq!(change(&entry([5; 6]), &EntryReport::default()), Change::Unavailable);
    }
}
