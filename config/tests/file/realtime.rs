//! What `realtime` implies, and `seeds`.

use crate::support::*;
use zeroalloc_config::Limit::{Allocs, Bytes, Frees, LeakedBytes, Syscalls};
use zeroalloc_config::{Budget, Threads};

fn limits(allocs: u64, frees: u64, syscalls: u64) -> Budget {
    budget(&[(Allocs, allocs), (Frees, frees), (Syscalls, syscalls)])
}

#[test]
fn realtime_forbids_three_things_from_the_first_call_on() {
    for text in [format!("{ENTRY}realtime = true"), format!("[defaults]\nrealtime = true\n{ENTRY}")] {
        let entry = &entries(&text)[0];
        assert_eq!((&entry.budget, entry.warmup, entry.threads), (&limits(0, 0, 0), 0, Threads::Caller));
    }
}

#[test]
fn what_is_given_holds_and_lifts_nothing_else() {
    let keys = "realtime = true\nwarmup = 2\nthreads = 'all'\nbudget = { syscalls = 1, bytes = 64 }";
    let entry = &entries(&format!("{ENTRY}{keys}"))[0];
    assert_eq!(entry.budget, budget(&[(Allocs, 0), (Bytes, 64), (Frees, 0), (Syscalls, 1)]));
    assert_eq!((entry.warmup, entry.threads), (2, Threads::All));
    assert!(entries(&format!("{ENTRY}realtime = true\nbudget = 'none'"))[0].budget.is_none());
}

#[test]
fn each_combination_has_the_implied_limits() {
    let keys = "realtime = true\nsetup = '$n'\nmatrix.n = [1, 2]\nbudgets.'n=2'.frees = 3";
    let entries = entries(&format!("{ENTRY}{keys}"));
    assert_eq!([&entries[0].budget, &entries[1].budget], [&limits(0, 0, 0), &limits(0, 3, 0)]);
}

#[test]
fn an_entry_inherits_realtime_and_can_turn_it_off() {
    let child = |name: &str, keys: &str| format!("[[entry]]\nname = '{name}'\nextends = 'step'\n{keys}\n");
    let (same, off) = (child("same", ""), child("off", "realtime = false"));
    let entries = entries(&format!("{ENTRY}realtime = true\nbudget.allocs = 1\n{same}{off}"));
    assert_eq!((&entries[1].budget, entries[1].warmup), (&limits(1, 0, 0), 0));
    assert_eq!((&entries[2].budget, entries[2].warmup), (&budget(&[(Allocs, 1)]), 16));
}

#[test]
fn defaults_cannot_loosen_an_entry_that_asks_for_realtime() {
    let under =
        |defaults: &str| entries(&format!("[defaults]\n{defaults}\n{ENTRY}realtime = true")).remove(0);
    let entry = under("warmup = 9\nthreads = 'all'\nbudget = { allocs = 5, frees = 5, leaked-bytes = 8 }");
    assert_eq!(entry.budget, budget(&[(Allocs, 0), (Frees, 0), (Syscalls, 0), (LeakedBytes, 8)]));
    assert_eq!((entry.warmup, entry.threads), (0, Threads::All));
    assert_eq!(under("budget = 'none'").budget, limits(0, 0, 0));
}

#[test]
fn defaults_that_ask_for_realtime_make_their_own_exceptions() {
    for own in ["", "realtime = true"] {
        let text = format!("[defaults]\nrealtime = true\nwarmup = 9\nbudget.syscalls = 2\n{ENTRY}{own}");
        let entry = &entries(&text)[0];
        assert_eq!((&entry.budget, entry.warmup), (&limits(0, 0, 2), 9));
    }
}

#[test]
fn seeds_are_five_for_a_snippet_and_one_for_a_run_unless_given() {
    let count = |text: &str| entries(text)[0].seed_count();
    assert_eq!([count(ENTRY), count(WATCH), count(&format!("{WATCH}seeds = 1000"))], [5, 1, 1000]);
}

#[test]
fn seeds_out_of_range_are_refused() {
    assert_refused(&format!("{ENTRY}seeds = 0"), 4, &["`seeds = 0` would measure nothing"]);
    assert_refused(&format!("[defaults]\nseeds = 1001\n{ENTRY}"), 2, &["limit of 1000"]);
}

#[test]
fn an_edit_does_not_write_what_realtime_implies() {
    let entry = format!("{ENTRY}realtime = true\n");
    let own = format!("{entry}budget.syscalls = 9\n");
    assert_eq!(edited(&own, &[(0, limits(0, 0, 2))]), own.replace('9', "2"));
    let inherited = format!("[defaults]\nrealtime = true\nbudget.syscalls = 9\n{entry}");
    assert_eq!(
        edited(&inherited, &[(0, limits(0, 0, 2))]),
        format!("{inherited}budget = {{ syscalls = 2 }}\n")
    );
    assert_eq!(edited(&inherited, &[(0, limits(0, 0, 0))]), format!("{inherited}budget = {{}}\n"));
}
