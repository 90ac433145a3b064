//! All that is said about one entry, before any format gives it a look. Nothing here is escaped.

mod site;

pub use site::{Role, SiteAccount};

use super::{Detail, comparison, device, proof, wording};
use crate::report::compare::SiteFate;
use crate::report::{Change, EntryReport, Kind, Site, Status};
use crate::support::text::{counted, size};
use zeroalloc_config::Limit;

/// Without `explain`, an entry shows this many sites of each kind.
const MOST_SITES: usize = 3;
const MOST_NEW_SITES: usize = 10;

pub struct Account<'a> {
    pub entry: &'a EntryReport,
    /// Why it did not pass. A reason may have several lines.
    pub reasons: Vec<String>,
    /// Figures that the table has no column for.
    pub facts: Vec<String>,
    /// Remarks that are worth reading even beside a pass.
    pub notes: Vec<String>,
    pub sites: Vec<SiteAccount<'a>>,
    pub omitted_sites: usize,
}

impl<'a> Account<'a> {
    pub fn new(entry: &'a EntryReport, detail: Detail) -> Self {
        let reasons = wording::reasons(entry);
        let is_worse = entry.change == Some(Change::Worse);
        let has_only_slack = entry.violations.is_empty() && entry.message.is_none() && !is_worse;
        let is_told = detail.explain || !has_only_slack;
        let mut account = Self {
            entry,
            facts: if is_told && entry.verdict.is_none() { facts(entry, detail) } else { Vec::new() },
            notes: notes(entry, is_told),
            reasons,
            sites: Vec::new(),
            omitted_sites: 0,
        };
        let most = if detail.explain { usize::MAX } else { MOST_SITES };
        if is_told && entry.verdict.is_none() {
            let is_new = |site: &&Site| {
                entry.site_changes.iter().any(|change| change.change == SiteFate::New && change.covers(site))
            };
            account.list(entry.counted_sites().filter(is_new), Role::New, most.max(MOST_NEW_SITES));
            let is_relevant =
                |site: &&Site| !is_new(site) && (detail.explain || is_behind_concern(entry, site));
            let on_device = entry.device.iter().flat_map(|device| &device.sites);
            account.list(entry.sites.iter().filter(is_relevant), Role::Counted, most);
            for kind in [Kind::Device, Kind::Sync, Kind::Copy] {
                account.list(
                    on_device.clone().filter(|site| site.kind == kind).filter(is_relevant),
                    Role::Counted,
                    most,
                );
            }
            let is_asked_for = detail.explain
                || entry.violations.iter().any(|violation| violation.budget == Limit::FirstCallAllocs);
            account.list(entry.first_call_sites.iter().filter(|_| is_asked_for), Role::FirstCall, most);
            account.list(entry.allowed_sites.iter(), Role::Allowed, most);
        }
        if let Some(proof) = &entry.proof {
            // A proof's sites are what `prove` was asked for.
            let most = if entry.verdict.is_some() { usize::MAX } else { most };
            account.list(proof.sites.iter(), Role::Reachable, most);
            account.list(proof.obstacles.iter(), Role::Obstacle, most);
        }
        account
    }

    /// With every site, whatever the verdict.
    pub fn whole(entry: &'a EntryReport) -> Self {
        Self::new(entry, Detail { explain: true, ..Detail::default() })
    }

    fn list(&mut self, mut sites: impl Iterator<Item = &'a Site>, role: Role, most: usize) {
        self.sites.extend(sites.by_ref().take(most).map(|site| SiteAccount::new(site, role)));
        self.omitted_sites += sites.count();
    }

    pub fn omission(&self) -> Option<String> {
        let sites = counted(self.omitted_sites as u64, "smaller site");
        (self.omitted_sites > 0).then(|| format!("{sites} not shown; `cargo zeroalloc explain` shows all"))
    }
}

/// Whether a broken limit counts what this site does, or the site made the entry worse.
fn is_behind_concern(entry: &EntryReport, site: &Site) -> bool {
    let has_grown = entry.site_changes.iter().any(|change| change.covers(site) && change.has_grown());
    has_grown && entry.change == Some(Change::Worse)
        || entry.violations.iter().any(|violation| match (violation.budget, site.kind) {
            (Limit::DeviceAllocs | Limit::DeviceBytes | Limit::DeviceLeakedBytes, kind) => {
                kind == Kind::Device
            }
            (Limit::DeviceCopiedBytes, kind) => kind == Kind::Copy,
            (Limit::DeviceSyncs, kind) => kind == Kind::Sync,
            (Limit::DeviceExpect | Limit::FirstCallAllocs | Limit::Prove, _) => false,
            (_, kind) => kind.is_on_host(),
        })
}

fn facts(entry: &EntryReport, detail: Detail) -> Vec<String> {
    let mut facts = host_facts(entry, detail);
    facts.extend(entry.device.iter().flat_map(|figures| device::facts(figures, detail.explain)));
    facts
}

fn host_facts(entry: &EntryReport, detail: Detail) -> Vec<String> {
    let mut facts = Vec::new();
    let Some(host) = &entry.host else { return facts };
    if let Some(calls) = wording::allocating_calls(host, entry.iterations) {
        facts.push(format!("calls that allocated: {calls}"));
    }
    if !detail.explain {
        return facts;
    }
    if let Some(peak @ 1..) = host.peak_live_bytes {
        facts.push(format!("peak live bytes in one call: {}", size(peak)));
    }
    if host.first_call_allocs > 0 && entry.first_call_sites.is_empty() {
        let (allocations, bytes) =
            (counted(host.first_call_allocs, "allocation"), size(host.first_call_bytes));
        facts.push(format!("first call: {allocations}, {bytes}; `explain --first-call` shows where"));
    }
    facts
}

fn notes(entry: &EntryReport, lists_sites: bool) -> Vec<String> {
    let mut notes = comparison::notes(entry, lists_sites);
    if entry.status == Status::Pass {
        notes.extend(entry.slack.iter().map(wording::slack));
    }
    if !lists_sites {
        let allowed =
            |site: &Site| format!("allowed: {} in `{}`", wording::site_figures(site), site.function);
        notes.extend(entry.allowed_sites.iter().take(MOST_SITES).map(allowed));
    }
    if lists_sites && entry.allocates_unoptimised() {
        notes.push(format!(
            "profile `{}` does not optimise, and the optimiser removes some allocations; `explain` compares with `release`",
            entry.settings.profile
        ));
    }
    notes.extend(proof::assumptions(entry).chain(entry.notes.iter().cloned()));
    notes
}
