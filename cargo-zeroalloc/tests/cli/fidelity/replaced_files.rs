//! An input that is replaced by an older file is noticed, although Cargo goes by modification times.

use crate::support::{Project, manifest};
use std::time::{Duration, SystemTime};

/// Every version of a file gets the same time, and the numbers below keep its size too.
fn write_old(project: &Project, file: &str, text: &str) {
    let written = std::fs::File::options().write(true).open(project.write(file, text).path(file)).unwrap();
    written.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000)).unwrap();
}

#[test]
fn a_build_script_that_writes_a_source_causes_no_second_build() {
    let script = r#"fn main() {
        println!("cargo:rerun-if-changed=size.txt");
        std::fs::write("src/size.rs", std::fs::read("size.txt").unwrap()).unwrap();
    }"#;
    let project = Project::library("fn work() -> Vec<u8> { Vec::with_capacity(include!(\"size.rs\")) }");
    project.write("build.rs", script).entries("[[entry]]\nname = 'w'\nmodule = 'crate'\ncall = 'work()'");
    let check = || project.run(&["check", "--target-dir=src/../../elsewhere"]).exits(1);
    for size in ["3", "4"] {
        project.write("size.txt", size);
        check().says(&[&format!("{size}000 B")]);
    }
    assert!(!check().stderr.contains("Compiling"));
}

#[test]
fn a_file_that_only_an_interrupted_run_has_compiled_may_go_back_in_time() {
    // Cargo runs this once `helper` is compiled. It interrupts the tool, which is Cargo's parent, once.
    let script = r#"fn main() {
        if std::fs::remove_file("../fuse").is_ok() {
            let cargo = std::os::unix::process::parent_id();
            let status = std::fs::read_to_string(format!("/proc/{cargo}/status")).unwrap();
            let tool = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim();
            std::process::Command::new("sh").arg("-c").arg(format!("kill -INT {tool}; sleep 60")).status().unwrap();
        }
    }"#;
    let project = Project::library("pub fn work() -> Vec<u8> { Vec::with_capacity(helper::SIZE) }");
    let dependencies = "[dependencies]\nhelper.path = 'helper'\n[build-dependencies]\nhelper.path = 'helper'\n\
                        [profile.release.build-override]\nopt-level = 3\n";
    project
        .write("Cargo.toml", manifest("sim") + dependencies)
        .write("helper/Cargo.toml", manifest("helper"))
        .write("build.rs", script)
        .write("../fuse", "")
        .entries("[[entry]]\nname = 'work'\ncall = 'sim::work()'");
    write_old(&project, "helper/src/lib.rs", "pub const SIZE: usize = 0;");
    project.run(&["check"]).exits(130);
    write_old(&project, "helper/src/lib.rs", "pub const SIZE: usize = 9;");
    assert_eq!(project.check(&[]).exits(1).host("work").bytes.max, 9);
}

#[test]
fn every_kind_of_input_may_go_back_in_time() {
    let library = |own| {
        format!(
            "pub fn work() -> Vec<u8> {{
                Vec::with_capacity({own} + helper::SIZE + include!(concat!(env!(\"OUT_DIR\"), \"/size\")))
            }}"
        )
    };
    let script = r#"fn main() {
        println!("cargo:rerun-if-changed=size.txt");
        std::fs::copy("size.txt", std::env::var("OUT_DIR").unwrap() + "/size").unwrap();
    }"#;
    let project = Project::empty();
    project
        .write("Cargo.toml", manifest("sim") + "[dependencies]\nhelper.path = \"helper\"\n")
        .write("helper/Cargo.toml", manifest("helper"))
        .write("build.rs", script)
        .entries("[[entry]]\nname = 'work'\ncall = 'sim::work()'\nbudget = 'none'");
    write_old(&project, "src/lib.rs", &library(1));
    write_old(&project, "helper/src/lib.rs", "pub const SIZE: usize = 10;");
    write_old(&project, "size.txt", "100");
    let bytes = || project.check(&[]).exits(0).host("work").bytes.max;
    assert_eq!(bytes(), 111);

    write_old(&project, "src/lib.rs", &library(2));
    assert_eq!(bytes(), 112);
    write_old(&project, "helper/src/lib.rs", "pub const SIZE: usize = 20;");
    assert_eq!(bytes(), 122);
    write_old(&project, "size.txt", "200");
    assert_eq!(bytes(), 222);

    // An ordinary edit still compiles no more than it must.
    project.write("src/lib.rs", library(3));
    assert!(!project.run(&["check"]).exits(0).says(&["Compiling sim"]).stderr.contains("Compiling helper"));
}
