//! Reports that other releases saved.

use crate::render::{self, Detail, Format};
use crate::report::Report;
use crate::report::stored::parse;
use anyhow::Result;
use serde_json::Value;

const FIRST_RELEASE: &str = include_str!("../../../tests/fixtures/schema-1.json");

fn edited(old: &str, new: &str) -> Result<Report> {
    let compact = serde_json::from_str::<Value>(FIRST_RELEASE).unwrap().to_string();
    assert!(compact.contains(old), "{old}");
    parse(compact.replacen(old, new, 1).as_bytes())
}

#[test]
fn what_only_a_later_release_knows_asks_for_an_upgrade() {
    let cases = [
        (r#""schema":1"#, r#""schema":2"#, "schema 2"),
        (r#""status":"pass""#, r#""status":"flaky""#, "`flaky`"),
        (r#""budget":"allocs""#, r#""budget":"page-faults""#, "`page-faults`"),
        (r#""budget":{"#, r#""budget":{"page-faults":0,"#, "`page-faults`"),
        (r#""kind":"rust""#, r#""kind":"stack""#, "`stack`"),
        (r#""counters":["libc"]"#, r#""counters":["etw"]"#, "`etw`"),
        (r#""no_slack":false"#, r#""no_slack":false,"no_notes":true"#, "`no_notes`"),
    ];
    for (old, new, cause) in cases {
        let message = edited(old, new).err().unwrap().to_string();
        assert!(message.contains(cause) && message.ends_with("upgrade cargo-zeroalloc"), "{message}");
        assert!(!message.contains("unknown variant"), "{message}");
    }
}

#[test]
fn a_later_schema_may_reshape_every_other_field() {
    let message = parse(br#"{"schema":2,"tool":{},"demands":[]}"#).err().unwrap().to_string();
    assert!(message.ends_with("upgrade cargo-zeroalloc"), "{message}");
}

#[test]
fn a_failure_for_an_unknown_reason_never_becomes_a_pass() {
    let refusal = |tool: &str| {
        let mut report: Value = serde_json::from_str(FIRST_RELEASE).unwrap();
        report["tool"] = tool.into();
        for entry in report["entries"].as_array_mut().unwrap() {
            entry["violations"] = Value::Array(Vec::new());
        }
        parse(report.to_string().as_bytes()).err().unwrap().to_string()
    };
    assert!(refusal("999.0.0").ends_with("upgrade cargo-zeroalloc"));
    assert!(refusal("0.1.0").contains("fails for no reason") && !refusal("0.1.0").contains("upgrade"));
}

#[test]
fn only_a_later_release_is_blamed_for_a_field_that_does_not_fit() {
    let misfit = |tool| parse(format!(r#"{{"schema":1,"tool":"{tool}","entries":7}}"#).as_bytes());
    assert!(misfit("999.0.0").err().unwrap().to_string().contains("upgrade"));
    assert!(!misfit(env!("CARGO_PKG_VERSION")).err().unwrap().to_string().contains("upgrade"));
}

#[test]
fn a_later_report_that_fits_is_shown_with_advice_to_upgrade() {
    let report = edited(r#""tool":"0.1.0""#, r#""tool":"999.0.0","added":1"#).unwrap();
    let shown = render::render(&report, Format::Human, Detail::default()).unwrap();
    assert!(shown.contains("release 999.0.0") && shown.contains("upgrade"), "{shown}");
}

#[test]
fn a_matrix_of_the_first_release_is_still_plotted() {
    let report = parse(FIRST_RELEASE.as_bytes()).unwrap();
    let page = render::render(&report, Format::Html, Detail::default()).unwrap();
    assert!(page.contains("<code>sized</code> across <code>n</code>"));
}
