//! The locks that an entry can reach, for a check that makes no proof. What is not understood is passed over.

use super::analysis::Analysis;
use super::assumptions::Assumptions;
use super::call_graph::CallGraph;
use super::chains;
use super::locks::LockUse;
use super::scope::Scope;
use super::twins::{ParsedCrates, Twins};
use crate::binary::Images;
use crate::report::Site;
use crate::sites::{self, ChainSites, Globs, MeasuredEntry};
use crate::suite::generated;
use anyhow::{Result, ensure};
use zeroalloc_config::Entry;

pub struct ReachableLock {
    pub site: Site,
    pub usage: LockUse,
}

/// The locks that the entry's windows in one binary can reach, but for those that its patterns cover.
pub fn reachable_locks(measured: MeasuredEntry<'_>, images: &mut Images) -> Result<Vec<ReachableLock>> {
    let image = images.image(&measured.binary_path());
    let numbers = match measured.watched() {
        Some(watched) => watched.functions.iter().map(|function| function.id as usize).collect(),
        None => vec![measured.harness.number],
    };
    let windows =
        numbers.into_iter().flat_map(|number| image.symbols().functions_named(&generated::window(number)));
    let windows = Vec::from_iter(windows);
    let mut analysis = Analysis::new(image, measured.suite.packages.clone())?;
    ensure!(!windows.is_empty(), "the binary has no symbol for the measured code");

    let (allow, trust) =
        (patterns(&measured.entry.allow, measured), patterns(&measured.entry.trust, measured));
    let mut assumptions =
        Assumptions::new(&allow, &trust, Some(Twins::new(measured, ParsedCrates::default())));
    let mut sites = ChainSites::new(measured, images);
    let mut locks = Vec::new();
    for window in windows {
        let scope = Scope { syscalls: true, ..Scope::ALLOCATIONS };
        let mut graph = CallGraph::build(window.start, &mut analysis, &mut assumptions, scope);
        graph.retain_findings(|finding| finding.lock_use().is_some());
        for chains::Chain { addresses, finding } in chains::all(&graph, &mut analysis) {
            let site = sites.site(&addresses, finding.foreign_function(), finding.chain_end());
            locks.extend(finding.lock_use().map(|usage| ReachableLock { site, usage }));
        }
    }
    // A site's name is the one that the user sees, and may not be its symbol's.
    let Entry { allow, allow_sites, trust, .. } = measured.entry;
    let accepted = Globs::new(&[&allow[..], allow_sites, trust].concat());
    locks.retain(|lock| !accepted.matches_function(&lock.site.function));
    Ok(locks)
}

/// The patterns as the machine code needs them. There, the body of a watched function is a closure.
fn patterns(written: &[String], measured: MeasuredEntry<'_>) -> Vec<String> {
    let mut patterns = written.to_vec();
    if measured.watched().is_some() {
        for pattern in written {
            for body in sites::WATCHED_BODY {
                // That of an `async fn` is a block within the closure.
                patterns.extend([format!("{pattern}{body}"), format!("{pattern}{body}{body}")]);
            }
        }
    }
    patterns
}
