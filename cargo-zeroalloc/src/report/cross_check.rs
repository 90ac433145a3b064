//! Holds a proof against the run. No call of a proved entry may have allocated on the calling thread.

use super::{EntryReport, Host, Proof, ProofVerdict, Site, Thread};
use crate::support::text::counted;
use zeroalloc_config::Threads;

/// What the run shows of the calling thread.
enum Observed {
    NoAllocation,
    Allocation,
    /// This many allocations of the warm-up have no stack, so they may be the calling thread's.
    Unattributed(u64),
}

/// Why the entry's proof does not stand, if it has the verdict `proved` and the run does not bear it out.
pub fn contradiction(entry: &EntryReport) -> Option<String> {
    let (proof, host) = (entry.proof.as_ref()?, entry.host.as_ref()?);
    if proof.verdict != ProofVerdict::Proved {
        return None;
    }
    let on_other_threads = match entry.settings.threads {
        Threads::All => host.other_thread_allocs.unwrap_or(0),
        Threads::Caller => 0,
    };
    let observed =
        if host.allocs.total > on_other_threads { Observed::Allocation } else { in_warmup(entry, host) };
    match observed {
        Observed::NoAllocation => None,
        Observed::Allocation => Some(refutation(entry, proof)),
        Observed::Unattributed(allocs) => {
            // A watched function's stacks come from the run that counts.
            let other_help = match entry.settings.watch {
                Some(_) => "",
                None => "let the entry run twice alike, because a second run takes the stacks; or ",
            };
            Some(format!(
                "the proof does not stand: the warm-up made {} with no stack to show that another thread \
                 did\nhelp: {other_help}set `threads = \"caller\"`, which needs none",
                counted(allocs, "allocation")
            ))
        }
    }
}

/// The counts by thread decide where there are any. Otherwise each allocation needs a stack to clear it.
fn in_warmup(entry: &EntryReport, host: &Host) -> Observed {
    match host.warmup_caller_allocs {
        Some(0) => return Observed::NoAllocation,
        Some(_) => return Observed::Allocation,
        None => {}
    }
    if entry.first_call_sites.iter().chain(&entry.warmup_sites).any(|site| site.thread == Thread::Caller) {
        return Observed::Allocation;
    }
    // With no warm-up, the first call is a measured one, and is accounted for.
    let in_first_call = if entry.settings.warmup > 0 { host.first_call_allocs } else { 0 };
    let in_later_calls = host.later_warmup_allocs().unwrap_or(0);
    if entry.settings.threads == Threads::Caller && (in_first_call > 0 || in_later_calls > 0) {
        return Observed::Allocation;
    }
    let without_stack = |counted: u64, sites: &[Site]| {
        sites.iter().fold(counted, |rest, site| rest.saturating_sub(site.allocs))
    };
    let unattributed = without_stack(in_first_call, &entry.first_call_sites)
        .saturating_add(without_stack(in_later_calls, &entry.warmup_sites));
    if unattributed > 0 { Observed::Unattributed(unattributed) } else { Observed::NoAllocation }
}

/// Says where the calling thread allocated, and whether `trust` or the analysis is to blame.
fn refutation(entry: &EntryReport, proof: &Proof) -> String {
    let sites = entry.sites.iter().chain(&entry.first_call_sites).chain(&entry.warmup_sites);
    let place = sites.filter(|site| site.thread == Thread::Caller).find_map(Site::place);
    let place = place.as_deref().unwrap_or("an unknown line");
    let allocated = format!("the run allocated on the calling thread, at {place}");
    if proof.assumptions.is_empty() || entry.settings.trust.is_empty() {
        format!(
            "a fault of cargo-zeroalloc: the analysis found no path to an allocator, but {allocated}\n\
             help: please report it; do not rely on this proof"
        )
    } else {
        format!(
            "`trust` vouches for a function that allocates: {allocated}\n\
             help: remove it from `trust`, or move it to `allow`"
        )
    }
}
