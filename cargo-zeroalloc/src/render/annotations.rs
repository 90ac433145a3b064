//! GitHub's workflow commands, which put a message on a line.
//!
//! <https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-commands>

use super::findings::{self, Finding, Severity};
use crate::report::Report;
use crate::support::text::{printable, printable_lines, shortened};

/// GitHub shows this many of each severity for a step, and drops the rest without a word.
const MOST_SHOWN: usize = 10;
/// GitHub's limit on a message is 4,096 characters.
const LONGEST_MESSAGE: usize = 4000;
const LONGEST_TITLE: usize = 200;

pub fn commands(report: &Report) -> String {
    let report = report.with_problem_rows();
    let findings = findings::of(&report);
    let mut text = String::new();
    let mut omitted = 0;
    for (severity, name) in [(Severity::Error, "error"), (Severity::Warning, "warning")] {
        let alike: Vec<_> = findings.iter().filter(|finding| finding.severity == severity).collect();
        text.extend(alike.iter().take(MOST_SHOWN).map(|finding| command(name, finding)));
        omitted += alike.len().saturating_sub(MOST_SHOWN);
    }
    // The last notice that GitHub shows is kept for the count of what it would drop.
    let notices = findings::notices(&report);
    for notice in notices.iter().take(MOST_SHOWN - 1) {
        text += &format!("::notice title=zeroalloc::{}\n", data(notice));
    }
    omitted += notices.len().saturating_sub(MOST_SHOWN - 1);
    if omitted > 0 {
        text += &format!(
            "::notice title=zeroalloc::{omitted} more findings are over GitHub's limit; the report has all\n"
        );
    }
    text
}

fn command(name: &str, finding: &Finding<'_>) -> String {
    let mut properties = Vec::new();
    if let Some(place) = &finding.place {
        properties.extend([format!("file={}", property(&place.file)), format!("line={}", place.line)]);
        properties.extend(place.column.map(|column| format!("col={column}")));
    }
    let title = format!("zeroalloc: {}", shortened(finding.entry, LONGEST_TITLE));
    properties.push(format!("title={}", property(&title)));
    format!("::{name} {}::{}\n", properties.join(","), data(&finding.message))
}

/// Any text, as the message of a workflow command.
pub fn data(text: &str) -> String {
    shortened(&printable_lines(text), LONGEST_MESSAGE).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    printable(text).replace('%', "%25").replace(':', "%3A").replace(',', "%2C")
}
