//! JUnit XML: a test case for each entry.

use super::diagnostic::{Diagnostic, TestList};
use super::overview::{Overview, Row};
use super::{Detail, snippet, wording};
use crate::report::{Report, Status};
use crate::support::text::{printable, printable_lines};
use annotate_snippets::Renderer;
use anyhow::Result;
use quick_junit::{NonSuccessKind, Property, TestCase, TestCaseStatus, TestSuite};

pub fn report(report: &Report, detail: Detail) -> Result<String> {
    let overview = Overview::new(report);
    let mut suite = TestSuite::new("zeroalloc");
    suite.add_test_cases(overview.rows.iter().map(|row| case(row, &overview.headings, detail)));
    suite.add_properties(wording::preamble(report).iter().map(|line| Property::new("note", printable(line))));
    let mut document = quick_junit::Report::new("cargo-zeroalloc");
    document.add_test_suite(suite);
    Ok(document.to_string()?)
}

fn case(row: &Row<'_>, headings: &[&str], detail: Detail) -> TestCase {
    let (entry, diagnostic) = (row.entry, Diagnostic::new(row.entry, detail));
    let mut status = match entry.status {
        Status::Pass => TestCaseStatus::success(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    let headline = diagnostic.reasons.first().and_then(|reason| reason.lines().next());
    let mut said: Vec<_> = diagnostic.statements().iter().map(|said| printable_lines(said)).collect();
    said.extend(diagnostic.tests.iter().flat_map(TestList::lines).map(|line| printable(&line)));
    said.extend(diagnostic.sites.iter().map(|site| snippet::block(site, detail, Renderer::plain())));
    said.extend(diagnostic.omission());
    status.set_message(printable(headline.unwrap_or_default()));
    status.set_description(said.join("\n"));

    let figures = headings.iter().zip(&row.figures).map(|(heading, figure)| format!("{heading}: {figure}\n"));
    let mut case = TestCase::new(printable(&entry.name), status);
    case.set_classname(printable(entry.settings.package.as_deref().unwrap_or("zeroalloc")));
    case.set_system_out(figures.chain([printable(&row.remark)]).collect::<String>());
    // A case that succeeds has no description.
    if entry.status == Status::Pass && !said.is_empty() {
        case.set_system_err(said.join("\n"));
    }
    case
}
