//! `check`, and the output that every measuring command shares.

use super::Exit;
use super::args::{Check, Shared};
use super::base::BaseSource;
use super::origin::Origin;
use crate::measure::Options;
use crate::render::{self, Detail, Format, wording};
use crate::report::{Report, Status, judge};
use crate::support::files;
use crate::support::terminal::{self, BAD, Progress};
use crate::support::text::printable;
use anyhow::Result;
use std::io::IsTerminal;

pub fn run(args: &Check, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let origin = Origin::load(shared, &args.input)?;
    let base = BaseSource::choose(&origin, args)?;
    // A sample of the stacks tells nothing of leaks, which a comparison needs.
    let options = Options { ignores_cache: args.no_cache, never_sample: base.is_some(), ..shared.options() };
    let mut report = origin.measure_part(&args.selection, shared, options, progress)?;
    if let Some(base) = base {
        base.compare(&mut report, &origin, &args.selection, shared, options, progress)?;
    }
    report.demands.no_slack = args.deny_slack;
    report.demands.no_increase = args.comparison.deny_increase;
    report.demands.no_warnings = args.deny_warnings;
    judge::enforce(&mut report);
    progress.clear();
    publish(&report, shared, shared.detail())?;
    Ok(Exit::of(&report))
}

/// Prints the report and saves it. A failure of either does not cost the other.
pub fn publish(report: &Report, shared: &Shared, detail: Detail) -> Result<()> {
    let saved = save(report, shared);
    terminal::print(&render::render(report, shared.format, detail)?)?;
    if shared.format != Format::Human || !std::io::stdout().is_terminal() {
        list_errors(report);
    }
    saved
}

/// Writes the JSON to the file that `--report` names, if it names one.
pub fn save(report: &impl serde::Serialize, shared: &Shared) -> Result<()> {
    match &shared.report {
        Some(path) => files::replace(path, render::json(report)?),
        None => Ok(()),
    }
}

/// Says a line about each entry in error, for someone who has sent the report elsewhere.
fn list_errors(report: &Report) {
    for entry in report.with_problem_rows().entries.iter().filter(|entry| entry.status == Status::Error) {
        let Some(cause) = wording::brief_error(entry) else { continue };
        let line = format!("`{}` was not measured: {cause}", entry.name);
        terminal::say(&format!("{BAD}error{BAD:#}: {}", printable(&line)));
    }
}
