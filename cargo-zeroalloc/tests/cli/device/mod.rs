//! The real device probe, against stand-ins for the CUDA driver and CUPTI.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod example;
mod features;
mod graphs;
mod libraries;
mod recorded;
mod watched;

use crate::support::{Output, Project, repository};
use std::process::Command;

/// Flags that lead the C compiler to NVIDIA's headers, which the longer check sets.
const REAL_HEADERS: &str = "ZEROALLOC_TEST_CUDA_HEADERS";

/// Builds the driver into `lib/`, and the toolkit's stub of it into `stubs/`. A CUPTI goes into `cupti/`,
/// a blind one into `old/`, and one from before the driver's version into `earlier/`.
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
    compile("stub.c", "stubs/libcuda.so", &["-Wl,-soname,libcuda.so.1"]);

    let headers = std::env::var(REAL_HEADERS).unwrap_or_default();
    let cupti = |library: &str, version: &str| {
        let flags = ["-Llib", "-lcuda", version].into_iter().chain(headers.lines());
        compile("cupti.c", library, &Vec::from_iter(flags));
    };
    cupti("cupti/libcupti.so.12", "-DCURRENT");
    cupti("old/libcupti.so.13", "-DOLD");
    cupti("earlier/libcupti.so.13", "-DEARLIER");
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
