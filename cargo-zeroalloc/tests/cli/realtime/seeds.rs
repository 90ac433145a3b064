//! Hashers get fixed keys, and the worst of several counts. The fixture writes down what each process saw.

use super::REALTIME;
use crate::support::{Project, Report};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The numbers that the fixture has appended to a file, which is then removed.
fn take_numbers(project: &Project, file: &str) -> Vec<u64> {
    let numbers = project.read(file).lines().map(|line| line.parse().unwrap()).collect();
    std::fs::remove_file(project.path(file)).unwrap();
    numbers
}

#[test]
fn the_worst_seed_counts_and_every_run_has_the_same_seeds() {
    let project = &REALTIME.0;
    let check = |variable: &str| -> Report {
        let mut command = project.command(&["check", "--format=json", "--config-file=seeds.toml"]);
        crate::support::Output::of(command.env("OF_THE_SHELL", variable)).exits(1).json()
    };
    let (mut sizes, mut surveys) = (Vec::new(), Vec::new());
    for variable in ["", "a longer value than before"] {
        let report = check(variable);
        for (name, file, seeds) in
            [("five", "sizes-of-five", 5), ("eight", "sizes-of-eight", 8), ("tests", "sizes-of-test", 3)]
        {
            // The run that takes stacks repeats a size, and adds none.
            let (entry, seen) = (report.entry(name), BTreeSet::from_iter(take_numbers(project, file)));
            assert_eq!((entry.seeds, seen.len() as u64), (Some(seeds), seeds), "{name}");
            assert_eq!(
                (Some(&entry.host().bytes.max), Some(&entry.sites[0].bytes)),
                (seen.last(), seen.last())
            );
            assert!(entry.notes.iter().any(|note| note.contains("differ between the runs")), "{entry:#?}");
            sizes.push(seen);
        }
        assert_eq!((report.entry("unseeded").seeds, take_numbers(project, "runs").len()), (None, 1));
        surveys.push(take_numbers(project, "survey"));
    }
    assert_eq!(sizes[..3], sizes[3..]);

    let [keys, stack, secret] = [0..3, 3..4, 4..5].map(|part| [&surveys[0][part.clone()], &surveys[1][part]]);
    assert_eq!(
        (keys[0], BTreeSet::from_iter(keys[0]).len()),
        (keys[1], 3),
        "each thread has keys of its own"
    );
    assert_ne!(secret[0], secret[1], "other randomness is left alone");
    let may_fix_addresses =
        project.program("setarch").args(["-R", "true"]).status().is_ok_and(|status| status.success());
    assert!(stack[0] == stack[1] || !may_fix_addresses, "{stack:?}");
}

#[test]
#[ignore = "takes minutes; `tests/stress` runs it"]
fn two_hundred_runs_under_load_give_one_verdict() {
    // With 130 live keys, a table's removals make it grow under about half of all random seeds.
    let project = Project::library(
        "pub fn turn(book: &mut std::collections::HashMap<usize, u32>, id: usize) {
            book.remove(&id);
            book.insert(id + 130, 1);
        }",
    );
    project.entries(
        "[[entry]]\nname = 'turn'\ncall = 'sim::turn(&mut book, iteration)'
        setup = 'let mut book = std::collections::HashMap::from_iter((0..130).map(|id| (id, 0)));'",
    );
    let is_done = AtomicBool::new(false);
    let outputs = std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let outputs = Vec::from_iter((0..200).map(|_| project.run(&["check"])));
        is_done.store(true, Relaxed);
        outputs
    });
    let distinct = BTreeSet::from_iter(outputs.iter().map(|output| (output.status, &output.stdout)));
    assert_eq!(Vec::from_iter(distinct.iter().map(|(status, _)| *status)), [Some(1)], "{distinct:#?}");
}
