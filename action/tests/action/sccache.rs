//! Jobs in which sccache is set up for GitHub's cache, whose token the measured code must not get.

use crate::job::Job;
use crate::server::GitHub;
use crate::support::{Output, Project};
use serde_json::json;

fn project() -> Project {
    let project = Project::library("");
    project.entries("[[entry]]\nname = \"idle\"\ncall = \"iteration + 1\"\n");
    project
}

/// `check`, with the variables that sccache's own action and its manual set.
fn check<'a>(project: &'a Project, github: &GitHub) -> Job<'a> {
    Job::new(project, github, ("schedule", json!({})), &["check"])
        .env("SCCACHE_GHA_ENABLED", "true")
        .env("ACTIONS_CACHE_SERVICE_V2", "on")
        .env("ACTIONS_RESULTS_URL", &github.url)
        .env("ACTIONS_RUNTIME_TOKEN", "runtime-token")
}

#[test]
fn sccache_is_kept_off_githubs_cache_and_off_the_jobs_own_server() {
    let project = project();
    // As sccache does, this fails if it is to use GitHub's cache and has no token.
    project.write_script(
        "../sccache",
        &format!(
            r#"[ -z "$SCCACHE_GHA_ENABLED" ] || [ -n "$ACTIONS_RUNTIME_TOKEN" ] || exit 2
            echo "port ${{SCCACHE_SERVER_PORT:-4226}}, token '$ACTIONS_RUNTIME_TOKEN'" >{:?}
            exec "$@""#,
            project.path("../seen")
        ),
    );
    check(&project, &GitHub::start("")).env("RUSTC_WRAPPER", project.path("../sccache")).exits(0);
    assert_eq!(project.read("../seen"), "port 4227, token ''\n");
}

#[test]
#[ignore = "action/checks/run installs sccache, and runs this"]
fn the_real_sccache_builds_with_its_local_cache() {
    let (project, github) = (project(), GitHub::start(""));
    let socket = project.path("../socket");
    let job = check(&project, &github).env("RUSTC_WRAPPER", "sccache").env("SCCACHE_SERVER_UDS", &socket);
    // The server also ends by itself, should this test fail.
    job.env("SCCACHE_DIR", project.path("../cache")).env("SCCACHE_IDLE_TIMEOUT", "60").exits(0);
    let mut stop = project.program("sccache");
    Output::of(stop.arg("--stop-server").env("SCCACHE_SERVER_UDS", socket)).exits(0).says(&["Local disk"]);
    assert_eq!(github.count(""), 0);
}
