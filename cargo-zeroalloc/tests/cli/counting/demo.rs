//! The example that the README runs.

use crate::support::{Project, Status};

#[test]
fn the_demo_passes_and_its_failing_file_names_the_line() {
    let demo = Project::example("demo");
    let report = demo.check(&["--locked"]).exits(0);
    assert_eq!(report.host("step").allocs.total, 0);
    assert_eq!((report.host("bounced").first_call_allocs, report.host("bounced").allocs.total), (1, 0));
    assert_eq!(report.host("parse_packet[quotes=64]").allocs.total, 1000);

    // After 16 warm-up pushes the log is full, and it doubles six times on the way to 1016 floats.
    let report = demo.check(&["--config-file", "failing.toml"]).exits(1);
    let entry = report.entry("log_energy");
    assert_eq!((entry.status, entry.host().allocs.total), (Status::Fail, 6));
    assert_eq!(entry.host().bytes.total, 4 * (32 + 64 + 128 + 256 + 512 + 1024));
    assert_eq!(entry.host().leaked_bytes, Some(4 * (1024 - 16)));
    assert_eq!(entry.sites[0].place(), demo.place_of("particles/src/lib.rs", "energy_log.push"));
}
