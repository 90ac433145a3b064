//! The `zeroalloc.toml` and the reports that the release wrote.

use super::Tool;
use super::sample::{self, RELEASED, RELEASED_DEVICE};
use crate::support::Report;

/// Today's `report`, on the release's files.
#[track_caller]
fn opened(args: &[&str], status: i32) -> Report {
    RELEASED.run(&[&["report", "--format=json"], args].concat()).exits(status).json()
}

#[test]
#[ignore = "needs a released tool"]
fn its_blessed_file_holds_exactly_in_a_target_folder_that_it_used() {
    let project = sample::source();
    project.entries(&RELEASED.read("zeroalloc.toml"));
    Tool::Released.run(&project, &["check"]).exits(1);

    let report = project.check(&[]).exits(1);
    sample::assert_figures(&report);
    assert!(report.entries.iter().all(|entry| entry.slack.is_empty()), "{report:#?}");

    let baseline = format!("--baseline={}", RELEASED.path("before.json").display());
    sample::assert_comparison(&project.check(&[&baseline]).exits(1));
    project.check(&[&baseline, "--deny-increase", "libc", "rust", "private"]).exits(0);
}

#[test]
#[ignore = "needs a released tool"]
fn its_reports_keep_their_figures_sites_and_exit_statuses() {
    sample::assert_figures(&opened(&["check.json"], 1));
    assert_eq!(opened(&["before.json"], 0).host("regressed").allocs.total, 0);
    sample::assert_typo_alone_is_an_error(&opened(&["broken.json"], 2));
    assert_eq!(opened(&["explain.json"], 1).entry("regressed").sites[0].place(), sample::line("label"));
}

#[test]
#[ignore = "needs a released tool"]
fn its_report_renders_in_every_format() {
    for format in ["human", "markdown", "html", "junit", "sarif", "github"] {
        let rendered = RELEASED.run(&["report", "compared.json", "--format", format]);
        rendered.exits(1).says(&["regressed", "src/lib.rs"]);
    }
}

#[test]
#[ignore = "needs a released tool"]
fn its_comparison_opens_and_its_reports_can_be_compared() {
    sample::assert_comparison(&opened(&["compared.json"], 1));
    sample::assert_comparison(&opened(&["check.json", "--baseline=before.json"], 1));
    let undone = opened(&["before.json", "--baseline=check.json", "--deny-increase"], 0);
    assert_eq!(undone.entry("regressed").change.as_deref(), Some("better"));
}

#[test]
#[ignore = "needs a released tool"]
fn its_partitions_merge() {
    let merged = opened(&["part-1.json", "part-2.json"], 0);
    assert_eq!(merged.entries.len(), 3);
    assert_eq!(["clean", "libc", "rust"].map(|name| merged.host(name).bytes.max), [0, 24, 32]);
    RELEASED.run(&["report", "part-1.json", "part-1.json"]).exits(2);
}

#[test]
#[ignore = "needs a released tool"]
fn its_timings_open() {
    sample::assert_timings(&opened(&["bench.json"], 0));
}

#[test]
#[ignore = "needs a released tool"]
fn its_proofs_open() {
    sample::assert_proofs(&opened(&["prove.json"], 1));
}

#[test]
#[ignore = "needs a released tool"]
fn its_device_report_opens() {
    let opened = RELEASED_DEVICE.run(&["report", "device.json", "--format=json"]);
    sample::assert_device_figures(&opened.exits(1).json());
}
