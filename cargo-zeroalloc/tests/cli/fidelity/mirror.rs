//! A crate that is compiled from copies reads what it would have read, and the copies lead nowhere else.

use crate::support::{Output, Project, manifest};
use std::os::unix::fs::{PermissionsExt, symlink};

const INSIDE: &str =
    "[[entry]]\nname = 'inside'\nmodule = 'crate::child'\ncall = 'work()'\nbudget = 'none'\n";

#[test]
fn dots_after_a_link_lead_where_they_do_on_the_real_disk() {
    let project = Project::empty();
    project
        .write("Cargo.toml", manifest("sim"))
        .write("banner.txt", "the wrong file")
        .write("child.rs", "fn work() {}")
        .write("full/banner.txt", "abc")
        .write("full/src/lib.rs", "#[path = \"../child.rs\"] mod child;")
        .write("full/child.rs", "fn work() -> String {\n    include_str!(\"banner.txt\").to_owned()\n}")
        .entries(INSIDE);
    symlink("full/src", project.path("src")).unwrap();
    assert_eq!(project.check(&[]).exits(0).host("inside").bytes.max, 3);
    project.write("full/banner.txt", "abcde");
    assert_eq!(project.check(&[]).exits(0).host("inside").bytes.max, 5);
}

#[test]
fn two_files_that_only_a_link_tells_apart_are_never_mixed_up() {
    let work = "fn work() -> Vec<u8> {
        Vec::with_capacity(include_str!(\"linked/../size.txt\").len() + 10 * include_str!(\"size.txt\").len())
    }";
    let project = Project::library("mod child;");
    project
        .write("src/child.rs", work)
        .write("src/size.txt", "a")
        .write("data/size.txt", "abc")
        .write("data/inner/unused", "")
        .entries(INSIDE);
    symlink("../data/inner", project.path("src/linked")).unwrap();
    project.check(&[]).exits(2).assert_error("inside", &["size.txt", "through a link and `..`", "help:"]);
}

#[test]
fn the_copies_are_the_files_that_the_crate_reads_and_hold_no_link() {
    let project = Project::library("mod child;");
    // It lists the copies while rustc is at work, as a run that is killed would leave them.
    let spy = "#!/bin/sh\nfind target/zeroalloc/mirrors ! -type d ! -name '*.d' -printf '%y %f\\n' >>seen 2>/dev/null\n\
               exec \"$@\"\n";
    project
        .write(
            "src/child.rs",
            "fn work() -> String { format!(\"{}{}\", file!(), include_str!(\"../used.txt\")) }",
        )
        .write("used.txt", "")
        .write("unused.txt", "")
        .write("src/unused.rs", "")
        .write("spy", spy)
        .entries(&format!("{INSIDE}verify = 'result == \"src/child.rs\"'"));
    std::fs::set_permissions(project.path("spy"), std::fs::Permissions::from_mode(0o755)).unwrap();
    Output::of(project.command(&["check"]).env("RUSTC_WRAPPER", project.path("spy"))).exits(0);

    let seen = project.read("seen");
    let seen = std::collections::BTreeSet::from_iter(seen.lines());
    assert_eq!(Vec::from_iter(seen), ["f child.rs", "f lib.rs", "f used.txt"]);
}

#[test]
fn a_procedural_macro_finds_files_beside_its_caller_and_in_the_working_folder() {
    let sizes = r#"
        #[proc_macro]
        pub fn sizes(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
            let beside = proc_macro::Span::call_site().local_file().unwrap().with_file_name("../shader.txt");
            let size = |file: std::path::PathBuf| std::fs::read(file).unwrap().len();
            (size(beside) + size("assets/table.txt".into())).to_string().parse().unwrap()
        }"#;
    let project = Project::library("mod child;");
    project
        .write("Cargo.toml", manifest("sim") + "[dependencies]\nfacade.path = \"facade\"\n")
        .write("facade/Cargo.toml", manifest("facade") + "[dependencies]\nreader.path = \"../reader\"\n")
        .write("facade/src/lib.rs", "pub use reader::sizes;")
        .write("reader/Cargo.toml", manifest("reader") + "[lib]\nproc-macro = true\n")
        .write("reader/src/lib.rs", sizes)
        .write("src/child.rs", "fn work() -> Vec<u8> { Vec::with_capacity(facade::sizes!()) }")
        .write("shader.txt", "ab")
        .write("assets/table.txt", "abcde")
        .entries(INSIDE);
    assert_eq!(project.check(&[]).exits(0).host("inside").bytes.max, 7);
}
