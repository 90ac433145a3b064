//! Finds every allocation that an entry's `call` can reach, in the call graph of the optimised harness
//! binary. Where the entry bans them, it finds the frees, locks and system calls too.

mod analysis;
mod assumptions;
mod call_graph;
mod chains;
mod confinement;
mod definitions;
mod finding;
mod formatting;
mod kernel;
mod linked_allocators;
mod listing;
mod locks;
mod pointees;
mod pointer_calls;
mod reachable_locks;
mod scope;
mod siblings;
mod signatures;
mod subject;
mod summaries;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
mod tests;
mod twins;
mod vouching;

pub use locks::LockUse;
pub use reachable_locks::{ReachableLock, reachable_locks};
pub use scope::PanicPaths;

use crate::binary::{Arguments, Image, Images};
use crate::report::causes::{Cause, obstacles};
use crate::report::proof::{Proof, ProofVerdict};
use crate::report::{EntryReport, Site};
use crate::sites::{self, ChainSites, MeasuredEntry};
use crate::suite::generated;
use analysis::Analysis;
use anyhow::{Context, Result, ensure};
use assumptions::Assumptions;
use call_graph::CallGraph;
use scope::Scope;
use signatures::Signatures;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use twins::{ParsedCrates, Twins};
use zeroalloc_config::Call;

/// Proves entries, and keeps what it learns of each binary for that binary's other entries.
#[derive(Default)]
pub struct Prover {
    analyses: HashMap<PathBuf, Analysis>,
    has_linked_allocator: HashMap<PathBuf, bool>,
    crates: ParsedCrates,
    /// What an earlier analysis read of source files, for the next one.
    signatures: Signatures,
}

impl Prover {
    /// Forgets the binaries so far, which are large.
    pub fn forget_binaries(&mut self) {
        self.crates = ParsedCrates::default();
        for (_, analysis) in self.analyses.drain() {
            self.signatures = analysis.signatures;
        }
    }

    /// Proves every window that the entry has in these binaries: a snippet's one, or one for each instance of
    /// a watched function. `run` is the same entry's measurement, whose sites are the ones that were seen.
    pub fn prove(
        &mut self,
        binaries: &[MeasuredEntry<'_>],
        run: &EntryReport,
        panic_paths: PanicPaths,
        images: &mut Images,
    ) -> Result<Proof> {
        require_readable(run.settings.target.as_deref().unwrap_or_default())?;
        let unused_trust = run.settings.trust.clone();
        let mut proof = Proof { verdict: ProofVerdict::Proved, unused_trust, ..Proof::default() };
        for &measured in binaries {
            self.add_binary(measured, run, panic_paths, images, &mut proof)?;
        }
        ensure!(proof.instances > 0, "no binary has a symbol for the measured code");
        proof.assumptions.sort();
        proof.assumptions.dedup();
        proof.vouched_calls.sort();
        proof.vouched_calls.dedup();
        Ok(proof)
    }

    fn add_binary(
        &mut self,
        measured: MeasuredEntry<'_>,
        run: &EntryReport,
        panic_paths: PanicPaths,
        images: &mut Images,
        proof: &mut Proof,
    ) -> Result<()> {
        let windows = windows(measured, &images.image(&measured.binary_path()));
        if windows.is_empty() {
            return Ok(());
        }
        let mut assumptions = Assumptions::of(measured, self.crates.clone(), images);
        let mut sites = ChainSites::new(measured, images);
        let analysis = self.analysis(measured, images)?;
        // Any part of its program may give a watched function a pointer.
        let program =
            analysis.entry_function(measured.harness.number).filter(|_| measured.watched().is_none());
        for window in windows {
            let root = analysis.function(window, Arguments::default());
            let can_return = root.is_some_and(|root| root.termination.may_return());
            // Where every path ends in a panic, leaving those out would leave nothing.
            let scope =
                Scope::of(measured.entry, if can_return { panic_paths } else { PanicPaths::Followed });
            let graph = CallGraph::build_within(program, window, analysis, &mut assumptions, scope);
            proof.implementations.extend(graph.implementations(analysis));
            proof.instances += 1;
            proof.verdict = proof.verdict.or_worse(verdict(&graph));
            proof.includes_panics |= scope.panic_paths == PanicPaths::Followed;
            (proof.includes_frees, proof.includes_syscalls) = (scope.frees, scope.syscalls);
            listing::list_chains(&graph, analysis, &mut sites, &assumptions, run, proof);
            if !can_return {
                stop_at_entry(&obstacles::NEVER_RETURNS, run, proof);
            }
        }
        if assumptions.trusted_at_top.iter().any(|function| subject::is_proved_function(function, measured)) {
            stop_at_entry(&obstacles::NOTHING_LEFT, run, proof);
        }
        proof.unused_trust.retain(|pattern| !assumptions.has_used(pattern, measured));
        proof.assumptions.extend(assumptions.made.iter().map(ToString::to_string));
        proof.vouched_calls.extend(assumptions.vouching.into_iter().flat_map(|vouching| vouching.vouched));
        Ok(())
    }

    /// The functions of linked allocators, such as `mi_malloc`, that the entry's `call` can reach other than
    /// through the global allocator. No counter sees those. A binary that cannot be read has none.
    pub fn linked_allocator_calls(
        &mut self,
        measured: MeasuredEntry<'_>,
        images: &mut Images,
    ) -> Vec<String> {
        let search = |binary: &PathBuf| linked_allocators::is_any_in(&images.image(binary));
        if !*self.has_linked_allocator.entry(measured.binary_path()).or_insert_with_key(search) {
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
                let analysis = place.insert(analysis.context("could not read the harness binary")?);
                analysis.signatures = std::mem::take(&mut self.signatures);
                Ok(analysis)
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

/// Where the entry's windows start in one binary.
fn windows(measured: MeasuredEntry<'_>, image: &Image) -> Vec<u64> {
    let numbers = match measured.watched() {
        Some(watched) => watched.functions.iter().map(|function| function.id as usize).collect(),
        None => vec![measured.harness.number],
    };
    let extents =
        numbers.into_iter().flat_map(|number| image.symbols().functions_named(&generated::window(number)));
    extents.map(|extent| extent.start).collect()
}

/// The verdict comes from the graph itself, so that nothing in the listing of sites can hide a finding.
fn verdict(graph: &CallGraph) -> ProofVerdict {
    if graph.findings().any(|finding| !finding.is_obstacle()) {
        ProofVerdict::Reachable
    } else if graph.findings().next().is_some() {
        ProofVerdict::Unknown
    } else {
        ProofVerdict::Proved
    }
}

/// Adds an obstacle that lies in the entry as a whole.
fn stop_at_entry(cause: &Cause, run: &EntryReport, proof: &mut Proof) {
    proof.verdict = proof.verdict.or_worse(ProofVerdict::Unknown);
    if proof.obstacles.iter().all(|obstacle| obstacle.cause != cause.id) {
        let function = run.settings.watch.as_deref().unwrap_or(sites::SNIPPET).to_owned();
        let (file, line) = (Some(run.settings.file.clone()), Some(run.settings.line));
        proof.obstacles.insert(0, Site { file, line, function, ..Site::default() }.with_cause(cause));
    }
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
