//! Measures each ratio in `docs/performance.md`, both sides in turn in one run. It needs Linux, heaptrack
//! and cargo-nextest.
//!
//! `cargo bench --bench ratios [-- builds|counting|syscalls|watching]`

mod builds;
mod counting;
#[path = "../../tests/cli/support/mod.rs"]
mod support;
mod syscalls;
mod watching;

use std::process::Command;
use std::time::Instant;
use support::Output;

pub const TOOL: &str = env!("CARGO_BIN_EXE_cargo-zeroalloc");

fn main() {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    println!("| Work | Measured | Against | Result | Goal | |\n|---|--:|--:|--:|--:|---|");
    if "builds".contains(&filter) {
        builds::run();
    }
    if "counting".contains(&filter) {
        counting::run();
    }
    if "syscalls".contains(&filter) {
        syscalls::run();
    }
    if "watching".contains(&filter) {
        watching::run();
    }
}

/// How the measured side may stand to the other.
#[derive(Clone, Copy)]
enum Goal {
    /// At most this multiple of it.
    Times(f64),
    /// At most this much more than it.
    More(f64),
    None,
}

/// Prints one row of the table.
fn row(work: &str, [measured, against]: [f64; 2], unit: &str, goal: Goal) {
    let (ratio, excess) = (measured / against, measured - against);
    let (result, goal, is_met) = match goal {
        Goal::Times(most) => (format!("{ratio:.2}x"), format!("{most}x"), ratio <= most),
        Goal::More(most) => (format!("{excess:+.1} {unit}"), format!("+{most} {unit}"), excess <= most),
        Goal::None => (format!("{ratio:.2}x"), String::new(), true),
    };
    let remark = if is_met { "" } else { "missed" };
    println!("| {work} | {measured:.1} {unit} | {against:.1} {unit} | {result} | {goal} | {remark} |");
}

/// The least figure of each side, since a busy machine only adds time.
///
/// The sides take turns, so that a slow spell hits them all.
fn best<const N: usize>(rounds: usize, sides: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let mut best = [f64::INFINITY; N];
    for _ in 0..rounds {
        for (best, side) in best.iter_mut().zip(sides) {
            *best = best.min(side());
        }
    }
    best
}

/// The wall time of a command, which must succeed.
fn milliseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    // `cargo bench` sets this for its own sake, and every process would search it.
    Output::of(command.env_remove("LD_LIBRARY_PATH")).exits(0);
    start.elapsed().as_secs_f64() * 1000.0
}
