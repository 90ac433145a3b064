//! What `comment` takes for news, or for a gap, in reports whose entries alone do not show it.

use crate::job::{Finished, Job, pull_request};
use crate::server::GitHub;
use crate::support::{Project, assert_has};
use serde_json::{Value, json};

const HEAD: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

/// Runs `comment --comment=changes` on these reports.
#[track_caller]
fn comment(reports: &[Value], status: i32) -> (GitHub, Finished) {
    let (project, github) = (Project::empty(), GitHub::start(HEAD));
    for (index, report) in reports.iter().enumerate() {
        project.write(&format!("{index}.json"), report.to_string());
    }
    let args = ["comment", "--report=*.json", "--comment=changes"];
    let finished = Job::new(&project, &github, pull_request("0", HEAD), &args).exits(status);
    (github, finished)
}

/// A report whose one entry passes, is the same as on the base, and has this field.
fn unchanged(field: &str, value: Value) -> Value {
    let zero = json!({ "total": 0, "max": 0 });
    let host = json!({
        "allocs": zero, "reallocs": zero, "bytes": zero, "frees": zero,
        "allocating_calls": 0, "first_call_allocs": 0, "other_thread_allocs": 0,
    });
    let entry = json!({ "name": "step", "status": "pass", "change": "same", "host": host, field: value });
    json!({ "schema": 1, "entries": [entry] })
}

#[test]
fn a_warning_or_a_new_allowed_site_starts_a_comment() {
    let (github, _) = comment(&[unchanged("warnings", json!([]))], 0);
    assert_eq!(github.count("POST"), 0);
    let (github, _) = comment(&[unchanged("warnings", json!(["a thread was still busy"]))], 0);
    assert_has(&github.only_comment(), &["a thread was still busy"]);

    let site = json!({
        "change": "new", "function": "hot", "cause": "box-new", "kind": "rust",
        "before": { "allocs": 0, "bytes": 0 }, "after": { "allocs": 1, "bytes": 8 },
    });
    let (github, _) = comment(&[unchanged("new_allowed_sites", json!([site]))], 0);
    assert_has(&github.only_comment(), &["new allowed site", "`hot`"]);
}

#[test]
fn an_entry_in_error_in_two_parts_does_not_hide_a_missing_third() {
    let part = |index: u32| {
        json!({
            "schema": 1,
            "partition": { "index": index, "count": 3, "selection": "all" },
            "entries": [{ "name": "zeroalloc.toml", "status": "error", "message": "it does not parse" }],
        })
    };
    let (github, finished) = comment(&[part(1), part(2)], 2);
    let finished = finished.says("error", "a part is missing");
    // The doubled entry, and the missing part.
    assert_eq!(finished.outputs["errors"], "2");
    assert_has(&github.only_comment(), &["partition 3/3"]);
}
