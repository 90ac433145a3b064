//! `bisect`: the commit that changed an entry.

use super::args::{Bisect, Selection, Shared};
use super::{Exit, check, load};
use crate::compile::Scratch;
use crate::history::History;
use crate::history::bisect::{self, Bisector, Goal};
use crate::measure::Options;
use crate::render::{self, Format};
use crate::report::bisection::{Bisection, Outcome};
use crate::report::{EntryReport, Report, SCHEMA};
use crate::support::terminal::{self, BAD, Progress};
use crate::support::text::printable;
use anyhow::Result;
use std::time::Instant;

pub fn run(args: &Bisect, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let deadline = args.time_limit.and_then(|limit| Instant::now().checked_add(limit));
    let mut project = load::project(shared, &args.inline)?;
    let selected = load::selected(&project, &Selection::by_names(&args.names, &project.file))?;
    // A build has the entries that a filter leaves out too, for later runs. No run reuses a step's build.
    project.file.entries = selected.into_iter().cloned().collect();
    let entries = Vec::from_iter(&project.file.entries);
    let (repository, bad) = load::commit(&project, &args.bad)?;
    let good = args.good.as_deref().map(|revision| repository.resolve(revision)).transpose()?;
    if let Some(good) = &good {
        bisect::check_ends(&repository, good, &bad)?;
    }

    let scratch = Scratch::open(project.workspace.scratch()?, progress)?;
    // A sample of the stacks tells nothing of leaks, which a comparison needs.
    let options = Options { ignores_cache: args.no_cache, never_sample: true, ..shared.options() };
    let only_changed = args.names.is_empty() && entries.len() > 1;
    let bisector = Bisector {
        history: History::new(&project, &repository, &scratch, options, progress),
        entries,
        goal: Goal { find: args.find, metric: args.metric },
        first_parent: args.first_parent,
        deadline,
        progress,
        measured: Default::default(),
    };
    let bisection = bisector.run(good.as_deref(), &bad, only_changed)?;
    progress.clear();

    let saved = check::save(&bisection, shared);
    terminal::print(&match shared.format {
        Format::Human => render::bisection::human(&bisection, shared.detail()),
        Format::Json => render::json(&bisection)?,
        format => render::render(&as_report(&bisection), format, shared.detail())?,
    })?;
    if shared.format != Format::Human {
        list_errors(&bisection);
    }
    saved?;
    Ok(match bisection.entries.iter().map(|search| search.outcome).max() {
        Some(Outcome::Found) => Exit::Success,
        Some(Outcome::Error) => Exit::NotMeasured,
        Some(Outcome::Candidates | Outcome::TimeLimit | Outcome::NoChange) | None => Exit::Broken,
    })
}

/// Says a line about each search that ended in an error, for someone who has sent the result elsewhere.
fn list_errors(bisection: &Bisection) {
    for failed in bisection.entries.iter().filter(|search| search.outcome == Outcome::Error) {
        let cause = failed.message.as_deref().unwrap_or_default().replace('\n', "; ");
        terminal::say(&format!("{BAD}error{BAD:#}: {}", printable(&format!("`{}`: {cause}", failed.name))));
    }
}

/// A report with each entry at its own first bad commit, or else with what stood in the way.
fn as_report(bisection: &Bisection) -> Report {
    let mut entries = Vec::new();
    for search in &bisection.entries {
        if let Some(comparison) = &search.comparison {
            entries.extend(comparison.entries.iter().cloned());
        } else {
            let lines: Vec<_> = search.message.iter().chain(&search.candidates).cloned().collect();
            let message = Some(lines.join("\n"));
            entries.push(EntryReport { name: search.name.clone(), message, ..EntryReport::default() });
        }
    }
    let first = bisection.entries.iter().find_map(|search| search.comparison.clone()).unwrap_or_default();
    Report { schema: SCHEMA, entries, ..first }
}
