//! `target`, and the runner and variables that Cargo is configured with.

use super::{WORK, assert_each_call, check_with_env, places, reserving};
use crate::support::{Output, Project};

fn host(project: &Project) -> String {
    let about = Output::of(project.program("rustc").arg("-vV")).exits(0).stdout;
    about.lines().find_map(|line| line.strip_prefix("host: ")).unwrap().to_owned()
}

#[cfg(unix)]
#[test]
fn the_configured_runner_starts_the_harness() {
    let project = Project::library("");
    let host = host(&project);
    super::write_script(&project, "tools/run", "export WORD=\"$1\"\nshift\nexec \"$@\"");
    let config = format!(
        r#"
        target.{host}.runner = ["tools/run", "seven !"]
        env.INPUT = {{ value = "tools/run", relative = true }}
        "#
    );
    project.write(".cargo/config.toml", config).entries(&format!(
        r#"
        [defaults]
        target = "{host}"
        setup = 'let word = std::env::var("WORD")?; std::fs::read(std::env::var("INPUT")?)?;'
        budget = "none"
        [[entry]]
        name = "default"
        call = "word.clone()"
        [[entry]]
        name = "rust"
        counter = "rust"
        call = "word.clone()"
        [[entry]]
        name = "not installed"
        target = "powerpc64-unknown-freebsd"
        call = "word.clone()"
        "#
    ));
    let report = project.check(&[]).exits(2);
    assert_each_call(&report, "default", 1, 7);
    assert_each_call(&report, "rust", 1, 7);
    report.assert_error("not installed", &["powerpc64-unknown-freebsd", "standard library"]);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_static_binary_gets_the_rust_counter() {
    let project = Project::library(&reserving(8));
    project.write(".cargo/config.toml", format!("build.target = \"{}\"", host(&project))).entries(WORK);
    let report = check_with_env(&project, &[("RUSTFLAGS", "-C target-feature=+crt-static")]).exits(0);
    assert_each_call(&report, "work", 1, 8);
    assert_eq!(report.entry("work").counters, ["rust"]);
    assert_eq!(places(&report, "work"), ["src/lib.rs:1"]);
}
