//! The books of a traced process: which stack took which block, and what became of it.

mod address_map;
mod block;
mod call_log;
mod frees;
mod holding;
#[cfg(test)]
mod tests;
mod word_map;

pub(super) use block::Block;
pub use holding::{Holding, Unit};
pub(super) use word_map::{hash_of_stack, WordMap};

use super::tracer::{Mark, TraceSetup};
use super::Event;
use crate::protocol::{HeapStep, Origin, Requests, Tally, Trace, TracedSite, Tracing};
use crate::sys::unwind::Condensed;
use address_map::AddressMap;
use block::{Owner, PackedBlock};
use call_log::CallLog;
use std::io;
use std::ops::Range;

/// How many stacks are kept whole. Recursion can make endless variety, so later ones are cut.
pub(super) const MOST_WHOLE_STACKS: usize = 20_000;
/// How many of its innermost frames a cut stack keeps.
pub(super) const CUT_STACK_FRAMES: usize = 12;

/// What tells sites apart, besides their stacks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Context {
    on_caller: bool,
    is_input: bool,
    origin: Origin,
}

/// All that `allow` and a site's place depend on, in a stack past the limit.
#[derive(PartialEq, Eq, Hash)]
struct Outline {
    context: Context,
    innermost: Vec<u64>,
    /// The distinct pairs of neighbours, sorted.
    pairs: Vec<(u64, u64)>,
}

pub(super) struct Ledger {
    warmup: u64,
    iterations: u64,
    all_threads: bool,
    /// The number of allocations in a sample, if only one is wanted.
    sample: Option<u64>,
    on_sampled: fn(&[u8]) -> !,
    /// The call that other threads' work belongs to. It lasts until the next opens, or a rest.
    call: Option<u64>,
    /// Whether the calling thread is inside that call.
    in_window: bool,
    /// The call whose `each` and `args` are running.
    preparing: Option<u64>,
    /// Whether the warm-up is over.
    measuring: bool,
    /// Allocations since the first call began, or the rest of the warm-up, or the measured calls.
    seen: u64,
    /// The bytes that the current call has allocated and not freed.
    call_live_bytes: u64,
    /// The live blocks.
    blocks: AddressMap<PackedBlock>,
    /// Where frees are followed: the site of each block that is no call's, by its address.
    births: Option<AddressMap<u32>>,
    /// How many of each site's blocks have been freed, for the sites that have witnesses.
    witnesses: WordMap<u32, u32>,
    /// The indices of the sites with each hash of a stack, and each context.
    site_index: WordMap<(u64, Context), Vec<u32>>,
    /// The site that stands for all further stacks with each outline.
    outlines: WordMap<Outline, u32>,
    /// One for each site.
    holdings: Vec<Holding>,
    trace: Trace,
    calls: Option<CallLog>,
}

impl Ledger {
    pub(super) fn new(setup: &TraceSetup<'_>) -> Self {
        Self {
            warmup: setup.warmup,
            iterations: setup.iterations,
            all_threads: setup.all_threads,
            sample: if let Tracing::Sample(limit) = setup.tracing { Some(limit) } else { None },
            on_sampled: setup.on_sampled,
            call: None,
            in_window: false,
            preparing: None,
            measuring: false,
            seen: 0,
            call_live_bytes: 0,
            blocks: AddressMap::default(),
            births: setup.follows_frees.then(AddressMap::default),
            witnesses: WordMap::default(),
            site_index: WordMap::default(),
            outlines: WordMap::default(),
            holdings: Vec::new(),
            trace: Trace { released_by_size: Some(Vec::new()), ..Trace::default() },
            calls: (setup.tracing == Tracing::PerCall)
                .then(|| CallLog::create(setup.calls_file, setup.logs_steps)),
        }
    }

    pub(super) fn mark(&mut self, mark: Mark) {
        self.in_window = matches!(mark, Mark::Open(_));
        self.preparing = if let Mark::Prepare(call) = mark { Some(call) } else { None };
        let next = match mark {
            Mark::Prepare(_) | Mark::Close => return,
            Mark::Open(call) => Some(call),
            Mark::Rest => None,
        };
        if let (Some(log), Some(call)) = (&mut self.calls, self.call) {
            log.end_call(call);
        }
        if next == Some(self.warmup) {
            self.measuring = true;
            self.seen = 0;
        } else if next == Some(1) && !self.measuring {
            self.seen = 0;
        }
        self.call = next;
        self.call_live_bytes = 0;
    }

    /// Whether events are wanted now. A sample lets the warm-up after the first call run at full speed,
    /// unless the process makes no other calls.
    pub(super) fn is_listening(&self) -> bool {
        let Some(limit) = self.sample else { return true };
        self.seen < limit && (self.measuring || self.call == Some(0) || self.iterations == 0)
    }

    /// Whether the calling thread is making a call's inputs, and their fate is wanted.
    pub(super) fn follows_inputs(&self) -> bool {
        self.preparing.is_some() && self.sample.is_none()
    }

    /// Whether stacks decide what counts, so that none may lose a frame.
    pub(super) fn needs_every_frame(&self) -> bool {
        self.calls.is_some()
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
        self.blocks.remove(address).map(Block::from)
    }

    fn put(&mut self, address: usize, block: Block) {
        self.blocks.insert(address, block.into());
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
        let tally = Tally { allocs: 1, reallocs: old_address.is_some().into(), bytes: size, frees: 0 };
        let owner = match (self.call, self.preparing) {
            (Some(call), _) if self.counts(on_caller) && self.is_listening() => {
                let site = self.site(stack, Context { on_caller, is_input: false, origin });
                self.charge(site, call, tally);
                Some(Owner { site, call: call as u32, measured: self.measuring, is_input: false })
            }
            (_, Some(call)) if on_caller && self.follows_inputs() && is_new_input(event, replaced, call) => {
                let site = self.site(stack, Context { on_caller, is_input: true, origin });
                Requests::add(&mut self.trace.sites[site as usize].inputs, tally);
                Some(Owner { site, call: call as u32, measured: call >= self.warmup, is_input: true })
            }
            _ => {
                self.note_birth(address, stack, Context { on_caller, is_input: false, origin });
                None
            }
        };
        if address == 0 {
            // A failed resize leaves the block where it was.
            if let (Some(old_address), Some(block)) = (old_address, replaced) {
                self.put(old_address, block);
            }
        } else if let Some(owner) = owner {
            if let Some(block) = replaced {
                self.retire(block, on_caller, Some(owner.site));
                if owner.measured {
                    self.holdings[owner.site as usize].resized(block.size, size);
                }
            }
            self.put(address, Block { size, owner: Some(owner) });
            self.hold(size, owner);
        } else if self.measuring {
            // Growth between calls is not the entry's, but what the block held before still is.
            if let Some(block) = replaced {
                self.put(address, block);
            }
        } else {
            self.put(address, Block { size, owner: replaced.and_then(|block| block.owner) });
        }
    }

    /// Adds a new block to what its site and its call hold.
    fn hold(&mut self, size: u64, owner: Owner) {
        let measured_call = self.preparing.or(self.call).and_then(|call| call.checked_sub(self.warmup));
        // A call may grow one block for ever. An input is a new block each time, of any size.
        let unit = if owner.is_input { Unit::Blocks } else { Unit::Bytes };
        self.holdings[owner.site as usize].add(size, unit, measured_call);
        if !owner.is_input {
            self.call_live_bytes += size;
            if self.measuring {
                self.trace.peak_live_bytes = self.trace.peak_live_bytes.max(self.call_live_bytes);
                self.log_step(HeapStep { site: owner.site.into(), bytes: size, is_release: false });
            }
        }
    }

    fn log_step(&mut self, step: HeapStep) {
        if let Some(log) = &mut self.calls {
            log.add_step(step);
        }
    }

    /// Divides the mapping at `start` into up to three blocks, of which `cut` is one.
    pub(super) fn split(&mut self, start: usize, cut: Range<usize>) {
        let Some(whole) = self.take(start) else { return };
        let end = start + whole.size as usize;
        for part in [start..cut.start.min(end), cut.start..cut.end.min(end), cut.end..end] {
            if !part.is_empty() {
                self.put(part.start, Block { size: part.len() as u64, ..whole });
            }
        }
    }

    /// Ends the last call, and charges the blocks that are still live to their sites.
    pub(super) fn close(mut self) -> io::Result<Trace> {
        // A sample ends early, and cannot tell that anything has stopped.
        let calls_seen = if self.sample.is_some() { 0 } else { self.iterations };
        self.mark(Mark::Rest);
        if let Some(log) = self.calls {
            log.close()?;
        }
        for block in self.blocks.values().copied().map(Block::from) {
            let Some(owner) = block.owner else { continue };
            self.holdings[owner.site as usize].survives(owner.call);
            if owner.measured {
                let site = &mut self.trace.sites[owner.site as usize];
                site.live_blocks += 1;
                site.live_bytes += block.size;
            }
        }
        for (site, holding) in self.trace.sites.iter_mut().zip(&self.holdings) {
            site.retention = Some(holding.retention(self.iterations));
            site.history = holding.history(calls_seen);
        }
        Ok(self.trace)
    }

    /// Adds one allocation to the figures of the site with this index.
    fn charge(&mut self, index: u32, call: u64, tally: Tally) {
        self.trace.sites[index as usize].charge(call, self.measuring, tally);
        if let Some(log) = &mut self.calls {
            log.add(Some(index), tally);
        }
        self.seen += 1;
    }

    /// The index of the site with this stack and context, which is added if it is new.
    fn site(&mut self, stack: &[u64], context: Context) -> u32 {
        if let Some(index) = self.known_site(stack, context) {
            return index;
        }
        if self.trace.sites.len() >= MOST_WHOLE_STACKS && stack.len() > CUT_STACK_FRAMES {
            // An input is known by its outermost frames.
            if self.needs_every_frame() || context.is_input {
                return self.site_by_outline(stack, context);
            }
            return self.site(&stack[..CUT_STACK_FRAMES], context);
        }
        let index = self.add_site(stack, context);
        self.site_index.entry((hash_of_stack(stack), context)).or_default().push(index);
        index
    }

    fn known_site(&self, stack: &[u64], context: Context) -> Option<u32> {
        let alike = self.site_index.get(&(hash_of_stack(stack), context))?;
        alike.iter().copied().find(|&index| self.trace.sites[index as usize].stack == stack)
    }

    /// The index of the site for all stacks that differ from this one only in the course of their recursion.
    fn site_by_outline(&mut self, stack: &[u64], context: Context) -> u32 {
        let (innermost, outer) = stack.split_at(CUT_STACK_FRAMES);
        let mut condensed = Condensed::after(innermost);
        outer.iter().for_each(|&address| condensed.push(address));
        let mut pairs = Vec::from_iter(condensed.as_slice().windows(2).map(|pair| (pair[0], pair[1])));
        pairs.sort_unstable();
        pairs.dedup();
        let outline = Outline { context, innermost: innermost.to_vec(), pairs };
        if let Some(&index) = self.outlines.get(&outline) {
            return index;
        }
        let index = self.add_site(condensed.as_slice(), context);
        self.outlines.insert(outline, index);
        index
    }

    fn add_site(&mut self, stack: &[u64], Context { on_caller, origin, .. }: Context) -> u32 {
        self.holdings.push(Holding::default());
        self.trace.sites.push(TracedSite {
            stack: stack.to_vec(),
            on_caller,
            origin,
            ..TracedSite::unused()
        });
        self.trace.sites.len() as u32 - 1
    }

    /// Notes the end of a block. `successor` is the site that resized it, if one did.
    fn retire(&mut self, block: Block, on_caller: bool, successor: Option<u32>) {
        let counted = self.counts(on_caller);
        if let Some(owner) = block.owner {
            self.holdings[owner.site as usize].remove(block.size, owner.call);
        }
        // The first measured call's `each` clears away what the warm-up left, as every later one does.
        let is_after_warmup = self.measuring || on_caller && self.preparing == Some(self.warmup);
        match block.owner {
            Some(owner) if owner.measured && owner.is_input => {}
            Some(owner) if owner.measured => {
                let same_call = counted && self.call.is_some_and(|call| call as u32 == owner.call);
                if same_call {
                    self.call_live_bytes = self.call_live_bytes.saturating_sub(block.size);
                    self.log_step(HeapStep { site: owner.site.into(), bytes: block.size, is_release: true });
                }
                if same_call && self.in_window {
                    self.trace.sites[owner.site as usize].add_temporary(successor.map(u64::from));
                }
            }
            // What `each` frees of the setup's memory must not hide a leak in the call.
            owner if is_after_warmup && (counted || owner.is_some()) => {
                self.release(block.size, successor.or(owner.map(|owner| owner.site)));
            }
            _ => {}
        }
    }

    /// Credits a site, or the entry as a whole, with a block from before the measured calls.
    fn release(&mut self, size: u64, site: Option<u32>) {
        match site {
            Some(index) => self.trace.sites[index as usize].release(size),
            None => self.trace.release(size),
        }
    }
}

/// Whether a request ahead of `call` makes an input for it, and does not only resize older state.
fn is_new_input(event: Event, replaced: Option<Block>, call: u64) -> bool {
    let owner = replaced.and_then(|block| block.owner);
    matches!(event, Event::Allocate { .. })
        || owner.is_some_and(|owner| owner.is_input && owner.call == call as u32)
}
