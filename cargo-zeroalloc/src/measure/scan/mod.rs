//! Runs a package's tests, benchmarks or program with every one of its functions watched.

mod call_graph;
mod choose;
mod filters;
mod pin;
mod run;
mod tallies;

pub use pin::{Pinned, pin};

use crate::compile::Scratch;
use crate::compile::functions::{Finder, Function};
use crate::compile::watching::{BuiltPrograms, ProgramBuild};
use crate::project::Draft;
use crate::report::SCHEMA;
use crate::report::scan::{CallFigures, Finding, ScanReport, ScannedFunction};
use crate::runner::programs::ProgramRunner;
use crate::suite::Suite;
use crate::support::files;
use crate::support::terminal::Progress;
use anyhow::{Context, Result};
use call_graph::CallGraph;
use filters::Filters;
use run::{Outcome, run_all};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;
use zeroalloc_config::Entry;

pub struct Scan {
    pub report: ScanReport,
    /// Every function that was watched, whatever the filters.
    functions: Vec<Scanned>,
    graph: CallGraph,
    /// Whether the program had no end of its own.
    was_stopped: bool,
}

/// A function that was watched, and what it did. Of `cfg` alternatives, the first stands for all.
struct Scanned {
    function: Function,
    figures: CallFigures,
    /// Whether the filters select it.
    is_selected: bool,
}

/// `filters` narrow what is reported, and not what is watched, so that all scans share one build.
pub fn scan(
    draft: &Draft,
    filters: &[String],
    timeout: Option<Duration>,
    progress: &Progress,
) -> Result<Scan> {
    let (project, stand_in) = (&draft.project, draft.stand_in());
    let workspace = &project.workspace;
    let entry = Entry { timeout: timeout.unwrap_or(stand_in.timeout), ..stand_in.clone() };
    let run = entry.run().context("a scan has no command to run")?;
    let package = project.package_of(&entry).map_err(|problem| draft.refuse(problem))?;
    let (settings, targets) = project.run_targets_of(&entry, run).map_err(|problem| draft.refuse(problem))?;
    let counter = project.counter_of(&entry, &settings).map_err(|problem| draft.refuse(problem))?;
    let survey = Finder::new(workspace).survey(package);
    let filters = Filters { words: filters, root: workspace.root() };
    filters.check(package, &survey).map_err(|problem| draft.refuse(problem))?;

    let scratch = Scratch::open(workspace.scratch()?, progress)?;
    let build = ProgramBuild {
        package,
        settings: &settings,
        counter,
        subcommand: run.subcommand,
        targets: &targets,
        functions: &survey.functions,
        needs_probe: false,
    };
    let BuiltPrograms { programs, packages, unwatched } = build.run(workspace, &scratch, progress)?;
    let suite = Suite {
        added_features: project.overrides.features.clone(),
        file: project.file.clone(),
        root: workspace.root().to_owned(),
        provenance: workspace.provenance(),
        packages,
        entries: BTreeMap::new(),
        mount: None,
    };
    let mut seen = BTreeSet::new();
    let distinct = survey.functions.iter().filter(|function| seen.insert(function.id));
    let (rejected, watched): (Vec<_>, Vec<_>) =
        distinct.partition(|function| unwatched.contains_key(&function.id));
    let folder = scratch.temporary().join("exchange");
    let runner = ProgramRunner {
        suite: &suite,
        entry: &entry,
        run,
        programs: &programs,
        folder: &folder,
        progress,
        seed: 0,
    };
    let outcome = run_all(&runner, &watched, counter);
    files::remove_folder(&folder)?;
    let Outcome { tallies, tests_run, noun, failures, warnings, was_stopped } = outcome?;

    let functions = watched.iter().zip(&tallies.figures).map(|(&function, &figures)| Scanned {
        is_selected: filters.select(&function.path, &function.file),
        function: function.clone(),
        figures,
    });
    let (functions, graph) = (Vec::from_iter(functions), tallies.graph);
    let report = ScanReport {
        schema: SCHEMA,
        tool: env!("CARGO_PKG_VERSION").to_owned(),
        provenance: suite.provenance,
        package: package.name.to_string(),
        run: run.to_string(),
        tests_run,
        noun,
        functions: rows(&functions, &graph, workspace.root()),
        unwatched: filters.unwatched(&survey, &rejected, &unwatched),
        failures,
        warnings: warnings.into_iter().collect(),
        written: Vec::new(),
    };
    Ok(Scan { report, functions, graph, was_stopped })
}

/// The selected functions. Those that allocate most come first, and of the clean ones those with most code.
fn rows(functions: &[Scanned], graph: &CallGraph, root: &Path) -> Vec<ScannedFunction> {
    let mut selected =
        Vec::from_iter(functions.iter().enumerate().filter(|(_, scanned)| scanned.is_selected));
    selected.sort_by_cached_key(|&(index, Scanned { function, figures, .. })| {
        let weight = match figures.finding() {
            Finding::Clean => choose::size(functions, graph.reach(index)) as u64,
            _ => figures.allocs,
        };
        (figures.finding(), Reverse(weight), &function.path)
    });
    let row = |(_, Scanned { function, figures, .. }): (usize, &Scanned)| ScannedFunction {
        function: function.path.clone(),
        file: files::relative(&function.file, root),
        line: *function.lines.start(),
        finding: figures.finding(),
        figures: *figures,
        warnings: function.warnings.clone(),
    };
    selected.into_iter().map(row).collect()
}
