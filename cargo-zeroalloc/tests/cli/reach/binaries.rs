//! `bin`: code in a binary target.

use super::{assert_each_call, places, reserving};
use crate::support::{Project, manifest};

const MAIN: &str = "fn main() { std::fs::write(\"main-ran\", \"\").unwrap(); }\n";

#[test]
fn a_binary_is_measured_beside_a_library_of_its_name_and_its_main_never_runs() {
    let project = Project::library(&reserving(1));
    project
        .write(
            "src/main.rs",
            format!("{MAIN}mod parse;\nfn both() -> [Vec<u8>; 2] {{ [sim::work(), parse::work()] }}"),
        )
        .write("src/parse.rs", reserving(20))
        .write("src/bin/other-tool.rs", format!("#!/usr/bin/env run\n{MAIN}{}", reserving(300)))
        .write("src/bin/broken.rs", "fn main() { not Rust }")
        .entries(
            r#"
            defaults = { budget = "none" }
            entry = [
                { name = "library", call = "sim::work()" },
                { name = "root", bin = "sim", call = "both()" },
                { name = "module", bin = "sim", module = "crate::parse", call = "work()" },
                { name = "other", bin = "other-tool", call = "work()" },
                { name = "unknown", bin = "other-tol", call = "work()" },
            ]
            "#,
        );
    let report = project.check(&[]).exits(2);
    assert_each_call(&report, "library", 1, 1);
    assert_each_call(&report, "root", 2, 21);
    assert_each_call(&report, "module", 1, 20);
    assert_each_call(&report, "other", 1, 300);
    assert_eq!(places(&report, "other"), ["src/bin/other-tool.rs:3"]);
    report.assert_error("unknown", &["no binary `other-tol`", "other-tool", "broken"]);
    assert!(!project.path("main-ran").exists());
}

#[test]
fn the_only_binary_is_the_default_even_when_it_exports_a_c_main() {
    let project = Project::empty();
    let main =
        "#![no_main]\n#[no_mangle]\npub extern \"C\" fn main(_: i32, _: *const *const u8) -> i32 { 0 }\n";
    project
        .write("Cargo.toml", manifest("tool"))
        .write("src/main.rs", format!("{main}{}", reserving(7)))
        .entries("[[entry]]\nname = \"work\"\ncall = \"work()\"\n");
    assert_each_call(&project.check(&[]).exits(1), "work", 1, 7);
}
