//! A second run measures the workspace as it is now, and compiles nothing if nothing changed.

use super::{WORK, WORK_INSIDE, assert_each_call, check_with_env, reserving};
use crate::support::{Project, Report, manifest};

#[track_caller]
fn assert_both(report: &Report, bytes: u64) {
    assert_each_call(report, "work", 1, bytes);
    assert_each_call(report, "inside", 1, bytes);
}

#[test]
fn every_kind_of_input_is_watched() {
    let size = r#"child::SIZE + helper::SIZE + include_bytes!("../data.txt").len()
        + option_env!("PADDING").unwrap_or("").len() + 1000 * cfg!(big) as usize"#;
    let project = Project::library(&format!("mod child;\n{}", reserving(size)));
    project
        .write("Cargo.toml", manifest("sim") + "[dependencies]\nhelper.path = \"helper\"\n")
        .write("src/child.rs", "pub const SIZE: usize = 10;")
        .write("data.txt", "a")
        .write("helper/Cargo.toml", manifest("helper"))
        .write("helper/src/lib.rs", "pub const SIZE: usize = 100;")
        .entries(WORK_INSIDE);
    // With no entry outside the crate, only the compilation of the changed copy can report the inputs.
    let measures = |variables: &[(&str, &str)], bytes| {
        assert_each_call(&check_with_env(&project, variables).exits(0), "inside", 1, bytes);
    };
    measures(&[], 111);
    assert!(!project.run(&["check", "-v"]).exits(0).stderr.contains("Compiling"));

    project.write("src/child.rs", "pub const SIZE: usize = 20;");
    measures(&[], 121);
    project.write("data.txt", "ab");
    measures(&[], 122);
    project.write("helper/src/lib.rs", "pub const SIZE: usize = 200;");
    measures(&[], 222);
    measures(&[("PADDING", "abc")], 225);
    measures(&[("RUSTFLAGS", "--cfg big")], 1222);
    measures(&[], 222);
    project.write(".cargo/config.toml", "[build]\nrustflags = [\"--cfg=big\", \"-Dwarnings\"]\n");
    project.write("Cargo.toml", project.read("Cargo.toml") + "[lints.rust]\nunexpected_cfgs = \"allow\"\n");
    measures(&[], 1222);
}

#[test]
fn snippets_their_files_and_failed_builds_leave_nothing_behind() {
    let project = Project::library(&reserving(1));
    let included =
        "[[entry]]\nname = \"included\"\ncall = 'include_bytes!(\"input\").to_vec()'\nbudget = \"none\"\n";
    project.write("input", "abc").entries(&format!("{WORK}{WORK_INSIDE}{included}"));
    assert_each_call(&project.check(&[]).exits(0), "included", 1, 3);
    project.write("input", "abcd");
    assert_each_call(&project.check(&[]).exits(0), "included", 1, 4);

    project.write("src/lib.rs", reserving("missing"));
    let report = project.check(&[]).exits(2);
    report.assert_error("work", &["missing", "src/lib.rs:1"]);
    report.assert_error("inside", &["missing", "src/lib.rs:1"]);
    project.write("src/lib.rs", reserving(2));
    assert_both(&project.check(&[]).exits(0), 2);

    project.entries(&WORK.replace("sim::work()", "vec![0u8; 9]"));
    assert_each_call(&project.check(&[]).exits(0), "work", 1, 9);
}

#[test]
fn an_edit_to_a_dependency_that_declares_the_allocator_is_seen() {
    let declare = "#[global_allocator]\nstatic HEAP: std::alloc::System = std::alloc::System;\n";
    let project = Project::library("pub use heap::work;");
    project
        .write("Cargo.toml", manifest("sim") + "[dependencies]\nheap.path = \"heap\"\n")
        .write("heap/Cargo.toml", manifest("heap"))
        .write("heap/src/lib.rs", reserving(1) + declare)
        .entries(WORK);
    assert_each_call(&project.check(&[]).exits(0), "work", 1, 1);
    assert!(!project.run(&["check", "-v"]).exits(0).stderr.contains("Compiling"));
    project.write("heap/src/lib.rs", reserving(2) + declare);
    assert_each_call(&project.check(&[]).exits(0), "work", 1, 2);
}

#[test]
fn two_workspaces_that_share_a_target_folder_never_share_code() {
    let (first, second) = (Project::empty(), Project::empty());
    for (project, bytes) in [(&first, 1), (&second, 2)] {
        project
            .write("Cargo.toml", manifest("sim") + "[dependencies]\nhelper.path = \"helper\"\n")
            .write("src/lib.rs", "pub use helper::work;")
            .write("helper/Cargo.toml", manifest("helper"))
            .write("helper/src/lib.rs", reserving(bytes))
            .entries(WORK);
    }
    let shared = format!("--target-dir={}", first.path("shared").display());
    for (project, bytes) in [(&first, 1), (&second, 2), (&first, 1)] {
        assert_each_call(&project.check(&[&shared]).exits(0), "work", 1, bytes);
    }
}
