//! Comparisons with a base, partitions, and bisection.
#![cfg(unix)]

mod base;
mod bisect;
mod checkouts;
mod gate;
mod saved;
mod untouched;

use crate::support::count_builds;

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
