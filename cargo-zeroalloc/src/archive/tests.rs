//! Manifests that were stored by the first release, by this one and by a later one.

use super::format::StoredManifest;
use super::{Manifest, convert};
use crate::suite::Unbuilt;
use anyhow::Result;
use zeroalloc_config::{Counter, Limit, Problem};

/// Written by the first release for a file of two entries, with `--base`. Only its folders are renamed.
const FORMAT_1: &str = include_str!("../../tests/fixtures/archive-format-1.json");

fn open(json: &str) -> Result<Manifest> {
    convert::load(StoredManifest::parse(json.as_bytes())?)
}

fn stored(manifest: Manifest) -> String {
    serde_json::to_string(&convert::store(manifest)).unwrap()
}

#[test]
fn format_1_opens_whole_and_its_binaries_speak_protocol_1() {
    let Manifest { suite, base } = open(FORMAT_1).unwrap();
    let harness = suite.entries["make"].harnesses().next().unwrap();
    assert_eq!((harness.protocol, harness.number, harness.counter), (1, 0, Counter::Libc));
    assert_eq!((&*harness.launch.variables[0].name, &*harness.launch.variables[0].value), ("MODE", "fast"));
    assert!(suite.packages.is_own("/sample/src/lib.rs".as_ref()));

    let call = harness.source.text.find("sim::make(3)").unwrap();
    let written = harness.source.origin(&(call..call + "sim::make".len())).unwrap();
    assert_eq!(&suite.file.source.text()[written], "sim::make");

    let rejection = suite.entries["typo"].binaries.as_ref().err().unwrap().message(&suite.file.source);
    assert!(rejection.starts_with("cannot find function `mkae`") && rejection.contains("zeroalloc.toml:8"));

    let base = base.unwrap();
    assert_eq!(base.listed[0].settings.budget.get(Limit::Allocs), Some(1));
    assert!(base.suites.unwrap()[0].rejects("typo"));
}

#[test]
fn problems_come_back_in_parts() {
    let mut manifest = open(FORMAT_1).unwrap();
    let start = manifest.suite.file.source.text().find("mkae").unwrap();
    let problem =
        Problem::at(&(start..start + 4), "no such function").suggest("mkae", "functions", &["make"]);
    manifest.suite.entries.get_mut("typo").unwrap().binaries = Err(Unbuilt::Rejected(problem.into()));

    let suite = open(&stored(manifest)).unwrap().suite;
    let fault = suite.entries["typo"].binaries.as_ref().err().unwrap().faults(&suite.file.source).remove(0);
    assert_eq!((fault.line, fault.column, fault.suggestion.as_deref()), (Some(8), Some(14), Some("make")));
}

#[test]
fn whatever_a_later_release_adds_is_ignored_or_asks_for_an_upgrade() {
    let today = stored(open(FORMAT_1).unwrap());
    assert!(open(&today.replace("\"stamp\":", "\"added\":[1],\"stamp\":")).is_ok());
    for (known, later) in [
        ("\"format\":2", "\"format\":3"),
        ("\"protocol\":1", "\"protocol\":99"),
        ("\"counter\":\"libc\"", "\"counter\":\"kernel\""),
        ("\"Rejected\"", "\"Postponed\""),
        ("\"Faulty\"", "\"Postponed\""),
        ("{\"allocs\":1}", "{\"cache-misses\":1}"),
        ("budget = ", "a-later-key = "),
    ] {
        // The first release's plain message is stored again as `Faulty`.
        let json = if known == "\"Rejected\"" { FORMAT_1 } else { &today };
        assert!(json.contains(known), "{known}");
        let message = format!("{:#}", open(&json.replace(known, later)).err().unwrap());
        assert!(message.contains("upgrade cargo-zeroalloc") && !message.contains("unknown"), "{message}");
    }
}
