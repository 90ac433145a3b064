//! Follows the manual's tutorial block by block, and expects the output that it shows.

use crate::support::{Output, Project, TOOL, assert_has, fenced_blocks};

#[test]
fn the_tutorial_leads_to_a_failing_comment() {
    let project = Project::named("mixer");
    project.write_script("../bin/cargo-zeroalloc", &format!("exec '{TOOL}' \"$@\""));
    let (mut entries, mut commands) = (String::new(), 0);
    for (language, text) in fenced_blocks("docs/tutorial.md") {
        match language.as_str() {
            "rust" => {
                project.write("src/lib.rs", text);
            }
            "toml" => {
                entries += &text;
                project.entries(&entries);
            }
            "diff" => apply(&project, &text),
            "console" => {
                for step in format!("\n{text}").split("\n$ ").skip(1) {
                    run(&project, step);
                    commands += 1;
                }
            }
            other => panic!("nothing is done with a block of {other}"),
        }
    }
    assert_eq!(commands, 13);
}

#[test]
fn the_readme_shows_the_same_entry_and_output() {
    let tutorial = String::from_iter(fenced_blocks("docs/tutorial.md").into_iter().map(|(_, text)| text));
    for (_, text) in fenced_blocks("README.md").iter().filter(|(language, _)| language != "sh") {
        let is_excerpt = |line: &&str| line.contains(" |");
        assert_has(&tutorial, &Vec::from_iter(text.lines().filter(|line| !is_excerpt(line))));
    }
}

fn apply(project: &Project, diff: &str) {
    let side = |sign| Vec::from_iter(diff.lines().filter_map(|line| line.strip_prefix(sign))).join("\n");
    let library = project.read("src/lib.rs");
    assert_has(&library, &[&side('-')]);
    project.write("src/lib.rs", library.replace(&side('-'), &side('+')));
}

/// A step is a command, and then some of the lines that it prints.
fn run(project: &Project, step: &str) {
    let lines = Vec::from_iter(step.lines());
    let mut shell = project.program("sh");
    shell.args(["-c", lines[0]]).env("PATH", project.path_with("../bin"));
    // Cargo would prefer a copy of the tool that is installed there.
    shell.env("CARGO_HOME", project.path("../home"));
    shell.env("GIT_CONFIG_GLOBAL", project.path("../gitconfig")).env("GIT_CONFIG_NOSYSTEM", "1");
    project.write("../gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
    Output::of(&mut shell).exits(step.contains("FAIL").into()).says(&lines[1..]);
}
