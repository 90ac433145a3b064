//! GitHub's Markdown: what needs attention first, and the rest folded away, within a size limit.

pub mod escape;

use super::diagnostic::{Diagnostic, SiteDiagnostic, TestList, fold_matrices};
use super::overview::{Overview, Row};
use super::{Detail, wording};
use crate::report::judge::{self, Verdict};
use crate::report::{Change, Code, EntryReport, Report, Site, Status};
use crate::support::text::{printable, url_path};
use escape::{block, cell, code, prose};

/// Bytes kept free for the lines that count what was left out.
const RESERVE: usize = 400;

#[derive(Default)]
pub struct Options {
    pub detail: Detail,
    /// The most bytes to write.
    pub limit: Option<usize>,
    /// A URL that a repository-relative path can follow.
    pub file_links: Option<String>,
}

/// The text so far. It takes whole pieces or none, so that no markup is ever left open.
struct Page {
    text: String,
}

impl Page {
    /// Adds pieces while the page stays under `limit`, and returns how many are left out.
    fn fill(&mut self, pieces: impl ExactSizeIterator<Item = String>, limit: usize) -> usize {
        let mut left = pieces.len();
        for piece in pieces {
            if self.text.len() + piece.len() > limit {
                break;
            }
            self.text += &piece;
            left -= 1;
        }
        left
    }

    fn table(&mut self, overview: &Overview<'_>, rows: &[&Row<'_>], limit: usize) {
        let headings = overview.headings.join(" | ");
        let rules = "--:|".repeat(overview.headings.len());
        let has_remarks = rows.iter().any(|row| !row.remark.is_empty());
        let (remark_heading, remark_rule) = if has_remarks { (" |", "---|") } else { ("", "") };
        self.text += &format!("| | entry | {headings} |{remark_heading}\n|---|---|{rules}{remark_rule}\n");
        let line = |row: &&Row<'_>| {
            let verdict = format!("{} {}", symbol(row.entry), wording::verdict(row.entry));
            let remark = has_remarks.then(|| cell(&prose(&row.remark)));
            let cells = [verdict, cell(&code(&row.entry.name))].into_iter();
            let cells: Vec<_> = cells.chain(row.figures.iter().cloned()).chain(remark).collect();
            format!("| {} |\n", cells.join(" | "))
        };
        let omitted = self.fill(rows.iter().map(line), limit);
        self.text += "\n";
        self.mention_omitted(omitted, "rows");
    }

    fn mention_omitted(&mut self, omitted: usize, what: &str) {
        if omitted > 0 {
            self.text +=
                &format!("Omitted for size: the {what} of {omitted} more. The JSON report has all.\n\n");
        }
    }
}

pub fn report(report: &Report, options: &Options) -> String {
    let report = &*report.with_problem_rows();
    let limit = options.limit.unwrap_or(usize::MAX).saturating_sub(RESERVE);
    let overview = Overview::new(report);
    let (mut notable, rest): (Vec<_>, Vec<_>) =
        overview.rows.iter().partition(|row| row.entry.needs_attention());
    notable.sort_by_key(|row| urgency(row.entry));

    let worst = match (judge::verdict(report), notable.first()) {
        (Verdict::Holds, Some(row)) if row.entry.is_concern() => "⚠️",
        (Verdict::Holds, _) => "✅",
        (Verdict::Broken, _) => "❌",
        (Verdict::NotMeasured, _) => "💥",
    };
    let mut page = Page { text: format!("### {worst} zeroalloc: {}\n\n", wording::totals(report)) };
    page.fill(wording::preamble(report).iter().map(|line| prose(line) + "\n\n"), limit / 8);
    if !notable.is_empty() {
        page.table(&overview, &notable, limit / 2);
    }
    // In a comparison, an unchanged entry has only its row.
    let mut told = notable.clone();
    if report.base.is_none() {
        told.extend(&rest);
    }
    let diagnostics = fold_matrices(told.iter().map(|row| Diagnostic::new(row.entry, options.detail)));
    let diagnostics = diagnostics.into_iter().filter(|diagnostic| !diagnostic.is_repeat);
    let sections: Vec<_> =
        diagnostics.filter_map(|diagnostic| section(&diagnostic, report, options)).collect();
    let omitted = page.fill(sections.into_iter(), limit - limit / 8);
    page.mention_omitted(omitted, "details");
    if notable.is_empty() && !rest.is_empty() && report.base.is_none() {
        page.table(&overview, &rest, limit - limit / 16);
    } else if !rest.is_empty() {
        let state = if report.base.is_some() { "unchanged" } else { "passing" };
        page.text += &format!("<details><summary>{} {state}</summary>\n\n", rest.len());
        page.table(&overview, &rest, limit - limit / 16);
        page.text += "</details>\n\n";
    }
    let about = overview.build.iter().chain([&report.provenance.toolchain]).filter(|part| !part.is_empty());
    let about: Vec<_> = about.map(|part| prose(part)).collect();
    page.fill([format!("<sub>{}</sub>\n", about.join(" · "))].into_iter(), limit);
    page.text
}

/// An entry's rank on the page. The lowest comes first.
fn urgency(entry: &EntryReport) -> u8 {
    match entry.status {
        Status::Fail => 0,
        Status::Error => 1,
        Status::Pass if entry.is_concern() => 2,
        Status::Skipped => 3,
        Status::Pass => 4,
    }
}

fn symbol(entry: &EntryReport) -> &'static str {
    match entry.status {
        _ if entry.change == Some(Change::Removed) => "🗑️",
        Status::Pass if entry.is_concern() => "⚠️",
        Status::Pass => "✅",
        Status::Fail => "❌",
        Status::Error => "💥",
        Status::Skipped => "⏭️",
    }
}

fn section(diagnostic: &Diagnostic<'_>, report: &Report, options: &Options) -> Option<String> {
    let mut text = String::new();
    let statements = diagnostic.statements();
    let (long, short): (Vec<_>, Vec<_>) = statements.iter().partition(|said| said.contains('\n'));
    for said in long {
        text += &format!("{}\n\n", block(said));
    }
    text.extend(short.iter().map(|said| format!("- {}\n", prose(said))));
    text.extend(diagnostic.tests.iter().map(test_items));
    text.extend(diagnostic.sites.iter().map(|site| site_item(site, report, options)));
    text.extend(diagnostic.omission().map(|said| format!("- {}\n", prose(&said))));
    let heading = format!("#### {} {}", symbol(diagnostic.entry), code(&diagnostic.entry.name));
    (!text.is_empty()).then(|| format!("{heading}\n\n{}\n\n", text.trim_end()))
}

fn test_items(list: &TestList<'_>) -> String {
    let mut text = format!("- {}\n", prose(&list.heading));
    for test in &list.tests {
        let target =
            if test.run.target.is_empty() { String::new() } else { format!(" ({})", code(&test.run.target)) };
        text += &format!("  - {}{target}: {}\n", code(&test.run.name), prose(&test.figures()));
    }
    text.extend(list.omission.iter().map(|omission| format!("  - {}\n", prose(omission))));
    if let Some(command) = list.command {
        // A block has a button that copies it, and room for a longer command than a span has.
        text += &format!("- {}:\n", list.command_label);
        text.extend(block(&printable(command)).lines().map(|line| format!("  {line}\n")));
    }
    text
}

fn site_item(diagnostic: &SiteDiagnostic<'_>, report: &Report, options: &Options) -> String {
    let site = diagnostic.site;
    let place = place(site, report, options).map(|place| place + ": ").unwrap_or_default();
    let mut text = format!("- {place}{} in {}\n", prose(&diagnostic.figures), diagnostic.functions(code));
    text.extend(site.source.iter().map(|line| format!("  - {}\n", code(line.trim()))));
    for advice in &diagnostic.advice {
        text += &format!("  - {}: {}\n", code(&advice.label), prose(&advice.reason_with_share()));
        text += &format!("  - **Remedy:** {}\n", prose(advice.help));
    }
    if let Some(callers) = diagnostic.callers(options.detail.explain) {
        text += &format!("  - {}:\n", prose(&callers.heading));
        text.extend(callers.lines.iter().map(|line| format!("    - {}\n", prose(line))));
    }
    let notes = if options.detail.explain { diagnostic.notes() } else { Vec::from_iter(diagnostic.births()) };
    text.extend(notes.iter().map(|note| format!("  - {}\n", prose(note))));
    text
}

/// The site's line in the repository, as a link if possible, or else as much as is known of where it is.
fn place(site: &Site, report: &Report, options: &Options) -> Option<String> {
    // Its caller's line would be taken for its own.
    let lacks_own_line =
        site.line.is_none() && site.stack.get(site.frame).is_some_and(|it| it.code == Code::Own);
    let place = report.locate(site).filter(|_| !lacks_own_line || site.file.is_none());
    Some(match (place, &options.file_links) {
        (Some(place), Some(links)) => {
            format!("[{}]({links}/{}#L{})", code(&place.to_string()), url_path(&place.file), place.line)
        }
        (Some(place), None) => code(&place.to_string()),
        (None, _) => code(&site.place()?),
    })
}
