//! Watched functions across edits, commits, partitions and archives.

use super::{calls_allocs_bytes, tests_of};
use crate::support::{Output, Project, Report, count_builds, manifest};
use std::collections::BTreeSet;

/// A library whose `step` makes this many blocks of 8 bytes, and its test.
fn library(blocks: u32, more: &str) -> String {
    format!(
        "pub fn step() {{\n    for _ in 0..{blocks} {{\n        std::hint::black_box(Box::new(1u64));\n    }}\n}}\n\
         #[test]\nfn steps() {{ step(); step(); }}\n{more}"
    )
}

const STEP: &str = "[[entry]]\nname = 'step'\nwatch = 'step'\nbudget = { allocs = 9 }\n";

#[test]
fn a_new_test_is_no_regression_and_a_new_allocation_is() {
    let project = Project::library(&library(1, ""));
    let builds = count_builds(project.init_git(), ".");
    project.entries(STEP).commit("base");
    let against_base = |status| project.check(&["--base=HEAD", "--deny-increase"]).exits(status);

    let another_test = "#[test]\nfn steps_again() { step(); }\n";
    project.write("src/lib.rs", library(1, another_test));
    let report = against_base(0);
    let entry = report.entry("step");
    assert_eq!((entry.change.as_deref(), calls_allocs_bytes(entry)), (Some("same"), (3, 3, 24)));
    assert_eq!(builds(), 2);

    // The file keeps its length, and may keep its time.
    project.write("src/lib.rs", library(2, another_test));
    let before = project.snapshot();
    let report = against_base(1);
    let entry = report.entry("step");
    assert_eq!((entry.change.as_deref(), calls_allocs_bytes(entry)), (Some("worse"), (3, 6, 48)));
    assert_eq!(entry.base.as_ref().unwrap().host.as_ref().unwrap().allocs.max, 1);
    assert_eq!(builds(), 3, "the base's result is stored");

    let after = project.snapshot();
    let changed = before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path));
    let log_of_builds = project.path("../builds-.");
    assert_eq!(BTreeSet::from_iter(changed), [&log_of_builds].into());
    let folders = std::fs::read_dir(project.path("target")).unwrap().map(|file| file.unwrap().path());
    assert_eq!(Vec::from_iter(folders.filter(|path| path.is_dir())), [project.path("target/zeroalloc")]);

    // The base lacks this function, and still gives the other entry its figures.
    project.write("src/lib.rs", library(1, "pub fn fresh() {}\n#[test]\nfn is_fresh() { fresh() }\n"));
    project.entries(&format!("{STEP}[[entry]]\nname = 'fresh'\nwatch = 'fresh'\n"));
    let report = against_base(0);
    assert_eq!(
        ["step", "fresh"].map(|name| report.entry(name).change.as_deref()),
        [Some("same"), Some("new")]
    );
}

#[test]
fn bisect_passes_a_new_test_and_finds_the_new_allocation() {
    let project = Project::library("");
    project.init_git().entries(STEP);
    let commit = |blocks, more: &str| project.write("src/lib.rs", library(blocks, more)).commit("a change");
    let more = "#[test]\nfn steps_again() { step(); }\n";
    let commits = [commit(1, ""), commit(1, more), commit(2, more)];
    let found: serde_json::Value =
        project.run(&["bisect", "step", "--format=json", "--good", &commits[0]]).exits(0).json();
    assert_eq!(found["first_bad"], commits[2]);
}

#[test]
fn entries_that_share_a_build_share_a_partition() {
    let project = Project::library("pub fn first() {}\npub fn second() {}\n");
    project.write("tests/api.rs", "").write("examples/demo.rs", "fn main() {}").entries(
        r#"entry = [
            { name = "tested 1", watch = "first" },
            { name = "called 1", call = "sim::first()" },
            { name = "in test 1", call = "sim::first()", test = "api" },
            { name = "in example 1", call = "sim::first()", example = "demo" },
            { name = "ran 1", watch = "first", run = "run --example demo" },
            { name = "tested 2", watch = "second", run = "test --lib" },
            { name = "called 2", call = "sim::second()" },
            { name = "in test 2", call = "sim::second()", test = "api" },
            { name = "in example 2", call = "sim::second()", example = "demo" },
            { name = "ran 2", watch = "second", run = "run --example demo" },
        ]"#,
    );
    for (part, kind) in (1..).zip(["tested", "called", "in test", "in example", "ran"]) {
        let listed = project.run(&["list", &format!("--partition={part}/5")]).exits(0).stdout;
        assert_eq!(listed, format!("{kind} 1\n{kind} 2\n"));
    }
}

#[test]
fn an_archive_has_the_tests_their_children_and_the_base() {
    let (builder, runner) = (Project::library(&library(1, "")), Project::named("a runner"));
    // `env!` would name the builder's folder.
    let starts_host = r#"
        #[test]
        fn starts_host() {
            let host = std::env::var("CARGO_BIN_EXE_host").unwrap();
            assert!(std::process::Command::new(host).status().unwrap().success());
        }"#;
    builder
        .init_git()
        .write("Cargo.toml", manifest("sim") + "[[bin]]\nname = 'host'\npath = 'host.rs'\ntest = false\n")
        .write("host.rs", "fn main() { (0..5).for_each(|_| sim::step()) }")
        .write("tests/api.rs", starts_host)
        .entries(STEP)
        .commit("base");
    builder.write("src/lib.rs", library(3, ""));
    let archive = runner.path("archive");
    builder.run(&["archive", "--base=HEAD", "--output", archive.to_str().unwrap()]).exits(0);
    drop(builder);

    let mut check = runner.command(&["check", "--archive=archive", "--format=json", "--deny-increase"]);
    let report: Report = Output::of(check.env_clear()).exits(1).json();
    let entry = report.entry("step");
    assert_eq!(tests_of(entry), [("starts_host", 5, 15), ("steps", 2, 6)]);
    assert_eq!(entry.base.as_ref().unwrap().host.as_ref().unwrap().allocs.total, 7);
    let sites = Vec::from_iter(entry.sites.iter().map(|site| (site.place(), site.allocs)));
    assert_eq!((entry.change.as_deref(), sites), (Some("worse"), vec![("src/lib.rs:3".to_owned(), 21)]));
}
