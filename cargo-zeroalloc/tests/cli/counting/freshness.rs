//! Nothing is compiled twice, and no edit is missed.

use crate::support::Project;

/// Every file that a compilation could have written, with its time.
fn compiled(project: &Project) -> Vec<(std::path::PathBuf, std::time::SystemTime)> {
    let files = walkdir::WalkDir::new(project.path("target/zeroalloc/build/release")).sort_by_file_name();
    // Cargo has them in `deps` or in `build`, by its layout.
    let is_output = |file: &walkdir::DirEntry| {
        file.depth() != 1 || ["deps", "build"].iter().any(|name| file.file_name() == *name)
    };
    let files = files.min_depth(1).into_iter().filter_entry(is_output);
    let stamp =
        |file: walkdir::DirEntry| (file.path().to_owned(), file.metadata().unwrap().modified().unwrap());
    files.map(Result::unwrap).map(stamp).collect()
}

#[test]
fn only_an_edit_compiles_and_each_edit_is_noticed() {
    let library = |bytes| format!("pub fn make(extra: usize) -> Vec<u8> {{ vec![1; {bytes} + extra] }}");
    let entry = |extra: &str| format!("[[entry]]\nname = \"make\"\ncall = 'sim::make({extra})'\n");
    let project = Project::library(&library(10));
    let bytes = || project.check(&[]).exits(1).host("make").bytes.max;
    project.entries(&entry("1"));
    assert_eq!(bytes(), 11);

    let before = compiled(&project);
    let again = project.run(&["check"]).exits(1);
    assert!(!again.stderr.contains("Compiling"), "{}", again.stderr);
    project.entries(&(entry("1") + "iterations = 5\nbudget = { allocs = 1 }"));
    assert_eq!(project.check(&[]).exits(0).host("make").allocs.total, 5);
    assert_eq!(compiled(&project), before);

    project.entries(&entry("2"));
    assert_eq!(bytes(), 12);
    project.write("src/lib.rs", library(20));
    assert_eq!(bytes(), 22);
    project.entries(&entry("1"));
    assert_eq!(bytes(), 21);

    project.write("extra.txt", "abc").entries(&entry("include_str!(\"extra.txt\").len()"));
    assert_eq!(bytes(), 23);
    project.write("extra.txt", "abcde");
    assert_eq!(bytes(), 25);

    project.write("src/lib.rs", "pub fn make(");
    project.check(&[]).exits(2);
    project.write("src/lib.rs", library(30));
    assert_eq!(bytes(), 35);
}

#[test]
fn rebuild_compiles_although_nothing_changed() {
    let project = Project::library("pub fn make() -> Vec<u8> { vec![1; 10] }");
    project.entries("[[entry]]\nname = \"make\"\ncall = \"sim::make()\"").check(&[]).exits(1);
    project.run(&["check", "--rebuild"]).exits(1).says(&["Compiling sim"]);
}
