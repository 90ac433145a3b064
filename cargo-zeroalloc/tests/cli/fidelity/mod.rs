//! The measured program is the user's program: it has the same files, the same callers of each function,
//! and the same writers of each static.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod generated;
mod generator;
mod liveness;
mod mirror;
mod replaced_files;

use crate::support::{Project, Report, Verdict};

/// A helper that is too large to inline, unless it has a single caller. Its `Vec` then disappears.
fn large_helper(name: &str, length: usize) -> String {
    format!(
        "fn {name}(seed: f32) -> Vec<f32> {{
            let mut weights = vec![0.0f32; {length}];
            let mut x = seed;
            for weight in weights.iter_mut() {{
                x = (x * 1.5).sin() + (x * 0.5).cos() + x.exp();
                *weight = x;
            }}
            weights
        }}\n"
    )
}

/// The verdict of `prove` on each of these entries. Only x86-64 code is analysed.
fn verdicts(project: &Project, names: &[&str]) -> Vec<Verdict> {
    let report: Report = project.run(&[&["prove", "--format=json", "--exact"], names].concat()).json();
    names.iter().map(|name| report.entry(name).verdict.unwrap()).collect()
}
