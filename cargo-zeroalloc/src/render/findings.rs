//! The report as messages on lines of the repository, for annotations and for SARIF.

use super::account::Account;
use crate::report::causes::Cause;
use crate::report::{Place, Report, Status};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

/// What a finding is about.
#[derive(Clone, Copy)]
pub enum Subject {
    Site(&'static Cause),
    /// A failure with no site to point at.
    Budget,
    NotMeasured,
}

pub struct Finding<'a> {
    pub severity: Severity,
    pub subject: Subject,
    pub entry: &'a str,
    pub function: &'a str,
    pub place: Option<Place>,
    pub message: String,
}

/// Each entry's largest site comes before any entry's second, so that a cap leaves out the least.
pub fn of(report: &Report) -> Vec<Finding<'_>> {
    let mut ranked = Vec::new();
    for entry in report.entries.iter().filter(|entry| entry.is_concern() && !entry.is_removed()) {
        let account = Account::whole(entry);
        let (severity, subject) = match entry.status {
            Status::Fail => (Severity::Error, Subject::Budget),
            Status::Error => (Severity::Error, Subject::NotMeasured),
            Status::Skipped => (Severity::Warning, Subject::NotMeasured),
            Status::Pass => (Severity::Warning, Subject::Budget),
        };
        let reasons = if account.reasons.is_empty() { &account.notes } else { &account.reasons };
        let reasons = format!("`{}`: {}", entry.name, reasons.join("; "));
        let written_at = report.place(&entry.settings.file, entry.settings.line, None);
        let whole = Finding {
            severity,
            subject,
            entry: &entry.name,
            function: "",
            place: written_at,
            message: reasons,
        };
        let sites = account.sites.iter().filter(|site| site.is_at_fault(entry));
        let at_sites: Vec<_> = sites
            .map(|site| Finding {
                subject: Subject::Site(site.cause),
                function: &site.site.function,
                place: report.locate(site.site).or(whole.place.clone()),
                message: format!("{}\n{}", whole.message, site.paragraph()),
                ..whole
            })
            .collect();
        let findings = if at_sites.is_empty() { vec![whole] } else { at_sites };
        ranked.extend(findings.into_iter().enumerate());
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, finding)| finding).collect()
}
