//! `allow` and `trust` cut off only the functions that they name.

use super::{analysis, assert_verdicts_match_names, prove};
use crate::support::{Project, Report, assert_has};

fn project() -> Project {
    let project = Project::fixture("proofs");
    project.write("src/lib.rs", project.read("twins.rs")).entries(&project.read("twins.toml"));
    project
}

#[test]
fn a_pattern_hides_neither_a_merged_function_nor_the_whole_call() {
    let project = project();
    let report: Report = prove(&project, &[]).exits(1);
    assert_verdicts_match_names(&report);
    let assumptions = |name| &analysis(report.entry(name)).assumptions;
    assert_eq!(assumptions("proved: the method that is called"), &["`allow` covers `sim::Frame::refill`"]);
    assert!(assumptions("reachable: the other type's method").is_empty());
    assert!(assumptions("reachable: the harness").is_empty());

    let output = project.run(&["prove", "either method"]).exits(1);
    assert_has(
        &output.stdout,
        &["`allow` covers `sim::Cache::refill`, but this is merged code", "sim::Frame::refill"],
    );
}

/// Link-time optimisation leaves no twin a symbol, and without optimisation no shim is inlined.
#[test]
fn the_same_holds_in_other_profiles() {
    let project = project();
    for profile in ["--profile=fat", "--profile=dev"] {
        assert_verdicts_match_names(&prove(&project, &[profile]).exits(1));
    }
}
