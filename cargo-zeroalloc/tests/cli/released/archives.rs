//! The archives that the release wrote, whose binaries speak that release's protocol.

use super::sample::{self, RELEASED, RELEASED_DEVICE};
use crate::support::{Output, Project, Report};

/// Today's tool on an archive, in an empty folder and with no toolchain to fall back on.
fn run(archive: &str, args: &[&str]) -> Output {
    let runner = Project::empty();
    let mut command = runner.command(args);
    Output::of(command.arg("--archive").arg(RELEASED.path(archive)).env_clear())
}

#[track_caller]
fn report(archive: &str, args: &[&str], status: i32) -> Report {
    run(archive, &[args, &["--format=json"]].concat()).exits(status).json()
}

#[test]
#[ignore = "needs a released tool"]
fn its_archive_is_checked() {
    sample::assert_figures(&report("plain.tar.gz", &["check"], 1));
    report("plain.tar.gz", &["check", "--deny-slack", "libc", "rust", "private"], 0);
}

#[test]
#[ignore = "needs a released tool"]
fn its_archive_is_compared_with_the_base_that_it_carries() {
    sample::assert_comparison(&report("compared.tar.gz", &["check"], 1));
    report("compared.tar.gz", &["check", "--deny-increase", "libc", "rust"], 0);
}

#[test]
#[ignore = "needs a released tool"]
fn its_archive_reports_the_entry_that_did_not_compile() {
    sample::assert_typo_alone_is_an_error(&report("broken.tar.gz", &["check"], 2));
}

#[test]
#[ignore = "needs a released tool"]
fn its_archive_is_explained_with_the_source_that_it_carries() {
    let explained = run("plain.tar.gz", &["explain", "regressed"]).exits(1);
    explained.says(&[&sample::line("label"), "Vec::with_capacity(LABEL_BYTES)", "with-capacity"]);
}

#[test]
#[ignore = "needs a released tool"]
fn its_archive_is_timed() {
    sample::assert_timings(&report("plain.tar.gz", &["bench", "--time=0", "clean", "libc"], 0));
}

#[test]
#[ignore = "needs a released tool"]
fn its_archive_is_proved() {
    sample::assert_proofs(&report("plain.tar.gz", &["prove", "clean", "regressed"], 1));
}

#[test]
#[ignore = "needs a released tool"]
fn its_device_archive_is_checked() {
    let check = RELEASED_DEVICE.command(&["check", "--archive=device.tar.gz", "--format=json"]);
    let checked = Output::of(&mut sample::on_stand_ins(&RELEASED_DEVICE, check));
    sample::assert_device_figures(&checked.exits(1).json());
}
