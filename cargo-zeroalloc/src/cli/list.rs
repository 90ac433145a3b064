//! `list`: the entries, without building anything.

use super::args::{Inline, Selection, Shared};
use super::{Exit, load};
use crate::render::{self, Format};
use crate::support::terminal;
use crate::support::text::{inert, printable};
use anyhow::{Result, bail};
use serde::Serialize;
use zeroalloc_config::{Budget, Driver};

#[derive(Serialize)]
struct Listing<'a> {
    schema: u32,
    entries: Vec<ListedEntry<'a>>,
}

#[derive(Serialize)]
struct ListedEntry<'a> {
    name: &'a str,
    package: Option<String>,
    line: u32,
    budget: &'a Budget,
    #[serde(skip_serializing_if = "Option::is_none")]
    watch: Option<&'a str>,
    /// The words after `cargo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
}

impl ListedEntry<'_> {
    /// The name alone, which a script can give back as a filter. `verbose` adds what is watched.
    fn line(&self, verbose: bool) -> String {
        let line = match (self.watch, &self.run) {
            (Some(function), Some(run)) if verbose => {
                format!("{}: `{function}` under `cargo {run}`", self.name)
            }
            (Some(function), None) if verbose => format!("{}: `{function}` under its `call`", self.name),
            _ => self.name.to_owned(),
        };
        inert(printable(&line)) + "\n"
    }
}

pub fn run(selection: &Selection, shared: &Shared) -> Result<Exit> {
    let project = load::project(shared, &Inline::default())?;
    let entries = shared.part_of(load::selected(&project, selection)?);
    let source = &project.file.source;
    let listed = entries.iter().map(|entry| ListedEntry {
        name: &entry.name,
        package: project.package_of(entry).ok().map(|package| package.name.to_string()),
        line: source.position(entry.span.start).line,
        budget: &entry.budget,
        watch: entry.watch.as_ref().map(|function| function.value.as_str()),
        run: entry.run().map(ToString::to_string),
    });
    terminal::print(&match shared.format {
        Format::Json => render::json(&Listing { schema: crate::report::SCHEMA, entries: listed.collect() })?,
        Format::Human => listed.map(|entry| entry.line(shared.verbose > 0)).collect(),
        _ => bail!("`list` has no report to render: its formats are `human` and `json`"),
    })?;
    let problems = entries.iter().filter_map(|entry| match &entry.driver {
        Ok(Driver::Snippets(_)) => project.subject_of(entry).err(),
        Ok(Driver::Run(run)) => project.run_targets_of(entry, run).err(),
        Err(problem) => Some(problem.clone()),
    });
    let mut problems: Vec<_> = problems.map(|problem| problem.render(source)).collect();
    // One fault under `[defaults]` or in a matrix reaches many entries.
    let mut seen = std::collections::HashSet::new();
    problems.retain(|problem| seen.insert(problem.clone()));
    if !problems.is_empty() {
        bail!(problems.join("\n\nerror: "));
    }
    Ok(Exit::Success)
}
