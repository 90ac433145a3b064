//! `bless`: measures, and writes the figures into the budgets.

use super::args::{Inline, Selection, Shared};
use super::{Exit, check, load};
use crate::measure::measure;
use crate::project::EntryFile;
use crate::render::{self, Format};
use crate::report::bless;
use crate::report::judge::{self, Verdict};
use crate::report::{Report, Status};
use crate::support::files;
use crate::support::terminal::{self, BAD, GOOD, Progress};
use crate::support::text::{counted, inert, printable};
use anyhow::{Result, anyhow, ensure};
use similar::ChangeTag;
use zeroalloc_config::{BudgetEdit, Limit};

pub fn run(selection: &Selection, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let project = load::project(shared, &Inline::default())?;
    let entries = shared.part_of(load::selected(&project, selection)?);
    let report = measure(&project, &entries, shared.options(), progress)?;
    progress.clear();
    check::save(&report, shared)?;

    let edits = bless::edits(&project.file.entries, &report.entries);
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
        changes = edits.iter().flat_map(describe).map(|line| inert(printable(&line)) + "\n").collect();
        changes += &diff(source.text(), &edited);
    }
    changes +=
        &format!("{} changed in {}\n", counted(edits.len() as u64, "budget"), printable(source.name()));

    for entry in report
        .entries
        .iter()
        .filter(|entry| entry.figure(Limit::Prove).is_some_and(|objections| objections > 0))
    {
        changes += &format!(
            "note: `{}` still fails, because no budget accepts a lost proof\n",
            printable(&entry.name)
        );
    }

    let refused = Report {
        entries: report
            .entries
            .iter()
            .filter(|entry| matches!(entry.status, Status::Error | Status::Skipped))
            .cloned()
            .collect(),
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
    if judge::verdict(&report) != Verdict::NotMeasured {
        return Ok(Exit::Success);
    }
    Err(anyhow!("entries in error keep their budgets, as do skipped ones; fix them, and run `bless` again"))
}

fn describe(BudgetEdit { entry, budget, device }: &BudgetEdit<'_>) -> impl Iterator<Item = String> {
    let on_host = (*budget != entry.budget).then(|| format!("{}: {} -> {budget}", entry.name, entry.budget));
    let on_device = entry.device.as_ref().zip(device.as_ref());
    on_host
        .into_iter()
        .chain(on_device.map(|(old, new)| format!("{}, on the device: {} -> {new}", entry.name, old.budget)))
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
