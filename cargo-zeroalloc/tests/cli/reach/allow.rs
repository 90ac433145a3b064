//! `allow`: allocations under named functions are listed, and left out of the figures.

use super::assert_each_call;
use crate::support::{Project, Status};

#[test]
fn only_allocations_under_a_matching_frame_are_left_out() {
    let project = Project::library(
        r#"
        mod log {
            #[inline(always)]
            pub fn record() -> Vec<u8> { crate::reserve(100) }
        }
        fn reserve(bytes: usize) -> Vec<u8> { Vec::with_capacity(bytes) }
        pub fn step() -> [Vec<u8>; 2] { [log::record(), reserve(7)] }
        "#,
    );
    project.entries(
        r#"
        entry = [
            { name = "part", call = "sim::step()", allow = ["sim::log::*"] },
            { name = "inside", module = "crate", call = "log::record()", allow = ["sim::log::*"] },
            { name = "all", call = "sim::step()", allow = ["sim::reserve"] },
            { name = "no match", call = "sim::step()", allow = ["sim::other"] },
        ]
        "#,
    );
    let report = project.check(&[]).exits(1);
    for (name, allocs, bytes, allowed_bytes, status) in [
        ("part", 1, 7, 100, Status::Fail),
        ("inside", 0, 0, 100, Status::Pass),
        ("all", 0, 0, 107, Status::Pass),
        ("no match", 2, 107, 0, Status::Fail),
    ] {
        assert_each_call(&report, name, allocs, bytes);
        let entry = report.entry(name);
        let listed: u64 = entry.allowed_sites.iter().map(|site| site.bytes).sum();
        assert_eq!((listed, entry.status), (allowed_bytes * entry.iterations, status), "{name}");
    }
}
