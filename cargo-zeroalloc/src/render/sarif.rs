//! SARIF 2.1.0, with the fields that GitHub's code scanning requires.
//!
//! <https://docs.oasis-open.org/sarif/sarif/v2.1.0/sarif-v2.1.0.html>

use super::findings::{self, Finding, Severity, Topic};
use crate::report::{Place, Report, Status};
use crate::support::files;
use crate::support::text::{printable_lines, url_path};
use serde::Serialize;
use std::collections::BTreeMap;

/// Declares structs whose JSON keys are their fields' names in camel case.
macro_rules! records {
    ($($name:ident { $($(#[$about:meta])* $field:ident: $kind:ty),* })*) => {$(
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name { $($(#[$about])* $field: $kind),* }
    )*};
}

records! {
    Log { #[serde(rename = "$schema")] schema: &'static str, version: &'static str, runs: [Run; 1] }
    Run { tool: Tool, invocations: [Invocation; 1], results: Vec<SarifResult>, column_kind: &'static str }
    Invocation {
        execution_successful: bool,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_execution_notifications: Vec<Notification>
    }
    Notification { level: &'static str, message: Text }
    Tool { driver: Driver }
    Driver { name: &'static str, version: String, rules: Vec<Rule> }
    Rule { id: &'static str, short_description: Text, full_description: Text, help: Text }
    Text { text: String }
    SarifResult {
        rule_id: &'static str,
        level: &'static str,
        message: Text,
        locations: Vec<Location>,
        partial_fingerprints: Fingerprints
    }
    Fingerprints { #[serde(rename = "zeroallocSite/v1")] site: String }
    Location { physical_location: PhysicalLocation }
    PhysicalLocation { artifact_location: Artifact, region: Region }
    Artifact { uri: String }
    Region { start_line: u32, start_column: u32, end_line: u32, end_column: u32 }
}

pub fn log(report: &Report) -> Log {
    let findings = findings::of(report);
    let rules: BTreeMap<_, _> =
        findings.iter().map(|finding| rule(finding.topic)).map(|rule| (rule.id, rule)).collect();
    let mut seen = BTreeMap::new();
    let results = findings.iter().map(|finding| result(finding, &mut seen)).collect();
    let driver = Driver {
        name: "cargo-zeroalloc",
        version: report.tool.clone(),
        rules: rules.into_values().collect(),
    };
    // A notice is no result, because code scanning would open an alert for it.
    let notification = |notice: &String| Notification { level: "note", message: message(notice) };
    let invocation = Invocation {
        execution_successful: report.count(Status::Error) == 0,
        tool_execution_notifications: findings::notices(report).iter().map(notification).collect(),
    };
    let run =
        Run { tool: Tool { driver }, invocations: [invocation], results, column_kind: "unicodeCodePoints" };
    Log { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] }
}

fn rule(topic: Topic) -> Rule {
    let (id, sentence, remedy) = match topic {
        Topic::Site(cause) => (cause.id, cause.sentence, cause.remedy),
        Topic::Budget => (
            "budget",
            "An entry does not keep its budget.",
            "Run `cargo zeroalloc explain` on it, or accept its figures with `cargo zeroalloc bless`.",
        ),
        Topic::Coverage => (
            "warning",
            "An entry's verdict may not cover all of its work.",
            "The message says what may be missing. `--deny-warnings` makes it an error.",
        ),
        Topic::NotMeasured => ("not-measured", "An entry was not measured.", "The message gives the cause."),
    };
    let text = |text: &str| Text { text: text.to_owned() };
    Rule { id, short_description: text(sentence), full_description: text(sentence), help: text(remedy) }
}

/// Any text as a message, in which brackets would make links and braces placeholders.
fn message(text: &str) -> Text {
    let text = printable_lines(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    Text { text: text.replace('{', "{{").replace('}', "}}") }
}

/// A finding as a result. `seen` counts the findings with each identity. Lines are no part of an identity,
/// so that moved code keeps its alert.
fn result(finding: &Finding<'_>, seen: &mut BTreeMap<String, u32>) -> SarifResult {
    let rule_id = rule(finding.topic).id;
    let identity = files::digest([finding.entry, finding.function, rule_id].join("\0"));
    let occurrence = seen.entry(identity.clone()).and_modify(|count| *count += 1).or_insert(1);
    SarifResult {
        rule_id,
        level: if finding.severity == Severity::Error { "error" } else { "warning" },
        message: message(&finding.message),
        locations: finding.place.iter().map(location).collect(),
        partial_fingerprints: Fingerprints { site: format!("{identity}:{occurrence}") },
    }
}

fn location(place: &Place) -> Location {
    let start_column = place.column.unwrap_or(1).max(1);
    let region = Region {
        start_line: place.line,
        start_column,
        end_line: place.line,
        end_column: start_column.saturating_add(1),
    };
    Location {
        physical_location: PhysicalLocation {
            artifact_location: Artifact { uri: url_path(&place.file) },
            region,
        },
    }
}
