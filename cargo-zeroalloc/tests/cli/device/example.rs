//! The GPU example, through cudarc and an archive, by the script that is meant for real hardware.

use super::{build_stand_ins, on_stand_ins};
use crate::support::{Output, Project, Report, TOOL, repository};

#[test]
fn the_example_is_archived_here_and_gives_its_figures_elsewhere() {
    let runner = Project::empty();
    let archive = runner.path("gpu.tar.gz");
    let example = Project::example("gpu");
    // Nearly all of cudarc is bindings that are never called, and optimising them takes long.
    example.write(".cargo/config.toml", "profile.release.package.cudarc.opt-level = 0");
    example.run(&["archive", "--locked", "--output", archive.to_str().unwrap()]).exits(0);
    assert!(archive.metadata().unwrap().len() < 20_000_000);

    build_stand_ins(&runner);
    let mut script = on_stand_ins(&runner, runner.program(repository().join("examples/gpu/check-on-gpu")));
    script.args([TOOL, "gpu.tar.gz"]).env("BENCH_SECONDS", "0");
    Output::of(&mut script).exits(0).says(&["11 passed", "time view_plain[bytes=39000]"]);

    let mut explain = on_stand_ins(&runner, runner.command(&["explain", "residual", "--archive=gpu.tar.gz"]));
    Output::of(&mut explain).exits(0).says(&["result::malloc_sync(256)", "this site holds 25600 B"]);

    // The driver's own thread never comes to rest, and is in no figure.
    let check = ["check", "--exact", "step", "--archive=gpu.tar.gz", "--format=json", "--deny-warnings"];
    let report: Report =
        Output::of(on_stand_ins(&runner, runner.command(&check)).env("STAND_IN_THREAD", "1")).exits(0).json();
    assert_eq!((report.host("step").allocs.total, report.host("step").frees.total), (0, 0));
    assert!(report.device("step").driver_mallocs > Some(0));
}
