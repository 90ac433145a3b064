//! Comparisons with a base, partitions, and bisection.
#![cfg(unix)]

mod base;
mod bisect;
mod gate;
mod saved;
mod untouched;

use crate::support::Project;

/// A function that makes `count` allocations of 8 bytes, on the line that says `the site`.
fn boxes(name: &str, count: &str) -> String {
    format!(
        "pub fn {name}() {{\n    for _ in 0..{count} {{\n        \
         std::hint::black_box(Box::new(1u64)); // the site of {name}\n    }}\n}}\n"
    )
}

fn entry(name: &str, more: &str) -> String {
    format!("[[entry]]\nname = \"{name}\"\ncall = \"sim::{name}()\"\n{more}\n")
}

/// Adds a build script that notes each build in a file outside the repository. Returns a way to count them.
fn count_builds(project: &Project, folder: &str) -> impl Fn() -> usize + use<> {
    let log = project.path(&format!("../builds-{}", folder.replace('/', "-")));
    let append = format!("std::fs::File::options().create(true).append(true).open({log:?})");
    let script =
        format!("fn main() {{ std::io::Write::write_all(&mut {append}.unwrap(), b\"x\").unwrap(); }}");
    project.write(&format!("{folder}/build.rs"), script);
    move || std::fs::read(&log).map_or(0, |marks| marks.len())
}
