//! The audio example keeps its promise, and each slip that its manual names is caught.

use crate::support::{Project, Status};

#[test]
fn the_synth_is_real_time_until_it_drops_a_patch_itself() {
    let project = Project::example("synth");
    let report = project.check(&["--deny-warnings"]).exits(0);
    assert!(report.entries.iter().all(|entry| entry.calls > Some(0) && entry.host().syscalls.is_some()));

    let report = project.check(&["--features=careless", "render"]).exits(1);
    let entry = report.entry("render");
    assert_eq!((entry.status, entry.host().allocs.total), (Status::Fail, 0));
    assert!(entry.tests[0].command.contains(" --features=careless "), "{}", entry.tests[0].command);
    assert_eq!(entry.free_sites[0].place(), project.place_of("src/engine.rs", "drop(retired)"));
    assert_eq!(entry.syscall_sites[0].place(), project.place_of("src/engine.rs", "eprintln!"));
}
