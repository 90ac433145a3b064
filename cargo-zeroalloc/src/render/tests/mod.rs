//! Snapshots of every format. After a deliberate change, `INSTA_UPDATE=always` rewrites them.

mod blocks;
mod matrices;
mod reports;
mod saved;
mod watched;

use super::flame::{self, Weight};
use super::{Detail, Format, bisection, json, render};
use crate::report::Report;
use anstream::adapter::strip_str;
use clap::ValueEnum;

const EXPLAIN: Detail = Detail { quiet: false, verbose: false, explain: true };

fn assert_snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Markup with an element to a line, and without the style sheets and scripts that are copied into it.
fn outline(markup: &str) -> String {
    let assets = [flame::STYLE, flame::SCRIPT, include_str!("../html/page.css")];
    assets.iter().fold(markup.to_owned(), |markup, asset| markup.replace(asset, "…")).replace("><", ">\n<")
}

fn shown(report: &Report, format: Format, detail: Detail) -> String {
    let text = render(report, format, detail).unwrap();
    match format {
        Format::Human => strip_str(&text).to_string(),
        Format::Html => outline(&text),
        _ => text,
    }
}

fn assert_formats(name: &str, report: &Report, formats: &[Format]) {
    for &format in formats {
        let name = format!("{name}-{}", format.to_possible_value().unwrap().get_name());
        assert_snapshot(&name, &shown(report, format, Detail::default()));
    }
}

#[test]
fn a_check() {
    assert_formats("check", &reports::checked(), Format::value_variants());
}

#[test]
fn a_check_in_colour_and_quiet() {
    let quiet = Detail { quiet: true, ..Detail::default() };
    let coloured = render(&reports::checked(), Format::Human, quiet).unwrap();
    assert_snapshot("check-colour", &coloured.replace('\u{1b}', "␛"));
}

#[test]
fn a_comparison() {
    use Format::{Github, Html, Human, Junit, Markdown, Sarif};
    assert_formats("comparison", &reports::compared(), &[Human, Markdown, Html, Junit, Sarif, Github]);
}

#[test]
fn caveats() {
    use Format::{Github, Human, Junit, Markdown, Sarif};
    assert_formats("caveats", &reports::with_caveats(), &[Human, Markdown, Junit, Sarif, Github]);
}

#[test]
fn every_format_tells_what_a_pass_leaves_out() {
    let report = reports::with_caveats();
    for &format in Format::value_variants().iter().filter(|&&format| format != Format::Json) {
        let text = shown(&report, format, Detail::default());
        let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        assert!(has_any(&["a thread was still busy"]), "{text}");
        assert!(has_any(&["4 allowed sites", "400 allocations at 4 sites"]), "{text}");
        assert!(has_any(&["new allowed site"]) && has_any(&["log::write_4"]), "{text}");
        assert!(has_any(&["warm-up calls after the first made 2 allocations"]), "{text}");
    }
    let quiet = Detail { quiet: true, ..Detail::default() };
    assert!(shown(&report, Format::Human, quiet).contains("warning warned: a thread was still busy"));
}

#[test]
fn allowed_sites_past_the_named_ones_are_counted() {
    let mut report = reports::checked();
    report.entries.retain(|entry| entry.name == "allows");
    let sites = &mut report.entries[0].allowed_sites;
    sites.resize(23, sites[0].clone());
    let text = shown(&report, Format::Human, Detail::default());
    let notes = Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("note allows: allowed: ")));
    assert_eq!(
        notes,
        [
            "1900 allocations, 15200 B (8 B each) in `log::write_1` at src/lib.rs:1",
            "100 allocations, 800 B (8 B each) in `log::write_2` at src/lib.rs:2",
            "100 allocations, 800 B (8 B each) in `log::write_3` at src/lib.rs:3",
            "200 allocations at 2 more sites; `cargo zeroalloc explain` shows all",
        ]
    );
}

#[test]
fn a_merge_with_a_gap_is_an_error_in_every_format() {
    let mut half = reports::timed();
    half.partition = Some(crate::report::Part { index: 1, count: 2, selection: String::new() });
    let merged = crate::report::merge::merge(vec![half]);
    for &format in Format::value_variants() {
        let text = shown(&merged, format, Detail::default());
        assert!(text.contains("partition 2/2") && text.contains("this part is missing"), "{text}");
    }
}

#[test]
fn an_error_in_one_line_has_its_place_and_the_name_that_was_meant() {
    let report = reports::checked();
    let misspelt = report.entries.iter().find(|entry| entry.name == "misspelt").unwrap();
    assert_eq!(
        super::wording::brief_error(misspelt).unwrap(),
        "cannot find function `stepp` [E0425] (zeroalloc.toml:9:14); did you mean `step`?"
    );
}

#[test]
fn device_figures() {
    assert_formats("device", &reports::on_device(), &[Format::Human, Format::Markdown, Format::Github]);
}

#[test]
fn timings() {
    assert_formats("timing", &reports::timed(), &[Format::Human, Format::Markdown, Format::Html]);
}

#[test]
fn proofs() {
    assert_formats("proof", &reports::proved(), &[Format::Human, Format::Markdown, Format::Github]);
}

#[test]
fn explanations() {
    assert_snapshot("explain-host", &shown(&reports::checked(), Format::Human, EXPLAIN));
    assert_snapshot("explain-device", &shown(&reports::on_device(), Format::Human, EXPLAIN));
}

#[test]
fn flame_graphs() {
    let report = reports::checked();
    let sites: Vec<_> = report.entries.iter().flat_map(|entry| &entry.sites).collect();
    assert_snapshot("flame-folded", &flame::folded(&sites, Weight::Bytes, true));
    assert_snapshot("flame-svg", &outline(&flame::document("all", &sites, Weight::Count, false)));
}

#[test]
fn a_bisection() {
    let mut found = reports::bisected();
    assert_snapshot("bisection-human", &strip_str(&bisection::human(&found, Detail::default())).to_string());
    // A report's own JSON has its snapshot.
    found.entries[0].comparison = None;
    assert_snapshot("bisection-json", &json(&found).unwrap());
}

#[test]
fn a_bisection_cuts_a_long_diff_and_ends_with_its_answer() {
    let mut found = reports::bisected();
    found.entries.truncate(1);
    found.entries[0].diff = Some("+added\n".repeat(100));
    let shown = |detail| strip_str(&bisection::human(&found, detail)).to_string();
    let ending = format!(
        "+added\n… and 70 more lines; `-v` shows all\n\n\
         regresses: {} is the first commit that breaks the budget\n  Box the state\n",
        reports::HEAD
    );
    assert!(shown(Detail::default()).ends_with(&ending), "{}", shown(Detail::default()));
    assert_eq!(shown(Detail { verbose: true, ..Detail::default() }).matches("+added").count(), 100);
}

#[test]
fn every_table_has_one_unit_in_a_column() {
    let mut report = reports::timed();
    report.entries[1].host.as_mut().unwrap().bytes.total = 3 << 20;
    for format in [Format::Human, Format::Markdown, Format::Html] {
        let text = shown(&report, format, Detail::default());
        assert!(text.contains("3,145,728 B") && text.contains("1200 ns"), "{text}");
    }
}
