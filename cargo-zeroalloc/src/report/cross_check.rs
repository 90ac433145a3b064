//! Holds a proof against the run. No call of a proved entry may have allocated on the calling thread, nor
//! have freed or entered the kernel there if the proof is about that too.

use super::{EntryReport, Host, Proof, Site, Thread};
use crate::support::text::counted;
use zeroalloc_config::Threads;

/// What the run shows of the calling thread.
enum Observed {
    NoAllocation,
    Allocation,
    /// This many allocations of the warm-up have no stack, so they may be the calling thread's.
    Unattributed(u64),
}

/// Something that a proof rules out, in the forms that its messages need.
struct Act {
    noun: &'static str,
    past: &'static str,
    present: &'static str,
    /// What the analysis found no path to.
    goal: &'static str,
}

const ALLOCATING: Act =
    Act { noun: "allocation", past: "allocated", present: "allocates", goal: "an allocator" };
const FREEING: Act = Act { noun: "free", past: "freed memory", present: "frees", goal: "a free" };
const ENTERING_KERNEL: Act = Act {
    noun: "system call",
    past: "entered the kernel",
    present: "enters the kernel",
    goal: "a system call",
};

const SLOW_CLOCK: &str = "\
    the proof does not stand here: it takes a clock to be read through the vDSO, but this machine's clock \
    source needs a system call\n\
    help: read the clock outside the call, or measure on a machine whose clock source is `tsc`";

/// Why the entry's proof does not stand, if it has the verdict `proved` and the run does not bear it out.
pub fn contradiction(entry: &EntryReport) -> Option<String> {
    let (proof, host) = (entry.proof.as_ref()?, entry.host.as_ref()?);
    if !proof.is_clean() {
        return None;
    }
    let on_other_threads = match entry.settings.threads {
        Threads::All => host.other_thread_allocs.unwrap_or(0),
        Threads::Caller => 0,
    };
    let observed = if host.allocs.total > on_other_threads {
        Observed::Allocation
    } else if warms_up_only_where_vouched(entry, proof, host) {
        Observed::NoAllocation
    } else {
        in_warmup(entry, host)
    };
    match observed {
        Observed::NoAllocation => of_frees_or_syscalls(entry, proof, host),
        Observed::Allocation => {
            let sites = entry.sites.iter().chain(&entry.first_call_sites).chain(&entry.warmup_sites);
            Some(refutation(entry, proof, &ALLOCATING, sites))
        }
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

/// Why the measured calls' frees or system calls undo a proof that is about them.
fn of_frees_or_syscalls(entry: &EntryReport, proof: &Proof, host: &Host) -> Option<String> {
    let against = |act: &Act, total: u64, sites: &[Site]| {
        let has_caller = sites.iter().any(|site| site.thread == Thread::Caller);
        if total > 0 && (has_caller || entry.settings.threads == Threads::Caller) {
            return Some(refutation(entry, proof, act, sites.iter()));
        }
        let unattributed = sites.iter().fold(total, |rest, site| rest.saturating_sub(site.events()));
        (unattributed > 0).then(|| {
            format!(
                "the proof does not stand: the run made {} with no stack to show that another thread did\n\
                 help: set `threads = \"caller\"`, which needs none",
                counted(unattributed, act.noun)
            )
        })
    };
    let frees = if proof.includes_frees { host.frees.total } else { 0 };
    let syscalls = host.syscalls.filter(|_| proof.includes_syscalls).map_or(0, |syscalls| syscalls.total);
    against(&FREEING, frees, &entry.free_sites).or_else(|| {
        let message = against(&ENTERING_KERNEL, syscalls, &entry.syscall_sites)?;
        Some(if reads_only_clocks(entry) { SLOW_CLOCK.to_owned() } else { message })
    })
}

/// Whether the calling thread entered the kernel only for what the vDSO usually answers.
fn reads_only_clocks(entry: &EntryReport) -> bool {
    let mut sites = entry.syscall_sites.iter().filter(|site| site.thread == Thread::Caller).peekable();
    sites.peek().is_some()
        && sites.all(|site| matches!(site.syscall.as_deref(), Some("clock_gettime" | "gettimeofday")))
}

/// Whether each allocation of the warm-up is in a call that is vouched for, as when a cache is filled once.
fn warms_up_only_where_vouched(entry: &EntryReport, proof: &Proof, host: &Host) -> bool {
    let sites =
        entry.first_call_sites.iter().chain(&entry.warmup_sites).filter(|site| site.thread == Thread::Caller);
    let (vouched, others): (Vec<_>, Vec<_>) =
        sites.partition(|site| proof.vouched_calls.iter().any(|call| call.leads_to(site)));
    let with_stack: u64 = vouched.iter().map(|site| site.allocs).sum();
    // Under `run` the count is that of the worst process, and the sites are those of all.
    others.is_empty() && host.warmup_caller_allocs.is_some_and(|counted| counted <= with_stack)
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

/// Says where the calling thread did what was ruled out, and whether `trust` or the analysis is to blame.
fn refutation<'a>(
    entry: &EntryReport,
    proof: &Proof,
    Act { past, present, goal, .. }: &Act,
    sites: impl Iterator<Item = &'a Site> + Clone,
) -> String {
    let place = sites.clone().filter(|site| site.thread == Thread::Caller).find_map(Site::place);
    let place = place.as_deref().unwrap_or("an unknown line");
    let happened = format!("the run {past} on the calling thread, at {place}");
    if proof.vouched_calls.iter().any(|call| sites.clone().any(|site| call.leads_to(site))) {
        format!(
            "`trust` vouches for a call that {present}: {happened}\n\
             help: it may do so only in the warm-up, so give it room or raise `warmup`; or remove it from `trust`"
        )
    } else if proof.assumptions.is_empty() || entry.settings.trust.is_empty() {
        format!(
            "a fault of cargo-zeroalloc: the analysis found no path to {goal}, but {happened}\n\
             help: please report it; do not rely on this proof"
        )
    } else {
        format!(
            "`trust` vouches for a function that {present}: {happened}\n\
             help: remove it from `trust`, or move it to `allow`"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{ProofVerdict, Spread};

    /// A proved entry whose run made two frees and two calls of `syscall`, with these threads' stacks for each.
    fn proved(includes: [bool; 2], syscall: &str, threads: &[Thread]) -> EntryReport {
        let [includes_frees, includes_syscalls] = includes;
        let proof =
            Proof { verdict: ProofVerdict::Proved, includes_frees, includes_syscalls, ..Proof::default() };
        let twice = Spread { total: 2, max: 1 };
        let site =
            |&thread| Site { count: Some(1), thread, syscall: Some(syscall.to_owned()), ..Site::default() };
        EntryReport {
            proof: Some(proof),
            host: Some(Host { frees: twice, syscalls: Some(twice), ..Host::default() }),
            free_sites: threads.iter().map(site).collect(),
            syscall_sites: threads.iter().map(site).collect(),
            ..EntryReport::default()
        }
    }

    #[test]
    fn a_free_or_system_call_undoes_only_a_proof_about_it_and_only_on_the_calling_thread() {
        use Thread::{Caller, Other};
        let (frees, syscalls) = ([true, false], [false, true]);
        for (entry, said) in [
            (proved(frees, "write", &[Other, Caller]), "the run freed memory on the calling thread"),
            (proved(syscalls, "write", &[Caller]), "the run entered the kernel on the calling thread"),
            (proved(syscalls, "write", &[Other]), "1 system call with no stack"),
            (proved(syscalls, "clock_gettime", &[Caller]), "this machine's clock source"),
        ] {
            let message = contradiction(&entry).unwrap();
            assert!(message.contains(said), "{message}");
        }
        assert_eq!(contradiction(&proved([false; 2], "write", &[Caller])), None);
        assert_eq!(contradiction(&proved([true; 2], "write", &[Other, Other])), None);
    }
}
