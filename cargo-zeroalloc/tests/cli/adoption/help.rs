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
