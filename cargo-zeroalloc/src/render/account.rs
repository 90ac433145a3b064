//! All that is said about one entry, before any format gives it a look. Nothing here is escaped.

use super::text::{counted, size};
use super::{Detail, comparison, device, wording};
use crate::report::compare::SiteFate;
use crate::report::{Change, Code, EntryReport, Frame, Kind, Site, Status};
use crate::sites::causes::{self, Cause};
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

pub struct SiteAccount<'a> {
    pub site: &'a Site,
    pub role: Role,
    pub cause: &'static Cause,
    /// The figures, without the function.
    pub figures: String,
    pub notes: Vec<String>,
}

/// Why a site is listed.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Counted,
    /// Counted, and absent from the base.
    New,
    FirstCall,
    Allowed,
}

impl Role {
    fn prefix(self) -> &'static str {
        match self {
            Self::Counted => "",
            Self::New => "new site: ",
            Self::FirstCall => "first call: ",
            Self::Allowed => "allowed: ",
        }
    }
}

impl<'a> Account<'a> {
    pub fn new(entry: &'a EntryReport, detail: Detail) -> Self {
        let reasons = wording::reasons(entry);
        let is_worse = entry.change == Some(Change::Worse);
        let has_only_slack = entry.violations.is_empty() && entry.message.is_none() && !is_worse;
        let is_told = detail.explain || !has_only_slack;
        let mut account = Self {
            entry,
            facts: if is_told { facts(entry, detail) } else { Vec::new() },
            notes: notes(entry, is_told),
            reasons,
            sites: Vec::new(),
            omitted_sites: 0,
        };
        if is_told {
            let most = if detail.explain { usize::MAX } else { MOST_SITES };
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
            account.list(entry.first_call_sites.iter(), Role::FirstCall, most);
            account.list(entry.allowed_sites.iter(), Role::Allowed, most);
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
            (Limit::DeviceExpect | Limit::FirstCallAllocs, _) => false,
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
    notes.extend(entry.notes.iter().cloned());
    notes
}

impl<'a> SiteAccount<'a> {
    pub fn new(site: &'a Site, role: Role) -> Self {
        let verb = if matches!(site.kind, Kind::Copy | Kind::Sync) { "through" } else { "allocated by" };
        let call = site.library_call().map(|call| format!("{verb} `{}`", call.function));
        Self {
            site,
            role,
            cause: causes::by_id(&site.cause),
            figures: format!("{}{}", role.prefix(), wording::site_figures(site)),
            notes: call.into_iter().chain(site.caveat.clone()).chain(wording::lifetime(site)).collect(),
        }
    }

    /// Whether the site is part of why its entry needs attention.
    pub fn is_at_fault(&self, entry: &EntryReport) -> bool {
        match self.role {
            Role::Counted | Role::New => is_behind_concern(entry, self.site),
            Role::FirstCall => true,
            Role::Allowed => false,
        }
    }

    pub fn title(&self) -> String {
        format!("{} in `{}`", self.figures, self.site.function)
    }

    /// The title, the cause and the remedy, as one paragraph.
    pub fn paragraph(&self) -> String {
        format!("{}. {} {}", self.title(), self.cause.sentence, self.cause.remedy)
    }

    /// From the library call out to the entry. Repeats and, unless `verbose`, the standard library are folded.
    pub fn call_chain(&self, verbose: bool) -> Vec<String> {
        let site = self.site;
        let first = if verbose { 0 } else { site.frame.saturating_sub(1) };
        let is_noise =
            |(index, frame): &(usize, &Frame)| !verbose && frame.code == Code::Std && *index > site.frame;
        let frames: Vec<_> = site.stack.iter().enumerate().skip(first).collect();
        let line = |run: &[(usize, &Frame)]| {
            if is_noise(&run[0]) {
                return format!("... {} in the standard library", counted(run.len() as u64, "frame"));
            }
            let frame = run[0].1;
            let place = frame.place().map(|place| format!(" at {place}")).unwrap_or_default();
            let repeats = if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() };
            format!("{}{place}{repeats}", frame.function)
        };
        frames.chunk_by(|a, b| is_noise(a) && is_noise(b) || a.1 == b.1).map(line).collect()
    }
}
