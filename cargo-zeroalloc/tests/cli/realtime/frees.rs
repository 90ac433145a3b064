//! A free has its line, its type and the line that allocated the block.

use super::{REALTIME, rendered};
use crate::support::{Project, Spread, Status};
use std::collections::BTreeSet;

#[test]
fn a_drop_is_one_site_with_the_places_of_its_blocks() {
    let (project, report) = &*REALTIME;
    let line = |mark| project.place_of("src/rack.rs", mark);
    for name in ["render", "render-watched"] {
        // Three presets are replaced, and each is an `Arc` and its `Vec`. The first is from the set-up.
        let entry = report.entry(name);
        assert_eq!((entry.status, entry.host().frees), (Status::Fail, Spread { total: 6, max: 2 }));
        let [site] = &entry.free_sites[..] else { panic!("{:#?}", entry.free_sites) };
        assert_eq!((site.place(), site.count, &*site.cause), (line("// old preset"), Some(6), "drop"));
        assert_eq!(site.dropped.as_deref(), Some("alloc::sync::Arc<rt::rack::Preset>"));
        let births = site.allocated_at.iter().map(|frame| format!("src/rack.rs:{}", frame.line.unwrap()));
        assert_eq!(BTreeSet::from_iter(births), [line("// first preset"), line("// later presets")].into());
    }
    assert_eq!(report.entry("hand-back").status, Status::Pass);
}

#[test]
fn every_format_shows_the_drop() {
    let title = "6 frees (dropping `Arc<Preset>`)";
    let birth = format!("at {}", REALTIME.0.place_of("src/rack.rs", "// later presets"));
    rendered("human").says(&[
        title,
        &birth,
        "calls that freed: 3 of 30, first at call 10",
        "tests that freed: 1 of 1",
    ]);
    rendered("github").says(&["file=src/rack.rs,line=37,", title, &birth, "hand it to another thread"]);
    rendered("sarif").says(&[title]);
    rendered("markdown").says(&["src/rack.rs:37", "the memory was allocated at"]);
}

#[test]
fn allow_leaves_out_a_free_and_lists_it() {
    let entry = REALTIME.1.entry("render-allowed");
    assert_eq!((entry.status, entry.host().frees.total), (Status::Pass, 0));
    assert_eq!(Vec::from_iter(entry.allowed_sites.iter().map(|site| site.count)), [Some(6)]);
}

#[test]
fn a_new_free_or_system_call_is_a_new_site_of_a_comparison() {
    let source = |body| format!("pub fn take(block: Box<u8>) {{ {body} }}");
    let project = Project::library(&source("std::mem::forget(block)"));
    project.entries(
        "[[entry]]\nname = 'take'\ncall = 'sim::take(std::hint::black_box(Box::new(1)))'\nbudget = { allocs = 1, frees = 1, syscalls = 1 }",
    );
    project.write("base.json", project.check(&[]).0.exits(0).stdout);
    project.write("src/lib.rs", source("drop(std::hint::black_box(block)); std::thread::yield_now()"));
    let report = project.check(&["--baseline", "base.json", "--deny-increase"]).exits(1);
    let changes = report.entry("take").site_changes.iter().map(|change| (&*change.change, &*change.cause));
    assert_eq!(Vec::from_iter(changes), [("new", "drop"), ("new", "sleep")]);
}

#[test]
fn allow_sites_does_not_cover_a_callback_that_ends_in_a_free() {
    let entry = REALTIME.1.entry("called-back");
    assert_eq!(
        (entry.status, entry.host().frees.total, &*entry.free_sites[0].cause),
        (Status::Fail, 4, "drop")
    );
}
