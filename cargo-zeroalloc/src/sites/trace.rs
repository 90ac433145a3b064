//! A run's trace with names: its sites, and the figures that depend on which site allocated.

use super::MeasuredEntry;
use super::address_space::AddressSpace;
use super::classify::classify;
use super::frames::Symboliser;
use super::names::Globs;
use super::stack::Stack;
use crate::binary::Images;
use crate::report::{Site, Thread, causes};
use std::cmp::Reverse;
use std::collections::HashMap;
use zeroalloc_harness::protocol::{CallRecord, Origin, Tally, Trace, TracedSite};

/// The most sites that are listed. The rest become one, so that a report stays readable and small.
const MOST_SITES: usize = 500;

/// Which calls a list of sites is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    Measured,
    FirstCall,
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
enum Standing {
    Counted,
    Allowed,
    /// The CUDA driver's own use of host memory.
    Driver,
}

/// What one call did at a site that counts.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    /// A free of a block from outside any call has no site.
    pub site: Option<&'a TracedSite>,
    pub tally: Tally,
}

pub struct SymbolisedTrace<'a> {
    trace: &'a Trace,
    /// One for each of the trace's sites, in its order.
    sites: Vec<SymbolisedSite<'a>>,
    symboliser: Symboliser<'a>,
}

struct SymbolisedSite<'a> {
    traced: &'a TracedSite,
    stack: Stack,
    standing: Standing,
}

impl<'a> SymbolisedTrace<'a> {
    /// `apis` names the driver functions of a device trace.
    pub fn new(trace: &'a Trace, apis: &[String], measured: MeasuredEntry<'a>, images: &mut Images) -> Self {
        let symboliser = Symboliser::new(measured, images);
        let mut space = AddressSpace::new(&symboliser, &trace.modules, apis, images);
        let allow = Globs::new(&measured.entry.allow);
        let symbolise = |traced: &'a TracedSite| {
            let is_on_host = !matches!(traced.origin, Origin::Device(_));
            if measured.entry.device.is_some() && is_on_host && space.is_the_drivers(traced) {
                return SymbolisedSite { traced, stack: Stack::default(), standing: Standing::Driver };
            }
            let stack = space.stack_of(traced);
            let is_allowed = stack.certain_frames().any(|frame| allow.matches_function(&frame.function));
            let standing = if is_allowed { Standing::Allowed } else { Standing::Counted };
            SymbolisedSite { traced, stack, standing }
        };
        let sites = trace.sites.iter().map(symbolise).collect();
        Self { trace, sites, symboliser }
    }

    /// The sites that count, largest first.
    pub fn sites(&self, period: Period, coverage: Coverage) -> Vec<Site> {
        self.group(period, coverage, Standing::Counted)
    }

    /// The sites that `allow` leaves out of the figures, largest first.
    pub fn allowed_sites(&self) -> Vec<Site> {
        self.group(Period::Measured, Coverage::Whole, Standing::Allowed)
    }

    /// The host memory that the CUDA driver took for itself.
    pub fn drivers_own(&self) -> Tally {
        self.with_standing(Standing::Driver).fold(Tally::default(), |sum, site| sum + site.traced.measured)
    }

    pub fn leaked_bytes(&self) -> u64 {
        let counted = || self.with_standing(Standing::Counted).map(|site| site.traced);
        let live: u64 = counted().map(|site| site.live_bytes).sum();
        let released: u64 = counted().map(|site| site.released_bytes).sum();
        live.saturating_sub(released + self.trace.released_bytes)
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

    fn with_standing(&self, standing: Standing) -> impl Iterator<Item = &SymbolisedSite<'a>> {
        self.sites.iter().filter(move |site| site.standing == standing)
    }

    /// Makes one site of all the stacks that differ only below the site's library call. One `push`, for
    /// example, has a stack for its first block and another for its growth.
    fn group(&self, period: Period, coverage: Coverage, standing: Standing) -> Vec<Site> {
        let mut allocating: Vec<_> = self.with_standing(standing).collect();
        allocating.retain(|site| period.tally(site.traced).allocs > 0);
        allocating.sort_by_key(|site| {
            let tally = period.tally(site.traced);
            Reverse((tally.allocs, tally.bytes))
        });

        let sources = &self.symboliser.sources;
        let (mut sites, mut smaller) = (Vec::new(), None);
        let mut index_of = HashMap::new();
        for SymbolisedSite { traced, stack, .. } in allocating {
            let frame = stack.site_frame();
            let thread = if traced.on_caller { Thread::Caller } else { Thread::Other };
            let cause = classify(stack, sources).id;
            let without_figures = |site: Site, cause: &str| Site {
                cause: cause.to_owned(),
                thread,
                kind: stack.kind,
                smallest: u64::MAX,
                ..site
            };
            let key = (&stack.frames[frame.saturating_sub(1)..], cause, thread, stack.kind);
            if sites.len() < MOST_SITES && !index_of.contains_key(&key) {
                index_of.insert(key, sites.len());
                sites.push(without_figures(stack.to_site(sources), cause));
            }
            let site = match index_of.get(&key) {
                Some(&index) => &mut sites[index],
                None => smaller.get_or_insert_with(|| {
                    let function = "<all smaller sites>".to_owned();
                    without_figures(Site { function, ..Site::default() }, causes::OTHER.id)
                }),
            };
            add_figures(site, traced, period, coverage);
        }
        sites.extend(smaller);
        sites.sort_by_key(|site| Reverse((site.allocs, site.bytes)));
        sites
    }
}

impl Period {
    fn tally(self, site: &TracedSite) -> Tally {
        match self {
            Self::Measured => site.measured,
            Self::FirstCall => site.first_call,
        }
    }
}

fn add_figures(site: &mut Site, traced: &TracedSite, period: Period, coverage: Coverage) {
    let tally = period.tally(traced);
    site.allocs += tally.allocs;
    site.bytes = site.bytes.saturating_add(tally.bytes);
    site.smallest = site.smallest.min(traced.smallest);
    site.largest = site.largest.max(traced.largest);
    if period == Period::Measured {
        site.temporary += traced.temporary;
        if coverage == Coverage::Whole {
            *site.live_allocs.get_or_insert(0) += traced.live_blocks;
            *site.leaked_bytes.get_or_insert(0) += traced.live_bytes.saturating_sub(traced.released_bytes);
        }
    }
}
