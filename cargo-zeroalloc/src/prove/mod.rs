//! Every allocation that an entry's `call` can reach, read from the optimised harness binary.

mod chains;
mod formatting;
mod graph;
mod known;
mod program;

use crate::binary::Binary;
use crate::report::causes::obstacles;
use crate::report::proof::{Proof, ProofVerdict};
use crate::report::{EntryReport, Site};
use crate::runner::Runner;
use crate::sites::{self, Globs, Symbols, Unrun};
use crate::suite::generated;
use anyhow::{Context, Result, ensure};
use chains::Chain;
use graph::{Finding, Graph, Obstacle, Rules, To, Walk};
use program::{Fate, Program};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// The shortest chains are kept.
const MOST_LISTED: usize = 200;

/// Each binary is read once, however many entries it has.
#[derive(Default)]
pub struct Programs(HashMap<PathBuf, Program>);

/// `run` is the same entry's measurement, whose sites are the ones that were seen.
pub fn prove(
    runner: &Runner<'_>,
    run: &EntryReport,
    includes_panics: bool,
    programs: &mut Programs,
    symbols: &mut Symbols,
) -> Result<Proof> {
    require_readable(run.settings.target.as_deref().unwrap_or_default())?;
    let path = runner.binary();
    if !programs.0.contains_key(&path) {
        let binary = Binary::read(&path).context("could not read the harness binary")?;
        programs
            .0
            .insert(path.clone(), Program::new(binary, symbols.image(&path), runner.suite.packages.clone()));
    }
    let program = programs.0.get_mut(&path).context("the binary was not read")?;
    let roots = program.image.functions_named(&generated::window(runner.harness.number));
    let [root] = roots[..] else {
        anyhow::bail!("the binary has {} functions for this entry's call, and not one", roots.len())
    };

    let can_return =
        program.function(root, Default::default()).is_some_and(|function| function.fate == Fate::MayReturn);
    let (allow, trust) = (Globs::new(&runner.entry.allow), Globs::new(&runner.entry.trust));
    let rules = Rules { allow, trust, includes_panics: includes_panics || !can_return };
    let graph = Walk::from(root, program, &rules);
    let chains =
        chains::all(&graph, |address| program.frames(address).iter().map(|frame| frame.code).collect());

    let mut proof = Proof {
        verdict: verdict(&graph, can_return),
        includes_panics: rules.includes_panics,
        assumptions: graph
            .assumptions
            .iter()
            .map(|(key, function)| format!("`{key}` covers `{function}`"))
            .collect(),
        ..Proof::default()
    };
    describe(chains, &mut Unrun::new(runner), run, symbols, &mut proof);
    if !can_return {
        let (file, line) = (Some(run.settings.file.clone()), Some(run.settings.line));
        let (function, cause) = (sites::SNIPPET.to_owned(), obstacles::NEVER_RETURNS.id.to_owned());
        proof.obstacles.insert(0, Site { file, line, function, cause, ..Site::default() });
    }
    Ok(proof)
}

fn require_readable(target: &str) -> Result<()> {
    ensure!(
        target.starts_with("x86_64-") && target.contains("-linux-") && !target.ends_with("x32"),
        "`prove` reads only x86-64 Linux binaries, and this entry is built for {target}\nhelp: prove it with `--target x86_64-unknown-linux-gnu`, on such a machine"
    );
    Ok(())
}

/// From the graph itself, so that nothing in the wording of sites can turn a finding into a proof.
fn verdict(graph: &Graph, can_return: bool) -> ProofVerdict {
    let findings = || {
        graph
            .edges
            .iter()
            .flatten()
            .filter_map(|edge| if let To::Finding(finding) = &edge.to { Some(finding) } else { None })
    };
    if findings().any(|finding| !matches!(finding, Finding::Obstacle(_))) {
        ProofVerdict::Reachable
    } else if findings().next().is_some() || !can_return {
        ProofVerdict::Unknown
    } else {
        ProofVerdict::Proved
    }
}

fn describe(
    chains: Vec<Chain>,
    unrun: &mut Unrun<'_>,
    run: &EntryReport,
    symbols: &mut Symbols,
    proof: &mut Proof,
) {
    let seen: HashSet<_> =
        run.sites.iter().chain(&run.first_call_sites).map(|site| (&site.file, site.line)).collect();
    let (mut described, mut listed) = (HashSet::new(), HashSet::new());
    for Chain { addresses, finding } in chains {
        let list =
            if matches!(finding, Finding::Obstacle(_)) { &mut proof.obstacles } else { &mut proof.sites };
        if list.len() >= MOST_LISTED || !described.insert((addresses.clone(), finding.clone())) {
            continue;
        }
        let (foreign, cause) = match &finding {
            Finding::Allocation(in_c) => (in_c.as_ref(), None),
            Finding::Panic => (None, Some(&obstacles::PANIC)),
            Finding::Obstacle(Obstacle::DynamicCall) => (None, Some(&obstacles::DYNAMIC_CALL)),
            Finding::Obstacle(Obstacle::ForeignFunction { name }) => {
                (Some(name), Some(&obstacles::FOREIGN_FUNCTION))
            }
            Finding::Obstacle(Obstacle::SystemCall) => (None, Some(&obstacles::SYSTEM_CALL)),
            Finding::Obstacle(Obstacle::CaughtPanic) => (None, Some(&obstacles::CAUGHT_PANIC)),
            Finding::Obstacle(Obstacle::UnreadableCode) => (None, Some(&obstacles::UNREADABLE_CODE)),
        };
        let mut site = unrun.site(&addresses, foreign.map(String::as_str), symbols);
        site.cause = cause.map_or(site.cause, |cause| cause.id.to_owned());
        // A run that failed says nothing about what it reached.
        let was_run = run.host.is_some() && !matches!(finding, Finding::Obstacle(_));
        site.seen = was_run.then(|| seen.contains(&(&site.file, site.line)));
        if listed.insert((
            site.place(),
            site.column,
            site.cause.clone(),
            foreign.filter(|_| cause.is_some()).cloned(),
        )) {
            list.push(site);
        }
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
