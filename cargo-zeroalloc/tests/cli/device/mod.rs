//! The real device probe, against stand-ins for the CUDA driver and CUPTI.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod example;
mod features;
mod recorded;
mod watched;

use crate::support::{Output, Project, repository};
use std::process::Command;

/// Builds the driver into `lib/`, a CUPTI into `cupti/`, and a blind CUPTI into `old/`.
fn build_stand_ins(project: &Project) {
    let sources = repository().join("cargo-zeroalloc/tests/fixtures/cuda/stand-ins");
    let compile = |source: &str, library: &str, flags: &[&str]| {
        project.write(library, "");
        let mut cc = project.program("cc");
        Output::of(cc.args(["-shared", "-fPIC", "-o", library]).arg(sources.join(source)).args(flags))
            .exits(0);
    };
    compile("cuda.c", "lib/libcuda.so.1", &["-Wl,-soname,libcuda.so.1"]);
    std::os::unix::fs::symlink("libcuda.so.1", project.path("lib/libcuda.so")).unwrap();
    compile("cupti.c", "cupti/libcupti.so.12", &["-Llib", "-lcuda"]);
    compile("cupti.c", "old/libcupti.so.13", &["-Llib", "-lcuda", "-DOLD"]);
}

pub fn on_stand_ins(project: &Project, mut command: Command) -> Command {
    command.env("LD_LIBRARY_PATH", project.path("lib")).env("ZEROALLOC_CUPTI", project.path("cupti"));
    command.env_remove("CUDA_VISIBLE_DEVICES");
    command
}

/// The crate that replays calls, with its stand-ins.
pub fn replayer(entries: &str) -> Project {
    let project = Project::fixture("cuda");
    build_stand_ins(&project);
    let defaults =
        "[defaults]\nsetup = \"let script = sim::Script::load();\"\niterations = 100\ndevice = true\n";
    project.entries(&format!("{defaults}{entries}"));
    project
}

fn tool(project: &Project, args: &[&str]) -> Command {
    on_stand_ins(project, project.command(args))
}
