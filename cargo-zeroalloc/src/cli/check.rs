//! `check`, and the output that every measuring command shares.

use super::Exit;
use super::args::{Check, Shared};
use super::base::Base;
use super::work::Work;
use crate::measure::Options;
use crate::render::{self, Detail, Format};
use crate::report::{Demands, Report, Status, judge};
use crate::support::files;
use crate::support::terminal::{self, BAD, Progress};
use crate::support::text::printable;
use anyhow::Result;
use std::io::IsTerminal;

pub fn run(args: &Check, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let work = Work::load(shared, &args.input)?;
    let base = Base::choose(&work, args)?;
    let options = Options { ignores_cache: args.no_cache, ..shared.options() };
    let mut report = work.measure_part(&args.selection, shared, options, progress)?;
    if let Some(base) = base {
        base.compare(&mut report, &work, &args.selection, shared, options, progress)?;
    }
    report.demands =
        Demands { no_slack: args.deny_slack, no_increase: args.comparison.deny_increase, ..report.demands };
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

pub fn save(report: &impl serde::Serialize, shared: &Shared) -> Result<()> {
    shared.report.as_ref().map_or(Ok(()), |path| files::replace(path, render::json(report)?))
}

/// One line for each, for someone who has sent the report elsewhere.
fn list_errors(report: &Report) {
    for entry in
        report.entries.iter().filter(|entry| entry.status == Status::Error && entry.message.is_some())
    {
        let mut lines = entry.message.as_deref().unwrap_or_default().lines();
        let first = lines.next().unwrap_or_default();
        let place = lines
            .clone()
            .find_map(|line| line.trim().strip_prefix("--> "))
            .map(|place| format!(" ({place})"))
            .unwrap_or_default();
        let guess = lines
            .find_map(|line| line.find("did you mean").map(|start| format!("; {}", &line[start..])))
            .unwrap_or_default();
        terminal::say(&format!(
            "{BAD}error{BAD:#}: {}",
            printable(&format!("`{}` was not measured: {first}{place}{guess}", entry.name))
        ));
    }
}
