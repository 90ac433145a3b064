//! `check --base` measures each tree's own code.

use super::{boxes, count_builds, entry};
use crate::support::{Output, Project, Report, Status, assert_has, manifest};

/// Before and after, in the worst call.
fn worst(report: &Report, name: &str) -> (u64, u64) {
    let base = report.entry(name).base.as_ref().and_then(|base| base.host.as_ref());
    (base.unwrap_or_else(|| panic!("{:#?}", report.entry(name))).allocs.max, report.host(name).allocs.max)
}

fn change<'a>(report: &'a Report, name: &str) -> &'a str {
    report.entry(name).change.as_deref().unwrap()
}

/// The same files at every count, each of the same size.
fn write_sources(project: &Project, count: u32) {
    let count = count.to_string();
    let reexports =
        "pub use {excluded::in_excluded, member::in_member, outside::in_outside, remote::in_remote};\n";
    let generated = "include!(concat!(env!(\"OUT_DIR\"), \"/generated.rs\"));\n";
    project.write(
        "src/lib.rs",
        boxes("in_root", &count)
            + reexports
            + generated
            + &boxes("in_flags", "if cfg!(flagged) { 1 } else { 0 }"),
    );
    project
        .write("member/src/lib.rs", boxes("in_member", &count))
        .write("excluded/src/lib.rs", boxes("in_excluded", &count));
    let write = format!(
        "std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/generated.rs\", {:?}).unwrap();",
        boxes("in_script", &count)
    );
    project
        .write("build.rs", format!("fn main() {{ println!(\"cargo:rerun-if-changed=build.rs\"); {write} }}"));
}

#[test]
fn head_base_head_never_reuse_each_others_code() {
    // To Cargo, a git dependency is as fixed as a registry's.
    let remote = Project::named("remote");
    remote.init_git().write("Cargo.toml", manifest("remote")).write("src/lib.rs", boxes("in_remote", "1"));
    let remote_builds = count_builds(&remote, ".");
    remote.commit("a dependency");

    let project = Project::empty();
    let paths = ["member", "excluded", "../outside"]
        .map(|path| format!("{} = {{ path = \"{path}\" }}\n", path.trim_start_matches("../")));
    let dependencies = format!(
        "[dependencies]\nremote = {{ git = \"file://{}\" }}\n{}",
        remote.root().display(),
        paths.concat()
    );
    project.init_git().write(".gitignore", "target\nCargo.lock\n");
    project.write("Cargo.toml", manifest("sim") + &dependencies + "[workspace]\nexclude = [\"excluded\"]\n");
    project.write("member/Cargo.toml", manifest("member")).write("excluded/Cargo.toml", manifest("excluded"));
    project
        .write("../outside/Cargo.toml", manifest("outside"))
        .write("../outside/src/lib.rs", boxes("in_outside", "1"));
    let commits = [1, 2, 3].map(|count| {
        write_sources(&project, count);
        project.commit("count")
    });
    let local = ["in_root", "in_member", "in_excluded", "in_script"];
    let entries = local
        .iter()
        .chain(&["in_outside", "in_remote", "in_flags"])
        .map(|name| entry(name, "budget = \"none\""));
    project.entries(&entries.collect::<String>());

    let run =
        |args: &[&str]| Output::of(project.command(args).env("CARGO_HOME", project.path("../cargo-home")));
    let against = |commit: &str| run(&["check", "--format=json", "--base", commit]).exits(0);
    for (commit, before) in [(&commits[0], 1), (&commits[1], 2), (&commits[2], 3), (&commits[0], 1)] {
        let report: Report = against(commit).json();
        assert_eq!(local.map(|name| worst(&report, name)), [(before, 3); 4]);
        assert_eq!(
            (change(&report, "in_root"), change(&report, "in_remote")),
            (if before == 3 { "same" } else { "worse" }, "same")
        );
    }
    assert_eq!(remote_builds(), 1);
    assert!(!against(&commits[1]).stderr.contains("Compiling"));
    run(&["check", "--base", "HEAD~2", "--deny-increase"]).exits(1).says(&[
        &commits[0],
        &commits[2],
        "1000 → 3000 (+2000)",
        "4 worse, 3 same",
    ]);

    // What comes from the working tree is part of what a stored result depends on.
    project.write("../outside/src/lib.rs", boxes("in_outside", "5"));
    assert_eq!(worst(&against(&commits[0]).json(), "in_outside"), (5, 5));
    project.write(".cargo/config.toml", "build.rustflags = [\"--cfg=flagged\"]");
    assert_eq!(worst(&against(&commits[0]).json(), "in_flags"), (0, 1));
    for stored in
        std::fs::read_dir(project.path("target/zeroalloc/results")).unwrap().map(|file| file.unwrap().path())
    {
        std::fs::write(&stored, std::fs::read_to_string(&stored).unwrap().replace("\"max\":1", "\"max\":7"))
            .unwrap();
    }
    assert_eq!(worst(&against(&commits[0]).json(), "in_root"), (1, 3));
}

#[test]
fn each_kind_of_change_is_named() {
    let project = Project::library("pub fn broken(");
    let broken = project.init_git().commit("broken");
    let text = "pub fn swapped() { std::hint::black_box(String::with_capacity(4)); }\n";
    project.write(
        "src/lib.rs",
        [boxes("moved", "1"), boxes("gain", "9"), boxes("loss", "1"), boxes("old_name", "2"), text.into()]
            .concat(),
    );
    let renamed =
        "[[entry]]\nname = \"renamed\"\ncall = \"sim::old_name()\"\niterations = 5\nbudget = \"none\"\n";
    project
        .entries(&[entry("moved", "budget = { allocs = 1 }"), entry("dropped", ""), renamed.into()].concat());
    let base = project.commit("base");

    let sources = [
        boxes("gain", "0"),
        boxes("loss", "2"),
        boxes("new_name", "2"),
        boxes("added", "1"),
        boxes("swapped", "1"),
        boxes("moved", "1"),
    ];
    project.write("src/lib.rs", sources.concat());
    let tracked = ["gain", "loss", "added", "swapped"].map(|name| entry(name, "budget = \"none\"")).concat();
    let moved = entry("moved", "budget = { allocs = 2 }\nallow = \"log::*\"\niterations = 10");
    project
        .entries(&[tracked, moved, renamed.replace("old_name", "new_name").replace("= 5", "= 50")].concat());

    let report = project.check(&["--base", &base]).exits(0);
    let names = ["gain", "loss", "added", "swapped", "moved", "renamed", "dropped"];
    assert_eq!(
        names.map(|name| change(&report, name)),
        ["better", "worse", "new", "worse", "same", "same", "removed"]
    );
    assert!(report.entry("moved").site_changes.is_empty());
    let sites =
        report.entry("swapped").site_changes.iter().map(|site| (site.change.as_str(), site.cause.as_str()));
    assert_eq!(Vec::from_iter(sites), [("new", "box-new"), ("gone", "with-capacity")]);
    assert_has(
        &report.entry("moved").loosened.join("\n"),
        &["`allocs` rose from 1 to 2", "`log::*`", "`iterations` fell from 1000 to 10"],
    );

    let denied = project.run(&["check", "--base", &base, "--deny-increase", "--report=saved.json"]).exits(1);
    denied.says(&[
        "FAIL loss: worse than the base",
        "new site: 1000 allocations",
        "site gone",
        "measured with its own",
        "uncommitted changes",
    ]);
    for format in ["markdown", "html", "junit", "sarif", "github"] {
        project
            .run(&["report", "saved.json", "--format", format])
            .exits(1)
            .says(&["allocations 1000 → 2000 (+1000)"]);
    }
    project.run(&["check", "gain", "added", "--base", &base, "--deny-increase"]).exits(0);

    let report = project.check(&["--base", &broken]).exits(0);
    let loss = report.entry("loss");
    assert_eq!(
        (change(&report, "loss"), loss.status, loss.base.as_ref().unwrap().host.is_some()),
        ("unavailable", Status::Pass, false)
    );
    project
        .run(&["check", "--base", &broken, "--deny-increase"])
        .exits(2)
        .says(&["unclosed delimiter", "no base to compare with"]);
    project.run(&["check", "--deny-increase"]).exits(2).says(&["--base REV"]);
    project.run(&["check", "--base", "nowhere"]).exits(2).says(&[
        "git knows no commit `nowhere`",
        "git fetch",
        "this repository has `main`",
    ]);

    let runner = Project::empty();
    project.run(&["archive", "--base", &base, "--output", runner.path("both").to_str().unwrap()]).exits(0);
    drop(project);
    let report = runner.check(&["--archive=both", "--deny-increase"]).exits(1);
    assert_eq!(
        (worst(&report, "loss"), worst(&report, "renamed"), change(&report, "added")),
        ((1, 2), (2, 2), "new")
    );
}

#[test]
fn a_dependency_that_leads_back_to_the_working_tree_is_no_base() {
    let project = Project::library("pub use inner::step;");
    let dependency = format!("[dependencies]\ninner = {{ path = {:?} }}\n", project.path("inner"));
    project
        .init_git()
        .write("Cargo.toml", manifest("sim") + &dependency)
        .write("inner/Cargo.toml", manifest("inner"));
    project
        .write("inner/src/lib.rs", boxes("step", "0"))
        .entries(&entry("step", "budget = \"none\""))
        .commit("clean");
    project.write("inner/src/lib.rs", boxes("step", "1"));
    project
        .run(&["check", "--base=HEAD", "--deny-increase"])
        .exits(2)
        .says(&["would be built with today's", "relative path"]);
}
