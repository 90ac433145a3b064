//! `bless`: measures, and writes the figures into the budgets.

mod remarks;
mod repeat;

use super::args::{Bless, Inline, Shared};
use super::origin::Origin;
use super::{Exit, check, load};
use crate::project::EntryFile;
use crate::render::{self, Format};
use crate::report::Report;
use crate::report::bless::{self, Measurements, Plan, Remark};
use crate::report::judge::{self, Verdict};
use crate::support::files;
use crate::support::terminal::{self, BAD, GOOD, Progress};
use crate::support::text::{counted, inert, printable};
use anyhow::{Result, anyhow, ensure};
use similar::ChangeTag;
use zeroalloc_config::{BudgetEdit, Limit};

pub fn run(args: &Bless, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let mut origin = Origin::Project(Box::new(load::project(shared, &Inline::default())?));
    let mut report = origin.measure_part(&args.selection, shared, shared.options(), progress)?;
    let Origin::Project(project) = &mut origin else { unreachable!("`bless` takes no archive") };
    // The first measurement has seen to `--rebuild`.
    project.workspace.flags.rebuild = false;
    let results = repeat::measure_again(project, &report.entries, shared.options(), progress)?;
    report.entries = results.iter().map(Measurements::report).cloned().collect();
    progress.clear();
    check::save(&report, shared)?;

    let file = origin.file();
    let headroom = args.headroom.unwrap_or_default();
    let Plan { edits, remarks } = bless::plan(&file.entries, &results, headroom);
    let mut changes = if edits.is_empty() { String::new() } else { write(file, &edits)? };
    let budgets = counted(edits.len() as u64, "budget");
    changes += &format!("{budgets} changed in {}\n", printable(file.source.name()));
    if !headroom.is_none() && !edits.is_empty() {
        changes += "note: headroom is slack, so `check` notes it, and `check --deny-slack` fails on it\n";
    }
    changes.extend(remarks.iter().map(remarks::describe));
    for entry in &report.entries {
        let name = printable(&entry.name);
        if entry.figure(Limit::Prove).is_some_and(|objections| objections > 0) {
            changes += &format!("note: `{name}` still fails, because no budget accepts a lost proof\n");
        }
        for warning in &entry.warnings {
            changes += &format!("warning: `{name}`: {}\n", printable(warning));
        }
    }
    if shared.format == Format::Human {
        terminal::print(&changes)?;
    } else {
        terminal::say(changes.trim_end());
        terminal::print(&render::render(&report, shared.format, shared.detail())?)?;
    }

    let exit = if remarks.iter().any(Remark::is_broken) { Exit::Broken } else { Exit::Success };
    let unmeasured: Vec<_> = report.entries.iter().filter(|entry| !entry.is_judged()).cloned().collect();
    if unmeasured.is_empty() {
        return Ok(exit);
    }
    let verdict = judge::verdict(&report);
    terminal::say(&render::human::report(&Report { entries: unmeasured, ..report }, shared.detail()));
    ensure!(
        verdict != Verdict::NotMeasured,
        "entries in error keep their budgets, as do skipped ones; fix them, and run `bless` again"
    );
    Ok(exit)
}

/// Writes the edits into the file. Returns lines that tell of them, and the diff.
fn write(file: &EntryFile, edits: &[BudgetEdit<'_>]) -> Result<String> {
    let source = &file.source;
    let edited =
        zeroalloc_config::with_budgets(source, edits).map_err(|problem| anyhow!(problem.render(source)))?;
    let is_unchanged = EntryFile::read(&file.path).is_ok_and(|now| now.source.text() == source.text());
    ensure!(
        is_unchanged,
        "{} was edited during the measurement, and is left as it is; run `bless` again",
        source.name()
    );
    files::replace(&file.path, source.encode_edit(&edited))?;
    let told: String = edits.iter().flat_map(describe).map(|line| inert(printable(&line)) + "\n").collect();
    Ok(format!("{told}  --> {}\n{}", printable(source.name()), diff(source.text(), &edited)))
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
