//! Turns a trace's raw addresses into sites in the user's code.

mod classify;
mod hidden;
mod names;
mod stack;
mod symbols;
mod tail_calls;
mod unrun;

pub use names::{Globs, spellings};
pub use stack::{SNIPPET, code_of};
pub use symbols::{Image, Symbol, Symbols, demangle};
pub use unrun::Unrun;

use crate::report::causes;
use crate::report::{Code, Frame, Site, Thread};
use crate::runner::Runner;
use anyhow::{Context, Result};
use stack::{Reader, Stack};
use std::collections::HashMap;
use zeroalloc_harness::protocol::{CallRecord, Origin, Tally, Trace, TracedSite, Wire};

/// Beyond this many, the smallest sites become one, so that a report stays readable and small.
const MOST_SITES: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    Measured,
    FirstCall,
}

/// Whether a site's allocations are in the figures.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Counted,
    Allowed,
    /// The CUDA driver's own use of host memory.
    Driver,
}

/// A trace with names.
pub struct Traced<'a> {
    trace: &'a Trace,
    /// One for each of the trace's sites.
    stacks: Vec<(Stack, Standing)>,
    reader: Reader<'a>,
}

/// What one call did at a site that counts. A free of a block from outside any call has no site.
pub type Share<'a> = (Option<&'a TracedSite>, Tally);

impl<'a> Traced<'a> {
    /// `apis` names the driver functions of a device trace.
    pub fn new(trace: &'a Trace, apis: &'a [String], runner: &'a Runner<'a>, symbols: &mut Symbols) -> Self {
        let mut reader = Reader::new(runner, &trace.modules, apis);
        let allow = Globs::new(&runner.entry.allow);
        let read = |site: &TracedSite| {
            let is_on_host = !matches!(site.origin, Origin::Device(_));
            if runner.entry.device.is_some() && is_on_host && reader.is_the_drivers(site) {
                return (Stack::default(), Standing::Driver);
            }
            let stack = reader.read(site, symbols);
            let is_allowed = stack.certain_frames().any(|frame| allow.matching(&frame.function).is_some());
            (stack, if is_allowed { Standing::Allowed } else { Standing::Counted })
        };
        let stacks = trace.sites.iter().map(read).collect();
        Self { trace, stacks, reader }
    }

    /// Largest first. `whole` says whether the trace followed every block to the end.
    pub fn sites(&self, period: Period, whole: bool) -> Vec<Site> {
        self.collect(period, whole, Standing::Counted)
    }

    pub fn allowed_sites(&self) -> Vec<Site> {
        self.collect(Period::Measured, true, Standing::Allowed)
    }

    pub fn drivers_own(&self) -> Tally {
        self.with_stacks(Standing::Driver).fold(Tally::default(), |sum, (site, _)| sum + site.measured)
    }

    pub fn leaked_bytes(&self) -> u64 {
        let sum = |bytes: fn(&TracedSite) -> u64| {
            self.with_stacks(Standing::Counted).map(|(site, _)| bytes(site)).sum::<u64>()
        };
        sum(|site| site.live_bytes)
            .saturating_sub(sum(|site| site.released_bytes) + self.trace.released_bytes)
    }

    pub fn other_thread_allocs(&self) -> u64 {
        self.with_stacks(Standing::Counted)
            .filter(|(site, _)| !site.on_caller)
            .map(|(site, _)| site.measured.allocs)
            .sum()
    }

    /// Visits each call of the latest run that did anything, by its number with the warm-up.
    pub fn replay(&self, mut visit: impl FnMut(u64, &[Share<'a>])) -> Result<()> {
        let records = self.reader.runner.call_records()?;
        let mut records = &records[..];
        while !records.is_empty() {
            let CallRecord { call, shares } =
                CallRecord::take(&mut records).context("the trace is cut short")?;
            let counted = shares.iter().filter_map(|share| match share.site.map(|index| index as usize) {
                Some(index) => (self.stacks.get(index)?.1 == Standing::Counted)
                    .then(|| (Some(&self.trace.sites[index]), share.tally)),
                None => Some((None, share.tally)),
            });
            visit(call, &Vec::from_iter(counted));
        }
        Ok(())
    }

    fn with_stacks(&self, standing: Standing) -> impl Iterator<Item = (&TracedSite, &Stack)> {
        let all = self.trace.sites.iter().zip(&self.stacks);
        all.filter(move |(_, stack)| stack.1 == standing).map(|(site, stack)| (site, &stack.0))
    }

    fn collect(&self, period: Period, whole: bool, standing: Standing) -> Vec<Site> {
        let tally =
            |site: &TracedSite| if period == Period::Measured { site.measured } else { site.first_call };
        let mut traced: Vec<_> =
            self.with_stacks(standing).filter(|(site, _)| tally(site).allocs > 0).collect();
        traced.sort_by_key(|(site, _)| std::cmp::Reverse((tally(site).allocs, tally(site).bytes)));

        let mut sites: Vec<Site> = Vec::new();
        let mut index_of = HashMap::new();
        for (raw, stack) in traced {
            let frame = site_frame(&stack.frames);
            let thread = if raw.on_caller { Thread::Caller } else { Thread::Other };
            let cause = classify::classify(stack, frame, &self.reader).id;
            // Below the library call, one `push` has a stack for its first block and another for its growth.
            let key = (&stack.frames[frame.saturating_sub(1)..], cause, thread, stack.kind);
            let next = sites.len().min(MOST_SITES);
            let index = if next < MOST_SITES {
                *index_of.entry(key).or_insert(next)
            } else {
                index_of.get(&key).copied().unwrap_or(next)
            };
            if index == sites.len() {
                let site = if index < MOST_SITES {
                    site_at(stack, frame, &self.reader)
                } else {
                    Site { function: "<all smaller sites>".to_owned(), ..Site::default() }
                };
                let cause = if index < MOST_SITES { cause } else { causes::OTHER.id };
                sites.push(Site {
                    cause: cause.to_owned(),
                    thread,
                    kind: stack.kind,
                    smallest: u64::MAX,
                    ..site
                });
            }
            add(&mut sites[index], raw, tally(raw), period, whole);
        }
        sites.sort_by_key(|site| std::cmp::Reverse((site.allocs, site.bytes)));
        sites
    }
}

fn site_at(stack: &Stack, index: usize, reader: &Reader<'_>) -> Site {
    let unknown = Frame { function: "<unknown>".to_owned(), ..Frame::default() };
    let frame = stack.frames.get(index).map_or(&unknown, |frame| frame);
    Site {
        file: frame.file.clone(),
        line: frame.line,
        column: frame.column,
        function: frame.function.clone(),
        stack: stack.frames.iter().map(|frame| Frame::clone(frame)).collect(),
        frame: index,
        source: reader.source_line(frame, 0),
        lines_before: [-2, -1].into_iter().filter_map(|offset| reader.source_line(frame, offset)).collect(),
        lines_after: [1, 2].into_iter().filter_map(|offset| reader.source_line(frame, offset)).collect(),
        caveat: stack.caveat.clone(),
        ..Site::default()
    }
}

/// The deepest frame in the user's own code. Without one, the deepest in a crate that a snippet called, or the snippet.
fn site_frame(frames: &[std::rc::Rc<Frame>]) -> usize {
    let deepest = |wanted: &[Code]| frames.iter().position(|frame| wanted.contains(&frame.code));
    let written = deepest(&[Code::Own, Code::Entry]);
    match written {
        Some(index) if frames[index].code == Code::Own => index,
        _ => deepest(&[Code::Dependency, Code::Entry]).unwrap_or(frames.len().saturating_sub(1).min(1)),
    }
}

fn add(site: &mut Site, raw: &TracedSite, tally: Tally, period: Period, whole: bool) {
    site.allocs += tally.allocs;
    site.bytes = site.bytes.saturating_add(tally.bytes);
    site.smallest = site.smallest.min(raw.smallest);
    site.largest = site.largest.max(raw.largest);
    if period == Period::Measured {
        site.temporary += raw.temporary;
        if whole {
            *site.live_allocs.get_or_insert(0) += raw.live_blocks;
            *site.leaked_bytes.get_or_insert(0) += raw.live_bytes.saturating_sub(raw.released_bytes);
        }
    }
}
