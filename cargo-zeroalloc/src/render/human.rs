//! The terminal format: a diagnostic for each entry that needs one, then a row for each.

use super::table::{self, Cell};
use super::text::{self, counted, printable, printable_lines, size};
use crate::report::{Code, EntryReport, Frame, Report, Site, Status};
use crate::sites::causes;
use crate::terminal::{BAD, CAUTION, FAINT, GOOD, STRONG};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::Style;
use std::collections::BTreeSet;

/// `check` shows this many sites of an entry.
const MOST_SITES: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct Detail {
    /// Leave out the rows of passing entries.
    pub quiet: bool,
    /// Show the standard library's frames.
    pub verbose: bool,
    /// Show every site with its stack, whatever the verdict.
    pub explain: bool,
}

pub fn report(report: &Report, detail: Detail) -> String {
    let mut blocks = Vec::new();
    let mut explained = BTreeSet::new();
    for entry in &report.entries {
        // A broken package gives each of its entries the same long message.
        if entry.message.as_ref().is_none_or(|message| explained.insert(message)) {
            let sharing = report
                .entries
                .iter()
                .filter(|other| entry.message.is_some() && other.message == entry.message)
                .count();
            blocks.extend(diagnostics(entry, sharing.saturating_sub(1), detail));
        }
    }
    blocks.push(format!("{}{}", rows(report, detail), summary(report)));
    blocks.join("\n\n") + "\n"
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Pass => GOOD,
        Status::Fail | Status::Error => BAD,
        Status::Skipped => CAUTION,
    }
}

fn diagnostics(entry: &EntryReport, sharing: usize, detail: Detail) -> Vec<String> {
    let (style, name) = (status_style(entry.status), printable(&entry.name));
    let label = match entry.status {
        Status::Error => "error",
        status => text::verdict(status),
    };
    let others = if sharing > 0 { format!(" (and {sharing} more)") } else { String::new() };
    let mut head: Vec<_> = text::reasons(entry)
        .iter()
        .map(|reason| {
            format!("{style}{label}{style:#} {STRONG}{name}{STRONG:#}{others}: {}", printable_lines(reason))
        })
        .collect();
    if head.is_empty() && detail.explain {
        head.push(format!(
            "{style}{label}{style:#} {STRONG}{name}{STRONG:#}: the budget is `{}`",
            entry.settings.budget
        ));
    }
    let note = |text: &str| format!("  {STRONG}note{STRONG:#}: {}", printable_lines(text));
    if head.is_empty() {
        let remarks = entry
            .slack
            .iter()
            .map(|slack| format!("{}; `cargo zeroalloc bless` tightens it", text::slack(slack)));
        let allowed = entry
            .allowed_sites
            .iter()
            .map(|site| format!("allowed: {} in {}", text::site_figures(site), site.function));
        let remarks: Vec<_> = remarks
            .chain(allowed.take(MOST_SITES))
            .chain(entry.notes.iter().cloned())
            .map(|remark| format!("{STRONG}note{STRONG:#} {name}: {}", printable_lines(&remark)))
            .collect();
        return if remarks.is_empty() || detail.quiet { Vec::new() } else { vec![remarks.join("\n")] };
    }
    if let Some(host) = &entry.host {
        head.extend(
            text::allocating_calls(host, entry.iterations)
                .map(|calls| format!("  calls that allocated: {calls}")),
        );
        if detail.explain {
            head.extend(
                host.peak_live_bytes
                    .filter(|&peak| peak > 0)
                    .map(|peak| format!("  peak live bytes in one call: {}", size(peak))),
            );
            if host.first_call_allocs > 0 && entry.first_call_sites.is_empty() {
                head.push(format!(
                    "  first call: {}, {}; `--first-call` explains it",
                    counted(host.first_call_allocs, "allocation"),
                    size(host.first_call_bytes)
                ));
            }
        }
    }
    head.extend(entry.notes.iter().map(|text| note(text)));
    let mut blocks = vec![head.join("\n")];
    let mut omitted = 0;
    for (sites, prefix) in
        [(&entry.sites, ""), (&entry.first_call_sites, "first call: "), (&entry.allowed_sites, "allowed: ")]
    {
        let shown = if detail.explain { sites.len() } else { sites.len().min(MOST_SITES) };
        blocks.extend(sites[..shown].iter().map(|site| site_diagnostic(site, prefix, detail)));
        omitted += sites.len() - shown;
    }
    if omitted > 0 {
        blocks.push(note(&format!(
            "{} not shown; `cargo zeroalloc explain` shows all",
            counted(omitted as u64, "smaller site")
        )));
    }
    blocks
}

fn site_diagnostic(site: &Site, prefix: &str, detail: Detail) -> String {
    let cause = causes::by_id(&site.cause);
    let title = printable(&format!("{prefix}{} in {}", text::site_figures(site), site.function));
    let level = Level::WARNING.with_name(Some(printable(&site.cause)));
    let mut group = Group::with_title(level.primary_title(title));
    let file = site.file.as_deref().map(printable);
    let source = site.source.as_ref().map(|line| line.replace("##[", "## ["));
    group = match (&source, file, site.line) {
        (Some(source), Some(file), Some(line)) => {
            let marked =
                AnnotationKind::Primary.span(marked_range(source, site.column)).label(cause.sentence);
            group.element(Snippet::source(source).path(file).line_start(line as usize).annotation(marked))
        }
        (_, Some(file), Some(line)) => {
            group.element(Origin::path(file).line(line as usize)).element(Level::NOTE.message(cause.sentence))
        }
        _ => group.element(Level::NOTE.message(cause.sentence)),
    };
    let mut notes: Vec<_> =
        site.library_call().map(|call| format!("allocated by {}", call.function)).into_iter().collect();
    notes.extend(site.caveat.clone());
    notes.extend(text::lifetime(site));
    let mut notes: Vec<_> = notes.iter().map(|note| printable(note)).collect();
    if detail.explain
        || detail.verbose
        || site.stack.get(site.frame).is_some_and(|frame| frame.code == Code::Dependency)
    {
        notes.push(call_chain(site, detail.verbose));
    }
    let group = group
        .elements(notes.into_iter().map(|note| Level::NOTE.message(note)))
        .element(Level::HELP.message(cause.remedy));
    Renderer::styled().render(&[group])
}

/// From the column to the end of that call, as far as one line shows.
pub fn marked_range(line: &str, column: Option<u32>) -> std::ops::Range<usize> {
    let indent = line.len() - line.trim_start().len();
    let Some((start, _)) =
        column.and_then(|column| line.char_indices().nth((column as usize).checked_sub(1)?))
    else {
        return indent..line.trim_end().len().max(indent);
    };
    let mut depth = 0;
    for (offset, character) in line[start..].char_indices() {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' if depth == 1 => return start..start + offset + 1,
            ')' | ']' | ';' | ',' | '"' | '\'' if depth == 0 && offset > 0 => return start..start + offset,
            ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    start..line.trim_end().len().max(start)
}

fn call_chain(site: &Site, verbose: bool) -> String {
    let first = if verbose { 0 } else { site.frame.saturating_sub(1) };
    let is_noise =
        |(index, frame): &(usize, &Frame)| !verbose && frame.code == Code::Std && *index > site.frame;
    let frames: Vec<_> = site.stack.iter().enumerate().skip(first).collect();
    let mut lines = vec!["stack, innermost first:".to_owned()];
    for run in frames.chunk_by(|a, b| is_noise(a) && is_noise(b) || a.1 == b.1) {
        let (frame, repeats) =
            (run[0].1, if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() });
        lines.push(match frame.place() {
            _ if is_noise(&run[0]) => {
                format!("  ... {} in the standard library", counted(run.len() as u64, "frame"))
            }
            Some(place) => text::inert(printable(&format!("  {} at {place}{repeats}", frame.function))),
            None => text::inert(printable(&format!("  {}{repeats}", frame.function))),
        });
    }
    lines.join("\n")
}

fn rows(report: &Report, detail: Detail) -> String {
    let builds = builds(report);
    let headings = ["", "entry", "allocs", "worst call", "bytes", "frees", "first call"];
    let mut rows = vec![headings.into_iter().map(|heading| Cell(heading.to_owned(), FAINT)).collect()];
    for entry in report.entries.iter().filter(|entry| !detail.quiet || entry.status != Status::Pass) {
        let mut row = vec![
            Cell(text::verdict(entry.status).to_owned(), status_style(entry.status)),
            printable(&entry.name).into(),
        ];
        let figures = entry.host.as_ref().map_or([(); 5].map(|()| "-".to_owned()), |host| {
            [
                host.allocs.total.to_string(),
                host.allocs.max.to_string(),
                size(host.bytes.total),
                host.frees.total.to_string(),
                host.first_call_allocs.to_string(),
            ]
        });
        row.extend(figures.map(Cell::from));
        let build = (builds.len() > 1 && entry.host.is_some()).then(|| printable(&text::build_of(entry)));
        let remarks =
            entry.settings.budget.is_none().then(|| "no budget".to_owned()).into_iter().chain(build);
        row.push(Cell(remarks.collect::<Vec<_>>().join(", "), FAINT));
        rows.push(row);
    }
    if rows.len() == 1 { String::new() } else { table::align(&rows, 2..headings.len()) + "\n" }
}

fn builds(report: &Report) -> BTreeSet<String> {
    report.entries.iter().filter(|entry| entry.host.is_some()).map(text::build_of).collect()
}

fn summary(report: &Report) -> String {
    let style = if report.count(Status::Fail) + report.count(Status::Error) > 0 { BAD } else { GOOD };
    let build = match &Vec::from_iter(builds(report))[..] {
        [only] => format!(" ({})", printable(only)),
        _ => String::new(),
    };
    format!("{style}{}{style:#}{build}", text::totals(report))
}
