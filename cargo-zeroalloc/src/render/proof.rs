//! What is said about a proof.

use super::wording;
use crate::report::{EntryReport, Proof, ProofVerdict, Report};
use crate::support::text::counted;

/// Why a proof's verdict is not `proved`.
pub fn objection(proof: &Proof) -> String {
    let (sites, obstacles) =
        (counted(proof.sites.len() as u64, "site"), counted(proof.obstacles.len() as u64, "place"));
    match (proof.verdict, proof.obstacles.is_empty()) {
        (ProofVerdict::Reachable, true) => {
            format!("not proved: the call can reach an allocator from {sites}")
        }
        (ProofVerdict::Reachable, false) => format!(
            "not proved: the call can reach an allocator from {sites}, \
             and the analysis stopped in {obstacles}"
        ),
        _ => format!("not proved: the analysis stopped in {obstacles}"),
    }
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
    Some(format!("a proof covers the calling thread in this build and profile; {panics}"))
}
