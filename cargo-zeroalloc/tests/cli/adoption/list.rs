//! `list`, and the mistakes that need no build to find.

use crate::support::{Output, Project, manifest};
use serde_json::json;

const ENTRIES: &str = "[[entry]]
name = 'step'
call = 'sim::step()'

[[entry]]
name = 'encode'
matrix = { n = [1, 64] }
call = 'sim::encode($n)'
budgets.'n=64' = { bytes = '1 KiB' }
";

fn project() -> Project {
    let project = Project::library("compile_error!(\"never built\");");
    project.write("Cargo.toml", manifest("sim") + "[features]\nparallel = []\n").entries(ENTRIES);
    project
}

#[test]
fn entries_are_listed_from_a_folder_below_the_file() {
    let project = project();
    let from_below = Output::of(project.command(&["list"]).current_dir(project.path("src")));
    assert_eq!(from_below.exits(0).stdout, "step\nencode[n=1]\nencode[n=64]\n");
}

#[test]
fn a_filter_is_part_of_a_name_unless_it_is_exact() {
    let project = project();
    assert_eq!(project.run(&["list", "n=6", "st"]).exits(0).stdout, "step\nencode[n=64]\n");
    let exact = project.run(&["list", "--exact", "ste"]).exits(2);
    exact.says(&["no entry matches `ste`", "did you mean `step`?"]);
}

#[test]
fn json_has_each_entrys_package_line_and_budget() {
    let listed: serde_json::Value = project().run(&["list", "n=64", "--format", "json"]).exits(0).json();
    let entry = json!({ "name": "encode[n=64]", "package": "sim", "line": 6, "budget": { "bytes": 1024 } });
    assert_eq!(listed["entries"], json!([entry]));
}

#[test]
fn a_watching_entry_is_listed_with_its_function_and_command() {
    let project = project();
    project.entries("[[entry]]\nname = 'mix'\nwatch = 'Mixer::mix'\nrun = 'cargo test --lib \"a b\"'");
    assert_eq!(project.run(&["list"]).exits(0).stdout, "mix\n");
    let verbose = project.run(&["list", "-v"]).exits(0);
    assert_eq!(verbose.stdout, "mix: `Mixer::mix` under `cargo test --lib 'a b'`\n");
    let listed: serde_json::Value = project.run(&["list", "--format", "json"]).exits(0).json();
    let entry = &listed["entries"][0];
    assert_eq!([&entry["watch"], &entry["run"]], ["Mixer::mix", "test --lib 'a b'"]);
}

#[test]
fn mistakes_exit_2_with_line_and_cause() {
    let project = project();
    for (line, cause) in [
        ("pakage = 'sim'", "did you mean `package`?"),
        ("package = 'simm'", "did you mean `sim`?"),
        ("features = ['paralel']", "did you mean `parallel`?"),
        ("iterations = 0", "would measure nothing"),
        ("setup = “f()”", "curly quotes"),
        ("setup = 'f(]'", "unbalanced brackets"),
    ] {
        project.entries(&format!("[defaults]\n{line}\n{ENTRIES}"));
        project.run(&["check"]).exits(2).says(&["zeroalloc.toml:2:", cause]);
        let listed = project.run(&["list"]).exits(2).says(&["zeroalloc.toml:2:"]);
        assert_eq!(listed.stderr.matches(cause).count(), 1, "{}", listed.stderr);
    }
    project.entries("").run(&["check"]).exits(2).says(&["has no entries"]);
    project.entries(&"#".repeat(5 << 20)).run(&["check"]).exits(2).says(&["limit of 4 MiB"]);
}
