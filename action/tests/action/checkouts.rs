//! Each kind of checkout that actions/checkout makes of a private repository, with no credentials left in it.

use crate::git_host::GitHost;
use crate::job::{ALLOCATING, CLEAN, Finished, Job, Origin, pull_request};
use crate::server::GitHub;
use crate::support::{Project, assert_has, manifest};
use serde_json::{Value, json};

/// A push that is checked in the folder `rust`.
fn push<'a>(clone: &'a Project, host: &GitHost, before: &str, more: &[&str]) -> Job<'a> {
    let args = [&["check", "--working-directory=rust"], more].concat();
    Job::new(clone, &GitHub::start(""), ("push", json!({ "before": before })), &args)
        .env("GITHUB_SERVER_URL", &host.url)
        .env("GIT_SSH_COMMAND", "false")
}

/// The report's first entry, from a job that warned of nothing.
#[track_caller]
fn first_entry(clone: &Project, job: &Finished) -> Value {
    assert!(!job.commands.iter().any(|command| command.starts_with("::warning")), "{:#?}", job.commands);
    serde_json::from_str::<Value>(&clone.read(&job.outputs["report"])).unwrap()["entries"][0].take()
}

/// A repository whose entry `step` calls the function of that name.
fn origin_with(source: &str) -> Project {
    let origin = Project::named("origin");
    origin.init_git().write("rust/Cargo.toml", manifest("sim")).write("rust/src/lib.rs", source);
    origin.write("rust/zeroalloc.toml", "[[entry]]\nname = \"step\"\ncall = \"sim::step(iteration)\"\n");
    origin
}

#[test]
fn a_sparse_checkout_without_old_trees_or_blobs_is_compared_and_bisected() {
    let origin = origin_with(CLEAN);
    let base = origin.write("elsewhere/notes", "first").commit("base");
    let culprit = origin.write("rust/src/lib.rs", format!("{ALLOCATING}// a draft\n")).commit("culprit");
    let head = origin.write("rust/src/lib.rs", ALLOCATING).write("elsewhere/notes", "last").commit("head");
    let host = GitHost::start(&origin);
    let clone = host.fetch(&head, &["--filter=tree:0"]);
    clone.git(&["sparse-checkout", "set", "--no-cone", "rust"]);
    host.git(&clone, &["checkout", "--quiet", "--detach", &head]);

    let entry = first_entry(&clone, &push(&clone, &host, &base, &[]).exits(1));
    assert_eq!((&entry["change"], &entry["introduced_by"]["id"]), (&json!("worse"), &json!(culprit)));
    assert!(!clone.path("elsewhere").exists());
}

#[test]
fn a_submodule_of_depth_one_that_moved_has_its_old_commit_on_the_base() {
    let origin = origin_with("include!(\"../../old/step.rs\");");
    let (host, library) = (GitHost::start(&origin), origin.beside("library"));
    library.write("step.rs", CLEAN).init_git().commit("clean");
    // Private submodules often have an SSH address.
    host.git(&origin, &["submodule", "--quiet", "add", "git@127.0.0.1:library", "old"]);
    let base = origin.commit("base");
    library.write("step.rs", ALLOCATING).commit("allocating");
    host.git(&origin, &["submodule", "--quiet", "update", "--remote"]);
    origin.git(&["mv", "old", "new"]);
    let clone =
        host.check_out(&origin.write("rust/src/lib.rs", "include!(\"../../new/step.rs\");").commit("head"));
    host.git(&clone, &["submodule", "--quiet", "update", "--init", "--depth=1"]);
    let check = |more: &[&str]| push(&clone, &host, &base, &[&["--bisect=false"], more].concat());

    std::fs::rename(library.root(), library.path("../hidden")).unwrap();
    check(&["--fail-on-violation=false"])
        .exits(0)
        .says("warning", "could not fetch the submodule")
        .says("warning", "the submodule `old` lacks the commit");
    std::fs::rename(origin.beside("hidden").root(), library.root()).unwrap();
    assert_eq!(first_entry(&clone, &check(&[]).exits(1))["change"], "worse");
}

#[test]
fn a_container_job_trusts_its_own_workspace_and_no_other_folder() {
    let origin = origin_with(CLEAN);
    let (base, head) = (origin.commit("base"), origin.commit("head"));
    let host = GitHost::start(&origin);
    let clone = host.check_out(&head);
    // Only the user's own configuration leads to the remote, and it must still count.
    clone.git(&["remote", "set-url", "origin", "mirror:origin"]);
    let own_config = format!("[url \"{}/\"]\ninsteadOf = mirror:\n", host.url);
    clone.write("../gitconfig", &own_config);
    let check = |workspace: &str| {
        push(&clone, &host, &base, &[])
            .env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", clone.path("../gitconfig"))
            .env("GITHUB_WORKSPACE", clone.path(workspace))
            .exits(0)
    };
    assert_eq!(first_entry(&clone, &check("."))["change"], "same");
    assert_eq!(clone.read("../gitconfig"), own_config);
    check("../runner").says("warning", "safe.directory");
}

#[test]
fn a_base_that_cannot_be_had_is_explained_in_the_log_and_the_comment() {
    let origin = Origin::new();
    let (host, github) = (GitHost::start(&origin.project), GitHub::start(&origin.head));
    let clone = host.check_out(&origin.merge());
    // The token is for another server than this remote.
    let check = |folder: &str| {
        let args = ["check", "--working-directory=rust", "--filter=idle"];
        let job = Job::new(&clone, &github, pull_request(&origin.main, &origin.head), &args);
        let job = job.env("PATH", clone.path_with(folder)).exits(0);
        assert_eq!(job.outputs["verdict"], "pass");
        job
    };
    check("../none").says("warning", "could not read Username");
    assert_has(&github.only_comment(), &["nothing is compared", "could not read Username"]);

    clone.write_script("../old/git", "echo git version 2.25.1");
    check("../old").says("warning", "git 2.30 or later is needed, and this is git version 2.25.1");
}

/// `step` allocates once for each line of an LFS file, which grows. Another file's content is never read.
fn origin_with_lfs() -> (Project, String, String) {
    let origin = origin_with(
        "pub fn step(_: usize) {\n\
         for line in include_str!(\"../table.bin\").lines() { std::hint::black_box(Box::new(line)); }\n}\n",
    );
    origin.git(&["lfs", "install", "--local"]);
    origin.git(&["lfs", "track", "*.bin"]);
    let base = origin.write("rust/table.bin", "a\n".repeat(5)).write("film.bin", "old film").commit("base");
    let head = origin.write("rust/table.bin", "a\n".repeat(6)).write("film.bin", "new film").commit("head");
    (origin, base, head)
}

#[test]
#[ignore = "action/checks/run installs git-lfs, and runs this"]
fn the_base_gets_the_lfs_content_that_the_checkout_has_and_no_more() {
    let (origin, base, head) = origin_with_lfs();
    let host = GitHost::start(&origin);
    let (old_table, old_film) = ("a\n".repeat(5), "old film".to_owned());
    // A pointer has three lines.
    let cases = [
        ("nothing", None, (3, 3), vec![]),
        ("table.bin", None, (5, 6), vec![old_table.clone()]),
        ("*.bin", None, (5, 6), vec![old_table.clone(), old_film]),
        ("table.bin", Some("rust"), (5, 6), vec![old_table]),
    ];
    for (pulled, sparse, allocations, downloads) in cases {
        let clone = host.fetch(&head, sparse.map(|_| "--filter=blob:none").as_slice());
        if let Some(folder) = sparse {
            clone.git(&["sparse-checkout", "set", folder]);
        }
        host.git(&clone, &["checkout", "--quiet", "--detach", &head]);
        // Hosted runners have the filters turned on, whatever the checkout was asked for.
        clone.git(&["lfs", "install", "--local"]);
        host.git(&clone, &["lfs", "pull", "--include", pulled]);
        host.take_downloads();

        let entry = first_entry(&clone, &push(&clone, &host, &base, &["--bisect=false"]).exits(1));
        let worst = |side: &Value| side["host"]["allocs"]["max"].as_u64().unwrap();
        let mut downloaded = host.take_downloads();
        downloaded.sort();
        assert_eq!(
            ((worst(&entry["base"]), worst(&entry)), downloaded),
            (allocations, downloads),
            "{pulled}"
        );
    }
}

#[test]
#[ignore = "action/checks/run installs git-lfs, and runs this"]
fn lfs_content_that_the_server_has_lost_costs_only_the_comparison() {
    let (origin, base, head) = origin_with_lfs();
    let host = GitHost::start(&origin);
    let clone = host.check_out(&head);
    clone.git(&["lfs", "install", "--local", "--skip-smudge"]);
    host.git(&clone, &["lfs", "pull"]);
    let check = || push(&clone, &host, &base, &["--bisect=false"]).exits(1);

    std::fs::rename(origin.path(".git/lfs"), origin.path("../lost")).unwrap();
    let job = check().says("warning", "could not fetch the Git LFS files");
    assert_eq!((&*job.outputs["verdict"], &*job.outputs["worse"]), ("fail", "0"));
    std::fs::rename(origin.path("../lost"), origin.path(".git/lfs")).unwrap();
    assert_eq!(first_entry(&clone, &check())["change"], "worse");
}
