//! `extends`, and editing the budgets of entries that share keys by it.

use crate::support::*;
use zeroalloc_config::Limit::{Allocs, DeviceAllocs};
use zeroalloc_config::{Budget, BudgetEdit, Threads, with_budgets};

/// Three lines.
fn child(name: &str, parent: &str) -> String {
    format!("[[entry]]\nname = '{name}'\nextends = '{parent}'\n")
}

fn allocs(index: usize, count: u64) -> (usize, Budget) {
    (index, budget(&[(Allocs, count)]))
}

#[test]
fn the_nearest_table_gives_each_key_in_any_order() {
    let defaults = "[defaults]\nwarmup = 1\niterations = 1\ntimeout = 1\nprofile = 'dev'\n";
    let (last, middle) =
        (child("c", "b") + "warmup = 4\n", child("b", "step") + "warmup = 3\niterations = 3\n");
    let first = format!("{ENTRY}warmup = 2\niterations = 2\ntimeout = 2\nallow_sites = 'mock::*'\n");
    let entry = &entries(&format!("{defaults}{last}{first}{middle}"))[0];
    assert_eq!((entry.name.as_str(), call(entry)), ("c", vec!["step()"]));
    assert_eq!((entry.warmup, entry.iterations, entry.timeout.as_secs()), (4, 3, 2));
    assert_eq!((entry.build.profile.as_str(), &entry.allow_sites[..]), ("dev", &["mock::*".to_owned()][..]));
}

#[test]
fn args_go_with_a_function_and_not_with_a_whole_call() {
    let cases: &[(&str, &[&str])] = &[
        ("", &["f", "1"]),
        ("args = [2]", &["f", "2"]),
        ("call = 'g::<u8>;'", &["g::<u8>", "1"]),
        ("call = '|n| g(n)'", &["|n| g(n)", "1"]),
        ("call = '$g'\nmatrix.g = ['g']", &["g", "1"]),
        ("call = 'g($n)'\nmatrix.n = [2]", &["g(2)"]),
        ("call = 'make()'\nargs = [2]", &["make()", "2"]),
    ];
    for (keys, expected) in cases {
        let file = format!("[[entry]]\nname = 'a'\ncall = 'f'\nargs = [1]\n{}{keys}", child("b", "a"));
        assert_eq!(call(&entries(&file)[1]), *expected, "{keys}");
    }
}

#[test]
fn run_takes_the_place_of_a_parents_snippets() {
    let parent = format!("{WATCH}call = 'f'\nargs = []\nsetup = 'a()'\ntest = true\nfeatures = 'x'\n");
    let file = format!("{parent}{}run = 'bench'\n{}", child("b", "mix"), child("c", "b"));
    for entry in &entries(&file)[1..] {
        assert_eq!(
            (entry.run().unwrap().to_string().as_str(), text(&entry.watch)),
            ("bench", Some("Mixer::mix"))
        );
        assert_eq!((entry.warmup, features(entry), entry.build.test.is_none()), (0, vec!["x"], true));
    }
    assert_refused(&format!("{file}setup = 'b()'"), 16, &["`setup` needs `call`"]);
}

#[test]
fn call_takes_the_place_of_a_parents_run() {
    let entry = &entries(&format!("{WATCH}run = 'bench -F x'\n{}call = 'f()'", child("b", "mix")))[1];
    assert_eq!((call(entry), text(&entry.watch)), (vec!["f()"], Some("Mixer::mix")));
    assert_eq!((entry.warmup, entry.build.profile.as_str(), features(entry)), (16, "release", vec![]));
}

#[test]
fn watch_narrows_a_parents_call() {
    let entries = entries(&format!("{ENTRY}{}watch = 'inner'", child("b", "step")));
    assert_eq!((call(&entries[1]), entries[1].threads), (vec!["step()"], Threads::Caller));
    assert_eq!((text(&entries[0].watch), entries[0].threads), (None, Threads::All));
}

#[test]
fn mistakes() {
    assert_refused(
        &format!("{ENTRY}{}", child("b", "stpe")),
        6,
        &["no entry `stpe`", "did you mean `step`?"],
    );
    assert_refused(&child("a", "a"), 3, &["`a` extends itself"]);
    let circle = child("outside", "a") + &child("a", "b") + &child("b", "a");
    assert_refused(&circle, 6, &["`a` extends `b`, which extends `a`"]);
    assert_refused(&format!("{ENTRY}[[entry]]\nextends = 'step'"), 4, &["no `name`"]);
    assert_refused(
        &format!("[defaults]\nextends = 'step'\n{ENTRY}"),
        2,
        &["`extends` cannot have a default"],
    );
    let sized = |size: u8| format!("[[entry]]\nname = 'f'\ncall = 'f($n)'\nmatrix.n = [{size}]\n");
    assert_refused(&(sized(1) + &child("b", "f[n=1]")), 7, &["as it is written, `f`"]);
    assert_refused(&(sized(1) + &sized(2) + &child("b", "f")), 11, &["several entries are named `f`"]);
}

#[test]
fn a_new_budget_moves_no_other_entrys_limit() {
    let (b, c) = (child("b", "step"), child("c", "b"));
    let family = |first: &str, second: &str, third: &str| format!("{c}{third}{ENTRY}{first}{b}{second}");
    let limit = |count: u64| format!("budget = {{ allocs = {count} }}\n");
    let file = family(&limit(1), "", "");
    assert_eq!(edited(&file, &[allocs(1, 5)]), family(&limit(5), &limit(1), ""));
    assert_eq!(edited(&file, &[allocs(2, 5)]), family(&limit(1), &limit(5), &limit(1)));
    assert_eq!(edited(&file, &[allocs(0, 5)]), family(&limit(1), "", &limit(5)));
    assert_eq!(edited(&file, &[allocs(0, 5), allocs(1, 5), allocs(2, 5)]), family(&limit(5), "", ""));
}

#[test]
fn nor_does_a_combinations_budget() {
    let parent = "[[entry]]\nname = 'f'\ncall = 'f($n)'\nmatrix.n = [1, 2]\n";
    let limits =
        |text: &str| Vec::from_iter(entries(text).iter().map(|entry| entry.budget.get(Allocs).unwrap()));
    let file = format!("{parent}{}", child("b", "f"));
    assert_eq!(limits(&edited(&file, &[allocs(1, 5)])), [0, 5, 0, 0]);
    let file = format!("{parent}budgets.'n=1'.allocs = 3\n{}", child("b", "f"));
    assert_eq!(limits(&edited(&file, &[allocs(3, 5)])), [3, 0, 3, 5]);
    assert_eq!(limits(&edited(&file, &[allocs(2, 5), allocs(3, 5)])), [3, 0, 5, 5]);
}

#[test]
fn nor_does_a_device_limit() {
    let file = format!("{ENTRY}device = true\n{}", child("b", "step"));
    let before = entries(&file);
    let device = Some(Budget::for_device([(DeviceAllocs, 2)]));
    let edit = BudgetEdit { entry: &before[0], budget: Budget::default(), device };
    assert_eq!(
        with_budgets(&source(&file), &[edit]).unwrap(),
        format!("{ENTRY}device = {{ allocs = 2 }}\n{}device = {{ allocs = 0 }}\n", child("b", "step"))
    );
}
