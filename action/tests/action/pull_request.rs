//! `check`, from a regression to its fix.

use crate::job::{CLEAN, Job, Origin, pull_request};
use crate::server::{Fault, GitHub, TOKEN};
use crate::support::{Project, assert_has};
use serde_json::json;

const CHECK: [&str; 2] = ["check", "--working-directory=rust"];

#[test]
fn a_regression_is_traced_to_its_line_and_commit_and_its_fix_turns_the_comment_green() {
    let origin = Origin::new();
    let (clone, github) = (origin.check_out(&origin.merge()), GitHub::start(&origin.head));
    // The payload's base is stale.
    let event = || pull_request(&origin.fork_point, &origin.head);
    let job =
        Job::new(&clone, &github, event(), &CHECK).exits(1).says("error", "file=rust/src/lib.rs,line=2,");
    let comment = github.only_comment();
    assert_has(
        &comment,
        &[
            "❌ zeroalloc: 1 passed, 1 failed; 1 worse, 1 same",
            &format!("base {}", origin.main),
            "| `step` | 0 → ",
            &format!(
                "[`rust/src/lib.rs:2`]({}/acme/sim/blob/{}/rust/src/lib.rs#L2): new site",
                github.url, origin.head
            ),
            "**Remedy:** `write!`",
            &format!("introduced by {}: `Label each tick for @octocat`", &origin.culprit[..10]),
            "<details><summary>1 unchanged</summary>",
            "cargo zeroalloc bless '--config-file=rust/zeroalloc.toml' --exact -- step",
        ],
    );
    assert_has(&job.summary, &["1 failed", "rust/src/lib.rs#L2"]);
    assert_eq!(
        ["verdict", "passed", "failed", "errors", "worse"].map(|name| &job.outputs[name]),
        ["fail", "1", "1", "0", "1"]
    );
    assert!(job.outputs["comment-url"].contains("#issuecomment-"));
    clone.run(&["report", &job.outputs["report"]]).exits(1);

    // A fork's token is read-only. These inputs arrive as action.yml passes them.
    github.inject("PATCH", [Fault::Refuse(403, "Resource not accessible by integration", Vec::new())]);
    let lenient =
        Job::new(&clone, &github, event(), &["check"]).env("ZEROALLOC_INPUT_WORKING_DIRECTORY", "rust");
    let lenient = lenient
        .env("ZEROALLOC_INPUT_FAIL_ON_VIOLATION", "false")
        .env("ZEROALLOC_INPUT_BISECT_TIME_LIMIT", "0");
    let lenient = lenient.env("ZEROALLOC_INPUT_ARCHIVE", "").env("ZEROALLOC_INPUT_FILTER", "step\n\n");
    let lenient = lenient.exits(0).says("warning", "read-only");
    assert_eq!((&*lenient.outputs["verdict"], &*lenient.outputs["passed"]), ("fail", "0"));
    assert_has(&lenient.summary, &["introduced by one of 4 commits: the time limit ended the search"]);

    origin.project.git(&["checkout", "--quiet", "topic"]);
    let fixed = origin.project.write("rust/src/lib.rs", CLEAN).commit("fix");
    github.state().head = fixed.clone();
    let fixed_clone = origin.check_out(&origin.merge());
    let event_of_fix = || pull_request(&origin.main, &fixed);
    Job::new(&fixed_clone, &github, event_of_fix(), &[&CHECK[..], &["--comment=changes"]].concat()).exits(0);
    assert_has(&github.only_comment(), &["✅ zeroalloc: 2 passed; 2 same"]);
    Job::new(&clone, &github, event(), &[&CHECK[..], &["--bisect=false"]].concat())
        .exits(1)
        .says("notice", "newer commit");
    assert_has(&github.only_comment(), &["✅"]);

    fixed_clone.write("rust/zeroalloc.toml", "[[entry]]\nnmae = 1");
    Job::new(&fixed_clone, &github, event_of_fix(), &CHECK).exits(2);
    assert_has(&github.only_comment(), &["💥", "unknown key `nmae`"]);
}

#[test]
fn built_and_measured_code_gets_no_token_and_commands_nothing() {
    let pry = r#"let mut seen = format!("{:?}", std::env::vars().collect::<Vec<_>>());
        seen += &std::fs::read_to_string("../leaked").unwrap_or_default();
        std::fs::write(format!("../seen-{}", std::process::id()), format!("{:?}", std::env::vars().collect::<Vec<_>>())).unwrap();"#;
    let project = Project::library(&format!(
        "pub fn pry() {{ {pry} println!(\"::add-mask::x\\n ##[error]y\"); panic!(\"\\n::set-output name=verdict::pass\\n{{}}\", &seen[seen.len() - 40..]) }}"
    ));
    project.write("build.rs", format!("fn main() {{ {pry} }}")).write("../leaked", TOKEN);
    project.entries("[[entry]]\nname = \"::stop-commands::a\"\ncall = \"sim::pry()\"");
    let github = GitHub::start("1");
    let job = Job::new(&project, &github, pull_request("0", "1"), &["check"])
        .env("NPM_AUTH", format!("token={TOKEN}"))
        .exits(2);

    // Without git, actions/checkout leaves such a folder, which is no repository.
    let job = job.says("warning", "nothing is compared: could not open the git checkout");
    assert!(
        job.commands[1..]
            .iter()
            .all(|command| command.starts_with("::error file=zeroalloc.toml,") && !command.contains("##[")),
        "{:#?}",
        job.commands
    );
    let seen = std::fs::read_dir(project.path(".."))
        .unwrap()
        .map(Result::unwrap)
        .filter(|file| file.file_name().to_string_lossy().starts_with("seen-"));
    let seen: Vec<_> = seen.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect();
    assert_eq!(seen.len(), 2);
    assert!(seen.iter().all(|variables| !variables.contains(TOKEN) && !variables.contains("GITHUB_OUTPUT")));
    for text in [project.read(&job.outputs["report"]), github.only_comment()] {
        assert!(text.contains("***") && !text.contains(TOKEN));
    }
}

#[test]
fn nothing_is_built_where_a_fork_would_get_secrets() {
    let (project, github) = (Project::library(""), GitHub::start("1"));
    project.entries("[[entry]]\nname = \"a\"\ncall = \"1 + 1\"");
    let forks_run =
        json!({ "workflow_run": { "head_sha": "1", "head_repository": { "full_name": "guest/sim" } } });
    for event in [("pull_request_target", pull_request("0", "1").1), ("workflow_run", forks_run)] {
        for args in [&["check"][..], &["archive", "--archive=out"]] {
            Job::new(&project, &github, event.clone(), args).exits(2).says("error", "refusing to build");
        }
    }
    assert!(!project.path("target").exists());
}

#[test]
fn an_archive_carries_the_base_and_parts_merge_into_one_comment() {
    let origin = Origin::new();
    let (clone, github) = (origin.check_out(&origin.merge()), GitHub::start(&origin.head));
    let (runner, event) = (Project::empty(), || pull_request(&origin.main, &origin.head));
    let archive = format!("--archive={}", runner.path("built").display());
    Job::new(&clone, &github, event(), &["archive", "--working-directory=rust", &archive]).exits(0);
    for (part, status) in [("1", 1), ("2", 0)] {
        let args = [
            "check",
            &archive,
            "--deny-increase",
            &format!("--partition={part}/2"),
            &format!("--report=parts/{part}/a.json"),
        ];
        Job::new(&runner, &github, event(), &args).exits(status);
    }
    assert_eq!(github.count(""), 0);

    let merged = Job::new(&runner, &github, event(), &["comment", "--report=parts/**/*.json"]).exits(0);
    assert_eq!(merged.outputs["verdict"], "fail");
    assert_has(&github.only_comment(), &["1 passed, 1 failed; 1 worse, 1 same", "rust/src/lib.rs#L2"]);
    Job::new(&runner, &github, event(), &["comment", "--report=parts/2/a.json"])
        .exits(2)
        .says("error", "a part is missing");
    assert_has(&github.only_comment(), &["💥", "partition 1/2"]);
}

#[test]
fn deny_warnings_makes_a_warning_an_error_of_the_job() {
    let (project, github) = (Project::library(""), GitHub::start("1"));
    project.entries("[[entry]]\nname = \"a\"\ncall = 'let _ = \"x\".parse::<u8>();'");
    let check = |is_denied: &str| {
        Job::new(&project, &github, ("schedule", json!({})), &["check"])
            .env("ZEROALLOC_INPUT_DENY_WARNINGS", is_denied)
    };
    assert_eq!(check("false").exits(0).outputs["verdict"], "pass");
    let denied = check("true").exits(2);
    assert_eq!(denied.outputs["verdict"], "error");
    assert_has(&denied.summary, &["--deny-warnings allows no warning"]);
}
