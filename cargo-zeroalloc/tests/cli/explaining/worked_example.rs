//! Follows the example in the manual, with the code and output that it shows.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, code_blocks};

#[test]
fn the_cumulative_sum_is_found_explained_and_fixed() {
    let blocks = |language| code_blocks("docs/explain.md", language);
    let project = Project::library(&blocks("rust")[0]);
    let report = project.entries(&blocks("toml")[0]).check(&[]).exits(1);
    assert_eq!(report.host("cumsum").bytes.total, 1000 * 256 * 8);
    let explained = project.run(&["explain", "cumsum"]).exits(1);
    assert!(explained.stdout.starts_with(&blocks("text")[0]), "{}", explained.stdout);
    project.write("src/lib.rs", &blocks("rust")[1]).check(&[]).exits(0);
}
