//! The report as messages on lines of the repository, for annotations and for SARIF.

use super::diagnostic::{self, Diagnostic, Role, SiteDiagnostic, TestList};
use super::{watch, wording};
use crate::report::causes::Cause;
use crate::report::{Change, EntryReport, Place, Report, Status};
use crate::support::text::printable;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

/// What a finding is about.
#[derive(Clone, Copy)]
pub enum Topic {
    Site(&'static Cause),
    /// A failure with no site to point at.
    Budget,
    NotMeasured,
    /// One of an entry's `warnings`.
    Coverage,
}

#[derive(Clone)]
pub struct Finding<'a> {
    pub severity: Severity,
    pub topic: Topic,
    pub entry: &'a str,
    pub function: &'a str,
    pub place: Option<Place>,
    pub message: String,
}

/// The findings of all entries. Each one's first comes before any second, so a cap leaves out the least.
pub fn of(report: &Report) -> Vec<Finding<'_>> {
    let mut ranked = Vec::new();
    for entry in report.entries.iter().filter(|entry| !entry.is_removed()) {
        let mut findings = if entry.has_setback() { setbacks(report, entry) } else { Vec::new() };
        findings
            .extend(entry.warnings.iter().map(|warning| on_entry(report, entry, Topic::Coverage, warning)));
        findings.extend(new_allowed_sites(report, entry));
        ranked.extend(findings.into_iter().enumerate());
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, finding)| finding).collect()
}

/// Lines about what the figures leave out. They blame no code, so they have no place.
pub fn notices(report: &Report) -> Vec<String> {
    let mut notices = report.notes.clone();
    for entry in &report.entries {
        let uncounted = [
            diagnostic::allowed_summary(entry),
            diagnostic::warmup_note(entry),
            watch::unmeasured_tests(entry),
        ];
        notices.extend(uncounted.into_iter().flatten().map(|text| format!("`{}`: {text}", entry.name)));
    }
    // One notice has all of these, because GitHub shows only a few.
    let scope =
        |entry: &EntryReport| Some(printable(&format!("`{}`: watched {}", entry.name, watch::scope(entry)?)));
    let scopes: Vec<_> = report.entries.iter().filter_map(scope).collect();
    if !scopes.is_empty() {
        notices.push(scopes.join("\n"));
    }
    notices
}

/// A warning on the line where the entry is written.
fn on_entry<'a>(report: &Report, entry: &'a EntryReport, topic: Topic, text: &str) -> Finding<'a> {
    Finding {
        severity: Severity::Warning,
        topic,
        entry: &entry.name,
        function: "",
        place: report.place(&entry.settings.file, entry.settings.line, None),
        message: format!("`{}`: {text}", entry.name),
    }
}

/// A finding for each site or fault that is to blame, or else one on the entry.
fn setbacks<'a>(report: &Report, entry: &'a EntryReport) -> Vec<Finding<'a>> {
    let diagnostic = Diagnostic::whole(entry);
    let (severity, topic) = match entry.status {
        Status::Fail => (Severity::Error, Topic::Budget),
        Status::Error => (Severity::Error, Topic::NotMeasured),
        Status::Skipped => (Severity::Warning, Topic::NotMeasured),
        Status::Pass => (Severity::Warning, Topic::Budget),
    };
    let reasons = if diagnostic.reasons.is_empty() { &diagnostic.notes } else { &diagnostic.reasons };
    let whole = Finding { severity, ..on_entry(report, entry, topic, &reasons.join("; ")) };

    let at_fault = diagnostic.sites.iter().filter(|site| site.is_at_fault(entry));
    let mut findings: Vec<_> = at_fault.map(|site| whole.at_site(report, site)).collect();
    for (index, fault) in entry.faults.iter().enumerate() {
        let mut finding = whole.clone();
        if let Some(line) = fault.line {
            finding.place = report.place(&entry.settings.file, line, fault.column);
        }
        // The whole message tells of every fault, so only the first gets it.
        if index > 0 {
            finding.message = format!("`{}`: {}{}", entry.name, fault.summary, wording::suggestion(fault));
        }
        findings.push(finding);
    }
    if findings.is_empty() {
        findings.push(whole);
    }
    let tests = tests_to_blame(entry);
    findings.iter_mut().for_each(|finding| finding.message += &tests);
    findings
}

/// Further lines for a message, which name the tests that broke the budget or made the entry worse.
fn tests_to_blame(entry: &EntryReport) -> String {
    if entry.violations.is_empty() && entry.change != Some(Change::Worse) {
        return String::new();
    }
    let lines = TestList::new(entry, false).map(|tests| tests.lines()).unwrap_or_default();
    lines.iter().map(|line| format!("\n{}", printable(line))).collect()
}

fn new_allowed_sites<'a>(report: &Report, entry: &'a EntryReport) -> Vec<Finding<'a>> {
    let whole = on_entry(report, entry, Topic::Budget, "new allowed site, which the base does not have");
    let is_new = |site: &&_| entry.new_allowed_sites.iter().any(|change| change.covers(site));
    let sites = entry.allowed_sites.iter().filter(is_new);
    sites.map(|site| whole.at_site(report, &SiteDiagnostic::new(site, Role::Allowed))).collect()
}

impl<'a> Finding<'a> {
    /// This finding, moved to a site and with what is said about that site.
    fn at_site(&self, report: &Report, site: &SiteDiagnostic<'a>) -> Self {
        Self {
            topic: Topic::Site(site.cause),
            function: &site.site.function,
            place: report.locate(site.site).or(self.place.clone()),
            message: format!("{}\n{}", self.message, site.paragraph()),
            ..*self
        }
    }
}
