//! All that is said about one entry, before any format gives it a look. Nothing here is escaped.

mod advice;
mod block;
mod callers;
mod figures;
mod matrix;
mod site;
mod test_list;
mod uncounted;

pub use advice::Advice;
pub use block::by_line;
pub use matrix::fold_matrices;
pub use site::{Role, SiteDiagnostic};
pub use test_list::TestList;
pub use uncounted::{allowed_summary, warmup_note};

use super::{Detail, comparison, device, proof, watch, wording};
use crate::report::metric::{Bound, Evidence};
use crate::report::{Change, EntryReport, Excess, Kind, Site, SiteChange, Status, movement};
use crate::support::text::{counted, size};
use block::Block;
use std::cmp::Reverse;
use zeroalloc_config::Limit;

/// Without `explain`, an entry shows this many blocks of each kind.
const MOST_BLOCKS: usize = 3;
const MOST_NEW_BLOCKS: usize = 10;

pub struct Diagnostic<'a> {
    pub entry: &'a EntryReport,
    /// Why it did not pass. A reason may have several lines.
    pub reasons: Vec<String>,
    /// Figures that the table has no column for.
    pub facts: Vec<String>,
    /// Remarks that are worth reading even beside a pass.
    pub notes: Vec<String>,
    /// With `run`: the tests that allocated.
    pub tests: Option<TestList<'a>>,
    /// A block for each line.
    pub sites: Vec<SiteDiagnostic<'a>>,
    pub omitted_blocks: usize,
    /// The later entries of its matrix of which just the same would be said.
    pub alike: Vec<&'a str>,
    /// Whether it is among an earlier entry's `alike`.
    pub is_repeat: bool,
}

impl<'a> Diagnostic<'a> {
    pub fn new(entry: &'a EntryReport, detail: Detail) -> Self {
        let has_fault =
            !entry.violations.is_empty() || entry.message.is_some() || entry.change == Some(Change::Worse);
        let is_in_full = detail.explain || has_fault;
        // A report of `prove` is about the proof, and not about the run.
        let shows_run = is_in_full && entry.verdict.is_none();
        let most = if detail.explain { usize::MAX } else { MOST_BLOCKS };
        let mut diagnostic = Self {
            entry,
            reasons: wording::reasons(entry),
            facts: Vec::new(),
            notes: Vec::new(),
            tests: None,
            sites: Vec::new(),
            omitted_blocks: 0,
            alike: Vec::new(),
            is_repeat: false,
        };
        if shows_run {
            diagnostic.facts = facts(entry, detail);
            diagnostic.tests = TestList::new(entry, detail.explain);
            diagnostic.list_sites_of_run(detail, most);
        }
        if let Some(proof) = &entry.proof {
            // A proof's sites are what `prove` was asked for.
            let most = if entry.verdict.is_some() { usize::MAX } else { most };
            // A line that the run showed is certain, so it comes before those that may never be reached.
            let mut reachable = by_line(&proof.sites);
            reachable.sort_by_key(|block| !block.iter().any(|site| site.seen == Some(true)));
            diagnostic.list_blocks(reachable, Role::Reachable, most);
            diagnostic.list(&proof.obstacles, Role::Obstacle, most);
        }
        diagnostic.add_notes(is_in_full);
        diagnostic
    }

    /// The diagnostic with every site, whatever the verdict.
    pub fn whole(entry: &'a EntryReport) -> Self {
        Self::new(entry, Detail { explain: true, ..Detail::default() })
    }

    fn list_sites_of_run(&mut self, detail: Detail, most: usize) {
        let entry = self.entry;
        let is_new =
            |site: &Site| entry.site_changes.iter().any(|change| change.is_new() && change.covers(site));
        self.list(entry.counted_sites().filter(|site| is_new(site)), Role::New, most.max(MOST_NEW_BLOCKS));

        let is_relevant = |site: &&Site| !is_new(site) && (detail.explain || is_behind_concern(entry, site));
        let mut allocating = by_line(entry.sites.iter().filter(is_relevant));
        if entry
            .violations
            .iter()
            .any(|excess| matches!(excess.budget, Limit::PeakBytes | Limit::LargestBytes))
        {
            allocating.sort_by_key(|block| Reverse(block.iter().map(|site| site.largest).max()));
        }
        self.list_blocks(allocating, Role::Counted, most);
        for sites in [&entry.free_sites, &entry.syscall_sites] {
            self.list(sites.iter().filter(is_relevant), Role::Counted, most);
        }
        if let Some(device) = &entry.device {
            for kind in [Kind::Device, Kind::Sync, Kind::Copy] {
                let of_kind = device.sites.iter().filter(|site| site.kind == kind);
                self.list(of_kind.filter(is_relevant), Role::Counted, most);
            }
        }
        for (sites, role) in [(&entry.first_call_sites, Role::FirstCall), (&entry.warmup_sites, Role::Warmup)]
        {
            if role.breaks_warmup_limit(entry) {
                self.list(sites, role, most);
            } else if detail.explain {
                let is_news =
                    |site: &&Site| role == Role::FirstCall || !uncounted::is_also_measured(entry, site);
                self.list(sites.iter().filter(is_news), role, most);
            }
        }
        // A note counts the rest of these.
        self.list_blocks(by_line(&entry.allowed_sites).into_iter().take(most), Role::Allowed, most);
    }

    fn list(&mut self, sites: impl IntoIterator<Item = &'a Site>, role: Role, most: usize) {
        self.list_blocks(by_line(sites), role, most);
    }

    fn list_blocks(&mut self, blocks: impl IntoIterator<Item = Block<'a>>, role: Role, most: usize) {
        let mut blocks = blocks.into_iter();
        self.sites
            .extend(blocks.by_ref().take(most).map(|block| SiteDiagnostic::new(self.entry, block, role)));
        self.omitted_blocks += blocks.count();
    }

    fn add_notes(&mut self, is_in_full: bool) {
        let entry = self.entry;
        let listed_allowed = self.sites.iter().filter(|site| site.role == Role::Allowed).count();
        self.notes = comparison::notes(entry, is_in_full);
        if entry.status == Status::Pass {
            self.notes.extend(entry.slack.iter().map(wording::slack));
        }
        self.notes.extend(uncounted::allowed_notes(entry, listed_allowed));
        self.notes.extend(warmup_note(entry));
        self.notes.extend(watch::unmeasured_tests(entry));
        if broken_evidence(entry).any(|evidence| evidence == Evidence::OnHost) {
            self.notes.extend(watch::first_call_advice(entry));
        }
        if is_in_full && entry.allocates_unoptimised() {
            self.notes.push(format!(
                "profile `{}` does not optimise, and the optimiser removes some allocations; \
                 `explain` compares with `release`",
                entry.settings.profile
            ));
        }
        self.notes.extend(proof::caveats(entry));
        self.notes.extend(entry.notes.iter().cloned());
    }

    /// The reasons, warnings, facts and notes, for a format that gives them all one look.
    pub fn statements(&self) -> Vec<String> {
        let warnings = self.entry.warnings.iter().map(|warning| format!("warning: {warning}"));
        let rest = self.facts.iter().chain(&self.notes).cloned();
        self.reasons.iter().cloned().chain(warnings).chain(rest).collect()
    }

    /// A sentence that counts the blocks that were left out, if any were.
    pub fn omission(&self) -> Option<String> {
        let lines = counted(self.omitted_blocks as u64, "more line");
        (self.omitted_blocks > 0).then(|| format!("{lines} not shown; `cargo zeroalloc explain` shows all"))
    }
}

/// The sites that account for each limit that the entry breaks.
fn broken_evidence(entry: &EntryReport) -> impl Iterator<Item = Evidence> {
    entry.violations.iter().map(|violation| Bound::of(violation.budget).evidence)
}

/// Whether a broken limit counts what this site of the measured calls does, or it made the entry worse.
fn is_behind_concern(entry: &EntryReport, site: &Site) -> bool {
    let counts_site = |evidence| match evidence {
        Evidence::OnHost => site.kind.is_on_host(),
        Evidence::Frees => site.kind == Kind::Free,
        Evidence::Syscalls => site.kind == Kind::Syscall,
        Evidence::OnDevice(kind) => site.kind == kind,
        Evidence::InFirstCall | Evidence::InWarmup | Evidence::Nowhere => false,
    };
    let breaks = |excess: &Excess| {
        counts_site(Bound::of(excess.budget).evidence)
            && (excess.budget != Limit::LargestBytes || site.largest > excess.limit)
    };
    entry.violations.iter().any(breaks)
        || unexplained_rises(entry).into_iter().any(counts_site)
        || made_worse(entry, site)
}

/// The sites that may account for figures that rose, where no site's own count can tell.
///
/// That is so when the sides made different calls, and no site is new.
fn unexplained_rises(entry: &EntryReport) -> Vec<Evidence> {
    if !entry.has_other_calls_than_base() || entry.site_changes.iter().any(SiteChange::is_new) {
        return Vec::new();
    }
    let rises = movement::since_base(entry).into_iter().filter(|moved| moved.direction().is_gt());
    rises.filter_map(|moved| Some(moved.metric.bound.as_ref()?.evidence)).collect()
}

fn made_worse(entry: &EntryReport, site: &Site) -> bool {
    if entry.change != Some(Change::Worse) {
        return false;
    }
    if entry.site_changes.iter().any(|change| change.covers(site) && change.has_grown()) {
        return true;
    }
    // A site can start to leak and allocate exactly as it did.
    let leak = if site.kind.is_on_host() { Limit::LeakedBytes } else { Limit::DeviceLeakedBytes };
    site.leaked_bytes.is_some_and(|bytes| bytes > 0)
        && movement::since_base(entry)
            .iter()
            .any(|moved| moved.metric.limit() == Some(leak) && moved.direction().is_gt())
}

fn facts(entry: &EntryReport, detail: Detail) -> Vec<String> {
    let mut facts = host_facts(entry, detail);
    facts.extend(entry.device.iter().flat_map(|figures| device::facts(figures, detail.explain)));
    facts
}

fn host_facts(entry: &EntryReport, detail: Detail) -> Vec<String> {
    let mut facts = Vec::new();
    let Some(host) = &entry.host else { return facts };
    facts.extend(watch::scope(entry).map(|scope| format!("watched {scope}")));
    if detail.explain {
        facts.extend(watch::functions(entry));
    }
    if let Some(calls) = wording::some_calls(entry, host.allocating_calls, &host.earliest_allocating_calls) {
        facts.push(format!("calls that allocated: {calls}"));
    }
    let freeing = host.freeing_calls.as_ref().filter(|_| entry.settings.has_limit(Limit::Frees));
    for (deed, calls) in [("freed", freeing), ("entered the kernel", host.syscall_calls.as_ref())] {
        let calls = calls.and_then(|calls| wording::some_calls(entry, calls.count, &calls.earliest));
        facts.extend(calls.map(|calls| format!("calls that {deed}: {calls}")));
    }
    if !detail.explain {
        return facts;
    }
    if let Some(peak @ 1..) = host.peak_live_bytes {
        facts.push(format!("peak live bytes in one call: {}", size(peak)));
    }
    facts.extend(entry.seeds.map(|seeds| format!("measured under {seeds} fixed seeds of the hashers")));
    if host.first_call_allocs > 0 && entry.first_call_sites.is_empty() {
        let allocations = counted(host.first_call_allocs, "allocation");
        let bytes = size(host.first_call_bytes);
        let call = if entry.tests.len() > 1 { "worst first call of a process" } else { "first call" };
        facts.push(format!("{call}: {allocations}, {bytes}; `explain --first-call` shows where"));
    }
    facts
}
