//! `bisect` on real commits. Its search is tested on random graphs beside its code.

use super::{boxes, count_builds, entry};
use crate::support::{Output, Project};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Bisection {
    pub first_bad: Option<String>,
    pub candidates: Vec<String>,
}

pub fn bisect(project: &Project, args: &[&str], status: i32) -> Bisection {
    project.run(&[&["bisect", "--format=json"], args].concat()).exits(status).json()
}

fn commit_counts(project: &Project, subject: &str, step: &str, other: &str) -> String {
    let spacer = "//\n".repeat(12);
    project.write("src/lib.rs", [boxes("step", step), spacer, boxes("other", other)].concat()).commit(subject)
}

#[test]
fn a_line_of_commits_is_searched_in_few_builds() {
    let project = Project::library("");
    let builds = count_builds(project.init_git(), ".");
    let counts = ["0", "0", "0", "1", "1", "1", "3", "3", "2"];
    let commit = |(index, count)| {
        commit_counts(&project, &format!("commit {index}"), count, &format!("({index} * 0)"))
    };
    let commits: Vec<_> = counts.into_iter().enumerate().map(commit).collect();
    project.entries(&(entry("other", "") + &entry("step", "")));
    let found = |args: &[&str]| {
        let first_bad = bisect(&project, args, 0).first_bad.unwrap();
        commits.iter().position(|commit| *commit == first_bad).unwrap()
    };

    assert_eq!(found(&["--good", &commits[0]]), 3);
    assert_eq!(builds(), 3 + 2);
    let told = project.run(&["bisect", "step", "--good", &commits[0]]).exits(0);
    assert_eq!(builds(), 5, "the second run has every result stored");
    let told = told.says(&[
        &format!("{} is the first commit that breaks the budget\n  commit 3", commits[3]),
        "8 commits left",
        "0 → 1000 (+1000)",
        "new site",
        "-    for _ in 0..0 {\n+    for _ in 0..1 {",
    ]);
    assert!(!told.stdout.contains("(3 * 0)"), "only the hunk at the site is shown:\n{}", told.stdout);

    assert_eq!(found(&[]), 3);
    assert_eq!(found(&["step", "--good", &commits[4]]), 6, "the good end breaks the budget too");
    assert_eq!(found(&["step", "--good", &commits[6], "--find=better"]), 8);
    assert_eq!(found(&["step", "--good", &commits[3], "--bad", &commits[7], "--metric=frees"]), 6);
    let unchanged = bisect(&project, &["other", "--good", &commits[0]], 1);
    assert_eq!((unchanged.first_bad, unchanged.candidates.len()), (None, 0));
    let late = bisect(&project, &["step", "--good", &commits[0], "--time-limit=0"], 1);
    assert_eq!(late.candidates.len(), 8);

    let refused =
        |args: &[&str], said: &[&str]| drop(project.run(&[&["bisect"], args].concat()).exits(2).says(said));
    refused(&["--good", "HEAD"], &["the same commit"]);
    refused(&["--good", "HEAD", "--bad", "HEAD~2"], &["reversed", "swap them"]);
    refused(&["--good", "v0"], &["git knows no commit `v0`"]);
    refused(&["step", "--good", "HEAD~8", "--metric=device-allocs"], &["was not measured at both ends"]);

    let shallow = Project::empty();
    shallow.git(&["clone", "--quiet", "--depth=1", &format!("file://{}", project.root().display()), "."]);
    shallow
        .entries(&entry("step", ""))
        .run(&["bisect", "--good", &commits[0]])
        .exits(2)
        .says(&["git fetch --unshallow"]);
    shallow.run(&["bisect"]).exits(2).says(&["git fetch --unshallow"]);
    let plain = Project::library("");
    Output::of(
        plain
            .entries(&entry("step", ""))
            .command(&["bisect"])
            .env("GIT_CEILING_DIRECTORIES", plain.path("..")),
    )
    .exits(2)
    .says(&["found no git repository"]);
}

#[test]
fn merges_are_followed_and_broken_commits_are_not_guessed_at() {
    let project = Project::library("");
    project.init_git().write(".gitignore", "target\nzeroalloc.toml\n").entries(&entry("step", ""));
    let good = commit_counts(&project, "good", "0", "0");
    project.git(&["checkout", "--quiet", "-b", "side"]);
    project.commit("side");
    let culprit = commit_counts(&project, "culprit", "1", "0");
    project.commit("side again");
    project.git(&["checkout", "--quiet", "main"]);
    let clean = project.write("notes", "").commit("main");
    project.git(&["merge", "--quiet", "--no-ff", "--message=merge", "side"]);
    let merge = project.git(&["rev-parse", "HEAD"]);
    assert_eq!(bisect(&project, &["--good", &good], 0).first_bad, Some(culprit.clone()));
    assert_eq!(bisect(&project, &["--good", &good, "--first-parent"], 0).first_bad, Some(merge));
    assert_eq!(bisect(&project, &["--good", &clean, "--bad=side"], 0).first_bad, Some(culprit));

    let fixed = commit_counts(&project, "fixed", "0", "0");
    let counts = [
        ("broken", "oops"),
        ("fine", "0"),
        ("broken before", "oops"),
        ("broken culprit", "1 + oops"),
        ("builds again", "1"),
        ("broken after", "oops"),
        ("last", "1"),
    ];
    let commits = counts.map(|(subject, count)| commit_counts(&project, subject, count, "0"));
    let hidden = bisect(&project, &["--good", &fixed], 1);
    assert_eq!(
        (hidden.first_bad, hidden.candidates),
        (None, [4, 3, 2].map(|index| commits[index].clone()).to_vec())
    );
    project
        .run(&["bisect", "--good", &commits[0]])
        .exits(2)
        .says(&["cannot be measured at the good end", "oops"]);
}

#[test]
fn a_package_that_moved_is_followed() {
    let project = Project::empty();
    project.init_git().write("old/place/Cargo.toml", crate::support::manifest("sim"));
    let good = project.write("old/place/src/lib.rs", boxes("step", "0")).commit("good");
    let culprit = project.write("old/place/src/lib.rs", boxes("step", "1")).commit("culprit");
    project.git(&["mv", "old/place", "sim"]);
    project
        .write("Cargo.toml", "[workspace]\nmembers = [\"sim\"]\n")
        .entries(&entry("step", ""))
        .commit("move");
    assert_eq!(bisect(&project, &["--good", &good], 0).first_bad, Some(culprit));
}
