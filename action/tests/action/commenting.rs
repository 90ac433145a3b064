//! `comment` against each fault of the API, with reports that are written here.

use crate::job::{Finished, Job, pull_request};
use crate::server::{BOT, Comment, Fault, GitHub};
use crate::support::{Project, assert_has};
use serde_json::{Value, json};

const HEAD: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

/// Only the fields that the contract promises.
fn entry(name: &str, allocs: u64) -> Value {
    let spread = json!({ "total": allocs, "max": allocs });
    let host = json!({ "allocs": spread, "reallocs": spread, "bytes": spread, "frees": spread,
        "allocating_calls": allocs, "first_call_allocs": 0, "other_thread_allocs": 0, "leaked_bytes": 0 });
    let site = json!({
        "file": "src/lib.rs", "line": 12, "function": name,
        "allocs": allocs, "bytes": 8, "cause": "vec-growth", "stack": [],
    });
    let (status, violations, sites) = match allocs {
        0 => ("pass", json!([]), json!([])),
        _ => ("fail", json!([{ "budget": "allocs", "limit": 0, "measured": allocs }]), json!([site])),
    };
    json!({
        "name": name, "status": status, "iterations": 1,
        "violations": violations, "host": host, "sites": sites,
    })
}

struct Scene {
    project: Project,
    github: GitHub,
}

impl Scene {
    fn new(entries: Vec<Value>) -> Self {
        let scene = Self { project: Project::empty(), github: GitHub::start(HEAD) };
        scene.report(json!({ "schema": 1, "entries": entries }));
        scene
    }

    fn report(&self, report: Value) {
        self.project.write("report.json", report.to_string());
    }

    fn job(&self, event: (&str, Value), more: &[&str]) -> Job<'_> {
        Job::new(
            &self.project,
            &self.github,
            event,
            &[&["comment", "--report=report.json", "--http-timeout=2"], more].concat(),
        )
    }

    #[track_caller]
    fn comment(&self, more: &[&str], status: i32) -> Finished {
        self.job(pull_request("0", HEAD), more).exits(status)
    }
}

#[test]
fn each_key_has_one_comment_which_no_one_else_can_pose_as() {
    let scene = Scene::new(vec![entry("clean", 0)]);
    scene.comment(&["--comment=changes"], 0);
    scene.comment(&["--comment=never"], 0);
    assert_eq!(scene.github.count("POST"), 0);
    scene.comment(&[], 0);

    let pasted = scene.github.only_comment();
    let others = (0..250).map(|id| Comment {
        id,
        author: [None, Some("visitor")][id as usize % 2],
        body: pasted.clone(),
    });
    scene.github.state().comments.splice(0..0, others);
    scene.report(json!({ "schema": 1, "entries": [entry("worse", 1)] }));
    scene.comment(&[], 0);
    assert_has(&scene.github.only_comment(), &["`worse`"]);
    assert_eq!(scene.github.state().comments.iter().filter(|comment| comment.body == pasted).count(), 250);

    for key in ["gpu --> <b>", "gpu", "gpu --> <b>"] {
        scene.comment(&["--key", key], 0);
    }
    let own = |author| {
        Vec::from_iter(
            scene
                .github
                .state()
                .comments
                .iter()
                .filter(|comment| comment.author == Some(author))
                .map(|comment| comment.body.clone()),
        )
    };
    assert_eq!(own(BOT).len(), 3);
    assert_eq!(own(BOT)[1].lines().next().unwrap().matches("--").count(), 2);
    scene.github.state().viewer = "a-maintainer";
    scene.comment(&[], 0);
    scene.comment(&[], 0);
    assert_eq!(own("a-maintainer").len(), 1);
}

#[test]
fn no_retry_posts_twice() {
    let after = |request, faults: Vec<Fault>, status| {
        let scene = Scene::new(vec![entry("worse", 1)]);
        scene.github.inject(request, faults);
        let job = scene.comment(&[], status);
        let comments = scene.github.state().comments.len();
        (comments, scene.github.count("POST /issues"), job)
    };
    let written = |request, fault| {
        let (comments, posts, _) = after(request, vec![fault], 0);
        (comments, posts)
    };
    let refuse = |status, message, headers: &[(&'static str, &str)]| {
        Fault::Refuse(
            status,
            message,
            headers.iter().map(|&(name, value)| (name, value.to_owned())).collect(),
        )
    };
    // Most of this is waiting, so the cases run side by side.
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(written("POST /issues", Fault::FailAfterwards), (1, 1)));
        scope.spawn(|| assert_eq!(written("POST /issues", Fault::Hang(true)), (1, 1)));
        scope.spawn(|| assert_eq!(written("POST /issues", refuse(500, "oops", &[])), (1, 2)));
        scope.spawn(|| assert_eq!(written("GET /issues", Fault::Hang(false)), (1, 1)));
        scope.spawn(|| {
            let start = std::time::Instant::now();
            assert_eq!(
                written("POST /issues", refuse(403, "secondary rate limit", &[("retry-after", "3")])),
                (1, 2)
            );
            assert!(start.elapsed().as_secs() >= 3);
        });
        scope.spawn(|| {
            assert_eq!(
                written(
                    "GET /issues",
                    refuse(429, "", &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")])
                ),
                (1, 1)
            )
        });
        scope.spawn(|| {
            let (comments, posts, job) = after("POST /issues", vec![Fault::Hang(false)], 2);
            assert_eq!((comments, posts), (0, 1), "a request that got no answer may yet be carried out");
            job.says("error", "got no answer in 2 s");
        });
        scope.spawn(|| assert_eq!(after("POST /issues", vec![refuse(503, "down", &[]); 9], 2).1, 4));
        scope.spawn(|| {
            after("GET /issues", vec![refuse(403, "", &[("retry-after", "3600")])], 2)
                .2
                .says("error", "a wait of 3600 s")
        });
        let locked = refuse(403, "Unable to create comment because issue is locked.", &[]);
        after("POST /issues", vec![locked], 0).2.says("warning", "the thread is locked");

        let scene = Scene::new(vec![entry("worse", 1)]);
        scene.comment(&[], 0);
        scene.github.inject("PATCH", [Fault::Delete]);
        scene.comment(&[], 0);
        scene.github.only_comment();
    });
}

#[test]
fn an_older_run_never_overwrites_a_newer_one_even_if_the_head_cannot_be_read() {
    let scene = Scene::new(vec![entry("newer", 0)]);
    scene.github.inject(
        "GET /pulls",
        vec![Fault::Refuse(403, "Resource not accessible by integration", Vec::new()); 2],
    );
    scene.job(pull_request("0", HEAD), &[]).env("GITHUB_RUN_ID", "200").exits(0);
    scene.report(json!({ "schema": 1, "entries": [entry("older", 1)] }));
    scene.comment(&[], 0).says("notice", "newer commit");
    assert_has(&scene.github.only_comment(), &["`newer`"]);
}

#[test]
fn five_hundred_failures_fit_with_failures_first_and_markup_closed() {
    let name = |kind: &str, index| format!("{kind}{index} {}", "€|`".repeat(40));
    let passing = (0..500).map(|index| entry(&name("pass", index), 0));
    let scene = Scene::new(passing.chain((0..500).map(|index| entry(&name("fail", index), 1))).collect());
    let job = scene.comment(&[], 0);
    let comment = scene.github.only_comment();
    assert!(comment.find("fail0 ") < comment.find("pass0 ") && comment.contains("fail0 "));
    assert_eq!((comment.matches("<details>").count(), comment.matches("</details>").count()), (1, 1));
    let rows = comment.lines().filter(|line| line.starts_with("| ❌")).count();
    assert_has(
        &comment,
        &[
            "500 passed, 500 failed",
            &format!("the rows of {} more", 500 - rows),
            "cargo zeroalloc bless\n```\n",
        ],
    );
    assert!(job.summary.len() < 1 << 20 && job.summary.contains("fail499 "));
}

#[test]
fn a_forks_report_reaches_only_the_pull_request_that_its_run_belongs_to() {
    let scene = Scene::new(Vec::new());
    let run = |repository: &str, sha: &str| {
        let run = json!({
            "id": 5, "head_sha": sha, "head_branch": "topic",
            "head_repository": { "full_name": repository }, "pull_requests": [],
        });
        scene.job(("workflow_run", json!({ "workflow_run": run })), &[]).exits(0)
    };
    let claim = |stamp: Value| {
        let (entries, forged) =
            ([entry("x'; curl evil #@octocat <img>", 1)], "@octocat <img src=x> [a](https://evil.example)");
        scene.report(json!({
            "schema": 1, "toolchain": forged, "commit": forged,
            "base": { "commit": forged, "differences": [forged] }, "entries": entries, "action": stamp,
        }));
    };
    claim(json!({ "pull_request": 8 }));
    run("guest/sim", HEAD).says("warning", "claims another pull request");
    claim(json!({ "pull_request": 7, "head": "b".repeat(40) }));
    run("guest/sim", HEAD).says("warning", "claims another pull request");
    claim(json!({ "pull_request": 7, "head": HEAD, "lines_of": "../../evil/repo" }));
    run("guest/other", HEAD).says("notice", "no open pull request");
    run("guest/sim", &"b".repeat(40)).says("notice", "no open pull request");
    assert_eq!(scene.github.count("POST"), 0);

    run("guest/sim", HEAD);
    let comment = scene.github.only_comment();
    let outside_code: String = comment.split('`').step_by(2).collect();
    assert!(
        !["@", "<img", "evil"].iter().any(|hazard| outside_code
            .split("text\n")
            .next()
            .unwrap()
            .contains(hazard)),
        "{comment}"
    );
    assert_has(&comment, &[r#"--exact -- "x'; curl evil #@octocat <img>""#]);

    scene.project.write("report.json", "<html>");
    scene.comment(&[], 2).says("error", "cannot use report.json as a report");
}

#[test]
fn a_watched_function_that_allocates_is_told_with_its_tests() {
    let command = "cargo zeroalloc check --watch Engine::step --run 'test --lib -- --exact mixes'";
    let mut watched = entry("step", 2);
    watched["calls"] = 5.into();
    watched["host"]["other_thread_allocs"] = Value::Null;
    watched["settings"] = json!({ "watch": "Engine::step", "run": "test", "threads": "caller" });
    watched["tests"] = json!([
        { "name": "idles", "calls": 1, "allocs": 0 },
        { "name": "@team <b>", "calls": 3, "allocs": 1, "max_allocs": 1 },
        { "name": "mixes", "calls": 1, "allocs": 2, "max_allocs": 2, "target": "--lib", "command": command },
    ]);
    let scene = Scene::new(vec![watched]);
    scene.comment(&[], 0);
    let comment = scene.github.only_comment();
    let scope = "5 calls of `Engine::step` in 3 tests, calling thread only";
    assert_has(&comment, &[scope, "tests that allocated: 2 of 3", "`mixes`", "`@team <b>`", command]);
    assert!(!comment.contains("idles"), "{comment}");
}
