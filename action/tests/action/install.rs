//! The script that obtains the binaries, and the workflow that `init --github` writes.

use crate::server::GitHub;
use crate::support::{Output, Project, assert_has, code_blocks, repository};
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_release_is_used_only_with_its_checksum_and_a_build_is_the_fallback() {
    let (runner, github) = (Project::empty(), GitHub::start(""));
    let program = |file: &str, script: &str| {
        std::fs::set_permissions(
            runner.write(file, format!("#!/bin/sh\n{script}\n")).path(file),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    };
    program("released/zeroalloc-action", "echo released");
    program("built/release/zeroalloc-action", "echo built");
    program("built/release/cargo-zeroalloc", "");
    program("bin/cargo", &format!("echo \"$@\" >> {:?}", runner.path("cargo-calls")));
    let install = |step: &str| {
        let mut script = runner.program(repository().join("action/install.sh"));
        script
            .arg(step)
            .env("PATH", format!("{}:{}", runner.path("bin").display(), std::env::var("PATH").unwrap()));
        script
            .env("RUNNER_OS", "Linux")
            .env("RUNNER_ARCH", "X64")
            .env("RELEASES_OF", "acme/tool")
            .env("GITHUB_SERVER_URL", &github.url);
        let paths = [
            ("RUNNER_TEMP", "temp"),
            ("GITHUB_OUTPUT", "output"),
            ("GITHUB_PATH", "path"),
            ("ZEROALLOC_BUILD_FOLDER", "built"),
        ];
        Output::of(
            script.envs(paths.map(|(name, path)| (name, runner.path(path)))).env("no_proxy", "127.0.0.1"),
        )
        .exits(0)
    };
    install("locate");
    let name = runner.read("output").lines().next().unwrap().strip_prefix("name=").unwrap().to_owned();
    let obtained = || {
        let _ = std::fs::remove_dir_all(runner.path("temp"));
        let said = install("install").stdout;
        said + &Output::of(&mut runner.program(runner.path(&format!("temp/{name}/zeroalloc-action")))).stdout
    };
    assert_eq!(obtained(), "built\n");
    assert_has(&runner.read("cargo-calls"), &["build --release --locked"]);

    Output::of(runner.program("tar").args(["-czf", "asset", "-C", "released", "."])).exits(0);
    let checksum =
        Output::of(runner.program("sh").args(["-c", "sha256sum asset || shasum -a 256 asset"])).stdout;
    let url = format!("/acme/tool/releases/download/v{}/{name}.tar.gz", env!("CARGO_PKG_VERSION"));
    github.state().files.extend([
        (url.clone(), std::fs::read(runner.path("asset")).unwrap()),
        (format!("{url}.sha256"), checksum.into()),
    ]);
    assert_eq!(obtained(), "released\n");
    github.state().files.get_mut(&url).unwrap().push(0);
    assert_has(&obtained(), &["does not match its checksum", "built"]);
}

#[test]
fn init_writes_the_manuals_first_workflow() {
    let project = Project::library("");
    project.init_git().run(&["init", "--github"]).exits(0).says(&["zeroalloc.toml", "zeroalloc.yml"]);
    assert_eq!(project.read(".github/workflows/zeroalloc.yml"), code_blocks("docs/action.md", "yaml")[0]);
    project.run(&["init", "--github"]).exits(2).says(&["zeroalloc.yml already exists"]);

    let nested = Project::empty();
    nested
        .init_git()
        .write("a: b/Cargo.toml", crate::support::manifest("sim"))
        .write("a: b/src/lib.rs", "")
        .write("a: b/zeroalloc.toml", "# mine");
    nested.run(&["init", "--github", "--manifest-path=a: b/Cargo.toml"]).exits(0);
    assert_has(
        &nested.read(".github/workflows/zeroalloc.yml"),
        &["        with:\n          working-directory: \"a: b\"\n"],
    );
    assert_eq!(nested.read("a: b/zeroalloc.toml"), "# mine");
}
