//! The terminal format: a diagnostic for each entry that needs one, then a row for each.

use super::diagnostic::{Diagnostic, TestList, fold_matrices};
use super::overview::Overview;
use super::table::{self, Cell};
use super::{Detail, snippet, wording};
use crate::report::{Change, EntryReport, Report, Status, Timing};
use crate::support::terminal::{BAD, CAUTION, FAINT, GOOD, STRONG};
use crate::support::text::{duration, printable, printable_lines};
use annotate_snippets::Renderer;
use anstyle::Style;
use std::collections::{HashMap, HashSet};

pub fn report(report: &Report, detail: Detail) -> String {
    // A broken package gives each of its entries the same long message, which is shown once.
    let mut untold: HashMap<&String, usize> = HashMap::new();
    for message in report.entries.iter().filter_map(|entry| entry.message.as_ref()) {
        *untold.entry(message).or_default() += 1;
    }
    let (mut blocks, mut long_notes) = (Vec::new(), HashSet::new());
    for mut diagnostic in fold_matrices(report.entries.iter().map(|entry| Diagnostic::new(entry, detail))) {
        let entry = diagnostic.entry;
        diagnostic.notes.retain(|note| !note.contains('\n') || long_notes.insert(note.clone()));
        let sharing = match &entry.message {
            Some(message) if message.contains('\n') => untold.remove(message),
            _ => Some(1),
        };
        match sharing {
            _ if diagnostic.is_repeat => {}
            Some(sharing) => blocks.extend(entry_blocks(&diagnostic, sharing - 1, detail)),
            None => blocks.extend(asides(entry, &[])),
        }
        if let Some(timing) = &entry.timing
            && !detail.quiet
        {
            blocks.push(timings(entry, timing));
        }
    }
    blocks.push(summary(report, detail));
    blocks.join("\n\n") + "\n"
}

fn status_style(status: Status) -> Style {
    match status {
        Status::Pass => GOOD,
        Status::Fail | Status::Error => BAD,
        Status::Skipped => CAUTION,
    }
}

/// The warnings and these notes of an entry that has no other block, each with the entry's name.
fn asides(entry: &EntryReport, notes: &[String]) -> Option<String> {
    let name = printable(&entry.name);
    let line =
        |style: Style, label, text| format!("{style}{label}{style:#} {name}: {}", printable_lines(text));
    let warnings = entry.warnings.iter().map(|warning| line(CAUTION, "warning", warning));
    let lines: Vec<_> = warnings.chain(notes.iter().map(|note| line(STRONG, "note", note))).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// The paragraphs about one entry. `others` is how many more entries have its message.
fn entry_blocks(diagnostic: &Diagnostic<'_>, others: usize, detail: Detail) -> Vec<String> {
    let entry = diagnostic.entry;
    let (style, name) = (status_style(entry.status), printable(&entry.name));
    let mut reasons = diagnostic.reasons.clone();
    if reasons.is_empty() && detail.explain {
        reasons.push(format!("the budget is `{}`", entry.settings.budget));
    }
    if reasons.is_empty() {
        let notes = if detail.quiet { &[] } else { &diagnostic.notes[..] };
        return Vec::from_iter(asides(entry, notes));
    }
    let (style, label) = match entry.status {
        Status::Error if entry.verdict.is_none() => (style, "error"),
        Status::Pass if entry.change == Some(Change::Worse) => (CAUTION, "warning"),
        _ => (style, wording::verdict(entry)),
    };
    let others = if others > 0 { format!(" (and {others} more)") } else { String::new() };
    let reason = |text: &String| {
        format!("{style}{label}{style:#} {STRONG}{name}{STRONG:#}{others}: {}", printable_lines(text))
    };
    let note = |text: &String| format!("  {STRONG}note{STRONG:#}: {}", printable_lines(text));
    let warning = |text: &String| format!("  {CAUTION}warning{CAUTION:#}: {}", printable_lines(text));
    let fact = |text: &String| printable_lines(&format!("  {}", text.replace('\n', "\n  ")));
    let mut head: Vec<_> = reasons.iter().map(reason).collect();
    head.extend(entry.warnings.iter().map(warning));
    head.extend(diagnostic.facts.iter().map(fact));
    let test_lines = diagnostic.tests.iter().flat_map(TestList::lines);
    head.extend(test_lines.map(|line| format!("  {}", printable(&line))));
    head.extend(diagnostic.notes.iter().map(note));
    let sites = diagnostic.sites.iter().map(|site| snippet::block(site, detail, Renderer::styled()));
    std::iter::once(head.join("\n")).chain(sites).chain(diagnostic.omission().iter().map(note)).collect()
}

fn timings(entry: &EntryReport, timing: &Timing) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let histogram = &timing.histogram;
    let tallest = histogram.counts.iter().copied().max().unwrap_or(0).max(1);
    let bar = |&count: &u64| BARS[(8.0 * count as f64 / tallest as f64).ceil() as usize];
    let bars: String = histogram.counts.iter().map(bar).collect();
    let (from, to) = (duration(histogram.from_ns), duration(histogram.to_ns));
    let [figures, allocations, method] = wording::timing(entry, timing);
    let lines = [
        format!("{STRONG}time{STRONG:#} {STRONG}{}{STRONG:#}: {figures}", printable(&entry.name)),
        allocations,
        format!("{from} |{GOOD}{bars}{GOOD:#}| {to}"),
        format!("{FAINT}{method}{FAINT:#}"),
    ];
    lines.join("\n  ")
}

fn summary(report: &Report, detail: Detail) -> String {
    let overview = Overview::new(report);
    let headings = ["", "entry"].iter().chain(&overview.headings);
    let mut rows = vec![headings.map(|heading| Cell(heading.to_string(), FAINT)).collect()];
    for row in overview.rows.iter().filter(|row| !detail.quiet || row.entry.needs_attention()) {
        let verdict = Cell(wording::verdict(row.entry).to_owned(), status_style(row.entry.status));
        let cells = [verdict, printable(&row.entry.name).into()].into_iter();
        let figures = row.figures.iter().map(Cell::from);
        rows.push(cells.chain(figures).chain([Cell(printable(&row.remark), FAINT)]).collect());
    }
    let table = match rows.len() {
        1 => String::new(),
        _ => table::align(&rows, 2..2 + overview.headings.len()) + "\n",
    };
    let style = if report.count(Status::Fail) + report.count(Status::Error) > 0 { BAD } else { GOOD };
    let build = overview.build.map(|build| format!(" ({})", printable(&build))).unwrap_or_default();
    let sides: String = wording::preamble(report).iter().map(|line| printable(line) + "\n").collect();
    format!("{table}{sides}{style}{}{style:#}{build}", wording::totals(report))
}
