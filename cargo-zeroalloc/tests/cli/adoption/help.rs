//! Each command's `--help`, and the flags that it leaves out.

use crate::support::Project;

#[test]
fn help_has_examples_and_only_the_flags_that_apply() {
    let project = Project::empty();
    for (command, shown, hidden) in [
        ("check", "--partition", "--flamegraph"),
        ("report", "--format", "--features"),
        ("init", "--manifest-path", "--rebuild"),
        ("archive", "--target", "--device"),
        ("schema", "--help", "--config-file"),
    ] {
        let example = format!("\n  cargo zeroalloc {command}");
        let help = project.run(&[command, "--help"]).exits(0).says(&["Examples:", &example, shown]).stdout;
        assert!(!help.contains(hidden), "{help}");
    }
}

#[test]
fn a_flag_without_effect_is_accepted_with_a_warning_on_either_side_of_the_command() {
    let project = Project::library("");
    project.entries("[[entry]]\nname = 'idle'\ncall = 'drop(1)'");
    for words in [["list", "--rebuild", "-j2"], ["-j2", "--rebuild", "list"]] {
        let listed = project.run(&words).exits(0);
        assert_eq!(listed.stdout, "idle\n");
        assert_eq!(
            listed.stderr,
            "warning: `--rebuild` has no effect on `list`\nwarning: `--jobs` has no effect on `list`\n"
        );
    }
    assert_eq!(project.run(&["-v", "list", "--partition", "1/1"]).exits(0).stderr, "");
}

#[test]
fn a_flag_before_the_command_counts_as_one_after_it() {
    let project = Project::library(
        "pub fn work() -> Vec<u8> { vec![1; usize::from(cfg!(feature = \"check\") && cfg!(feature = \"b\"))] }",
    );
    project.write("Cargo.toml", project.read("Cargo.toml") + "[features]\ncheck = []\nb = []\n");
    project.entries("[[entry]]\nname = 'work'\ncall = 'sim::work()'");
    project.run(&["-F", "check", "check", "-F", "b"]).exits(1);
    project.run(&["--profile=dev", "check", "--archive=a.tar.gz"]).exits(2).says(&["cannot be used with"]);
    project
        .run(&["-F", "check", "--config-file", "zeroalloc.toml", "check", "-Fb", "--call=sim::work()"])
        .exits(1);
    project.run(&["--config-file=zeroalloc.toml", "check", "--call=sim::work()"]).exits(0);
    let listed = project.run(&["-q", "--format=json", "list", "-v", "--format=human"]).exits(0);
    assert_eq!(listed.stdout, "work\n");
}

#[test]
fn completions_offer_only_the_flags_that_apply() {
    let script = Project::empty().run(&["completions", "fish"]).exits(0).stdout;
    let offers = |command: &str, flag: &str| {
        let parts = [format!("from {command}\""), format!(" -l {flag} ")];
        script.lines().any(|line| parts.iter().all(|part| line.contains(part)))
    };
    assert!(offers("check", "rebuild") && offers("list", "format"));
    assert!(!offers("list", "rebuild") && !offers("schema", "format"));
}

#[test]
fn an_entry_from_flags_is_annotated_on_no_file() {
    let output = Project::library("").run(&["check", "--call=vec![1]", "--format=github"]).exits(1);
    assert!(output.stdout.starts_with("::error title="), "{}", output.stdout);
}
