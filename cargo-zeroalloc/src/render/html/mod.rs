//! One self-contained page. It loads nothing, and its policy lets it load nothing.

mod charts;
mod matrix;

use super::account::{Account, Role, SiteAccount};
use super::flame::{self, Weight};
use super::overview::Overview;
use super::{Detail, human, wording};
use crate::report::{Kind, Report, Site, Status};
use crate::support::text::{printable, printable_lines};
use maud::{DOCTYPE, Markup, PreEscaped, html};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn page(report: &Report, detail: Detail) -> String {
    let overview = Overview::new(report);
    let accounts: Vec<_> = report.entries.iter().map(Account::whole).collect();
    let about = overview.build.iter().chain([&report.provenance.toolchain]).map(|part| printable(part));
    let sections = |needs_attention| {
        html! {
            @for (index, account) in accounts.iter().enumerate() {
                @if has_section(account) && account.entry.needs_attention() == needs_attention {
                    section id={ "entry-" (index) } { (section(account, detail.verbose)) }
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
                (table(&overview, &accounts))
                (sections(true))
                (matrix::plots(report))
                (sections(false))
            }
        }
    };
    page.into_string() + "\n"
}

fn has_section(account: &Account<'_>) -> bool {
    let said = account.reasons.len() + account.facts.len() + account.notes.len() + account.sites.len();
    said > 0 || account.entry.timing.is_some()
}

fn badge(account: &Account<'_>) -> Markup {
    let class = match account.entry.status {
        Status::Pass => "good",
        Status::Fail | Status::Error => "bad",
        Status::Skipped => "caution",
    };
    html! { span.badge.(class) { (wording::verdict(account.entry)) } }
}

fn table(overview: &Overview<'_>, accounts: &[Account<'_>]) -> Markup {
    html! {
        div.scroll { table {
            thead { tr { th {} th { "entry" } @for heading in &overview.headings { th.figure { (heading) } } th {} } }
            tbody {
                @for (index, (row, account)) in overview.rows.iter().zip(accounts).enumerate() {
                    @let name = html! { code { (printable(&row.entry.name)) } };
                    tr {
                        td { (badge(account)) }
                        td { @if has_section(account) { a href={ "#entry-" (index) } { (name) } } @else { (name) } }
                        @for figure in &row.figures { td.figure { (figure) } }
                        td.faint { (printable(&row.remark)) }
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

fn section(account: &Account<'_>, verbose: bool) -> Markup {
    let entry = account.entry;
    let with_role = |role| account.sites.iter().filter(move |site| site.role == role).map(|site| site.site);
    let counted: Vec<_> = with_role(Role::Counted)
        .chain(with_role(Role::New))
        .filter(|site| !matches!(site.kind, Kind::Copy | Kind::Sync))
        .collect();
    let graphed = if counted.is_empty() { with_role(Role::FirstCall).collect() } else { counted };
    html! {
        h2 { (badge(account)) " " code { (printable(&entry.name)) } }
        @for said in account.reasons.iter().chain(&account.facts).chain(&account.notes) {
            @if said.contains('\n') { pre { (printable_lines(said)) } } @else { p { (prose(said)) } }
        }
        @if let Some(timing) = &entry.timing {
            @for line in wording::timing(entry, timing) { p { (line) } }
        }
        div.charts {
            @if let Some(timing) = &entry.timing { (charts::time_histogram(&timing.histogram)) }
            @if let Some(host) = entry.host.as_ref().filter(|host| !host.allocs_over_calls.is_empty()) {
                (charts::over_calls(&host.allocs_over_calls, entry.iterations))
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
        @for site in &account.sites { (site_card(site, verbose)) }
    }
}

fn site_card(account: &SiteAccount<'_>, verbose: bool) -> Markup {
    let site = account.site;
    html! {
        article {
            h3 { span.badge.caution { (printable(&site.cause)) } " " (prose(&account.title())) }
            @if let Some(place) = site.place() { p.faint { code { (printable(&place)) } } }
            (snippet(site))
            p { (prose(account.cause.sentence)) " " strong { "Remedy: " } (prose(account.cause.remedy)) }
            @if !account.notes.is_empty() { ul { @for note in &account.notes { li { (prose(note)) } } } }
            details {
                summary { "Stack, innermost first" }
                pre { @for line in account.call_chain(verbose) { (printable(&line)) "\n" } }
            }
        }
    }
}

fn snippet(site: &Site) -> Markup {
    let (Some(source), Some(line)) = (&site.source, site.line) else { return html! {} };
    let shown = |text: &str| printable(&text.replace('\t', "    "));
    let marked = human::marked_range(source, site.column);
    let first = i64::from(line) - site.lines_before.len() as i64;
    html! {
        pre.source {
            @for (number, text) in (first..).zip(&site.lines_before) { span.number { (number) } (shown(text)) "\n" }
            span.number { (line) }
            (shown(&source[..marked.start])) mark { (shown(&source[marked.clone()])) } (shown(&source[marked.end..])) "\n"
            @for (number, text) in (i64::from(line) + 1..).zip(&site.lines_after) { span.number { (number) } (shown(text)) "\n" }
        }
    }
}
