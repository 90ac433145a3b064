//! The report as messages on lines of the repository, for annotations and for SARIF.

use super::diagnostic::{self, Diagnostic, Role, SiteDiagnostic, TestList, by_line, fold_matrices};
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
    let entries = report.entries.iter().filter(|entry| !entry.is_removed());
    for diagnostic in fold_matrices(entries.map(Diagnostic::whole)) {
        let entry = diagnostic.entry;
        let is_told = entry.has_setback() && !diagnostic.is_repeat;
        let mut findings = if is_told { setbacks(report, &diagnostic) } else { Vec::new() };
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

/// A finding for each line or fault that is to blame, or else one on the entry.
fn setbacks<'a>(report: &Report, diagnostic: &Diagnostic<'a>) -> Vec<Finding<'a>> {
    let entry = diagnostic.entry;
    let (severity, topic) = match entry.status {
        Status::Fail => (Severity::Error, Topic::Budget),
        Status::Error => (Severity::Error, Topic::NotMeasured),
        Status::Skipped => (Severity::Warning, Topic::NotMeasured),
        Status::Pass => (Severity::Warning, Topic::Budget),
    };
    let reasons = if diagnostic.reasons.is_empty() { &diagnostic.notes } else { &diagnostic.reasons };
    let said = Vec::from_iter(reasons.iter().cloned().chain(diagnostic.likeness()));
    let whole = Finding { severity, ..on_entry(report, entry, topic, &said.join("; ")) };

    let mut findings =
        whole.at_lines(report, diagnostic.sites.iter().filter_map(|site| site.at_fault(entry)));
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
    let blocks = by_line(entry.allowed_sites.iter().filter(is_new));
    whole.at_lines(report, blocks.into_iter().map(|block| SiteDiagnostic::new(entry, block, Role::Allowed)))
}

impl<'a> Finding<'a> {
    /// This finding on each line of the repository that has blocks, with what is said about them.
    fn at_lines(&self, report: &Report, blocks: impl Iterator<Item = SiteDiagnostic<'a>>) -> Vec<Self> {
        let line = |place: &Option<Place>| place.as_ref().map(|place| (place.file.clone(), place.line));
        let mut findings = Vec::<Self>::new();
        for block in blocks {
            let place = report.locate(block.site).or(self.place.clone());
            let said = format!("\n{}", block.paragraph());
            match findings.iter_mut().find(|earlier| line(&earlier.place) == line(&place)) {
                Some(earlier) => earlier.message += &said,
                None => findings.push(Self {
                    topic: Topic::Site(block.advice[0].cause),
                    function: &block.site.function,
                    place,
                    message: self.message.clone() + &said,
                    ..*self
                }),
            }
        }
        findings
    }
}
