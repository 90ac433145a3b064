//! JUnit XML: a test case for each entry.

use super::account::Account;
use super::overview::{Overview, Row};
use super::{Detail, human, wording};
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
    let (entry, account) = (row.entry, Account::new(row.entry, detail));
    let mut status = match entry.status {
        Status::Pass => TestCaseStatus::success(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    let headline = account.reasons.first().and_then(|reason| reason.lines().next());
    let said =
        account.reasons.iter().chain(&account.facts).chain(&account.notes).map(|said| printable_lines(said));
    let sites = account.sites.iter().map(|site| human::site_diagnostic(site, detail, Renderer::plain()));
    status.set_message(printable(headline.unwrap_or_default()));
    status.set_description(Vec::from_iter(said.chain(sites)).join("\n"));

    let figures = headings.iter().zip(&row.figures).map(|(heading, figure)| format!("{heading}: {figure}\n"));
    let mut case = TestCase::new(printable(&entry.name), status);
    case.set_classname(printable(entry.settings.package.as_deref().unwrap_or("zeroalloc")));
    case.set_system_out(figures.chain([printable(&row.remark)]).collect::<String>());
    case
}
