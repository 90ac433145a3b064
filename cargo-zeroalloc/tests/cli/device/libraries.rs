//! Which driver and which CUPTI the probe takes, and what it makes of an unfit one.

use super::{replayer, tool};
use crate::support::{Output, Project, Report, Status, assert_has};
use std::process::Command;
use std::sync::LazyLock;

const ENTRIES: &str = r#"
[[entry]]
name = "allocs"
call = "script.run()"
env.CALLS = "cuCtxSynchronize_v2"

[[entry]]
name = "syncs"
extends = "allocs"
device = { syncs = 0 }

[[entry]]
name = "copies"
extends = "allocs"
device = { copied-bytes = 0 }

[[entry]]
name = "sequence"
extends = "allocs"
device = { expect = [] }

[[entry]]
name = "watched"
extends = "syncs"
watch = "Script::run"
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| replayer(ENTRIES).shared());

fn check(more: &[&str]) -> Command {
    tool(&PROJECT, &[&["check", "--device=require"], more].concat())
}

#[test]
fn a_required_device_needs_cupti_and_the_help_names_the_drivers_package() {
    let mut check = check(&["allocs"]);
    check.env("ZEROALLOC_CUPTI", "absent.so");
    Output::of(&mut check).exits(2).says(&["absent.so", "coarse", "'nvidia-cuda-cupti==13.*'"]);
    Output::of(check.env("STAND_IN_VERSION", "12080")).exits(2).says(&["nvidia-cuda-cupti-cu12"]);
}

#[test]
fn a_limit_on_what_an_earlier_cupti_cannot_see_is_an_error() {
    let mut check = check(&["--format=json"]);
    let report: Report = Output::of(check.env("ZEROALLOC_CUPTI", PROJECT.path("earlier"))).exits(2).json();
    for name in ["syncs", "copies", "sequence", "watched"] {
        let entry = report.entry(name);
        assert_eq!(entry.status, Status::Error, "{name}");
        assert_has(
            entry.message.as_ref().unwrap(),
            &["`cuCtxSynchronize_v2`, `cuMemcpyBatchAsync_v2`", "pip install"],
        );
    }
    // It sees every function that allocates.
    assert_eq!(report.entry("allocs").status, Status::Pass);
    assert_eq!(report.device("allocs").syncs, None);
}

/// The other two fit the driver's version better by their names.
#[test]
fn blind_and_earlier_cupti_libraries_are_passed_over_for_one_in_a_python_environment() {
    for (from, to) in [
        ("old/libcupti.so.13", "cuda/extras/CUPTI/lib64/libcupti.so.13"),
        ("earlier/libcupti.so.13", "cuda/lib64/libcupti.so.13"),
        ("cupti/libcupti.so.12", "venv/lib64/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12"),
    ] {
        PROJECT.write(to, std::fs::read(PROJECT.path(from)).unwrap());
    }
    let mut check = check(&["syncs"]);
    check
        .env_remove("ZEROALLOC_CUPTI")
        .env("CUDA_HOME", PROJECT.path("cuda"))
        .env("VIRTUAL_ENV", PROJECT.path("venv"));
    Output::of(&mut check).exits(1).says(&["1 synchronisation in the worst call"]);
}

#[test]
fn the_toolkits_stub_on_the_path_does_not_hide_the_driver() {
    let path = std::env::join_paths([PROJECT.path("stubs"), PROJECT.path("lib")]).unwrap();
    Output::of(check(&["allocs"]).env("LD_LIBRARY_PATH", path)).exits(0).says(&["1 passed"]);
}
