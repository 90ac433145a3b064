//! A run's trace with names: its sites, and the figures that depend on which site allocated.

use super::MeasuredEntry;
use super::address_space::AddressSpace;
use super::frames::Symboliser;
use super::inputs::{Input, Inputs};
use super::leaks;
use super::names::Globs;
use super::stack::{Allowance, Stack};
use crate::binary::Images;
use crate::report::{Code, Site};
use crate::support::text::counted;
use std::collections::{BTreeMap, BTreeSet};
use zeroalloc_config::Limit;
use zeroalloc_harness::protocol::{Birth, CallRecord, Origin, Requests, Retention, Tally, Trace, TracedSite};

/// The most sites that are listed. The rest become one, so that a report stays readable and small.
pub(super) const MOST_SITES: usize = 500;
pub(super) const SMALLER_SITES: &str = "<all smaller sites>";

const NO_UNWINDER: &str = "stacks cannot be taken on this system, or failed their self-check";
const NO_NAMES: &str = "the binary's debug information is missing, or is from another build";

/// Which calls a list of sites is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    Measured,
    FirstCall,
    /// The warm-up calls after the first.
    LaterWarmup,
}

/// How much of a run a trace covers.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// It followed every block to the end, so leaks are known.
    Whole,
    Sample,
}

/// Whether a site's allocations are in the figures.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Counted,
    Allowed,
    /// The CUDA driver's own use of host memory.
    Driver,
    /// It frees blocks whose allocation does not count.
    FreesUncounted,
}

/// What one call did at a site that counts.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    /// A free of a block from outside any call has no site.
    pub site: Option<&'a TracedSite>,
    pub tally: Tally,
}

/// The error for a key whose verdict depends on stacks, where there are none.
#[derive(Debug)]
pub struct NeedsStacks {
    key: &'static str,
    reason: &'static str,
}

impl std::fmt::Display for NeedsStacks {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "`{}` cannot work here: {}\n\
             help: remove it, or measure on 64-bit Linux, Windows or macOS, with the binary's `.pdb` or `.dSYM` \
             beside it",
            self.key, self.reason
        )
    }
}

impl std::error::Error for NeedsStacks {}

pub struct SymbolisedTrace<'a> {
    trace: &'a Trace,
    /// One for each of the trace's sites, in its order.
    pub(super) sites: Vec<SymbolisedSite<'a>>,
    pub(super) symboliser: Symboliser<'a>,
    /// A note on each group of merged functions that `allow` or `allow-sites` fits only in part.
    doubts: BTreeSet<String>,
    /// Why its sites have no stacks, if they have none.
    lack_of_stacks: Option<&'static str>,
}

pub(super) struct SymbolisedSite<'a> {
    pub traced: &'a TracedSite,
    pub stack: Stack,
    pub standing: Standing,
    /// What it makes, if it is in `each` or `args`.
    input: Option<Input>,
}

impl<'a> SymbolisedTrace<'a> {
    /// `apis` names the driver functions of a device trace.
    pub fn new(trace: &'a Trace, apis: &[String], measured: MeasuredEntry<'a>, images: &mut Images) -> Self {
        let symboliser = Symboliser::new(measured, images);
        let mut space = AddressSpace::new(&symboliser, &trace.modules, apis, images);
        let allow = Globs::new(&measured.entry.allow);
        let allow_sites = Globs::new(&measured.entry.allow_sites);
        let (inputs, mut doubts) = (Inputs::new(measured), BTreeSet::new());
        let births = births_outside_calls(trace);
        let lack_of_stacks = match trace.sites.iter().find(|site| !site.stack.is_empty()) {
            _ if !trace.sites.iter().any(bears_on_figures) => None,
            Some(site) => (!space.can_name(&site.stack)).then_some(NO_NAMES),
            None => Some(NO_UNWINDER),
        };
        let symbolise = |(index, traced): (u64, &'a TracedSite)| {
            let mut site =
                SymbolisedSite { traced, stack: Stack::default(), standing: Standing::Counted, input: None };
            if lack_of_stacks.is_some() {
                return site;
            }
            let is_on_host = !matches!(traced.origin, Origin::Device(_) | Origin::Syscall(_));
            if measured.entry.device.is_some() && is_on_host && space.is_the_drivers(traced) {
                return SymbolisedSite { standing: Standing::Driver, ..site };
            }
            if !bears_on_figures(traced) {
                if births.contains(&index) || matches!(traced.origin, Origin::Free(_)) {
                    site.stack = space.stack_of(traced);
                }
                return site;
            }
            site.stack = space.stack_of(traced);
            site.input = traced.inputs.map(|_| inputs.made_by(&site.stack));
            match (site.stack.allowance(&allow), site.stack.site_allowance(&allow_sites)) {
                (Allowance::Allowed, _) | (_, Allowance::Allowed) => site.standing = Standing::Allowed,
                (Allowance::InDoubt(functions), _) => drop(doubts.insert(doubt_of_frame(&functions))),
                (_, Allowance::InDoubt(functions)) => drop(doubts.insert(doubt_of_site(&functions))),
                (Allowance::Counted, Allowance::Counted) => {}
            }
            site
        };
        let mut sites = Vec::from_iter((0..).zip(&trace.sites).map(symbolise));
        for index in 0..sites.len() {
            if let Origin::Free(Birth::InCall(birth)) = sites[index].traced.origin
                && sites.get(birth as usize).is_some_and(|birth| birth.standing != Standing::Counted)
            {
                sites[index].standing = Standing::FreesUncounted;
            }
        }
        Self { trace, sites, symboliser, doubts, lack_of_stacks }
    }

    /// The note for a trace without stacks, which lists no sites. It is an error if a verdict needs them.
    pub fn note_on_lack_of_stacks(&self) -> Result<Option<String>, NeedsStacks> {
        let (Some(reason), entry) = (self.lack_of_stacks, self.symboliser.measured.entry) else {
            return Ok(None);
        };
        let key = match (&entry.allow[..], &entry.allow_sites[..]) {
            ([_, ..], _) => "allow",
            (_, [_, ..]) => "allow-sites",
            _ if entry.limits(Limit::LeakedBytes) => "leaked-bytes",
            _ => return Ok(Some(format!("there are no sites here: {reason}"))),
        };
        Err(NeedsStacks { key, reason })
    }

    pub fn has_stacks(&self) -> bool {
        self.lack_of_stacks.is_none()
    }

    /// What a reader should know of how `allow` and `allow-sites` were applied.
    pub fn allow_notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(self.doubts.iter().cloned());
        let unlisted = self.with_standing(Standing::Allowed).filter(|site| site.traced.measured.allocs == 0);
        let in_warmup = |site: &SymbolisedSite<'_>| {
            site.traced.first_call.allocs + Period::LaterWarmup.requests(site.traced).tally.allocs
        };
        if let allocs @ 1.. = unlisted.map(in_warmup).sum() {
            let allocs = counted(allocs, "allocation");
            let entry = self.symboliser.measured.entry;
            let keys = match (&entry.allow[..], &entry.allow_sites[..]) {
                (_, []) => "`allow` leaves",
                ([], _) => "`allow-sites` leaves",
                _ => "`allow` and `allow-sites` leave",
            };
            notes.push(format!("{keys} out {allocs} at sites that only the warm-up reached"));
        }
        notes
    }

    /// The sites that count, largest first.
    pub fn sites(&self, period: Period, coverage: Coverage) -> Vec<Site> {
        self.group(period, coverage, Standing::Counted)
    }

    /// The sites that `allow` and `allow-sites` leave out of the figures, largest first.
    pub fn allowed_sites(&self) -> Vec<Site> {
        let mut sites = self.group(Period::Measured, Coverage::Whole, Standing::Allowed);
        sites.extend(self.group_events(Standing::Allowed));
        sites
    }

    /// The host memory that the CUDA driver took for itself.
    pub fn drivers_own(&self) -> Tally {
        self.with_standing(Standing::Driver).fold(Tally::default(), |sum, site| sum + site.traced.measured)
    }

    pub fn leaked_bytes(&self) -> u64 {
        leaks::leaked_bytes(
            self.trace,
            self.with_standing(Standing::Counted).map(|site| (site.traced, site.input)),
        )
    }

    /// The same for one of several processes in the trace. `sites` has its own part of each, by index.
    pub fn leaked_bytes_of_part(&self, part: &Trace, sites: &BTreeMap<usize, TracedSite>) -> u64 {
        let counts = |(index, _): &(&usize, _)| self.sites[**index].standing == Standing::Counted;
        leaks::leaked_bytes(part, sites.iter().filter(counts).map(|(_, site)| (site, None)))
    }

    /// Whether the site with this index is in the figures.
    pub fn counts(&self, site: usize) -> bool {
        self.sites.get(site).is_none_or(|site| site.standing == Standing::Counted)
    }

    /// The largest request of the measured calls.
    pub fn largest_bytes(&self) -> u64 {
        let counted = self.with_standing(Standing::Counted).map(|site| site.traced);
        counted.filter(|site| site.measured.allocs > 0).map(|site| site.largest).max().unwrap_or(0)
    }

    /// The most that one call held at once of its own blocks, if its record has the steps.
    pub fn peak_bytes(&self, record: &CallRecord) -> Option<u64> {
        let (mut held, mut peak) = (0u64, 0);
        for step in record.steps.as_ref()?.iter().filter(|step| self.counts(step.site as usize)) {
            held = if step.is_release { held.saturating_sub(step.bytes) } else { held + step.bytes };
            peak = peak.max(held);
        }
        Some(peak)
    }

    /// The bytes of the arguments that were never freed, by the place in the entry that made them.
    pub fn kept_arguments(&self) -> BTreeMap<String, u64> {
        self.inputs_by_place(Input::Argument, |site| leaks::kept_bytes(site, Some(Input::Argument)))
    }

    /// The same for the state that `each` adds to without end, which is in no figure.
    pub fn rising_state(&self) -> BTreeMap<String, u64> {
        self.inputs_by_place(Input::State, |site| match site.retention {
            Some(Retention::Rising) => leaks::kept_bytes(site, None),
            _ => 0,
        })
    }

    fn inputs_by_place(&self, input: Input, bytes_of: fn(&TracedSite) -> u64) -> BTreeMap<String, u64> {
        let mut places = BTreeMap::new();
        for site in self.with_standing(Standing::Counted).filter(|site| site.input == Some(input)) {
            if let bytes @ 1.. = bytes_of(site.traced) {
                let frame = site.stack.frames.iter().find(|frame| frame.code == Code::Entry);
                let place = frame.and_then(|frame| frame.place());
                *places.entry(place.unwrap_or_else(|| "an unknown line".to_owned())).or_default() += bytes;
            }
        }
        places
    }

    pub fn other_thread_allocs(&self) -> u64 {
        let counted = self.with_standing(Standing::Counted).map(|site| site.traced);
        counted.filter(|site| !site.on_caller).map(|site| site.measured.allocs).sum()
    }

    /// The parts of one call's record that count.
    pub fn counted_shares(&self, record: &CallRecord) -> Vec<Share<'a>> {
        let mut counted = Vec::new();
        for share in &record.shares {
            match share.site.map(|index| self.sites.get(index as usize)) {
                None => counted.push(Share { site: None, tally: share.tally }),
                Some(Some(site)) if site.standing == Standing::Counted => {
                    counted.push(Share { site: Some(site.traced), tally: share.tally });
                }
                Some(_) => {}
            }
        }
        counted
    }

    pub(super) fn with_standing(&self, standing: Standing) -> impl Iterator<Item = &SymbolisedSite<'a>> {
        self.sites.iter().filter(move |site| site.standing == standing)
    }
}

impl Period {
    pub(super) fn requests(self, site: &TracedSite) -> Requests {
        let with_tally = |tally| Requests { tally, smallest: site.smallest, largest: site.largest };
        match self {
            Self::Measured => with_tally(site.measured),
            Self::FirstCall => with_tally(site.first_call),
            Self::LaterWarmup => site.later_warmup.unwrap_or(with_tally(Tally::default())),
        }
    }
}

/// Whether a site needs its names. Most inputs are all freed, and most sites outside the calls are only kept in
/// case a call frees their blocks.
fn bears_on_figures(site: &TracedSite) -> bool {
    match site.inputs {
        Some(_) => site.live_bytes > site.released_bytes,
        // The first release has no figures for a site that only the later warm-up reached.
        None if site.released_blocks.is_none() => true,
        None => {
            site.events.is_some()
                || site.later_warmup.is_some()
                || site.measured.allocs + site.first_call.allocs > 0
        }
    }
}

/// The indices of the sites outside the calls whose blocks the calls freed.
fn births_outside_calls(trace: &Trace) -> BTreeSet<u64> {
    let birth = |site: &TracedSite| match site.origin {
        Origin::Free(Birth::OutsideCalls(index)) => Some(index),
        _ => None,
    };
    trace.sites.iter().filter_map(birth).collect()
}

fn doubt_of_frame(functions: &[String]) -> String {
    format!(
        "`{}` may have been merged into one function, and `allow` does not name them all, so the \
         allocations there count; name them all, or allow their caller",
        functions.join("`, `")
    )
}

fn doubt_of_site(functions: &[String]) -> String {
    format!(
        "the optimiser left no way to tell which of `{}` is a site, and `allow-sites` does not name them \
         all, so the allocations there count; name them all, or name a caller in `allow`",
        functions.join("`, `")
    )
}
