//! What is said about a proof.

use super::wording;
use crate::report::{EntryReport, Kind, Proof, ProofVerdict, Report, Site};
use crate::support::text::counted;

/// Why a proof's verdict is not `proved`.
pub fn objection(proof: &Proof) -> String {
    let (reach, obstacles) = (reach(proof), counted(proof.obstacles.len() as u64, "place"));
    match (proof.verdict, proof.obstacles.is_empty()) {
        (ProofVerdict::Reachable, true) => format!("not proved: the call can reach {reach}"),
        (ProofVerdict::Reachable, false) => {
            format!("not proved: the call can reach {reach}, and the analysis stopped in {obstacles}")
        }
        _ => format!("not proved: the analysis stopped in {obstacles}"),
    }
}

/// `an allocator from 2 sites and a lock from 1 site`.
fn reach(proof: &Proof) -> String {
    let count = |kind| proof.sites.iter().filter(|site| site.kind == kind).count();
    let others = [("a free", Kind::Free), ("a lock", Kind::Lock), ("a system call", Kind::Syscall)];
    let mut goals = Vec::from_iter(others.map(|(goal, kind)| (goal, count(kind))));
    goals.retain(|&(_, sites)| sites > 0);
    let allocating = proof.sites.len() - goals.iter().map(|(_, sites)| sites).sum::<usize>();
    if allocating > 0 || goals.is_empty() {
        goals.insert(0, ("an allocator", allocating));
    }
    let part = |(goal, sites): (&str, usize)| format!("{goal} from {}", counted(sites as u64, "site"));
    let mut parts = Vec::from_iter(goals.into_iter().map(part));
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

/// What a site of a proof can do, and what the run showed of it. The site's function follows.
pub fn reachability(site: &Site) -> String {
    let subject = match (site.kind, &site.syscall, &site.dropped) {
        (Kind::Syscall, Some(name), _) => format!("`{name}` is "),
        (Kind::Free, _, Some(dropped)) => format!("the drop of `{dropped}` is "),
        _ => String::new(),
    };
    let in_run = match (site.seen, site.kind) {
        (Some(true), _) => ", and seen in the run,",
        // The run may well have been there.
        (Some(false), Kind::Lock) => ", but never contended in the run,",
        (Some(false), Kind::Free | Kind::Syscall) => ", but not seen in the run,",
        (Some(false), _) => ", but never run,",
        (None, _) => "",
    };
    format!("{subject}reachable{in_run}")
}

/// How to accept a site that the run did not show.
pub fn way_to_trust(site: &Site) -> Option<&'static str> {
    (site.seen == Some(false)).then_some(match site.kind {
        Kind::Lock => "if no other thread can hold it at that time, name the function around it in `trust`",
        _ => "if no input of yours gets here, name the function around it in `trust`",
    })
}

/// What an entry's proof rests on, and which calls of the run it could not be held against.
pub fn caveats(entry: &EntryReport) -> Vec<String> {
    let Some(proof) = &entry.proof else { return Vec::new() };
    let mut caveats: Vec<_> =
        proof.assumptions.iter().map(|assumption| format!("the verdict assumes that {assumption}")).collect();
    let lacks_warmup = entry.host.as_ref().is_some_and(|host| host.warmup_allocs.is_none());
    if proof.verdict == ProofVerdict::Proved && entry.settings.warmup > 1 && lacks_warmup {
        let caveat = "warm-up calls after the first were not counted, so the proof was not held against them";
        caveats.push(caveat.to_owned());
    }
    caveats
}

/// `2 proved, 1 reachable`, for a report of the `prove` command.
pub fn totals(report: &Report) -> Option<String> {
    if report.entries.iter().any(|entry| entry.verdict.is_none()) {
        return None;
    }
    let count = |verdict| report.entries.iter().filter(|entry| entry.verdict == Some(verdict)).count();
    let verdicts = [ProofVerdict::Proved, ProofVerdict::Reachable, ProofVerdict::Unknown];
    wording::tally(verdicts.map(|verdict| (count(verdict), verdict.name())))
}

/// What a verdict does and does not cover.
pub fn scope(report: &Report) -> Option<String> {
    let proofs: Vec<_> = report.entries.iter().filter_map(|entry| entry.proof.as_ref()).collect();
    if proofs.is_empty() {
        return None;
    }
    let panics = if proofs.iter().all(|proof| proof.includes_panics) {
        "paths that end in a panic are included"
    } else {
        "paths that can only end in a panic or abort are left out (`prove --include-panics` follows them)"
    };
    let more = if proofs.iter().any(|proof| proof.includes_frees || proof.includes_syscalls) {
        ", with its frees, locks and system calls where they are limited to 0"
    } else {
        ""
    };
    Some(format!("a proof covers the calling thread in this build and profile{more}; {panics}"))
}
