//! One entry for several sizes and types, and snippets that the optimiser must not empty.

use super::assert_each_call;
use crate::support::{Project, Status};

const LIBRARY: &str = "pub fn buffer<T>(length: usize) -> Vec<T> { Vec::with_capacity(length) }";

#[test]
fn each_combination_is_compiled_measured_and_judged_apart() {
    let project = Project::library(LIBRARY);
    project.entries(
        r#"
        [[entry]]
        name = "buffer"
        matrix = { n = [0, 64], T = ["f32", "f64", "Missing"] }
        call = "sim::buffer::<$T>"
        args = ["$n"]
        budgets."n=64" = { bytes = 256 }
        "#,
    );
    let report = project.check(&[]).exits(2);
    for (name, allocs, bytes, status) in [
        ("buffer[n=0,T=f32]", 0, 0, Status::Pass),
        ("buffer[n=0,T=f64]", 0, 0, Status::Pass),
        ("buffer[n=64,T=f32]", 1, 256, Status::Pass),
        ("buffer[n=64,T=f64]", 1, 512, Status::Fail),
    ] {
        assert_each_call(&report, name, allocs, bytes);
        assert_eq!(report.entry(name).status, status, "{name}");
    }
    report.assert_error("buffer[n=64,T=Missing]", &["cannot find type `Missing`"]);
}

#[test]
fn a_dropped_generic_result_is_still_made_wherever_the_drop_is_written() {
    let project = Project::library(LIBRARY);
    project.entries(
        r#"
        defaults = { budget = "none" }
        entry = [
            { name = "expression", call = "drop(sim::buffer::<u8>(8))" },
            { name = "callee", call = "|n| drop(sim::buffer::<u8>(n))", args = [8] },
            { name = "closure", call = "(8..9).for_each(|n| drop(sim::buffer::<u8>(n)))" },
            { name = "async block", call = "async { drop(sim::buffer::<u8>(8)) }.await" },
        ]
        "#,
    );
    let report = project.check(&[]).exits(0);
    for entry in &report.entries {
        assert_each_call(&report, &entry.name, 1, 8);
    }
}
