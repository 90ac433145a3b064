//! What the proofs of a matrix share is said once.

use super::reports::{HEAD, judged, report, site, with};
use super::{assert_snapshot, shown};
use crate::render::{Detail, Format};
use crate::report::{Combination, EntryReport, Report, judge};
use serde_json::json;

/// An entry whose proof stops on these lines.
fn stopping(name: &str, lines: &[u32]) -> EntryReport {
    let obstacle = |&line| with(site("sim::dispatch", line, 0), json!({ "cause": "dynamic-call" }));
    let proof = json!({ "verdict": "unknown", "obstacles": Vec::from_iter(lines.iter().map(obstacle)) });
    let mut entry = judged(name, json!({}), json!({ "proof": proof }));
    entry.settings.matrix = Combination::in_name(name);
    judge::by_proof(&mut entry);
    entry
}

fn blocks(report: &Report, format: Format) -> usize {
    shown(report, format, Detail::default()).matches("the analysis stops").count()
}

#[test]
fn an_obstacle_that_a_matrix_shares_is_shown_once() {
    let entries =
        vec![stopping("dot[n=1]", &[25]), stopping("dot[n=2]", &[25]), stopping("dot[n=3]", &[25, 30])];
    let report = report(HEAD, entries);
    assert_snapshot("matrix-human", &shown(&report, Format::Human, Detail::default()));
    for format in [Format::Markdown, Format::Html, Format::Github, Format::Sarif] {
        assert_eq!(blocks(&report, format), 2);
        assert!(shown(&report, format, Detail::default()).contains("the same holds for"));
    }
    assert_eq!(blocks(&report, Format::Junit), 4, "a dashboard shows each test case alone");
}

#[test]
fn entries_of_other_matrices_keep_their_obstacles() {
    let entries = ["dot[n=1]", "sum[n=1]", "plain", "other"].map(|name| stopping(name, &[25]));
    assert_eq!(blocks(&report(HEAD, entries.to_vec()), Format::Human), 4);
}

#[test]
fn an_entry_with_a_warning_of_its_own_is_not_folded_away() {
    let mut entries = vec![stopping("dot[n=1]", &[25]), stopping("dot[n=2]", &[25])];
    entries[1].warnings.push("a thread was still busy".to_owned());
    let text = shown(&report(HEAD, entries), Format::Human, Detail::default());
    assert!(text.contains("a thread was still busy") && !text.contains("the same holds"), "{text}");
}
