//! Measures each ratio in `docs/performance.md`, both sides in turn in one run. It needs Linux and heaptrack.
//!
//! `cargo bench --bench ratios [-- builds|counting]`

mod builds;
mod counting;
#[path = "../../tests/cli/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Instant;
use support::Output;

pub const TOOL: &str = env!("CARGO_BIN_EXE_cargo-zeroalloc");

fn main() {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    println!("| Work | Measured | Against | Result | Goal | |\n|---|--:|--:|--:|--:|---|");
    for (_, run) in [("builds", builds::run as fn()), ("counting", counting::run)]
        .iter()
        .filter(|(name, _)| name.contains(&filter))
    {
        run();
    }
}

#[derive(Clone, Copy)]
enum Goal {
    Times(f64),
    More(f64),
    None,
}

fn row(work: &str, [measured, against]: [f64; 2], unit: &str, goal: Goal) {
    let (ratio, excess) = (measured / against, measured - against);
    let (result, goal, is_met) = match goal {
        Goal::Times(most) => (format!("{ratio:.2}x"), format!("{most}x"), ratio <= most),
        Goal::More(most) => (format!("{excess:+.1} {unit}"), format!("+{most} {unit}"), excess <= most),
        Goal::None => (format!("{ratio:.2}x"), String::new(), true),
    };
    println!(
        "| {work} | {measured:.1} {unit} | {against:.1} {unit} | {result} | {goal} | {} |",
        if is_met { "" } else { "missed" }
    );
}

/// The median of each side, which take turns so that a slow spell hits them all.
fn medians<const N: usize>(rounds: usize, sides: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        samples.iter_mut().zip(sides).for_each(|(samples, side)| samples.push(side()));
    }
    samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[rounds / 2]
    })
}

fn milliseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    Output::of(command).exits(0);
    start.elapsed().as_secs_f64() * 1000.0
}
