//! Calls through trait objects and function pointers.

use super::{analysis, assert_verdicts_match_names, prove};
use crate::support::{Project, assert_has, is_full_stress};

#[test]
fn a_verdict_covers_and_names_each_implementation() {
    let project = Project::fixture("pointers");
    let report = prove(&project, &[]).exits(2);
    assert_verdicts_match_names(&report);
    let covered = ["<sim::Gain as sim::Effect>::process", "<sim::Offset as sim::Effect>::process"];
    assert_eq!(analysis(report.entry("proved: every effect")).implementations, covered);

    let [site] = &report.entry("reachable: another implementation").sites[..] else { panic!() };
    assert_eq!(site.place(), project.place_of("src/lib.rs", "// the box"));
    assert_has(site.caveat.as_ref().unwrap(), &["`<sim::Gain as sim::Effect>::resize`"]);

    let [obstacle] = &analysis(report.entry("unknown: loaded function")).obstacles[..] else { panic!() };
    assert_eq!(obstacle.cause, "dynamic-call");
    assert_has(obstacle.caveat.as_ref().unwrap(), &["`dlsym`"]);

    assert_has(&project.run(&["prove", "every effect"]).stdout, &covered);
}

#[test]
fn the_verdicts_hold_in_other_profiles() {
    let project = Project::fixture("pointers");
    for profile in &["--profile=dev", "--profile=fat"][..if is_full_stress() { 2 } else { 1 }] {
        let mut report = prove(&project, &[profile]).exits(2);
        // Unoptimised, another compiler may lay out a waker's table so that it passes for the trait's.
        if *profile == "--profile=dev" && std::env::var_os("ZEROALLOC_TEST_TOOLCHAIN").is_some() {
            report.entries.retain(|entry| entry.name != "proved: beside another trait");
        }
        assert_verdicts_match_names(&report);
    }
}

#[test]
fn the_first_value_of_a_thread_local_is_a_target() {
    let project = Project::library(
        "use std::cell::Cell;\n\
         fn boxing(n: u8) -> u8 { if n == 9 { *std::hint::black_box(Box::new(n)) } else { n } }\n\
         thread_local!(pub static HOOK: Cell<fn(u8) -> u8> = const { Cell::new(boxing) });\n",
    );
    project.entries(
        r#"[[entry]]
        name = "reachable: thread-local"
        setup = "if std::hint::black_box(false) { sim::HOOK.set(|n| n) }"
        call = "sim::HOOK.get()(1)""#,
    );
    assert_verdicts_match_names(&prove(&project, &[]).exits(1));
}

#[test]
fn an_allocation_is_not_taken_for_its_harmless_neighbour() {
    let project = Project::fixture("lookalikes");
    for profile in ["--profile=release", "--profile=small"] {
        assert_verdicts_match_names(&prove(&project, &[profile]).exits(1));
    }
    project.entries(
        r#"[[entry]]
        name = "reachable: payload"
        setup = "let mut payload = sim::caught_payload();"
        call = "if std::hint::black_box(false) { payload = None }""#,
    );
    assert_verdicts_match_names(&prove(&project, &["--profile=fat"]).exits(1));
}

#[test]
fn a_call_is_not_taken_for_what_it_looks_like() {
    let project = Project::fixture("disguises");
    for profile in
        &["--profile=release", "--profile=small", "--profile=fat"][..if is_full_stress() { 3 } else { 1 }]
    {
        assert_verdicts_match_names(&prove(&project, &[profile]).exits(1));
    }
}
