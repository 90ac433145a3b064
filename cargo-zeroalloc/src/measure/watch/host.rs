//! Sums the calls of all processes into an entry's figures.

use super::observed::{Caller, Named};
use crate::measure::host::host_figures;
use crate::report::Host;
use crate::sites::Share;
use anyhow::Result;
use std::collections::BTreeMap;
use zeroalloc_harness::protocol::{Figures, Tally};

/// What one test, benchmark or program did, its children included.
#[derive(Default)]
pub struct CaseFigures {
    pub calls: u64,
    pub allocs: u64,
    pub max_allocs: u64,
    pub frees: u64,
    pub syscalls: Option<u64>,
}

pub struct Summary {
    pub host: Host,
    /// By the index of each case that called the function.
    pub cases: BTreeMap<usize, CaseFigures>,
    /// Whether the journals have every request, and not only a sample.
    pub is_whole: bool,
}

/// `follows_setup` says whether the processes knew the size of each block from before their measured calls.
pub fn summarise(named: &Named<'_>, follows_setup: bool) -> Result<Summary> {
    let callers = &named.observed.callers;
    let mut figures = Figures::new(0, named.observed.measured_calls());
    let (mut cases, mut earlier_calls) = (BTreeMap::<_, CaseFigures>::new(), 0);
    let (mut worst_first, mut worst_warmup) = (Tally::default(), Figures::new(0, 0));
    let mut peak = 0;
    for caller in callers {
        let case = cases.entry(caller.process.case).or_default();
        let mut warmup = Figures::new(caller.calls.counts.warmup, 0);
        let own_peak = named.for_each_call(caller, |call, shares| {
            let tally = shares.iter().fold(Tally::default(), |sum, share| sum + share.tally);
            if call == 0 {
                worst_first = worst_first.max(tally);
            }
            let Some(position) = caller.calls.position(call) else {
                warmup.add_call(call, tally);
                return warmup.add_callers_part(call, tally.allocs - on_other_threads(shares));
            };
            figures.add_call(earlier_calls + position, tally);
            figures.other_thread_allocs += on_other_threads(shares);
            case.allocs += tally.allocs;
            case.max_allocs = case.max_allocs.max(tally.allocs);
            case.frees += tally.frees;
        })?;
        peak = own_peak.max(peak);
        add_unrecorded(caller, &mut figures, &mut warmup, case);
        if warmup_allocs(&warmup) > warmup_allocs(&worst_warmup) {
            worst_warmup = warmup;
        }
        case.calls += caller.calls.measured();
        earlier_calls += caller.calls.measured();
    }
    figures.earliest.sort_unstable();
    figures.freeing.iter_mut().for_each(|calls| calls.earliest.sort_unstable());
    // A call that never ended may be both in the journal and in the counters.
    figures.allocating_calls = figures.allocating_calls.min(earlier_calls);
    let figures = Figures { first_call: worst_first, in_warmup: worst_warmup.in_warmup, ..figures };

    let mut host = host_figures(&figures);
    let is_whole = callers.iter().all(|caller| caller.account.is_whole);
    if !is_whole {
        host.allocs_over_calls.clear();
        host.freeing_calls = None;
    } else if host.allocs.total > 0 {
        host.leaked_bytes = leaked_bytes(named, follows_setup);
        host.peak_live_bytes = Some(peak);
        host.largest_bytes = named.traces().map(|traced| traced.largest_bytes()).max();
    }
    Ok(Summary { host, cases, is_whole })
}

fn on_other_threads(shares: &[Share<'_>]) -> u64 {
    let elsewhere = shares.iter().filter(|share| share.site.is_some_and(|site| !site.on_caller));
    elsewhere.map(|share| share.tally.allocs).sum()
}

fn warmup_allocs(figures: &Figures) -> u64 {
    figures.in_warmup.as_ref().map_or(0, |warmup| warmup.allocs)
}

/// Adds the calls past the sample, which only the process's counters have.
fn add_unrecorded(caller: &Caller<'_>, figures: &mut Figures, warmup: &mut Figures, case: &mut CaseFigures) {
    let counts = caller.calls.counts;
    figures.total = figures.total + counts.total;
    figures.max = figures.max.max(counts.max);
    figures.allocating_calls += counts.allocating_calls;
    if let Some(in_warmup) = &mut warmup.in_warmup {
        in_warmup.allocs += counts.warmup_allocs;
        in_warmup.caller_allocs += counts.warmup_allocs;
    }
    case.allocs += counts.total.allocs;
    case.frees += counts.total.frees;
    case.max_allocs = case.max_allocs.max(counts.max.allocs);
}

/// The worst process's leak, so that a new test adds nothing to it.
fn leaked_bytes(named: &Named<'_>, follows_setup: bool) -> Option<u64> {
    let mut worst = 0;
    for caller in &named.observed.callers {
        let leaked = named.leaked_bytes(caller);
        // What the calls keep may only replace what they freed.
        if leaked > 0 && caller.account.has_unknown_release && !follows_setup {
            return None;
        }
        worst = worst.max(leaked);
    }
    Some(worst)
}
