//! What is said about a proof.

use super::wording;
use crate::report::causes::obstacles;
use crate::report::proof::WrittenCall;
use crate::report::{EntryReport, Kind, Proof, ProofVerdict, Report, Site};
use crate::support::text::counted;

/// The most system calls or types that a title names.
const MOST_NAMED: usize = 8;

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
    wording::series(&Vec::from_iter(goals.into_iter().map(part)), usize::MAX)
}

/// What the sites of one line of a proof can do, and what the run showed of it. The function follows.
pub fn reachability(entry: &EntryReport, sites: &[&Site]) -> String {
    let clause = |outcome| {
        let alike = sites.iter().filter(|site| in_run(entry, site) == outcome);
        let names = alike.filter_map(|site| site.syscall.as_ref().or(site.dropped.as_ref()));
        let names = wording::distinct(names.map(|name| format!("`{name}`")));
        let series = wording::series(&names, MOST_NAMED);
        let subject = match (sites[0].kind, names.len()) {
            (Kind::Syscall, 1) => format!("{series} is "),
            (Kind::Syscall, 2..) => format!("{series} are "),
            (Kind::Free, 1) => format!("the drop of {series} is "),
            (Kind::Free, 2..) => format!("the drops of {series} are "),
            _ => String::new(),
        };
        format!("{subject}reachable{outcome}")
    };
    let outcomes = wording::distinct(sites.iter().map(|site| in_run(entry, site)));
    Vec::from_iter(outcomes.into_iter().map(clause)).join(" and ")
}

fn in_run(entry: &EntryReport, site: &Site) -> &'static str {
    match (site.seen, site.kind) {
        (Some(true), _) if entry.proof.as_ref().is_some_and(|proof| proof.ran_only_in_warmup(site)) => {
            ", and seen only in the warm-up,"
        }
        (Some(true), _) => ", and seen in the run,",
        // The run may well have been there.
        (Some(false), Kind::Lock) => ", but never contended in the run,",
        (Some(false), Kind::Free | Kind::Syscall) => ", but not seen in the run,",
        (Some(false), _) => ", but never run,",
        (None, _) => "",
    }
}

/// That the analysis stops at the obstacles of one line, and at which foreign functions.
pub fn stop(sites: &[&Site]) -> String {
    let foreign = sites.iter().filter(|site| site.cause == obstacles::FOREIGN_FUNCTION.id);
    let imports = foreign.filter_map(|site| site.stack.first());
    match &wording::distinct(imports.map(|import| format!("`{}`", import.function)))[..] {
        [] => "the analysis stops".to_owned(),
        // Each needs its own `trust`, so none is left out.
        imports => format!("the analysis stops at {}", wording::series(imports, usize::MAX)),
    }
}

/// How to accept the sites or obstacles of one line, unless the measured calls have shown that to be false.
pub fn way_to_trust(entry: &EntryReport, sites: &[&Site], is_obstacle: bool) -> Option<String> {
    let is_of_warmup =
        |site: &&Site| entry.proof.as_ref().is_some_and(|proof| proof.ran_only_in_warmup(site));
    let condition = match sites[0].kind {
        _ if is_obstacle => "if you know what this call does",
        _ if sites.iter().all(is_of_warmup) => "if it happens only while warming up",
        _ if sites.iter().any(|site| site.seen != Some(false)) => return None,
        Kind::Lock => "if no other thread can hold it at that time",
        _ => "if no input of yours makes it do that",
    };
    let patterns = wording::distinct(sites.iter().filter_map(|site| site.trust.as_ref()));
    if patterns.is_empty() {
        return (sites[0].cause == obstacles::DYNAMIC_CALL.id || sites[0].seen == Some(false))
            .then(|| format!("{condition}, name the function around it in `trust`"));
    }
    let quoted = entry
        .settings
        .trust
        .iter()
        .chain(patterns)
        .map(|pattern| serde_json::Value::from(&**pattern).to_string());
    Some(format!("{condition}, vouch for it alone with `trust = [{}]`", wording::distinct(quoted).join(", ")))
}

/// What an entry's proof rests on, and which calls of the run it could not be held against.
pub fn caveats(entry: &EntryReport) -> Vec<String> {
    let Some(proof) = &entry.proof else { return Vec::new() };
    let mut caveats: Vec<_> =
        proof.assumptions.iter().map(|assumption| format!("the verdict assumes that {assumption}")).collect();
    let vouched = |call: &WrittenCall| {
        let WrittenCall { function, callee, file, line } = call;
        format!(
            "the verdict assumes that `trust` covers the call of `{callee}` in `{function}`, at {file}:{line}"
        )
    };
    caveats.extend(proof.vouched_calls.iter().map(vouched));
    let unused =
        |pattern| format!("`{pattern}` in `trust` matches nothing that the call can reach, so it can go");
    caveats.extend(proof.unused_trust.iter().map(unused));
    if proof.instances > 1 {
        caveats
            .push(format!("the verdict covers {} compiled instances of the watched code", proof.instances));
    }
    caveats.extend(implementations(&proof.implementations));
    let lacks_warmup = entry.host.as_ref().is_some_and(|host| host.warmup_allocs.is_none());
    if proof.verdict == ProofVerdict::Proved && entry.settings.warmup > 1 && lacks_warmup {
        let caveat = "warm-up calls after the first were not counted, so the proof was not held against them";
        caveats.push(caveat.to_owned());
    }
    caveats
}

/// Names the functions that calls through pointers were followed to. Destructors are many, and come last.
fn implementations(functions: &[String]) -> Option<String> {
    const MOST_NAMED: usize = 12;
    let mut functions = Vec::from_iter(functions);
    functions.sort_by_key(|function| function.starts_with("core::ptr::drop_in_place"));
    let named = Vec::from_iter(functions.iter().take(MOST_NAMED).map(|function| format!("`{function}`")));
    let rest = match functions.len() - named.len() {
        0 => String::new(),
        more => format!(", and {more} more that `--format json` lists"),
    };
    let start = "the verdict covers these targets of calls through trait objects and function pointers";
    (!named.is_empty()).then(|| format!("{start}: {}{rest}", named.join(", ")))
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
