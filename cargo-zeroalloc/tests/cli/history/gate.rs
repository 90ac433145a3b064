//! Regressions that leave the number of allocations alone, and what could let one through the gate.

use super::bisect::bisect;
use super::{boxes, entry};
use crate::support::{Output, Project, Report};
use std::os::unix::fs::PermissionsExt;

/// Each call of `keep` makes one box, and each of `release` is handed four. Once `regressed`, the first
/// leaks its box, the second frees its four, and `logged` allocates in one more allowed function.
fn library(regressed: bool) -> String {
    format!(
        "use std::hint::black_box;
        pub fn keep() {{
            let one = black_box(Box::new(1u64));
            if {regressed} {{ std::mem::forget(one) }}
        }}
        pub fn release(mut four: [Option<Box<u8>>; 4]) -> [Option<Box<u8>>; 4] {{
            if {regressed} {{ four = black_box([None, None, None, None]) }}
            four
        }}
        pub fn logged() {{
            black_box(vec![0u8; 9]);
            if {regressed} {{ hot() }}
        }}
        #[inline(never)]
        fn hot() {{ black_box(Box::new(7u32)); }}"
    )
}

#[test]
fn leaks_and_limited_figures_are_compared_and_bisected() {
    let project = Project::library(&library(false));
    let release = "[[entry]]\nname = 'release'\ncall = 'sim::release'\n\
                   args = ['[0, 1, 2, 3].map(|n| Some(Box::new(n)))']\nbudget.frees = 4\n";
    let entries = entry("keep", "budget.allocs = 1") + &entry("logged", "allow = 'sim::logged'") + release;
    let base = project.init_git().entries(&entries).commit("clean");
    let culprit = project.write("src/lib.rs", library(true)).commit("regress");

    project.run(&["check", "--base", &base, "--deny-increase"]).exits(1).says(&[
        "FAIL keep: worse than the base: leaked bytes 0 B → 8000 B",
        "FAIL release: worse than the base: frees in the worst call 0 → 4",
        "note logged: new allowed site: `box-new` in `sim::hot`",
        "2 worse, 1 same",
    ]);
    // This is how the Action asks.
    project.run(&["bisect", "--good", &base, "keep", "release"]).exits(0).says(&[
        &format!("keep: {culprit} is the first commit that is worse"),
        &format!("release: {culprit} is the first commit that is worse"),
        "the bad end for release (frees in the worst call 4)",
        "the good end for release (frees in the worst call 0)",
        "leaked bytes 8000 B)",
    ]);

    // With neither a name nor a good end, and no entry that fails.
    let told = project.run(&["bisect", "--metric=leaked-bytes"]).exits(0).says(&[
        &format!("keep: {culprit} is the first commit"),
        "looking back for keep (leaked bytes 0 B)",
        "the search followed leaked bytes 0 B → 8000 B",
    ]);
    assert!(!told.stdout.contains("release:"), "{}", told.stdout);
    project.run(&["bisect", "--metric=device.syncs"]).exits(2).says(&["was not measured at both ends"]);
    let late = project.run(&["bisect", "keep", "--time-limit=0"]).exits(1).says(&["the time limit ended"]);
    assert!(!late.stdout.contains("no change"), "{}", late.stdout);
    let mended = project.write("src/lib.rs", library(false)).commit("mend");
    assert_eq!(bisect(&project, &["--find=better"], 0).first_bad, Some(mended));
}

#[test]
fn a_leak_is_compared_where_a_lone_check_would_only_sample() {
    // 1000 calls of 300 allocations are more than `check` takes stacks from. One box in each call can leak.
    let library = |leaks: bool| {
        let keep = format!("let one = black_box(Box::new(1u64)); if {leaks} {{ std::mem::forget(one) }}");
        boxes("churn", "299") + &format!("use std::hint::black_box; pub fn step() {{ churn(); {keep} }}")
    };
    let project = Project::library(&library(false));
    let base = project.init_git().entries(&entry("step", "budget.allocs = 300")).commit("clean");
    project.run(&["check", "--report=../sampled"]).exits(0);
    let culprit = project.write("src/lib.rs", library(true)).commit("leak");

    project.run(&["check", "--base", &base, "--deny-increase"]).exits(1).says(&["leaked bytes 0 B → 8000 B"]);
    assert_eq!(bisect(&project, &["step", "--good", &base], 0).first_bad, Some(culprit));
    let uncompared = project.run(&["check", "--baseline=../sampled", "--deny-warnings"]);
    let told = uncompared.exits(2).says(&["not measured on both sides: leaked bytes"]);
    assert!(!told.stdout.contains("site changed"), "{}", told.stdout);
}

#[test]
fn the_walk_back_passes_commits_where_the_entry_does_not_compile() {
    let project = Project::library("");
    project.init_git().write(".gitignore", "target\nzeroalloc.toml\n").entries(&entry("step", ""));
    let history = [("absent", "0"), ("step", "0"), ("renamed", "0"), ("renamed", "1"), ("step", "1")];
    let commits = history.map(|(name, count)| project.write("src/lib.rs", boxes(name, count)).commit(name));
    // Strides of 1, 2 and 4 all miss the one good commit.
    assert_eq!(bisect(&project, &[], 1).candidates, [4, 3, 2].map(|index| commits[index].clone()));
}

#[test]
fn a_stored_base_serves_neither_another_environment_nor_a_killed_compiler() {
    let project = Project::library(&boxes("step", "option_env!(\"LINES_PER_BATCH\").map_or(0, str::len)"));
    project.init_git().commit("base");
    project.entries(&entry("step", "budget = 'none'"));
    // It dies once, as it compiles the base's harness.
    let (wrapper, fuse) = (project.path("../wrapper"), project.path("../fuse"));
    let script = format!(
        "#!/bin/sh\n\
         case \"$*\" in *program_*)\n\
         [ \"$CARGO_MANIFEST_DIR\" != {:?} ] && rm {fuse:?} 2>/dev/null && kill -9 $$\n\
         esac\n\
         exec \"$@\"\n",
        project.root()
    );
    project.write("../wrapper", script).write("../fuse", "");
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    let on_base = |lines: &str| {
        let mut check = project.command(&["check", "--base=HEAD", "--format=json"]);
        check.env("RUSTC_WRAPPER", &wrapper).env("LINES_PER_BATCH", lines);
        let report: Report = Output::of(&mut check).exits(0).json();
        Some(report.entry("step").base.as_ref()?.host.as_ref()?.allocs.max)
    };
    assert_eq!((on_base("x"), fuse.exists()), (None, false));
    assert_eq!(on_base("x"), Some(1));
    assert_eq!(on_base("xxx"), Some(3));
}
