//! `bless`: measures, and writes the figures into the budgets.

use super::args::{Inline, Selection, Shared};
use super::{Exit, check, load};
use crate::measure::{Depth, measure};
use crate::project::EntryFile;
use crate::render::text::{counted, inert, printable};
use crate::render::{self, Format};
use crate::report::{Report, Status};
use crate::terminal::{self, BAD, GOOD, Progress};
use crate::{bless, files};
use anyhow::{Result, anyhow, ensure};
use similar::ChangeTag;
use zeroalloc_config::BudgetEdit;

pub fn run(selection: &Selection, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let project = load::project(shared, &Inline::default())?;
    let entries = load::selected(&project, selection)?;
    let report = measure(&project, &entries, Depth::default(), progress)?;
    progress.clear();
    check::save(&report, shared)?;

    let measured = entries.iter().zip(&report.entries).filter(|(_, result)| result.status != Status::Error);
    let edits: Vec<_> = measured
        .filter_map(|(entry, result)| {
            Some(BudgetEdit {
                entry,
                budget: bless::tightest(&entry.budget, result.host.as_ref()?, result.iterations),
            })
        })
        .filter(|edit| edit.budget != edit.entry.budget)
        .collect();
    let source = &project.file.source;
    let mut changes = String::new();
    if !edits.is_empty() {
        let edited = zeroalloc_config::with_budgets(source, &edits)
            .map_err(|problem| anyhow!(problem.render(source)))?;
        let is_unchanged =
            EntryFile::read(&project.file.path).is_ok_and(|now| now.source.text() == source.text());
        ensure!(
            is_unchanged,
            "{} was edited during the measurement, and is left as it is; run `bless` again",
            source.name()
        );
        files::replace(&project.file.path, source.encode_edit(&edited))?;
        changes = edits
            .iter()
            .map(|edit| {
                inert(printable(&format!("{}: {} -> {}", edit.entry.name, edit.entry.budget, edit.budget)))
                    + "\n"
            })
            .collect();
        changes += &diff(source.text(), &edited);
    }
    changes +=
        &format!("{} changed in {}\n", counted(edits.len() as u64, "budget"), printable(source.name()));

    let refused = Report {
        entries: report.entries.iter().filter(|entry| entry.status == Status::Error).cloned().collect(),
        ..report.clone()
    };
    if shared.format == Format::Human {
        terminal::print(&changes)?;
    } else {
        terminal::say(changes.trim_end());
        terminal::print(&render::render(&report, shared.format, shared.detail())?)?;
    }
    if refused.entries.is_empty() {
        return Ok(Exit::Success);
    }
    terminal::say(&render::human::report(&refused, shared.detail()));
    Err(anyhow!("entries in error keep their budgets; fix them, and run `bless` again"))
}

fn diff(before: &str, after: &str) -> String {
    let lines = similar::TextDiff::from_lines(before, after);
    let changed = lines.iter_all_changes().filter_map(|change| match change.tag() {
        ChangeTag::Delete => Some((BAD, '-', change.old_index()?, change)),
        ChangeTag::Insert => Some((GOOD, '+', change.new_index()?, change)),
        ChangeTag::Equal => None,
    });
    changed
        .map(|(style, sign, index, change)| {
            format!("{:>5} {style}{sign} {}{style:#}\n", index + 1, printable(change.value().trim_end()))
        })
        .collect()
}
