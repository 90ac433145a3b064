//! Where a workspace's files are, and that they stay as they were.

use super::{WORK, WORK_INSIDE, assert_each_call, check_with_env, places, reserving};
use crate::support::{Checked, Output, Project, manifest};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

/// Every file but the tool's own, with its content and when it was last written.
fn snapshot(project: &Project) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let own = project.path("target/zeroalloc");
    let all = walkdir::WalkDir::new(project.root()).into_iter().filter_entry(|entry| entry.path() != own);
    let files = all.map(Result::unwrap).filter(|entry| !entry.file_type().is_dir());
    files
        .map(|file| {
            let state = (std::fs::read(file.path()).unwrap(), file.metadata().unwrap().modified().unwrap());
            (file.into_path(), state)
        })
        .collect()
}

#[test]
fn a_virtual_workspace_in_an_odd_folder_is_measured_from_a_member_and_left_as_it_was() {
    let project = Project::named("mein Größen-Projekt 計測");
    let root = r#"
        [workspace]
        members = ["crates/*"]
        resolver = "2"
        package = { version = "0.3.0", edition = "2021" }
        dependencies = { sizes.path = "crates/die Größen" }
        lints.rust = { unsafe_code = "forbid", warnings = "deny" }
    "#;
    let member = r#"
        package = { name = "sim-core", version.workspace = true, edition.workspace = true }
        lib = { name = "sim", path = "der Kern.rs" }
        dependencies = { sizes.workspace = true }
        lints = { workspace = true }
    "#;
    project
        .write("Cargo.toml", root)
        .write("crates/core/Cargo.toml", member)
        .write("crates/core/der Kern.rs", reserving("sizes::SIZE"))
        .write("crates/die Größen/Cargo.toml", manifest("sizes"))
        .write("crates/die Größen/src/lib.rs", "pub const SIZE: usize = 12;")
        .write("crates/broken/Cargo.toml", manifest("broken"))
        .write("crates/broken/src/lib.rs", "not Rust")
        .entries(&format!("[defaults]\npackage = \"sim-core\"\n{WORK}{WORK_INSIDE}"));
    Output::of(project.program("cargo").args(["build", "--release", "--package=sim-core"])).exits(0);
    let before = snapshot(&project);

    let home = Project::named("Cargo's home");
    let check_in = |project: &Project, folder: &str| {
        let mut command = project.command(&["check", "--format=json"]);
        command.current_dir(project.path(folder)).env_remove("ZEROALLOC_CACHE_DIR");
        Output::of(command.env("CARGO_HOME", home.root())).exits(0)
    };
    let check = || Checked(check_in(&project, "crates/die Größen/src")).exits(0);
    let report = check_in(&project, "crates/die Größen/src").says(&["Preparing the harness"]).json();

    // A second workspace is spared the compilation of the harness.
    let second = Project::library("");
    second.entries("[[entry]]\nname = 'box'\ncall = 'Box::new(1u8)'\nbudget.allocs = 1");
    let said = check_in(&second, "");
    assert!(!said.stderr.contains("Preparing"), "{}", said.stderr);
    assert_each_call(&said.json(), "box", 1, 1);
    Output::of(second.command(&["check"]).env("ZEROALLOC_CACHE_DIR", second.path("Cargo.toml")))
        .exits(2)
        .says(&["`ZEROALLOC_CACHE_DIR` names another folder"]);

    for name in ["work", "inside"] {
        assert_each_call(&report, name, 1, 12);
        assert_eq!(places(&report, name), ["crates/core/der Kern.rs:1"]);
    }
    assert!(snapshot(&project) == before);

    project.write("crates/core/der Kern.rs", reserving(13));
    assert_each_call(&check(), "inside", 1, 13);
}

#[test]
fn a_configured_target_folder_is_used_and_a_configured_build_folder_is_left_alone() {
    let project = Project::library(&reserving(4));
    project.write(".cargo/config.toml", "[build]\nbuild-dir = \"intermediate\"\n").entries(WORK);
    let report = check_with_env(&project, &[("CARGO_TARGET_DIR", "elsewhere")]).exits(0);
    assert_each_call(&report, "work", 1, 4);
    assert!(project.path("elsewhere/zeroalloc").is_dir());
    assert!(!project.path("target").exists() && !project.path("intermediate/release").exists());
}

#[test]
fn a_relative_target_folder_starts_where_the_command_does() {
    let project = Project::library(&reserving(4));
    project.entries(WORK);
    let mut command = project.command(&["check", "--format=json"]);
    command.current_dir(project.path("src")).env("CARGO_TARGET_DIR", "../out");
    assert_each_call(&Checked(Output::of(&mut command)).exits(0), "work", 1, 4);
    assert!(project.path("out/zeroalloc").is_dir());
}

#[test]
fn sources_may_be_reached_through_dots_from_a_package_elsewhere() {
    let project = Project::empty();
    let declare = "#[global_allocator]\nstatic HEAP: std::alloc::System = std::alloc::System;";
    project
        .write("Cargo.toml", "[workspace]\nmembers = [\"crates/sim\"]\nresolver = \"2\"\n")
        .write("crates/sim/Cargo.toml", manifest("sim") + "[lib]\npath = \"../../src/lib.rs\"\n")
        .write("src/lib.rs", "#[path = \"detour/../solver.rs\"]\nmod solver;\npub use solver::work;")
        .write("src/detour/empty", "")
        .write("src/solver.rs", reserving(3) + declare)
        .entries(&format!("{WORK}{}", WORK_INSIDE.replace("crate", "solver")));
    let report = project.check(&[]).exits(0);
    for name in ["work", "inside"] {
        assert_each_call(&report, name, 1, 3);
        assert_eq!(places(&report, name), ["src/solver.rs:1"]);
    }
}
