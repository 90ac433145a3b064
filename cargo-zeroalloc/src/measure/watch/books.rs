//! Replays one process's journal for one watch: what each call and each site did, and what became of the blocks.

use super::calls::Calls;
use crate::measure::stacks::{ProcessStacks, ProgramTrace};
use crate::runner::Recording;
use anyhow::Result;
use std::collections::{BTreeMap, HashMap, HashSet};
use zeroalloc_harness::protocol::{
    Acquired, Birth, CallRecord, Charge, Ending, Former, Origin, Record, Released, SiteShare, Tally, Trace,
    TracedSite, Watch,
};
use zeroalloc_harness::recorder::{Holding, Unit};

/// What one process did, by the indices of its program's sites.
pub struct Account {
    /// Holds the peak and what was released of the set-up. Its sites are in `sites`.
    pub trace: Trace,
    pub sites: BTreeMap<usize, TracedSite>,
    /// Whether the journal has every request of its calls.
    pub is_whole: bool,
    /// How many requests of its calls the journal has.
    pub recorded_requests: u64,
    /// Whether a measured call freed a block whose size is not known.
    pub has_unknown_release: bool,
    /// The last call's bytes that were taken for its result, with no earlier call to go by.
    pub taken_for_result: u64,
}

/// A block that a call allocated.
#[derive(Clone, Copy)]
struct Held {
    site: usize,
    call: u64,
    size: u64,
    /// It outlived the last call, and went later, with the test's own state or with the call's result.
    is_freed_later: bool,
    /// It took the place of a block from before its call, as a buffer that grows does.
    is_state: bool,
}

#[derive(Default)]
struct OpenCall {
    shares: BTreeMap<Option<usize>, Tally>,
    live_bytes: u64,
    has_ended: bool,
}

pub struct Books<'a> {
    pub recording: &'a Recording,
    pub index: usize,
    pub watch: &'a Watch,
    pub calls: &'a Calls,
    /// Whether the blocks of the site with this index are part of the peak.
    pub counts: &'a dyn Fn(usize) -> bool,
}

struct Replay<'a> {
    calls: &'a Calls,
    counts: &'a dyn Fn(usize) -> bool,
    account: Account,
    holdings: HashMap<usize, Holding>,
    blocks: HashMap<u64, Held>,
    open: BTreeMap<u64, OpenCall>,
    /// Whether the last call's result may own what that call allocated.
    has_owning_result: bool,
    counts_all_threads: bool,
    /// The sites with a block that a later call freed, and so that the function keeps.
    keeping_sites: HashSet<usize>,
    /// The sites with a block that was freed between calls, and so that the function hands over.
    giving_sites: HashSet<usize>,
}

impl Books<'_> {
    /// `program` gains the sites that are new to it. `on_call` gets each call that has a record.
    pub fn replay(&self, program: &mut ProgramTrace, mut on_call: impl FnMut(CallRecord)) -> Result<Account> {
        let counts = self.calls.counts;
        let account = Account {
            trace: Trace { released_by_size: Some(Vec::new()), ..Trace::default() },
            sites: BTreeMap::new(),
            is_whole: counts.total == Tally::default() && counts.warmup_allocs == 0,
            recorded_requests: 0,
            has_unknown_release: false,
            taken_for_result: 0,
        };
        let mut replay = Replay {
            calls: self.calls,
            counts: self.counts,
            account,
            holdings: HashMap::new(),
            blocks: HashMap::new(),
            open: BTreeMap::new(),
            has_owning_result: false,
            counts_all_threads: self.watch.all_threads,
            keeping_sites: HashSet::new(),
            giving_sites: HashSet::new(),
        };
        let (mut stacks, own) = (ProcessStacks::default(), self.index as u64);
        let mut finish = |call, open: OpenCall| {
            let share =
                |(site, tally): (Option<usize>, _)| SiteShare { site: site.map(|site| site as u64), tally };
            on_call(CallRecord { call, shares: open.shares.into_iter().map(share).collect(), steps: None });
        };
        self.recording.replay(|record| match record {
            Record::Modules(modules) => stacks.load(modules),
            Record::Stack(addresses) => drop(stacks.add(addresses)),
            Record::DriverFunction(name) => stacks.add_api(name, program),
            Record::Acquired(acquired)
                if acquired.watch == own && !self.calls.is_left_out(acquired.charge.call) =>
            {
                let site = stacks.site(acquired.stack, acquired.charge.on_caller, acquired.origin, program);
                replay.acquired(&acquired, site);
            }
            Record::Acquired(Acquired { watch, resized, .. }) if watch == own => {
                replay.account.recorded_requests += 1;
                if let Some(former @ Former::Owned(_)) = resized {
                    replay.retire(former, None, None);
                }
            }
            Record::Released(released) if released.watch == own => {
                let site = replay.site_of_free(&released, &mut stacks, program);
                site.into_iter().for_each(|site| replay.site(site).add_witnesses(1));
                let site = site.filter(|_| self.watch.follows_frees == Some(true));
                site.into_iter().for_each(|site| replay.site(site).add_events(1));
                replay.released(&released, site);
            }
            Record::Ended(ended) if ended.watch == own && ended.ending != Ending::Panicked => {
                let open = replay.open.entry(ended.call).or_default();
                open.has_ended = true;
                open.add(None, ended.untraced);
                replay.account.is_whole &= ended.untraced == Tally::default();
                replay.has_owning_result |=
                    ended.ending == Ending::ReturnedOwner && ended.call + 1 == self.calls.begun;
                // Other threads may still add to the latest call.
                if !self.watch.all_threads {
                    finish(ended.call, replay.open.remove(&ended.call).unwrap_or_default());
                }
            }
            _ => {}
        })?;
        for (call, open) in std::mem::take(&mut replay.open) {
            finish(call, open);
        }
        Ok(replay.close(self.recording.outcome.as_ref().is_some_and(|outcome| !outcome.was_stopped)))
    }
}

impl OpenCall {
    fn add(&mut self, site: Option<usize>, tally: Tally) {
        let share = self.shares.entry(site).or_default();
        *share = *share + tally;
    }
}

impl Replay<'_> {
    fn is_measured(&self, call: u64) -> bool {
        call >= self.calls.counts.warmup
    }

    /// Whether the journal shows the last call under way, while another thread may free what it hands over.
    /// Where all threads count, such a free is the call's own, and the call's end may have no record.
    fn is_last_call_open(&self) -> bool {
        let last = self.open.get(&self.calls.begun.saturating_sub(1));
        !self.counts_all_threads && last.is_some_and(|call| !call.has_ended)
    }

    fn site(&mut self, index: usize) -> &mut TracedSite {
        self.account.sites.entry(index).or_insert_with(TracedSite::unused)
    }

    fn acquired(&mut self, acquired: &Acquired, site: usize) {
        let Acquired { charge, size, block, resized, .. } = *acquired;
        let (call, is_measured) = (charge.call, self.is_measured(charge.call));
        let tally = Tally { allocs: 1, reallocs: resized.is_some().into(), bytes: size, frees: 0 };
        self.account.recorded_requests += 1;
        self.site(site).charge(call, is_measured, tally);
        self.open.entry(call).or_default().add(Some(site), tally);
        let Some(block) = block else { return };
        let is_state = match resized {
            Some(Former::Owned(old)) => {
                self.blocks.get(&old).is_some_and(|old| old.is_state || old.call != call)
            }
            Some(Former::Setup(_)) => true,
            Some(Former::Unknown) | None => false,
        };
        let old_size = match resized {
            Some(Former::Owned(old)) => self.blocks.get(&old).map(|old| old.size),
            Some(Former::Setup(size)) => Some(size),
            Some(Former::Unknown) | None => None,
        };
        if let (Some(old_size), true) = (old_size, is_measured) {
            self.holdings.entry(site).or_default().resized(old_size, size);
        }
        if let Some(former) = resized {
            self.retire(former, Some(charge), Some(site));
        }
        self.blocks.insert(block, Held { site, call, size, is_freed_later: false, is_state });
        self.holdings.entry(site).or_default().add(size, Unit::Bytes, self.calls.position(call));
        let open = self.open.entry(call).or_default();
        open.live_bytes += if (self.counts)(site) { size } else { 0 };
        if is_measured {
            self.account.trace.peak_live_bytes = self.account.trace.peak_live_bytes.max(open.live_bytes);
        }
    }

    /// The site of a free in a measured call, if it has a stack.
    fn site_of_free(
        &self,
        released: &Released,
        stacks: &mut ProcessStacks,
        program: &mut ProgramTrace,
    ) -> Option<usize> {
        let (stack, Charge { call, on_caller }) = released.stack.zip(released.charge)?;
        if !self.is_measured(call) || self.calls.is_left_out(call) {
            return None;
        }
        let held = if let Former::Owned(block) = released.former { self.blocks.get(&block) } else { None };
        let birth = match (held, released.birth) {
            (Some(held), _) => Birth::InCall(held.site as u64),
            (None, Some(birth)) => {
                Birth::OutsideCalls(stacks.site(birth, true, Origin::Heap, program) as u64)
            }
            (None, None) => Birth::Unknown,
        };
        Some(stacks.site(stack, on_caller, Origin::Free(birth), program))
    }

    fn released(&mut self, &Released { former, begun, charge, .. }: &Released, own_site: Option<usize>) {
        self.account.recorded_requests += u64::from(charge.is_some());
        let charge = charge.filter(|charge| !self.calls.is_left_out(charge.call));
        let is_after_last_call = begun >= self.calls.begun && !self.is_last_call_open();
        let held = if let Former::Owned(block) = former { self.blocks.get_mut(&block) } else { None };
        match (charge, held) {
            (Some(charge), held) => {
                let site = own_site.or(held.as_ref().map(|held| held.site));
                if let Some(&mut Held { site, call, .. }) = held.filter(|held| held.call != charge.call) {
                    self.keeping_sites.insert(site);
                    if self.is_measured(call) {
                        self.holdings.entry(site).or_default().freed_by_later_call();
                    }
                }
                self.open.entry(charge.call).or_default().add(site, Tally { frees: 1, ..Tally::default() });
                self.retire(former, Some(charge), None);
            }
            (None, Some(held)) if is_after_last_call => held.is_freed_later = true,
            (None, Some(&mut Held { site, call, size, .. })) => {
                self.retire(former, None, None);
                self.giving_sites.insert(site);
                self.holdings.entry(site).or_default().handed_over();
                if !self.is_measured(call) && begun > self.calls.counts.warmup {
                    self.site(site).release(size);
                }
            }
            (None, None) => {}
        }
    }

    /// Notes the end of a block. `successor` is the site that resized it, if one did.
    fn retire(&mut self, former: Former, charge: Option<Charge>, successor: Option<usize>) {
        let is_in_measured_call = charge.is_some_and(|charge| self.is_measured(charge.call));
        let (size, site) = match former {
            Former::Owned(block) => {
                let Some(Held { site, call, size, .. }) = self.blocks.remove(&block) else { return };
                self.holdings.entry(site).or_default().remove(size, call as u32);
                if self.is_measured(call) {
                    if charge.is_some_and(|charge| charge.call == call) {
                        let open = self.open.entry(call).or_default();
                        if (self.counts)(site) {
                            open.live_bytes = open.live_bytes.saturating_sub(size);
                        }
                        if !open.has_ended {
                            self.site(site).add_temporary(successor.map(|successor| successor as u64));
                        }
                    }
                    return;
                }
                (size, Some(site))
            }
            Former::Setup(size) => (size, None),
            Former::Unknown => {
                self.account.has_unknown_release |= is_in_measured_call;
                return;
            }
        };
        match successor.or(site) {
            _ if !is_in_measured_call => {}
            Some(site) => self.site(site).release(size),
            None => self.account.trace.release(size),
        }
    }

    /// Charges the blocks that outlived the last call to their sites. `has_exited` says whether the process
    /// ran to its own end, and so has dropped that call's result.
    fn close(mut self, has_exited: bool) -> Account {
        let last_call = self.calls.begun.saturating_sub(1);
        let mut survivors = Vec::from_iter(self.blocks.values().copied());
        survivors.sort_by_key(|held| held.call);
        for held in survivors {
            let is_kept = held.is_state
                || self.keeping_sites.contains(&held.site)
                || self.site(held.site).live_blocks > 0;
            if held.call == last_call && !is_kept && (held.is_freed_later || !has_exited) {
                if self.giving_sites.contains(&held.site) {
                    continue;
                }
                if self.has_owning_result {
                    self.account.taken_for_result += held.size;
                    self.holdings.entry(held.site).or_default().handed_over();
                    continue;
                }
            }
            self.holdings.entry(held.site).or_default().survives(held.call as u32);
            if self.is_measured(held.call) {
                let site = self.site(held.site);
                site.live_blocks += 1;
                site.live_bytes += held.size;
            }
        }
        // A sample ends early, and cannot tell that anything has stopped.
        let calls_seen = if self.account.is_whole { self.calls.measured() } else { 0 };
        for (index, site) in &mut self.account.sites {
            site.history = self.holdings.get(index).and_then(|holding| holding.history(calls_seen));
            site.retention = self.holdings.get(index).map(|holding| holding.retention(self.calls.measured()));
        }
        self.account
    }
}
