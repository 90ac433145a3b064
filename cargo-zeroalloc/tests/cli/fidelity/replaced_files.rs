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
