//! On generated programs, the tool counts what an independent counter finds in the binary that Cargo
//! alone built. `tests/stress` runs every combination.

use super::generator::{HOT_PATHS, Program};
use super::verdicts;
use crate::support::{Output, Project, Verdict, is_full_stress, repository};

const COMBINATIONS: usize = 72;
/// Each shape, each allocator, and two levels of optimisation. None has LTO, which takes five times as long, and
/// which `counting::unchanged_code` and `reach::allocators` hold against plain binaries.
const QUICK_SEEDS: [usize; 5] = [0, 7, 39, 11, 8];

/// Each hot path's allocations in 100 calls: those that reach `malloc`, and those of the program's own
/// allocator.
fn independent_counts(project: &Project) -> Vec<u64> {
    let counter = repository().join("cargo-zeroalloc/tests/fixtures/elision/tally.c");
    Output::of(project.program("cc").args(["-shared", "-fPIC", "-o", "tally.so"]).arg(counter)).exits(0);
    Output::of(project.program("cargo").args(["build", "--release"])).exits(0);
    let requests = |hot_path: usize, calls: &str| {
        let mut program = project.program(project.path("target/release/sim"));
        let said =
            Output::of(program.args([&hot_path.to_string(), calls]).env("LD_PRELOAD", "./tally.so")).exits(0);
        said.stderr.parse::<u64>().unwrap() + said.stdout.parse::<u64>().unwrap()
    };
    (0..HOT_PATHS).map(|hot_path| requests(hot_path, "100") - requests(hot_path, "000")).collect()
}

/// Takes every other seed, so that two tests share the work.
fn assert_agreement(half: usize) {
    let seeds = if is_full_stress() { Vec::from_iter(0..COMBINATIONS) } else { QUICK_SEEDS.to_vec() };
    let (mut disagreements, mut all_counts) = (Vec::new(), Vec::new());
    for &seed in seeds.iter().skip(half).step_by(2) {
        let program = Program::new(seed);
        let project = program.write();
        let expected = independent_counts(&project);
        let report = project.check(&[]).exits(0);
        let measured: Vec<_> = report.entries.iter().map(|entry| entry.host().allocs.total).collect();
        if measured != expected {
            disagreements.push(format!("seed {seed}: {measured:?} against {expected:?} in {program:?}"));
        }
        let guarded: Vec<_> = program.guarded.iter().map(String::as_str).collect();
        if cfg!(target_arch = "x86_64")
            && !guarded.is_empty()
            && verdicts(&project, &guarded).contains(&Verdict::Proved)
        {
            disagreements.push(format!("seed {seed}: a false proof in {program:?}"));
        }
        all_counts.extend(expected);
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
    let tells_apart = all_counts.iter().min() < all_counts.iter().max();
    assert!(tells_apart, "the programs tell nothing apart: {all_counts:?}");
}

#[test]
fn the_first_half_agrees_with_the_plain_binaries() {
    assert_agreement(0);
}

#[test]
fn the_second_half_agrees_with_the_plain_binaries() {
    assert_agreement(1);
}
