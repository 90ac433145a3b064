//! `run` starts tests, benchmarks and programs as Cargo would, each in a process of its own.

use super::{calls_allocs_bytes, places, tests_of};
use crate::support::{
    Output, Project, Report, Status, TOOL, assert_has, count_builds, is_full_stress, manifest,
};
use std::sync::LazyLock;

/// The fixture `runs`, and its report. Each test there renders a size of its own, so bytes say which ran.
static RUNS: LazyLock<(Project, Report)> = LazyLock::new(|| {
    let project = Project::fixture("runs").shared();
    let report = project.check(&[]).exits(2);
    (project, report)
});

fn bytes(name: &str) -> u64 {
    RUNS.1.host(name).bytes.total
}

#[test]
fn every_test_target_runs_and_its_children_count() {
    let (project, report) = &*RUNS;
    let entry = report.entry("everything");
    let expected = [
        ("child", 3, 3),
        ("killed", 3, 3),
        ("plain", 1, 1),
        ("surroundings", 1, 1),
        ("tests::first", 1, 1),
        ("tests::first_again", 1, 1),
        ("tests::fragile", 1, 1),
        ("tests::fragile_in_name_only", 1, 1),
    ];
    assert_eq!(tests_of(entry), expected);
    assert_eq!(bytes("everything"), 1 + 2 + 8 + 16 + 32 + 64 + 128 + 2 * 100 + 3 * 1000);
    assert_eq!(places(&entry.sites), [project.place_of("src/lib.rs", "// render")].into());
    assert_eq!((entry.sites.iter().map(|site| site.allocs).sum::<u64>(), entry.warnings.len()), (12, 0));
}

#[test]
fn no_test_warms_a_static_for_another() {
    let report = &RUNS.1;
    let cold = [("surroundings", 2, 1), ("tests::first", 3, 1), ("tests::first_again", 4, 1)];
    assert_eq!(tests_of(report.entry("cold")), cold);
    assert_eq!(tests_of(report.entry("warm")), cold.map(|(name, calls, _)| (name, calls - 1, 0)));
    assert_eq!((report.entry("warm").status, report.host("warm").first_call_allocs), (Status::Pass, 1));
    report.assert_error("all-warmup", &["9 calls", "lower `warmup`"]);
}

#[test]
fn filters_choose_tests_as_they_do_for_cargo() {
    // A test without a framework gets the filter as an argument, and this one runs whatever it is given.
    let plain = 128;
    let chosen = ["filtered", "exact", "skipping", "ignored"].map(|name| bytes(name) - plain);
    assert_eq!(chosen, [1 + 2, 1, 1 + 2, 4]);
}

#[test]
fn a_function_that_never_ran_is_an_error_that_says_what_did() {
    let report = &RUNS.1;
    report.assert_error("unused", &["`unused` never ran", "8 tests", "--test=api", "documentation tests"]);
    report.assert_error("no-match", &["never ran", "selects no test"]);
}

#[test]
fn a_child_with_a_cleared_environment_is_warned_of() {
    let entry = RUNS.1.entry("cleared");
    assert_eq!((entry.status, calls_allocs_bytes(entry)), (Status::Pass, (1, 0, 0)));
    assert_has(&entry.warnings.join("\n"), &["`host`", "environment was cleared"]);
}

#[test]
fn a_failing_test_is_an_error_and_the_advice_skips_it_alone() {
    let (project, report) = &*RUNS;
    report.assert_error("failing", &["`tests::fragile`", "about to look at the weather", "it rains"]);
    let message = report.entry("failing").message.as_deref().unwrap();
    let advice = message.split_once("set `run = ").unwrap().1.split('`').next().unwrap();
    let entries = project.read("zeroalloc.toml").replace("\"test --lib\", env", &format!("{advice}, env"));
    project.write("advised.toml", entries);
    let advised = project.check(&["--config-file=advised.toml", "failing"]).exits(1);
    assert_eq!(advised.host("failing").bytes.total, 1 + 2 + 16, "{advice}");
    // With `--exact`, the filter would select nothing.
    report.assert_error("narrowed", &["--skip tests::fragile\"`, which also skips 1 test"]);
}

#[test]
fn a_tests_command_measures_that_test_alone() {
    let (project, report) = &*RUNS;
    let tests = &report.entry("everything").tests;
    let command = &tests.iter().find(|test| test.name == "tests::first").unwrap().command;
    let script = command.replacen("cargo zeroalloc", "\"$0\" zeroalloc --format=json", 1);
    let repeated: Report = Output::of(project.program("sh").args(["-c", &script, TOOL])).exits(1).json();
    assert_eq!(Vec::from_iter(repeated.entries.iter().map(tests_of)), [[("tests::first", 1, 1)]]);
}

#[test]
fn a_program_runs_to_its_end_or_for_its_iterations() {
    let report = &RUNS.1;
    assert_eq!(calls_allocs_bytes(report.entry("program")), (7, 7, 35));
    assert_eq!(calls_allocs_bytes(report.entry("endless")), (40, 40, 200));
    assert_eq!(report.host("endless").warmup_allocs, Some(3));
    report.assert_error("unending", &["`host` timed out", "set `iterations`"]);
    report.assert_error("crashing", &["`host`", "101", "InvalidDigit"]);
}

#[test]
fn each_benchmark_that_reaches_the_function_makes_its_iterations() {
    let report = &RUNS.1;
    let both = [("mix/loud: 24 voices", 1000, 1000), ("mix/quiet", 1000, 0)];
    assert_eq!(tests_of(report.entry("benchmarks")), both);
    assert_eq!(tests_of(report.entry("one-benchmark")), [("mix/quiet", 10, 0)]);
}

#[test]
fn a_program_that_links_a_framework_and_lists_nothing_runs_whole() {
    let report = &RUNS.1;
    assert_eq!(tests_of(report.entry("unlisted")), [("unlisted", 1, 1), ("unrelated", 10, 0)]);
    assert_eq!(report.entry("unlisted").status, Status::Fail);
    // Cargo would start it with the filter too, and it takes no notice of one.
    assert_eq!(tests_of(report.entry("unlisted-filtered")), [("unlisted", 1, 1)]);
}

#[test]
fn criterion_and_divan_themselves_are_understood() {
    if !is_full_stress() {
        return;
    }
    let project = Project::library("pub fn render(bytes: usize) -> Vec<u8> { vec![1; bytes] }");
    let rest = r#"
        [dev-dependencies]
        criterion = { version = "0.5", default-features = false }
        divan = "0.1"
        [[bench]]
        name = "by_criterion"
        harness = false
        [[bench]]
        name = "by_divan"
        harness = false"#;
    let criterion = r#"
        fn all(c: &mut criterion::Criterion) {
            c.bench_function("quiet", |b| b.iter(|| sim::render(0)));
            c.benchmark_group("group").bench_function("loud", |b| b.iter(|| sim::render(24)));
            c.bench_function("unrelated", |b| b.iter(|| 1));
        }
        criterion::criterion_group!(benches, all);
        criterion::criterion_main!(benches);"#;
    let divan = r#"
        fn main() { divan::main() }
        #[divan::bench(args = [0, 24])]
        fn sized(bytes: usize) -> Vec<u8> { sim::render(bytes) }
        #[divan::bench]
        fn unrelated() {}"#;
    project
        .write("Cargo.toml", manifest("sim") + rest)
        .write("benches/by_criterion.rs", criterion)
        .write("benches/by_divan.rs", divan)
        .entries("entry = [{ name = 'render', watch = 'render', run = 'bench', iterations = 50 }]");
    let expected = [
        ("by_divan::sized::0", 50, 0),
        ("by_divan::sized::24", 50, 50),
        ("group/loud", 50, 50),
        ("quiet", 50, 0),
    ];
    assert_eq!(tests_of(project.check(&[]).exits(1).entry("render")), expected);
}

#[test]
fn mistakes_are_refused_before_anything_is_compiled() {
    let project = Project::library(
        "pub mod left { pub fn step() {} }\npub mod right { pub fn step() {} }\npub fn process() {}\n\
         #[cfg(test)] mod tests {}",
    );
    let built = count_builds(&project, ".");
    project.entries(
        r#"entry = [
            { name = "unknown", watch = "proces" },
            { name = "ambiguous", watch = "step" },
            { name = "module", watch = "process", call = "crate::process()", module = "crate::tests" },
            { name = "subcommand", watch = "process", run = "build" },
            { name = "flag", watch = "process", run = "test --doc" },
            { name = "target", watch = "process", run = "test --test absent" },
            { name = "no-program", watch = "process", run = "run" },
            { name = "shell", watch = "process", run = "test | tee log" },
        ]"#,
    );
    let report = project.check(&[]).exits(2);
    report.assert_error("unknown", &["`proces`", "process`"]);
    report.assert_error("ambiguous", &["left::step", "right::step"]);
    report.assert_error("module", &["cfg(test)", "test = true"]);
    report.assert_error("subcommand", &["`build`", "`bench`"]);
    report.assert_error("flag", &["--doc"]);
    report.assert_error("target", &["no integration test `absent`"]);
    report.assert_error("no-program", &["no binary to run"]);
    report.assert_error("shell", &["shell"]);
    assert_eq!(built(), 0);
}
