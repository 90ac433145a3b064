//! What is said about a proof.

use crate::report::{EntryReport, Proof, ProofVerdict, Report};
use crate::support::text::counted;

/// Why it is not `proved`.
pub fn objection(proof: &Proof) -> String {
    let (sites, obstacles) =
        (counted(proof.sites.len() as u64, "site"), counted(proof.obstacles.len() as u64, "place"));
    match (proof.verdict, proof.obstacles.is_empty()) {
        (ProofVerdict::Reachable, true) => {
            format!("not proved: the call can reach an allocator from {sites}")
        }
        (ProofVerdict::Reachable, false) => format!(
            "not proved: the call can reach an allocator from {sites}, and the analysis stopped in {obstacles}"
        ),
        _ => format!("not proved: the analysis stopped in {obstacles}"),
    }
}

pub fn assumptions(entry: &EntryReport) -> impl Iterator<Item = String> {
    entry
        .proof
        .iter()
        .flat_map(|proof| &proof.assumptions)
        .map(|assumption| format!("the verdict assumes that {assumption}"))
}

/// `2 proved, 1 reachable`, for a report of the `prove` command.
pub fn totals(report: &Report) -> Option<String> {
    let count = |verdict| report.entries.iter().filter(|entry| entry.verdict == Some(verdict)).count();
    let counts = [ProofVerdict::Proved, ProofVerdict::Reachable, ProofVerdict::Unknown]
        .map(|verdict| (count(verdict), verdict.name()));
    let counts =
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
    counts
        .reduce(|all, next| format!("{all}, {next}"))
        .filter(|_| report.entries.iter().all(|entry| entry.verdict.is_some()))
}

/// What a verdict does and does not cover.
pub fn scope(report: &Report) -> Option<String> {
    let mut proofs = report.entries.iter().filter_map(|entry| entry.proof.as_ref()).peekable();
    proofs.peek()?;
    let panics = match proofs.all(|proof| proof.includes_panics) {
        true => "paths that end in a panic are included",
        false => {
            "paths that can only end in a panic or abort are left out (`prove --include-panics` follows them)"
        }
    };
    Some(format!("a proof covers the calling thread in this build and profile; {panics}"))
}
