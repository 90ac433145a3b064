//! The exact text that a new budget leaves.

use crate::support::*;
use zeroalloc_config::Limit::{Allocs, Bytes, Frees, TotalAllocs};
use zeroalloc_config::{Limit, Source};

#[test]
fn each_way_to_write_a_budget_is_edited_in_place() {
    type Limits = &'static [(Limit, u64)];
    let cases: &[(&str, Limits, &str)] = &[
        ("\n# next\n", &[(Allocs, 2)], "budget = { allocs = 2 }\n\n# next\n"),
        ("  warmup = 1 # few", &[(Allocs, 2)], "  warmup = 1 # few\n  budget = { allocs = 2 }"),
        ("budget={allocs=9} # why", &[(Allocs, 2)], "budget={allocs=2} # why"),
        ("budget = {}", &[(Allocs, 2)], "budget = { allocs = 2 }"),
        ("budget = 'none' # soon", &[(Allocs, 2)], "budget = { allocs = 2 } # soon"),
        ("budget = { frees = 9 }", &[(Frees, 1)], "budget = { frees = 1 }"),
        ("budget = { frees = 9, }", &[(Allocs, 2), (Frees, 1)], "budget = { frees = 1, allocs = 2, }"),
        ("budget = { total_allocs = 9 }", &[(TotalAllocs, 6)], "budget = { total_allocs = 6 }"),
        (
            "budget = { allocs = 9, bytes = '1 KiB' }",
            &[(TotalAllocs, 6), (Bytes, 1024)],
            "budget = { total-allocs = 6, bytes = '1 KiB' }",
        ),
        (
            "budget.frees = 9\nenv.A = 1\nwarmup = 1\nenv.B = 2\n",
            &[(Allocs, 2), (Frees, 1)],
            "budget.frees = 1\nbudget.allocs = 2\nenv.A = 1\nwarmup = 1\nenv.B = 2\n",
        ),
        (
            "[entry.budget] # a\n# b\nallocs = 9 # c\n",
            &[(TotalAllocs, 6)],
            "[entry.budget] # a\n# b\ntotal-allocs = 6 # c\n",
        ),
        ("[entry.budget] # a\n", &[(Allocs, 2)], "[entry.budget] # a\nallocs = 2\n"),
        ("[entry.env]\nA = 1\n", &[(Allocs, 2)], "budget = { allocs = 2 }\n[entry.env]\nA = 1\n"),
    ];
    for (before, limits, after) in cases {
        assert_eq!(edited(&format!("{ENTRY}{before}"), &[(0, budget(limits))]), format!("{ENTRY}{after}"));
    }
}

#[test]
fn an_entry_in_braces() {
    assert_eq!(
        edited("entry = [{ name = 'f', call = 'f($n)', matrix.n = [1, 2] }]", &[(1, budget(&[(Allocs, 2)]))]),
        "entry = [{ name = 'f', call = 'f($n)', matrix.n = [1, 2], budgets.\"n=2\" = { allocs = 2 } }]"
    );
}

#[test]
fn combinations() {
    const SIZES: &str = "[[entry]]\nname = 'f'\ncall = 'f($n)'\nmatrix.n = [1, 2]\n";
    let allocs = |index: usize, count: u64| (index, budget(&[(Allocs, count)]));
    let tail = |head: &str, before: &str, budgets: &[_]| {
        edited(&format!("{head}{SIZES}{before}"), budgets)
            .strip_prefix(&format!("{head}{SIZES}"))
            .unwrap()
            .to_owned()
    };
    assert_eq!(tail("", "budget.allocs = 9\n", &[allocs(0, 1), allocs(1, 1)]), "budget.allocs = 1\n");
    assert_eq!(tail("", "", &[allocs(1, 2)]), "budgets.\"n=2\" = { allocs = 2 }\n");
    assert_eq!(tail("", "budgets.'n = 2'.allocs = 9\n", &[allocs(1, 2)]), "budgets.'n = 2'.allocs = 2\n");
    assert_eq!(
        tail("[defaults]\nbudgets.'n=1' = 'none'\n", "", &[allocs(1, 2)]),
        "budgets.\"n=1\" = \"none\"\nbudgets.\"n=2\" = { allocs = 2 }\n"
    );
}

#[test]
fn mixed_line_ends_stay_mixed() {
    let saved =
        Source::decode("zeroalloc.toml", b"[[entry]]\nname = 'f'\r\nbudget.allocs = 9\r\ncall = 'f()'\n")
            .unwrap();
    assert_eq!(
        saved.encode_edit(&edited(saved.text(), &[(0, budget(&[(Allocs, 2)]))])),
        b"[[entry]]\nname = 'f'\r\nbudget.allocs = 2\r\ncall = 'f()'\n"
    );
}

#[test]
fn every_limit_of_the_host_is_written_and_read_back() {
    for &limit in Limit::ALL.iter().filter(|limit| limit.is_in_a_budget() && !limit.is_device()) {
        let underscored = limit.key().replace('-', "_");
        let text = edited(&format!("{ENTRY}budget.{underscored} = 9\n"), &[(0, budget(&[(limit, 2)]))]);
        assert_eq!(text, format!("{ENTRY}budget.{underscored} = 2\n"));
    }
}
