//! Other commits on machines and in clones that lack something.

use super::{boxes, entry};
use crate::support::{Output, Project, Report, Status, assert_has};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1";

/// Stands in for git-lfs's filters. `../store` is its server, and holds each content under its checksum.
fn install_lfs(project: &Project) {
    let store = project.write("../store/.keep", "").path("../store");
    project.write_script(
        "../clean",
        &format!(
            r#"text=$(cat)
            case $text in version*) echo "$text"; exit; esac
            id=$(echo "$text" | cksum | tr -d ' ')
            echo "$text" >{store:?}/$id && printf '{POINTER}\n%s\n' $id"#
        ),
    );
    project.write_script(
        "../smudge",
        &format!(
            r#"if [ -n "$GIT_LFS_SKIP_SMUDGE" ] || [ "$1" = --skip ]; then exec cat; fi
            cat {store:?}/$(tail -n 1) || {{ echo 'batch response: Bad credentials' >&2; exit 2; }}"#
        ),
    );
    project.git(&["config", "filter.lfs.clean", &format!("{:?}", project.path("../clean"))]);
    project.git(&["config", "filter.lfs.smudge", &format!("{:?} --skip", project.path("../smudge"))]);
    project.git(&["config", "filter.lfs.required", "true"]);
    project.write(".gitattributes", "*.bin filter=lfs\n");
}

#[test]
fn an_lfs_file_has_content_on_the_base_where_it_has_today_and_one_that_is_lost_costs_the_comparison() {
    let lines = |name: &str| boxes(name, &format!("include_str!(\"../{name}.bin\").lines().count()"));
    let project = Project::library(&(lines("full") + &lines("left_out")));
    install_lfs(project.init_git());
    project.entries(&["full", "left_out"].map(|name| entry(name, "budget = \"none\"")).concat());
    let base =
        project.write("full.bin", "a\n".repeat(5)).write("left_out.bin", "b\n".repeat(7)).commit("base");
    project.write("full.bin", "a\n".repeat(6)).commit("longer");
    project.write("left_out.bin", project.git(&["show", "HEAD:left_out.bin"]));
    let check = |more: &[&str]| {
        let mut check = project.command(&[&["check", "--format=json", "--base", &base], more].concat());
        // The machine may have the real git-lfs turned on.
        check.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        Output::of(check.env("GIT_LFS_SKIP_SMUDGE", "1"))
    };

    let report: Report = check(&[]).exits(0).json();
    let on_base = |name| report.entry(name).base.as_ref().unwrap().host.as_ref().unwrap().allocs.max;
    // A pointer has two lines.
    assert_eq!((on_base("full"), on_base("left_out")), (5, 2));

    std::fs::rename(project.path("../store"), project.path("../lost")).unwrap();
    let report: Report = check(&["--no-cache"]).exits(0).json();
    let full = report.entry("full");
    assert_eq!((full.status, full.change.as_deref()), (Status::Pass, Some("unavailable")));
    let said = check(&["--no-cache", "--deny-increase"]).exits(2).stdout;
    assert_has(&said, &["could not get the Git LFS files", "Bad credentials"]);
}

#[test]
fn an_old_git_is_named_as_the_cause() {
    let project = Project::library("");
    project.entries(&entry("step", "")).write_script("../bin/git", "echo git version 2.25.1");
    Output::of(project.command(&["check", "--base=HEAD"]).env("PATH", project.path_with("../bin")))
        .exits(2)
        .says(&["git 2.30 or later is needed, and this is git version 2.25.1"]);
}

#[test]
fn a_pinned_toolchain_is_installed_by_one_process_at_a_time() {
    let project = Project::library("");
    project.entries(&entry("step", ""));
    // As rustup's proxies do, these install on first use, and fail if another is at it.
    let (installing, installed) = (project.path("../installing"), project.path("../installed"));
    for program in ["cargo", "rustc"] {
        let real = std::path::Path::new(env!("CARGO")).with_file_name(program);
        let script = format!(
            "[ -e {installed:?} ] || {{ mkdir {installing:?} && sleep 0.3 && touch {installed:?}; }} || exit 1\n\
             exec {real:?} \"$@\""
        );
        project.write_script(&format!("../bin/{program}"), &script);
    }
    let mut list = project.command(&["list"]);
    Output::of(list.env_remove("CARGO").env("PATH", project.path_with("../bin"))).exits(0).says(&["step"]);
    assert!(installed.exists());
}
