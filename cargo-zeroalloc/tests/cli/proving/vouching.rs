//! `trust` for one call, what a comparison makes of proofs, and proofs of watched functions.

use super::{analysis, prove};
use crate::support::{Output, Project, Status, Verdict, assert_has, manifest};

const LIBRARY: &str = r#"
pub struct Host {
    pub callback: fn(f32) -> f32,
    pub log: Vec<f32>,
    pub clipped: Vec<f32>,
    pub table: Vec<f32>,
}

impl Host {
    pub fn new() -> Self {
        Self { callback: |x| x, log: Vec::with_capacity(4096), clipped: Vec::new(), table: Vec::new() }
    }

    pub fn load(&mut self, table: Option<Vec<f32>>) {
        if let Some(table) = table {
            self.table = table;
        }
    }

    pub fn process(&mut self, x: f32) -> f32 {
        if self.table.is_empty() {
            self.table.resize(64, 1.0);
        }
        let y = (self.callback)(x);
        self.log
            .push(y);
        // a later change
        y
    }
}

pub fn copy<T: Clone>(values: &[T], wanted: bool) -> Option<T> {
    values.first().filter(|_| wanted).cloned() // copy
}

#[test]
fn numbers() {
    assert_eq!(copy(&[1u8], true), Some(1));
}

#[test]
#[ignore]
#[cfg(feature = "strings")]
fn strings() {
    assert!(copy(&[String::new()], true).is_some());
}
"#;

const ENTRIES: &str = r#"
[[entry]]
name = "bare"
setup = "let mut host = sim::Host::new();"
call = "host.process(0.5)"
prove = true

[[entry]]
name = "vouched"
extends = "bare"
trust = ["*::process -> self.callback", "sim::Host::process -> self.log.push", "sim::Host::process -> resize", "sim::gone"]

[[entry]]
name = "overflowing"
extends = "vouched"
iterations = 5000

[[entry]]
name = "whole"
extends = "bare"
setup = "let mut host = sim::Host::new(); host.process(0.0);"
trust = ["sim::Host::process"]

[[entry]]
name = "dropping"
extends = "bare"
call = "host.load(std::hint::black_box(None))"
budget = { frees = 0 }

[[entry]]
name = "accepted drop"
extends = "dropping"
trust = ["sim::Host::load -> drop(Vec<f32>)"]
"#;

#[test]
fn one_call_is_vouched_for_and_the_rest_stays_under_proof() {
    let project = Project::library(LIBRARY);
    let output = project.entries(ENTRIES).run(&["check", "--report=base.json"]).exits(2);
    output.says(&[
        r#"`trust = ["sim::Host::process -> self.log.push"]`"#,
        r#"while warming up, vouch for it alone with `trust = ["sim::Host::process -> self.table.resize"]`"#,
        r#"`trust = ["sim::Host::load -> drop(Vec<f32>)"]`"#,
        "`sim::gone` in `trust` matches nothing",
        "covers the call of `self.callback` in `sim::Host::process`",
    ]);
    let report: crate::support::Report = serde_json::from_str(&project.read("base.json")).unwrap();
    let statuses = Vec::from_iter(report.entries.iter().map(|entry| entry.status));
    assert_eq!(
        statuses,
        [Status::Fail, Status::Pass, Status::Error, Status::Fail, Status::Fail, Status::Pass]
    );
    assert_has(
        report.entry("overflowing").message.as_ref().unwrap(),
        &["`trust` vouches for a call that allocates"],
    );
    assert_eq!(analysis(report.entry("whole")).obstacles[0].cause, "nothing-left");

    // No call takes either branch.
    for (added, vouched) in [
        ("self.clipped.push(y)", Verdict::Reachable),
        ("self.log.push(y * 3.0); self.table[0] = y", Verdict::Proved),
    ] {
        project
            .write("src/lib.rs", LIBRARY.replace("// a later change", &format!("if y > 1.0 {{ {added}; }}")));
        let report = project.check(&["bare", "vouched", "--baseline=base.json", "--deny-increase"]).exits(1);
        assert_eq!(analysis(report.entry("vouched")).verdict, vouched);
        for entry in &report.entries {
            assert_eq!(
                (entry.status, entry.change.as_deref()),
                (Status::Fail, Some("worse")),
                "{added}: {}",
                entry.name
            );
        }
    }
}

#[test]
fn a_watched_function_is_proved_in_every_instance_that_the_tests_build() {
    let project = Project::library(LIBRARY);
    project.write("Cargo.toml", project.read("Cargo.toml") + "[features]\nstrings = []\n");
    assert_eq!(prove(&project, &["--watch=copy"]).exits(0).entries[0].verdict, Some(Verdict::Proved));

    let report = prove(&project, &["--watch=copy", "--features=strings"]).exits(1);
    let [site] = &report.entries[0].sites[..] else { panic!("{report:#?}") };
    assert_eq!(
        (site.place(), &*site.cause, site.seen),
        (project.place_of("src/lib.rs", "// copy"), "clone", Some(false))
    );
}

#[test]
fn the_line_to_paste_names_the_call_itself() {
    let project = Project::library(
        "pub fn tick(clock: &mut dep::Clock, wanted: bool) {\n    if wanted { clock.advance(); }\n}\n\
         pub fn note(log: &mut Vec<u8>, wanted: bool) {\n    if wanted { std::hint::black_box(\"é音\"); log.push(1) }\n}\n",
    );
    // Only a package from git or a registry is a dependency.
    let dependency = project.beside("dep");
    dependency.write("Cargo.toml", manifest("dep")).write(
        "src/lib.rs",
        "#[derive(Default)]\npub struct Clock { source: Option<fn() -> u8>, ticks: Vec<u8> }\n\
         fn read(source: Option<fn() -> u8>) -> Option<u8> {\n    Some(source?() + 1)\n}\n\
         impl Clock {\n    pub fn advance(&mut self) {\n        self.ticks.push(read(self.source).unwrap_or(0));\n    }\n}\n",
    );
    dependency.init_git().commit("Keep time");
    let source = format!("[dependencies]\ndep = {{ git = 'file://{}' }}\n", dependency.root().display());
    project.write("Cargo.toml", manifest("sim") + &source);
    let entries = r#"[[entry]]
        name = "note"
        setup = "let mut log = Vec::new();"
        call = "sim::note(&mut log, std::hint::black_box(false))"
        [[entry]]
        name = "tick"
        setup = "let mut clock = Default::default();"
        call = "sim::tick(&mut clock, std::hint::black_box(false))"
        "#;
    let run = |args: &[&str]| Output::of(project.command(args).env("CARGO_HOME", project.path("../cargo")));
    project.entries(entries);
    let patterns =
        ["sim::note -> log.push", "dep::read -> source?", "dep::Clock::advance -> self.ticks.push"];
    // `push` is the 49th character of its line, and starts at the 52nd byte.
    run(&["prove"]).exits(1).says(&patterns).says(&["src/lib.rs:5:49"]);

    project.entries(&format!("defaults = {{ trust = {patterns:?} }}\n{entries}"));
    run(&["prove"]).exits(0);
}
