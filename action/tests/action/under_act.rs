//! `action.yml` itself, run by `act` on this machine.

use crate::job::{Origin, pull_request};
use crate::server::{GitHub, TOKEN};
use crate::support::{Output, Project, assert_has, repository};
use std::collections::BTreeSet;

const WORKFLOW: &str = r#"
on: pull_request
jobs:
  zeroalloc:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - id: check
        uses: acme/tool/action@v0
        with:
          working-directory: rust
          key: "a key; $(false)"
          deny-warnings: true
      - if: always()
        env:
          SAID: ${{ steps.check.outputs.verdict }} ${{ steps.check.outputs.worse }} ${{ steps.check.outputs.comment-url }}
        run: echo "outputs are $SAID" && cargo-zeroalloc --version
      - if: always()
        uses: acme/tool/action@v0
        with:
          working-directory: rust
          key: another, with a comma
          comment: never
          bisect: false
"#;

/// `act` cannot fetch actions/cache here, so this stands in for its two parts.
fn cache_action(part: &str) -> String {
    format!(
        "name: {part}\ndescription: stand-in\ninputs: {{ path: {{}}, key: {{}}, restore-keys: {{}} }}\n\
         outputs: {{ cache-primary-key: {{ value: '${{{{ inputs.key }}}}' }} }}\n\
         runs: {{ using: composite, steps: [{{ shell: bash, run: 'echo \"cache {part} $(basename ${{{{ inputs.path }}}}) as ${{{{ inputs.key }}}}\"' }}] }}\n"
    )
}

fn pinned_cache_commit() -> String {
    let action = std::fs::read_to_string(repository().join("action/action.yml")).unwrap();
    action.split_once("actions/cache/restore@").unwrap().1[..40].to_owned()
}

#[test]
#[ignore = "action/checks/run installs act, and runs this"]
fn the_composite_action_installs_checks_comments_and_saves_its_cache_after_a_failure() {
    let origin = Origin::new();
    let (clone, github, scratch) =
        (origin.check_out(&origin.merge()), GitHub::start(&origin.head), Project::empty());
    // act leaves out empty folders, and without `refs` a `.git` is no repository.
    clone.git(&["tag", "kept"]);
    scratch
        .write("workflow.yml", WORKFLOW)
        .write("event.json", pull_request(&origin.main, &origin.head).1.to_string());
    scratch
        .write("cache/restore/action.yml", cache_action("restore"))
        .write("cache/save/action.yml", cache_action("save"));
    // act copies an action's whole folder, so it gets one without build output.
    let tool = scratch.beside("tool");
    for part in ["action", "cargo-zeroalloc", "config", "harness"] {
        tool.beside(&format!("tool/{part}")).copy_from(&repository().join(part));
    }
    for file in ["Cargo.toml", "Cargo.lock", "README.md"] {
        std::fs::copy(repository().join(file), tool.path(file)).unwrap();
    }

    let mut act = clone.program("act");
    act.env("ACT_DISABLE_VERSION_CHECK", "1")
        .env("XDG_CACHE_HOME", scratch.path("act"))
        .env("XDG_CONFIG_HOME", scratch.path("act"));
    act.args([
        "pull_request",
        "-P",
        "ubuntu-latest=-self-hosted",
        "--no-cache-server",
        "--action-offline-mode",
        "--container-daemon-socket",
        "-",
    ]);
    act.arg("-W")
        .arg(scratch.path("workflow.yml"))
        .arg("-e")
        .arg(scratch.path("event.json"))
        .args(["-s", &format!("GITHUB_TOKEN={TOKEN}")]);
    let cache = format!("actions/cache@{}", pinned_cache_commit());
    for (name, folder) in [(cache.as_str(), scratch.path("cache")), ("acme/tool@v0", tool.root().to_owned())]
    {
        act.arg(format!("--local-repository={name}={}", folder.display()));
    }
    let build = repository().join("target");
    let variables = [
        ("GITHUB_API_URL", &*github.api_url()),
        ("GITHUB_SERVER_URL", &github.url),
        ("GITHUB_REPOSITORY", "acme/sim"),
        ("ZEROALLOC_BUILD_FOLDER", build.to_str().unwrap()),
    ];
    act.args(variables.map(|(name, value)| format!("--env={name}={value}")));

    let output = Output::of(&mut act).exits(1).says(&[
        "outputs are fail 1 https://",
        "cache save zeroalloc-Linux-",
        "cache save zeroalloc-target as zeroalloc-Linux-",
        "cargo-zeroalloc 0.",
    ]);
    let saved = output.stdout.lines().filter_map(|line| line.split_once("| cache save zeroalloc-target as "));
    let keys: BTreeSet<_> = saved.map(|(_, key)| key).collect();
    assert_eq!(keys.len(), 2, "the two steps differ only in `key`:\n{}", output.stdout);
    assert_has(&github.only_comment(), &["a key; $(false)", &origin.culprit[..10], "rust/src/lib.rs#L2"]);
}
