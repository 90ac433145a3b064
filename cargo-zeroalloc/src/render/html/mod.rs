//! One self-contained page. It loads nothing, and its policy lets it load nothing.

mod charts;
mod matrix;

use super::diagnostic::{Diagnostic, Role, SiteDiagnostic, TestList, fold_matrices};
use super::flame::{self, Weight};
use super::overview::Overview;
use super::{Detail, snippet, watch, wording};
use crate::report::{Report, Status};
use crate::support::text::{printable, printable_lines};
use maud::{DOCTYPE, Markup, PreEscaped, html};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn page(report: &Report, detail: Detail) -> String {
    let overview = Overview::new(report);
    let diagnostics = fold_matrices(report.entries.iter().map(Diagnostic::whole));
    let about = overview.build.iter().chain([&report.provenance.toolchain]).map(|part| printable(part));
    let sections = |needs_attention| {
        html! {
            @for (index, diagnostic) in diagnostics.iter().enumerate() {
                @if has_section(diagnostic) && diagnostic.entry.needs_attention() == needs_attention {
                    section id={ "entry-" (index) } { (section(diagnostic, detail.verbose)) }
                }
            }
        }
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { "zeroalloc: " (wording::totals(report)) }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(flame::STYLE)) }
                script { (PreEscaped(flame::SCRIPT)) }
            }
            body {
                h1 { "zeroalloc: " (wording::totals(report)) }
                p.faint { (Vec::from_iter(about).join(" · ")) }
                @for line in wording::preamble(report) { p { (prose(&line)) } }
                (table(&overview, &diagnostics))
                (sections(true))
                (matrix::plots(report))
                (sections(false))
            }
        }
    };
    page.into_string() + "\n"
}

fn has_section(diagnostic: &Diagnostic<'_>) -> bool {
    !diagnostic.statements().is_empty() || !diagnostic.sites.is_empty() || diagnostic.entry.timing.is_some()
}

fn badge(diagnostic: &Diagnostic<'_>) -> Markup {
    let class = match diagnostic.entry.status {
        Status::Pass if !diagnostic.entry.warnings.is_empty() => "caution",
        Status::Pass => "good",
        Status::Fail | Status::Error => "bad",
        Status::Skipped => "caution",
    };
    html! { span.badge.(class) { (wording::verdict(diagnostic.entry)) } }
}

fn table(overview: &Overview<'_>, diagnostics: &[Diagnostic<'_>]) -> Markup {
    html! {
        div.scroll { table {
            thead {
                tr {
                    th {} th { "entry" }
                    @for heading in &overview.headings { th.figure { (heading) } }
                    th {}
                }
            }
            tbody {
                @for (index, (row, diagnostic)) in overview.rows.iter().zip(diagnostics).enumerate() {
                    @let name = html! { code { (printable(&row.entry.name)) } };
                    tr {
                        td { (badge(diagnostic)) }
                        td {
                            @if has_section(diagnostic) { a href={ "#entry-" (index) } { (name) } }
                            @else { (name) }
                        }
                        @for figure in &row.figures { td.figure { (figure) } }
                        td.faint { (prose(&row.remark)) }
                    }
                }
            }
        } }
    }
}

/// Our own wording, with what it quotes in backticks as code.
fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in printable(text).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn section(diagnostic: &Diagnostic<'_>, verbose: bool) -> Markup {
    let entry = diagnostic.entry;
    let with_role = |role| {
        let blocks = diagnostic.sites.iter().filter(move |block| block.role == role);
        blocks.flat_map(|block| block.sites.iter().copied())
    };
    let counted: Vec<_> = with_role(Role::Counted)
        .chain(with_role(Role::New))
        .filter(|site| site.kind.is_allocation())
        .collect();
    let in_warmup = with_role(Role::FirstCall).chain(with_role(Role::Warmup));
    let graphed = if counted.is_empty() { in_warmup.collect() } else { counted };
    html! {
        h2 { (badge(diagnostic)) " " code { (printable(&entry.name)) } }
        @for said in &diagnostic.statements() {
            @if said.contains('\n') { pre { (printable_lines(said)) } } @else { p { (prose(said)) } }
        }
        @if let Some(tests) = &diagnostic.tests { (test_list(tests)) }
        @if let Some(timing) = &entry.timing {
            @for line in wording::timing(entry, timing) { p { (line) } }
        }
        div.charts {
            @if let Some(timing) = &entry.timing { (charts::time_histogram(&timing.histogram)) }
            @if let Some(host) = entry.host.as_ref().filter(|host| !host.allocs_over_calls.is_empty()) {
                @let in_turn = watch::has_several_tests(entry).then(|| watch::test_noun(entry));
                (charts::over_calls(&host.allocs_over_calls, entry.measured_calls(), in_turn))
            }
        }
        @if !graphed.is_empty() {
            @for (weight, unit) in [(Weight::Count, "count"), (Weight::Bytes, "bytes")] {
                details open[weight == Weight::Count] {
                    summary { "Flame graph by " (unit) }
                    (flame::graph(&entry.name, &graphed, weight, verbose, html! {}))
                }
            }
        }
        @for site in &diagnostic.sites { (site_card(site, verbose)) }
    }
}

fn test_list(list: &TestList<'_>) -> Markup {
    const MOST_UNFOLDED: usize = 10;
    html! {
        details open[list.tests.len() <= MOST_UNFOLDED] {
            summary { (list.heading) }
            ul {
                @for test in &list.tests {
                    li {
                        code { (printable(&test.run.name)) } " "
                        span.faint { (printable(&test.run.target)) } ": " (test.figures())
                    }
                }
            }
        }
        @if let Some(command) = list.command { p { (list.command_label) ":" } pre { (printable(command)) } }
    }
}

fn site_card(diagnostic: &SiteDiagnostic<'_>, verbose: bool) -> Markup {
    let list = |items: &[String]| html! { ul { @for item in items { li { (prose(item)) } } } };
    let notes = diagnostic.notes();
    html! {
        article {
            h3 {
                @for cause in diagnostic.causes() { span.badge.caution { (printable(cause)) } " " }
                (prose(&diagnostic.title()))
            }
            @if let Some(place) = diagnostic.site.place() { p.faint { code { (printable(&place)) } } }
            (source(diagnostic))
            @for advice in &diagnostic.advice {
                p {
                    @if diagnostic.advice.len() > 1 { code { (printable(&advice.label)) } ": " }
                    (prose(&advice.reason_with_share())) " " strong { "Remedy: " } (prose(advice.help))
                }
            }
            @if !notes.is_empty() { (list(&notes)) }
            @if let Some(callers) = diagnostic.callers(true) {
                p { (prose(&callers.heading)) ":" }
                (list(&callers.lines))
            }
            @for stack in diagnostic.stacks(verbose) {
                details {
                    summary { "Stack" (stack.qualifier) }
                    pre { @for line in &stack.lines { (printable(line)) "\n" } }
                }
            }
        }
    }
}

/// The block's line among its neighbours, marked from its first site to its last.
fn source(diagnostic: &SiteDiagnostic<'_>) -> Markup {
    let site = diagnostic.site;
    let (Some(source), Some(line)) = (&site.source, site.line) else { return html! {} };
    let shown = |text: &str| printable(&text.replace('\t', "    "));
    let ranges = diagnostic.sites.iter().map(|site| snippet::marked_range(source, site.column));
    let marked = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
    let first = i64::from(line) - site.lines_before.len() as i64;
    let context = |first: i64, lines: &[String]| {
        html! { @for (number, text) in (first..).zip(lines) { span.number { (number) } (shown(text)) "\n" } }
    };
    html! {
        pre.source {
            (context(first, &site.lines_before))
            span.number { (line) }
            (shown(&source[..marked.start]))
            mark { (shown(&source[marked.clone()])) }
            (shown(&source[marked.end..])) "\n"
            (context(i64::from(line) + 1, &site.lines_after))
        }
    }
}
