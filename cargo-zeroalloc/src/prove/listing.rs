//! Turns the chains to an entry's findings into the sites and obstacles that its proof lists.

use super::analysis::Analysis;
use super::assumptions::Assumptions;
use super::call_graph::CallGraph;
use super::chains::{self, Chain};
use super::locks::LockUse;
use crate::report::causes::obstacles;
use crate::report::proof::Proof;
use crate::report::{EntryReport, Kind, Site};
use crate::sites::{ChainEnd, ChainSites};
use std::collections::{BTreeSet, HashSet};

/// The most sites, and the most obstacles, that a proof lists. The shortest chains are kept.
const MOST_LISTED: usize = 200;

/// Adds a site or an obstacle to the proof for each chain that says something new.
pub fn list_chains(
    graph: &CallGraph,
    analysis: &mut Analysis,
    sites: &mut ChainSites<'_>,
    assumptions: &Assumptions<'_>,
    run: &EntryReport,
    proof: &mut Proof,
) {
    let mut chains = chains::all(graph, analysis);
    // A line that takes a lock and releases it is listed for the taking.
    chains.sort_by_key(|chain| chain.finding.lock_use() == Some(LockUse::Release));
    let mut symbolised = HashSet::new();
    for chain in &chains {
        let Chain { addresses, finding } = chain;
        let list = if finding.is_obstacle() { &mut proof.obstacles } else { &mut proof.sites };
        if list.len() >= MOST_LISTED || !symbolised.insert(chain) {
            continue;
        }
        let mut site = sites.site(addresses, finding.foreign_function(), finding.chain_end());
        if list.iter().any(|listed| identity(listed) == identity(&site)) {
            continue;
        }
        if matches!(finding.chain_end(), ChainEnd::Allocation) {
            site = sites.advised(site);
        }
        if let Some(refusal) = addresses.iter().find_map(|address| assumptions.refused.get(address)) {
            site.caveat = Some(refusal.clone());
        }
        let pointer_note = chains::pointer_note(chain, graph, analysis);
        let narrower = sites.inner_call_of(&site).filter(|_| site.kind != Kind::Lock).map(|call| {
            format!("to vouch only for the dependency's own call, add `\"{}\"` to `trust`", call.pattern())
        });
        for note in [narrower.as_deref(), pointer_note.as_deref(), finding.note()].into_iter().flatten() {
            site.caveat = Some(site.caveat.map_or(note.to_owned(), |caveat| format!("{note}; {caveat}")));
        }
        site.trust = sites.call_of(&site).map(|call| call.pattern());
        if !finding.is_obstacle() {
            site.seen = was_seen(&site, run);
            // A run has more evidence for its advice.
            if let Some(ran) = run.sites.iter().find(|ran| identity(ran) == identity(&site)) {
                (site.reason, site.help) = (ran.reason.clone(), ran.help.clone());
            }
        }
        list.push(site);
    }
    proof.warmup_only = warmup_only(&proof.sites, run);
}

/// What makes a site news. One line may call several functions that are not read, and each needs its own `trust`.
fn identity(site: &Site) -> impl PartialEq {
    let foreign = site.stack.first().filter(|_| site.cause == obstacles::FOREIGN_FUNCTION.id);
    let subject = foreign.map(|frame| &frame.function).or(site.syscall.as_ref()).or(site.dropped.as_ref());
    (&site.file, site.line, site.column.filter(|_| site.kind != Kind::Lock), &site.cause, subject)
}

/// The lines of these sites that allocated in the warm-up alone. None is certain unless each allocation of
/// the measured calls has a stack.
fn warmup_only(sites: &[Site], run: &EntryReport) -> Vec<String> {
    let with_stack: u64 = run.sites.iter().filter(|ran| !ran.stack.is_empty()).map(|ran| ran.allocs).sum();
    if run.host.as_ref().is_none_or(|host| with_stack < host.allocs.total) {
        return Vec::new();
    }
    let seen = sites.iter().filter(|site| site.kind.is_on_host() && site.seen == Some(true));
    let mut places = BTreeSet::from_iter(seen.filter_map(Site::place));
    for measured in run.sites.iter().filter_map(Site::place) {
        places.remove(&measured);
    }
    Vec::from_iter(places)
}

/// Whether the run did on the site's line what the site can do. A run that failed, or that did not count
/// such things, says nothing.
fn was_seen(site: &Site, run: &EntryReport) -> Option<bool> {
    let host = run.host.as_ref()?;
    let is_here = |ran: &&Site| (&ran.file, ran.line) == (&site.file, site.line);
    // A lock's slow path may have lost the line that its fast path has.
    let may_be_here = |ran: &&Site| is_here(ran) || ran.line.is_none() && ran.function == site.function;
    let mut syscalls = run.syscall_sites.iter().filter(may_be_here);
    Some(match site.kind {
        Kind::Free => run.free_sites.iter().any(|ran| is_here(&ran)),
        Kind::Syscall | Kind::Lock if host.syscalls.is_none() => return None,
        Kind::Syscall => syscalls.any(|ran| site.syscall.is_none() || ran.syscall == site.syscall),
        // A condition variable is a lock to a proof, and a wait or a waking to a run.
        Kind::Lock => syscalls.any(|ran| matches!(ran.syscall.as_deref(), Some("futex" | "sched_yield"))),
        _ => run.sites.iter().chain(&run.first_call_sites).chain(&run.warmup_sites).any(|ran| is_here(&ran)),
    })
}

#[test]
fn a_site_is_seen_only_where_the_run_did_the_same_thing() {
    use crate::report::{Host, Spread};
    let site = |kind, line, syscall: Option<&str>| Site {
        kind,
        line: Some(line),
        syscall: syscall.map(str::to_owned),
        ..Site::default()
    };
    let mut run = EntryReport {
        host: Some(Host { syscalls: Some(Spread { total: 2, max: 2 }), ..Host::default() }),
        sites: vec![site(Kind::Rust, 1, None)],
        free_sites: vec![site(Kind::Free, 2, None)],
        syscall_sites: vec![site(Kind::Syscall, 3, Some("write")), site(Kind::Syscall, 4, Some("futex"))],
        ..EntryReport::default()
    };
    for (kind, syscall, seen_on) in [
        (Kind::Rust, None, &[1][..]),
        (Kind::Free, None, &[2]),
        (Kind::Syscall, Some("write"), &[3]),
        (Kind::Syscall, None, &[3, 4]),
        (Kind::Lock, None, &[4]),
    ] {
        for line in 1..=4 {
            assert_eq!(was_seen(&site(kind, line, syscall), &run), Some(seen_on.contains(&line)));
        }
    }
    run.host = Some(Host::default());
    assert_eq!(was_seen(&site(Kind::Lock, 4, None), &run), None);
}

#[test]
fn a_line_is_of_the_warm_up_alone_only_where_every_measured_allocation_is_elsewhere() {
    use crate::report::{Frame, Host, Spread};
    let site = |line, seen| Site {
        file: Some("lib.rs".to_owned()),
        line: Some(line),
        seen,
        allocs: 1,
        stack: vec![Frame::default()],
        ..Site::default()
    };
    let run = |total| EntryReport {
        host: Some(Host { allocs: Spread { total, max: 1 }, ..Host::default() }),
        sites: vec![site(2, None)],
        ..EntryReport::default()
    };
    let reachable = [site(1, Some(true)), site(2, Some(true)), site(3, Some(false))];
    assert_eq!(warmup_only(&reachable, &run(1)), ["lib.rs:1"]);
    assert_eq!(warmup_only(&reachable, &run(2)), [""; 0]);
}
