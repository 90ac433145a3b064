//! Finds every allocation that an entry's `call` can reach, in the call graph of the optimised harness
//! binary. Where the entry bans them, it finds the frees, locks and system calls too.

mod analysis;
mod assumptions;
mod call_graph;
mod chains;
mod definitions;
mod finding;
mod formatting;
mod kernel;
mod linked_allocators;
mod listing;
mod locks;
mod reachable_locks;
mod scope;
mod summaries;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
mod tests;
mod twins;

pub use locks::LockUse;
pub use reachable_locks::{ReachableLock, reachable_locks};
pub use scope::PanicPaths;

use crate::binary::{Arguments, Images};
use crate::report::causes::obstacles;
use crate::report::proof::{Proof, ProofVerdict};
use crate::report::{EntryReport, Site};
use crate::sites::{self, ChainSites, MeasuredEntry};
use crate::suite::generated;
use analysis::Analysis;
use anyhow::{Context, Result, bail, ensure};
use assumptions::Assumptions;
use call_graph::CallGraph;
use scope::Scope;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use twins::{ParsedCrates, Twins};
use zeroalloc_config::Call;

/// Proves entries, and keeps what it learns of each binary for that binary's other entries.
#[derive(Default)]
pub struct Prover {
    analyses: HashMap<PathBuf, Analysis>,
    crates: ParsedCrates,
}

impl Prover {
    /// `run` is the same entry's measurement, whose sites are the ones that were seen.
    pub fn prove(
        &mut self,
        measured: MeasuredEntry<'_>,
        run: &EntryReport,
        panic_paths: PanicPaths,
        images: &mut Images,
    ) -> Result<Proof> {
        require_readable(run.settings.target.as_deref().unwrap_or_default())?;
        let twins = Twins::new(measured, self.crates.clone());
        let analysis = self.analysis(measured, images)?;
        let windows = analysis.image.symbols().functions_named(&generated::window(measured.harness.number));
        let [window] = &windows[..] else {
            bail!("the binary has {} functions for this entry's call, and not one", windows.len())
        };

        let root = analysis.function(window.start, Arguments::default());
        let can_return = root.is_some_and(|root| root.termination.may_return());
        // Where every path ends in a panic, leaving those out would leave nothing.
        let panic_paths = if can_return { panic_paths } else { PanicPaths::Followed };
        let (allow, trust) = (&measured.entry.allow, &measured.entry.trust);
        let mut assumptions = Assumptions::new(allow, trust, Some(twins));
        let scope = Scope::of(measured.entry, panic_paths);
        let graph = CallGraph::build(window.start, analysis, &mut assumptions, scope);
        let chains = chains::all(&graph, analysis);

        let mut proof = Proof {
            verdict: verdict(&graph, can_return),
            includes_panics: panic_paths == PanicPaths::Followed,
            includes_frees: scope.frees,
            includes_syscalls: scope.syscalls,
            assumptions: assumptions.made.iter().map(ToString::to_string).collect(),
            ..Proof::default()
        };
        listing::list_chains(chains, ChainSites::new(measured, images), &assumptions, run, &mut proof);
        if !can_return {
            proof.obstacles.insert(0, never_returns(run));
        }
        Ok(proof)
    }

    /// The functions of linked allocators, such as `mi_malloc`, that the entry's `call` can reach other than
    /// through the global allocator. No counter sees those. A binary that cannot be read has none.
    pub fn linked_allocator_calls(
        &mut self,
        measured: MeasuredEntry<'_>,
        images: &mut Images,
    ) -> Vec<String> {
        if !linked_allocators::is_any_in(&images.image(&measured.binary_path())) {
            return Vec::new();
        }
        let twins = Twins::new(measured, self.crates.clone());
        let Ok(analysis) = self.analysis(measured, images) else { return Vec::new() };
        // `trust` is for proofs alone, and leaves nothing out of a run.
        let mut assumptions = Assumptions::new(&measured.entry.allow, &[], Some(twins));
        linked_allocators::reachable(&generated::window(measured.harness.number), analysis, &mut assumptions)
    }

    fn analysis(&mut self, measured: MeasuredEntry<'_>, images: &mut Images) -> Result<&mut Analysis> {
        match self.analyses.entry(measured.binary_path()) {
            Entry::Occupied(analysis) => Ok(analysis.into_mut()),
            Entry::Vacant(place) => {
                let analysis = Analysis::new(images.image(place.key()), measured.suite.packages.clone());
                Ok(place.insert(analysis.context("could not read the harness binary")?))
            }
        }
    }
}

/// Whether the optimiser deleted the entry's `call` whole, so that its run measured nothing.
pub fn is_call_deleted(measured: MeasuredEntry<'_>, images: &mut Images) -> bool {
    let arguments = match measured.entry.code().map(|code| &code.call) {
        Some(Call::Function { args, .. }) => args.len(),
        _ => 0,
    };
    let window = generated::window(measured.harness.number);
    images.image(&measured.binary_path()).is_call_deleted(&window, arguments)
}

/// Whether the machine code of binaries for this target can be analysed.
pub fn can_read(target: &str) -> bool {
    target.starts_with("x86_64-") && target.contains("-linux-") && !target.ends_with("x32")
}

fn require_readable(target: &str) -> Result<()> {
    ensure!(
        can_read(target),
        "`prove` reads only x86-64 Linux binaries, and this entry is built for {target}\n\
         help: prove it with `--target x86_64-unknown-linux-gnu`, on such a machine"
    );
    Ok(())
}

/// The verdict comes from the graph itself, so that nothing in the listing of sites can hide a finding.
fn verdict(graph: &CallGraph, can_return: bool) -> ProofVerdict {
    if graph.findings().any(|finding| !finding.is_obstacle()) {
        ProofVerdict::Reachable
    } else if graph.findings().next().is_some() || !can_return {
        ProofVerdict::Unknown
    } else {
        ProofVerdict::Proved
    }
}

fn never_returns(run: &EntryReport) -> Site {
    Site {
        file: Some(run.settings.file.clone()),
        line: Some(run.settings.line),
        function: sites::SNIPPET.to_owned(),
        ..Site::default()
    }
    .with_cause(&obstacles::NEVER_RETURNS)
}

#[test]
fn other_targets_are_refused_by_name() {
    for target in [
        "aarch64-unknown-linux-gnu",
        "x86_64-apple-darwin",
        "x86_64-pc-windows-msvc",
        "x86_64-unknown-linux-gnux32",
    ] {
        assert!(require_readable(target).unwrap_err().to_string().contains(target));
    }
    assert!(require_readable("x86_64-unknown-linux-musl").is_ok());
}
