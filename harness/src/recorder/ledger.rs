//! The books of a traced process: which stack took which block, and what became of it.

use super::tracer::{Mark, TraceSetup};
use super::Event;
use crate::protocol::{CallRecord, Origin, SiteShare, Tally, Trace, TracedSite, Tracing, Wire};
use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasherDefault, Hasher};
use std::io::{self, BufWriter, Write};
use std::ops::Range;

type Map<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

/// Past this many stacks, new ones are cut to their innermost frames: recursion can make endless variety.
const MOST_WHOLE_STACKS: usize = 20_000;
const CUT_STACK_FRAMES: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Block {
    size: u64,
    /// Unset for a block from outside any call.
    owner: Option<Owner>,
}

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
    sample: Option<u64>,
    on_sampled: fn(&[u8]) -> !,
    call: Option<u64>,
    in_window: bool,
    measuring: bool,
    /// Allocations since the first call began, or since the measured ones did.
    seen: u64,
    call_live_bytes: u64,
    blocks: Map<usize, Block>,
    /// The sites with each hash of stack, thread and origin.
    site_index: Map<u64, Vec<u32>>,
    trace: Trace,
    calls: Option<CallLog>,
}

/// Streams each call's shares to a file, so that memory does not grow with the number of calls.
struct CallLog {
    file: io::Result<BufWriter<File>>,
    shares: Map<Option<u32>, Tally>,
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
            blocks: Map::default(),
            site_index: Map::default(),
            trace: Trace::default(),
            calls: (setup.tracing == Tracing::PerCall).then(|| CallLog {
                file: File::create(setup.calls_file).map(BufWriter::new),
                shares: Map::default(),
            }),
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

    /// A sample lets most of the warm-up run at full speed.
    pub(super) fn is_listening(&self) -> bool {
        self.sample.map_or(true, |limit| self.seen < limit && (self.measuring || self.call == Some(0)))
    }

    pub(super) fn counts(&self, on_caller: bool) -> bool {
        self.call.is_some() && if on_caller { self.in_window } else { self.all_threads }
    }

    /// What to do with the trace, once the measured calls have filled the sample.
    pub(super) fn completed_sample(&self) -> Option<fn(&[u8]) -> !> {
        (self.measuring && self.sample.is_some_and(|limit| self.seen >= limit)).then_some(self.on_sampled)
    }

    pub(super) fn take(&mut self, address: usize) -> Option<Block> {
        self.blocks.remove(&address)
    }

    pub(super) fn freed(&mut self, address: usize, on_caller: bool) {
        let block = self.take(address);
        let counts = self.counts(on_caller);
        if let Some(log) = self.calls.as_mut().filter(|_| counts) {
            log.add(
                block.and_then(|block| block.owner).map(|owner| owner.site),
                Tally { frees: 1, ..Tally::default() },
            );
        }
        if let Some(block) = block {
            self.retire(block, counts, None);
        }
    }

    /// `address` is 0 if the request failed. It counts all the same.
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
        let call = self.call.filter(|_| self.counts(on_caller) && self.is_listening());
        let owner = call.map(|call| {
            let tally = Tally { allocs: 1, reallocs: old_address.is_some().into(), bytes: size, frees: 0 };
            Owner {
                site: self.charge(call, tally, stack, on_caller, origin),
                call: call as u32,
                measured: self.measuring,
            }
        });
        if address == 0 {
            self.blocks.extend(old_address.zip(replaced));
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
            self.blocks.extend(replaced.map(|block| (address, block)));
        } else {
            self.blocks.insert(address, Block { size, owner: replaced.and_then(|block| block.owner) });
        }
    }

    pub(super) fn split(&mut self, start: usize, cut: Range<usize>) {
        let Some(whole) = self.take(start) else { return };
        let end = start + whole.size as usize;
        for part in [start..cut.start.min(end), cut.start..cut.end.min(end), cut.end..end] {
            if !part.is_empty() {
                self.blocks.insert(part.start, Block { size: part.len() as u64, ..whole });
            }
        }
    }

    pub(super) fn close(mut self) -> io::Result<Trace> {
        self.mark(Mark::Rest);
        if let Some(log) = self.calls {
            log.file?.flush()?;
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

    fn charge(&mut self, call: u64, tally: Tally, stack: &[u64], on_caller: bool, origin: Origin) -> u32 {
        let index = self.site(stack, on_caller, origin);
        let site = &mut self.trace.sites[index as usize];
        if call == 0 {
            site.first_call = site.first_call + tally;
        }
        if self.measuring {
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
        index
    }

    fn site(&mut self, stack: &[u64], on_caller: bool, origin: Origin) -> u32 {
        let mut hasher = WordHasher::default();
        stack.iter().for_each(|&address| hasher.write_u64(address));
        let sites = &mut self.trace.sites;
        let is_same = |&&index: &&u32| {
            let site = &sites[index as usize];
            site.stack == stack && site.on_caller == on_caller && site.origin == origin
        };
        if let Some(&index) =
            self.site_index.get(&hasher.finish()).and_then(|alike| alike.iter().find(is_same))
        {
            return index;
        }
        if sites.len() >= MOST_WHOLE_STACKS && stack.len() > CUT_STACK_FRAMES {
            return self.site(&stack[..CUT_STACK_FRAMES], on_caller, origin);
        }
        let index = sites.len() as u32;
        self.site_index.entry(hasher.finish()).or_default().push(index);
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

impl CallLog {
    fn add(&mut self, site: Option<u32>, tally: Tally) {
        let share = self.shares.entry(site).or_default();
        *share = *share + tally;
    }

    fn end_call(&mut self, call: u64) {
        let shares: Vec<_> =
            self.shares.drain().map(|(site, tally)| SiteShare { site: site.map(u64::from), tally }).collect();
        if let (Ok(file), false) = (&mut self.file, shares.is_empty()) {
            if let Err(error) = file.write_all(&CallRecord { call, shares }.encode()) {
                self.file = Err(error);
            }
        }
    }
}

/// The keys are addresses, so one multiplication per word spreads them well enough.
#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26);
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
