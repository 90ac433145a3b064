//! The base of each event, from a checkout of depth 1.

use crate::job::{Job, Origin, pull_request};
use crate::server::GitHub;
use serde_json::{Value, json};

#[test]
fn each_event_is_compared_with_its_own_base() {
    let origin = Origin::new();
    let (merge, github) = (origin.merge(), GitHub::start(&origin.head));
    let Origin { fork_point, main, culprit, head, .. } = &origin;
    let base_of = |checked_out: &str, sha: &str, event: (&str, Value)| {
        let clone = origin.check_out(checked_out);
        let job = Job::new(
            &clone,
            &github,
            event,
            &["check", "--working-directory=rust", "--filter=idle", "--comment=never"],
        );
        let report: Value =
            serde_json::from_str(&clone.read(&job.env("GITHUB_SHA", sha).exits(0).outputs["report"]))
                .unwrap();
        report["base"]["commit"].as_str().unwrap_or("none").to_owned()
    };
    let push =
        |before: &str| ("push", json!({ "before": before, "repository": { "default_branch": "main" } }));
    let (zeros, lost) = ("0".repeat(40), "1".repeat(40));

    assert_eq!(base_of(head, &merge, pull_request(main, head)), *fork_point, "the head was checked out");
    assert_eq!(base_of(head, head, pull_request(&lost, head)), *fork_point, "and there is no merge commit");
    assert_eq!(
        base_of(&merge, &merge, ("merge_group", json!({ "merge_group": { "base_sha": main } }))),
        *main
    );
    assert_eq!(base_of(head, head, push(culprit)), *culprit);
    assert_eq!(base_of(head, head, push(&zeros)), *fork_point, "a new branch");
    assert_eq!(base_of(head, head, push(main)), *fork_point, "a forced push");
    assert_eq!(base_of(main, main, push(&lost)), *fork_point, "a forced push whose old commit is gone");
    assert_eq!(base_of(head, head, ("schedule", json!({}))), "none");
    assert_eq!(github.count(""), 0);

    let clone = origin.check_out(&merge);
    clone.git(&["remote", "remove", "origin"]);
    let check = |more: &[&str]| {
        Job::new(
            &clone,
            &github,
            pull_request(main, head),
            &[&["check", "--working-directory=rust", "--filter=idle"], more].concat(),
        )
    };
    check(&[]).exits(0).says("warning", "could not fetch the pull request's base");
    check(&["--deny-increase"]).exits(2);
    assert!(github.only_comment().contains("has no base to compare with"));
}
