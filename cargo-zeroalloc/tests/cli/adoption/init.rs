//! The starter file works as it is written.

use super::LIBRARY;
use crate::support::{Output, Project, Status, assert_has, manifest};

#[track_caller]
fn assert_first_check_passes(project: &Project) {
    let report = project.check(&[]).exits(0);
    assert_eq!((report.entry("example").status, report.host("example").allocs.total), (Status::Pass, 0));
    assert_has(&report.entry("example").warnings.concat(), &["measures none of your code"]);
}

#[test]
fn the_starter_file_of_a_library_passes_and_its_examples_parse() {
    let project = Project::library(LIBRARY);
    project.run(&["check"]).exits(2).says(&["found no zeroalloc.toml", "cargo zeroalloc init"]);
    project.run(&["init"]).exits(0).says(&["Created zeroalloc.toml", "`cargo zeroalloc scan`"]);
    assert_first_check_passes(&project);

    let uncommented = project.read("zeroalloc.toml").replace("# [[", "[[");
    let uncomment = |line: &'_ str| {
        line.strip_prefix("# ").filter(|rest| rest.contains(" = ")).unwrap_or(line).to_owned()
    };
    project.entries(&uncommented.lines().map(uncomment).collect::<Vec<_>>().join("\n"));
    assert_eq!(project.run(&["list"]).exits(0).stdout, "example\nprocess\nstep\nsolve\n");
}

#[test]
fn the_starter_file_of_a_binary_names_it_and_its_features() {
    let project = Project::empty();
    let gated =
        "[features]\ncli = []\n[[bin]]\nname = 'the-tool'\npath = 'main.rs'\nrequired-features = ['cli']\n";
    project.write("Cargo.toml", manifest("tool") + gated).write("main.rs", "fn main() { panic!() }\n");
    project.run(&["init"]).exits(0);
    assert_has(
        &project.read("zeroalloc.toml"),
        &["bin = \"the-tool\"", "features = [\"cli\"]", "crate::step"],
    );
    assert_first_check_passes(&project);
}

fn virtual_workspace() -> Project {
    let project = Project::empty();
    project
        .write("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n")
        .write("crates/app/Cargo.toml", manifest("app") + "[dependencies]\nsim-core.path = '../core'\n")
        .write("crates/app/src/main.rs", "fn main() {}\n")
        .write("crates/core/Cargo.toml", manifest("sim-core"))
        .write("crates/core/src/lib.rs", LIBRARY)
        .write("crates/derive/Cargo.toml", manifest("derive") + "[lib]\nproc-macro = true\n")
        .write("crates/derive/src/lib.rs", "");
    project
}

#[test]
fn the_starter_file_of_a_virtual_workspace_names_its_library() {
    let project = virtual_workspace();
    project.run(&["check", "--call", "f()"]).exits(2).says(&["name it with `-p`", "`sim-core`"]);
    project.run(&["init"]).exits(0);
    assert_has(&project.read("zeroalloc.toml"), &["package = \"sim-core\"", "sim_core::step"]);
    assert_first_check_passes(&project);
}

#[test]
fn the_folder_or_a_flag_chooses_the_package() {
    let project = virtual_workspace();
    project.run(&["init", "-p", "sim-cor"]).exits(2).says(&["did you mean `sim-core`?"]);
    project.run(&["init", "-p", "derive"]).exits(2).says(&["no library or binary"]);
    assert!(!project.path("zeroalloc.toml").exists());

    Output::of(project.command(&["init"]).current_dir(project.path("crates/app/src"))).exits(0);
    assert_has(&project.read("zeroalloc.toml"), &["package = \"app\""]);
}

#[test]
fn an_existing_file_is_never_overwritten() {
    let project = virtual_workspace();
    project.write("crates/app/zeroalloc.toml", "# nearer");
    Output::of(project.command(&["init"]).current_dir(project.path("crates/app")))
        .exits(2)
        .says(&["already exists"]);
    assert!(!project.path("zeroalloc.toml").exists());

    project.entries("# mine").run(&["init"]).exits(2).says(&["already exists"]);
    project.run(&["init", "--config-file", "Cargo.toml"]).exits(2).says(&["already exists"]);
    assert_eq!(project.read("zeroalloc.toml"), "# mine");
    assert_eq!(project.read("crates/app/zeroalloc.toml"), "# nearer");
}

#[test]
fn the_workflow_runs_on_pushes_to_the_default_branch() {
    let project = Project::library("");
    project.init_git().commit("first");
    let assert_names = |branch: &str| {
        project.run(&["init", "--github"]).exits(0);
        assert_has(&project.read(".github/workflows/zeroalloc.yml"), &[&format!("branches: [{branch}]")]);
        std::fs::remove_dir_all(project.path(".github")).unwrap();
    };
    project.git(&["branch", "--move", "trunk"]);
    assert_names("\"trunk\"");
    project.git(&["branch", "--move", "master"]);
    project.git(&["switch", "--create", "topic"]);
    assert_names("master");
    project.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/1.x"]);
    assert_names("\"1.x\"");
}

#[test]
fn a_file_in_another_place_is_named_in_the_next_step_and_must_be_within_a_workflow_s_reach() {
    let project = Project::library("");
    project.init_git();
    project
        .run(&["init", "--config-file=../outside.toml", "--github"])
        .exits(2)
        .says(&["outside the repository"]);
    assert!(!project.path("../outside.toml").exists() && !project.path(".github").exists());
    let elsewhere = project.run(&["--config-file=ci/hot.toml", "init", "-p=sim", "-p=other"]).exits(0);
    elsewhere.says(&["`cargo zeroalloc check --config-file ci/hot.toml`", "`-p other` has no effect"]);
    project.run(&["init"]).exits(0).says(&["run `cargo zeroalloc check`"]);
}
