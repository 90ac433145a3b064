//! The locks that an entry can reach, for a check that makes no proof. What is not understood is passed over.

use super::analysis::Analysis;
use super::assumptions::Assumptions;
use super::call_graph::CallGraph;
use super::chains;
use super::locks::LockUse;
use super::scope::Scope;
use super::twins::ParsedCrates;
use crate::binary::Images;
use crate::report::Site;
use crate::sites::{ChainSites, Globs, MeasuredEntry};
use anyhow::{Result, ensure};
use zeroalloc_config::Entry;

pub struct ReachableLock {
    pub site: Site,
    pub usage: LockUse,
}

/// The locks that the entry's windows in one binary can reach, but for those that its patterns cover.
pub fn reachable_locks(measured: MeasuredEntry<'_>, images: &mut Images) -> Result<Vec<ReachableLock>> {
    let image = images.image(&measured.binary_path());
    let windows = super::windows(measured, &image);
    let mut analysis = Analysis::new(image, measured.suite.packages.clone())?;
    ensure!(!windows.is_empty(), "the binary has no symbol for the measured code");

    let mut assumptions = Assumptions::of(measured, ParsedCrates::default(), images);
    let mut sites = ChainSites::new(measured, images);
    let mut locks = Vec::new();
    for window in windows {
        let scope = Scope { syscalls: true, ..Scope::ALLOCATIONS };
        let mut graph = CallGraph::build(window, &mut analysis, &mut assumptions, scope);
        graph.retain_findings(|finding| finding.lock_use().is_some());
        for chains::Chain { addresses, finding, .. } in chains::all(&graph, &mut analysis) {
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
