//! The books of a traced process: which stack took which block, and what became of it.

mod call_log;
#[cfg(test)]
mod tests;
mod word_map;

use super::tracer::{Mark, TraceSetup};
use super::Event;
use crate::protocol::{Origin, Tally, Trace, TracedSite, Tracing};
use call_log::CallLog;
use std::hash::Hasher;
use std::io;
use std::ops::Range;
use word_map::{WordHasher, WordMap};

/// How many stacks are kept whole. Recursion can make endless variety, so later ones are cut.
const MOST_WHOLE_STACKS: usize = 20_000;
/// How many of its innermost frames a cut stack keeps.
const CUT_STACK_FRAMES: usize = 12;

/// A live block of memory.
#[derive(Clone, Copy)]
pub(super) struct Block {
    size: u64,
    /// Unset for a block from outside any call.
    owner: Option<Owner>,
}

/// The site and the call that allocated a block.
#[derive(Clone, Copy)]
struct Owner {
    site: u32,
    /// The low bits of the call's number, which keep a block's record small.
    call: u32,
    measured: bool,
}

pub(super) struct Ledger {
    warmup: u64,
    all_threads: bool,
    /// The number of allocations in a sample, if only one is wanted.
    sample: Option<u64>,
    on_sampled: fn(&[u8]) -> !,
    /// The call that other threads' work belongs to. It lasts until the next opens, or a rest.
    call: Option<u64>,
    /// Whether the calling thread is inside that call.
    in_window: bool,
    /// Whether the warm-up is over.
    measuring: bool,
    /// Allocations since the first call began, or since the measured ones did.
    seen: u64,
    /// The bytes that the current call has allocated and not freed.
    call_live_bytes: u64,
    /// The live blocks, by address.
    blocks: WordMap<usize, Block>,
    /// The indices of the sites whose stacks have each hash.
    site_index: WordMap<u64, Vec<u32>>,
    trace: Trace,
    calls: Option<CallLog>,
}

impl Ledger {
    pub(super) fn new(setup: &TraceSetup<'_>) -> Self {
        Self {
            warmup: setup.warmup,
            all_threads: setup.all_threads,
            sample: if let Tracing::Sample(limit) = setup.tracing { Some(limit) } else { None },
            on_sampled: setup.on_sampled,
            call: None,
            in_window: false,
            measuring: false,
            seen: 0,
            call_live_bytes: 0,
            blocks: WordMap::default(),
            site_index: WordMap::default(),
            trace: Trace::default(),
            calls: (setup.tracing == Tracing::PerCall).then(|| CallLog::create(setup.calls_file)),
        }
    }

    pub(super) fn mark(&mut self, mark: Mark) {
        self.in_window = matches!(mark, Mark::Open(_));
        let next = match mark {
            Mark::Close => return,
            Mark::Open(call) => Some(call),
            Mark::Rest => None,
        };
        if let (Some(log), Some(call)) = (&mut self.calls, self.call) {
            log.end_call(call);
        }
        if next == Some(self.warmup) {
            self.measuring = true;
            self.seen = 0;
        }
        self.call = next;
        self.call_live_bytes = 0;
    }

    /// Whether events are wanted now. A sample lets the warm-up after the first call run at full speed.
    pub(super) fn is_listening(&self) -> bool {
        let Some(limit) = self.sample else { return true };
        self.seen < limit && (self.measuring || self.call == Some(0))
    }

    /// Whether an event on the calling thread, or on another, belongs to a call now.
    pub(super) fn counts(&self, on_caller: bool) -> bool {
        let thread_counts = if on_caller { self.in_window } else { self.all_threads };
        self.call.is_some() && thread_counts
    }

    /// What to do with the trace, once the measured calls have filled the sample.
    pub(super) fn completed_sample(&self) -> Option<fn(&[u8]) -> !> {
        let is_full = self.seen >= self.sample?;
        (self.measuring && is_full).then_some(self.on_sampled)
    }

    /// Takes a block off the books, ahead of a request that resizes or frees it.
    pub(super) fn take(&mut self, address: usize) -> Option<Block> {
        self.blocks.remove(&address)
    }

    pub(super) fn freed(&mut self, address: usize, on_caller: bool) {
        let block = self.take(address);
        let counts = self.counts(on_caller);
        if let (Some(log), true) = (&mut self.calls, counts) {
            let site = block.and_then(|block| block.owner).map(|owner| owner.site);
            log.add(site, Tally { frees: 1, ..Tally::default() });
        }
        if let Some(block) = block {
            self.retire(block, counts, None);
        }
    }

    /// Records an allocation, or the resizing of `replaced`. `address` is 0 if the request failed,
    /// and it counts all the same.
    pub(super) fn allocated(
        &mut self,
        event: Event,
        replaced: Option<Block>,
        address: usize,
        on_caller: bool,
        stack: &[u64],
    ) {
        let (size, origin, old_address) = match event {
            Event::Allocate { size, origin } => (size as u64, origin, None),
            Event::Resize { size, origin, address } => (size as u64, origin, Some(address)),
            Event::Free { .. } => return,
        };
        let owner = match self.call {
            Some(call) if self.counts(on_caller) && self.is_listening() => {
                let reallocs = u64::from(old_address.is_some());
                let site = self.site(stack, on_caller, origin);
                self.charge(site, call, Tally { allocs: 1, reallocs, bytes: size, ..Tally::default() });
                Some(Owner { site, call: call as u32, measured: self.measuring })
            }
            _ => None,
        };
        if address == 0 {
            // A failed resize leaves the block where it was.
            if let (Some(old_address), Some(block)) = (old_address, replaced) {
                self.blocks.insert(old_address, block);
            }
        } else if let Some(owner) = owner {
            if let Some(block) = replaced {
                self.retire(block, true, Some(owner.site));
            }
            self.blocks.insert(address, Block { size, owner: Some(owner) });
            self.call_live_bytes += size;
            if self.measuring {
                self.trace.peak_live_bytes = self.trace.peak_live_bytes.max(self.call_live_bytes);
            }
        } else if self.measuring {
            // Growth between calls is not the entry's, but what the block held before still is.
            if let Some(block) = replaced {
                self.blocks.insert(address, block);
            }
        } else {
            self.blocks.insert(address, Block { size, owner: replaced.and_then(|block| block.owner) });
        }
    }

    /// Divides the mapping at `start` into up to three blocks, of which `cut` is one.
    pub(super) fn split(&mut self, start: usize, cut: Range<usize>) {
        let Some(whole) = self.take(start) else { return };
        let end = start + whole.size as usize;
        for part in [start..cut.start.min(end), cut.start..cut.end.min(end), cut.end..end] {
            if !part.is_empty() {
                self.blocks.insert(part.start, Block { size: part.len() as u64, ..whole });
            }
        }
    }

    /// Ends the last call, and charges the blocks that are still live to their sites.
    pub(super) fn close(mut self) -> io::Result<Trace> {
        self.mark(Mark::Rest);
        if let Some(log) = self.calls {
            log.close()?;
        }
        for block in self.blocks.values() {
            if let Some(owner) = block.owner.filter(|owner| owner.measured) {
                let site = &mut self.trace.sites[owner.site as usize];
                site.live_blocks += 1;
                site.live_bytes += block.size;
            }
        }
        Ok(self.trace)
    }

    /// Adds one allocation to the figures of the site with this index.
    fn charge(&mut self, index: u32, call: u64, tally: Tally) {
        let site = &mut self.trace.sites[index as usize];
        if call == 0 {
            site.first_call = site.first_call + tally;
        }
        if self.measuring {
            // The first call's sizes stand only until the site has measured ones.
            if site.measured.allocs == 0 {
                (site.smallest, site.largest) = (u64::MAX, 0);
            }
            site.measured = site.measured + tally;
        }
        if self.measuring || call == 0 {
            (site.smallest, site.largest) = (site.smallest.min(tally.bytes), site.largest.max(tally.bytes));
        }
        if let Some(log) = &mut self.calls {
            log.add(Some(index), tally);
        }
        self.seen += 1;
    }

    /// The index of the site with this stack, thread and origin, which is added if it is new.
    fn site(&mut self, stack: &[u64], on_caller: bool, origin: Origin) -> u32 {
        let mut hasher = WordHasher::default();
        stack.iter().for_each(|&address| hasher.write_u64(address));
        let hash = hasher.finish();
        let sites = &mut self.trace.sites;
        for &index in self.site_index.get(&hash).into_iter().flatten() {
            let site = &sites[index as usize];
            if site.stack == stack && site.on_caller == on_caller && site.origin == origin {
                return index;
            }
        }
        if sites.len() >= MOST_WHOLE_STACKS && stack.len() > CUT_STACK_FRAMES {
            return self.site(&stack[..CUT_STACK_FRAMES], on_caller, origin);
        }
        let index = sites.len() as u32;
        self.site_index.entry(hash).or_default().push(index);
        sites.push(TracedSite {
            stack: stack.to_vec(),
            on_caller,
            origin,
            smallest: u64::MAX,
            ..TracedSite::default()
        });
        index
    }

    /// Notes the end of a block. `successor` is the site that resized it, if one did.
    fn retire(&mut self, block: Block, counted: bool, successor: Option<u32>) {
        match block.owner {
            Some(owner) if owner.measured => {
                let same_call = counted && self.call.is_some_and(|call| call as u32 == owner.call);
                if same_call {
                    self.call_live_bytes = self.call_live_bytes.saturating_sub(block.size);
                }
                self.trace.sites[owner.site as usize].temporary += u64::from(same_call && self.in_window);
            }
            // What `each` frees of the setup's memory must not hide a leak in the call.
            owner if self.measuring && (counted || owner.is_some()) => {
                match successor.or(owner.map(|owner| owner.site)) {
                    Some(site) => self.trace.sites[site as usize].released_bytes += block.size,
                    None => self.trace.released_bytes += block.size,
                }
            }
            _ => {}
        }
    }
}
