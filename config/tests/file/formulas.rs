//! Limits that are arithmetic over the keys of a matrix.

use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zeroalloc_config::Limit::{Allocs, Bytes, DeviceBytes, DeviceSyncs, Frees};
use zeroalloc_config::{Budget, BudgetEdit, Limit};

/// An entry with this matrix for `n`, whose next line is the fifth.
fn sized(values: &str) -> String {
    format!("[[entry]]\nname = 'f'\ncall = 'f($n)'\nmatrix.n = [{values}]\n")
}

fn with_bytes(values: &str, formula: &str) -> String {
    format!("{}budget.bytes = '{formula}'\n", sized(values))
}

fn values(text: &str, limit: Limit) -> Vec<u64> {
    entries(text).iter().map(|entry| entry.budget.get(limit).unwrap()).collect()
}

#[test]
fn arithmetic_is_exact_and_only_the_result_is_rounded_down() {
    let cases = [
        ("8 * $n + 256", 336),
        ("256+8*$n", 336),
        ("8 * ($n + 2)", 96),
        ("100 - $n - 1", 89),
        ("100 / $n / 5", 2),
        ("$n / 4", 2),
        ("$n / 3 * 3", 10),
        ("0.1 * $n * 3", 3),
        ("1 - $n + 20", 11),
        ("-1 + $n", 9),
        ("1.5 KiB + 1_000 * $n", 11_536),
        ("2 * 3", 6),
    ];
    for (formula, expected) in cases {
        assert_eq!(values(&with_bytes("10", formula), Bytes), [expected], "{formula}");
    }
}

#[test]
fn a_value_is_the_number_that_a_snippet_would_see() {
    let text = with_bytes("3, 0.5, '1_024usize', '0x40', -1", "4 * $n + 4");
    assert_eq!(values(&text, Bytes), [16, 6, 4100, 260, 0]);
}

#[test]
fn every_table_of_limits_takes_arithmetic() {
    let keys = "budgets.'n=3'.allocs = '$n - 1'\ndevice = { bytes = '4 * $n', syncs = '$n' }";
    let text = format!("[defaults]\nbudget.allocs = '$n'\n{}{keys}", sized("5, 3"));
    assert_eq!(values(&text, Allocs), [5, 2]);
    let device = entries(&text).remove(1).device.unwrap();
    assert_eq!(device.budget, Budget::for_device([(DeviceBytes, 12), (DeviceSyncs, 3)]));
}

#[test]
fn a_size_or_a_quoted_number_is_no_formula() {
    let entry = &entries(&format!("{ENTRY}budget = {{ bytes = '1.5 kB', allocs = '7' }}"))[0];
    assert_eq!(entry.budget, budget(&[(Allocs, 7), (Bytes, 1500)]));
    assert!(entry.formulas.is_empty());
}

#[test]
fn a_mistake_is_named_where_it_stands() {
    let deep = format!("{}1{}", "(".repeat(33), ")".repeat(33));
    let cases = [
        ("8 * ", "'", "expected a number"),
        ("8 ** $n", "*", "expected a number"),
        ("8 $n", "$", "expected `+`, `-`, `*` or `/`"),
        ("$n × 8", "×", "expected `+`, `-`, `*` or `/`"),
        ("1,024 * $n", ",", "expected `+`, `-`, `*` or `/`"),
        ("8 * n", "n", "is written `$n`"),
        ("8n + 1", "8n", "write `8 * $n`"),
        ("8 * ${n}", "$", "straight after `$`"),
        ("2 * ($n + 1", "($n + 1", "never closed"),
        ("$n + 1)", ")", "no matching opening bracket"),
        ("1.2.3 * $n", "1.2.3", "is no number"),
        ("4 pages + $n", "4 pages", "no number and no size"),
        ("8 * $N + 1", "$N", "did you mean `n`?"),
        ("64 / ($n - 2) + 1", "($n - 2)", "divides by zero for `f[n=2]`"),
        ("$n - 3", "$n - 3", "is -1 for `f[n=2]`"),
        ("$n * 9223372036854775808", "$n * 9223372036854775808", "too large for `f[n=4]`"),
        (
            "1 + 99999999999999999999 * 99999999999999999999",
            "99999999999999999999 * 99999999999999999999",
            "too large",
        ),
        (&deep, "(", "deeper than the limit of 32"),
    ];
    for (formula, place, cause) in cases {
        let source = source(&with_bytes("4, 2", formula));
        let problem = problem(&source).expect(formula);
        let span = problem.places[0].0.clone();
        assert_eq!(
            &source.text()[span.start..source.text().ceil_char_boundary(span.end)],
            place,
            "{formula}"
        );
        assert_refused(source.text(), 5, &[cause]);
    }
}

#[test]
fn a_formula_that_cannot_serve_its_entry_is_refused() {
    for value in ["'f32'", "'4k'", "'(1 << 20)'", "true"] {
        assert_refused(&with_bytes(value, "8 * $n"), 5, &["zeroalloc.toml:5:21", "which is no number"]);
    }
    assert_refused(&format!("{}budget.allocs = '$n * 1 KiB'", sized("1")), 5, &["takes no size"]);
    assert_refused(
        &format!("[defaults]\ndevice.bytes = '$n'\n{ENTRY}"),
        2,
        &["`step` has no matrix key `n`"],
    );
    assert_refused(&with_bytes("1", &"(".repeat(100_000)), 5, &["limit of 1000 bytes"]);
}

#[test]
fn an_edit_keeps_a_formula_and_copies_it_into_new_tables() {
    let text = format!("{}budget = {{ bytes = '8*$n', frees = 9 }}\n", sized("1, 2"));
    let frees = |index: usize, frees| (index, budget(&[(Bytes, 8 * (index as u64 + 1)), (Frees, frees)]));
    assert_eq!(edited(&text, &[frees(0, 1), frees(1, 1)]), text.replace('9', "1"));
    let own = "budgets.\"n=2\" = { bytes = \"8*$n\", frees = 4 }\n";
    assert_eq!(edited(&text, &[frees(1, 4)]), format!("{text}{own}"));
}

#[test]
fn an_edit_of_inherited_device_limits_keeps_their_formula() {
    let text = format!("[defaults]\ndevice = {{ bytes = '8*$n', syncs = 9 }}\n{}", sized("1, 2"));
    let entry = &entries(&text)[0];
    let device = Some(Budget::for_device([(DeviceBytes, 8), (DeviceSyncs, 1)]));
    let edit = BudgetEdit { entry, budget: entry.budget.clone(), device };
    assert_eq!(
        zeroalloc_config::with_budgets(&source(&text), &[edit]).unwrap(),
        format!("{text}device = {{ allocs = 0, bytes = \"8*$n\", syncs = 1 }}\n")
    );
}

/// A formula over `n = 7` with no division, and its value.
fn whole_formula() -> impl Strategy<Value = (String, i128)> {
    let leaf =
        prop_oneof![(0..50i128).prop_map(|number| (number.to_string(), number)), Just(("$n".to_owned(), 7))];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), 0..3, inner).prop_map(|((left, a), operator, (right, b))| match operator {
            0 => (format!("{left} + {right}"), a + b),
            1 => (format!("{left} - ({right})"), a - b),
            _ => (format!("({left})*({right})"), a * b),
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0x5EED),
        cases: 256,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_formula_has_the_value_that_rust_gives_it((formula, value) in whole_formula(), divisor in 1..9i128) {
        let read = zeroalloc_config::read(&source(&with_bytes("7", &format!("({formula}) / {divisor}"))));
        let limit = read.ok().and_then(|entries| entries[0].budget.get(Bytes));
        prop_assert_eq!(limit, u64::try_from(value.div_euclid(divisor)).ok());
    }

    #[test]
    fn any_text_is_a_limit_or_a_located_mistake(formula in "([-+*/() .0179é]|\\$n|KiB|9{20}){0,14}") {
        let source = source(&with_bytes("0, 7", &formula));
        if let Some(problem) = problem(&source) {
            prop_assert!(problem.render(&source).contains("zeroalloc.toml:5:"));
        }
    }
}
