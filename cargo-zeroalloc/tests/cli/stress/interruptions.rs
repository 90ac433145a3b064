//! Rivals, sudden deaths and full disks.

use super::{
    assert_measured, assert_measured_or_refused, assert_no_strays, failing, processes_in, rounds, source,
};
use crate::support::{Output, Project, TOOL, is_full_stress, wait_until};
use std::process::Stdio;
use std::time::Instant;

#[test]
fn two_checks_at_once_each_get_their_own_figure() {
    let project = failing(1);
    project.write("other.toml", "[[entry]]\nname = \"make\"\ncall = \"(sim::make(), vec![1u8; 500])\"\n");
    for bytes in 2..2 + rounds(1, 20) {
        project.write("src/lib.rs", source(bytes));
        let mut other = project.command(&["check", "--format=json", "--config-file=other.toml"]);
        let other = std::thread::spawn(move || Output::of(&mut other));
        assert_measured(project.check(&[]).0, bytes);
        assert_measured(other.join().unwrap(), bytes + 500);
    }
}

fn start_quietly(project: &Project, args: &[&str]) -> std::process::Child {
    project.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_kill_at_any_moment_is_followed_by_a_correct_run() {
    let (project, mut random) = (failing(1), fastrand::Rng::with_seed(1));
    let check = ["check", "--format=json", "--base=HEAD", "--no-cache"];
    let start = Instant::now();
    assert_measured(project.write("src/lib.rs", source(2)).run(&check), 2);
    let whole_run = start.elapsed();
    for bytes in 3..3 + rounds(2, 60) {
        let before = project.write("src/lib.rs", source(bytes)).snapshot();
        let mut tool = start_quietly(&project, &check);
        std::thread::sleep(whole_run.mul_f64(random.f64()));
        tool.kill().and_then(|()| tool.wait()).unwrap();
        let output = project.run(&check);
        let base = output.json::<crate::support::Report>().entries.remove(0).base.and_then(|base| base.host);
        assert_eq!(base.map(|host| host.bytes.max), Some(1), "{}", output.stdout);
        assert_measured(output, bytes);
        assert_no_strays(&project);
        assert!(project.snapshot() == before);
    }
}

#[test]
fn a_killed_tool_takes_its_build_with_it() {
    let project = Project::library("");
    project.write(
        "build.rs",
        "fn main() { std::fs::write(\"../started\", \"\").unwrap(); loop { std::thread::park() } }",
    );
    let mut tool = start_quietly(&project, &["check", "--call=1"]);
    wait_until("the build script runs", || project.path("../started").exists());
    assert!(processes_in(&project).len() >= 3);
    tool.kill().and_then(|()| tool.wait()).unwrap();
    assert_no_strays(&project);
}

#[test]
fn a_write_that_fails_is_an_error_and_spoils_no_later_run() {
    let project = failing(1);
    let mut outcomes = Vec::new();
    for (blocks, bytes) in [0, 8, 4000, 1 << 20].into_iter().zip(2..) {
        let before = project.write("src/lib.rs", source(bytes)).snapshot();
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" zeroalloc check --format=json");
        outcomes.push(assert_measured_or_refused(
            Output::of(project.program("sh").args(["-c", &script, TOOL])),
            bytes,
        ));
        assert_measured(project.check(&[]).0, bytes);
        assert!(project.snapshot() == before);
    }
    assert!(!outcomes[0] && outcomes[3]);
    project.run(&["check", "--report=/dev/full"]).exits(2).says(&["/dev/full", "No space left"]);
}

/// A real file system, which the next run finds with room again. It needs user namespaces.
#[test]
#[ignore = "part of the full stress run"]
fn a_full_disk_is_an_error_and_spoils_no_later_run() {
    assert!(is_full_stress());
    let project = failing(7);
    let script = r#"mount -t tmpfs -o "size=$1k" none target
        "$0" zeroalloc check --format=json >../cramped 2>../said; echo $? >../status
        mount -o remount,size=200m target && exec "$0" zeroalloc check --format=json"#;
    let mut outcomes = Vec::new();
    for kilobytes in (0..24).map(|step| 4.0 * 1.5f64.powi(step)).map(|size| (size as u64).to_string()) {
        assert_measured(
            Output::of(project.program("unshare").args(["-rm", "sh", "-c", script, TOOL, &kilobytes])),
            7,
        );
        let status = project.read("../status").trim().parse().ok();
        let cramped = Output { status, stdout: project.read("../cramped"), stderr: project.read("../said") };
        outcomes.push(assert_measured_or_refused(cramped, 7));
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}
