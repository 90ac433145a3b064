//! Seeded properties of reading, expanding and editing.

use crate::support::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use zeroalloc_config::{Budget, Limit, Source, quoted};

/// Ways to write an entry's limits. Each comes last in its entry.
const BUDGETS: [&str; 7] = [
    "",
    "budget = {} # keep\n",
    "budget = { allocs = 9, bytes = '1 KiB' } # keep\n",
    "budget = {\n  frees = 9, # keep\n}\n",
    "budget.total_allocs = 9\nwarmup = 1 # keep\nbudget.frees = 9\n",
    "[entry.budget] # keep\n  allocs = 9\n",
    "[entry.env] # keep\nA = 1 # keep\n",
];

const BUDGETS_BY_COMBINATION: [&str; 7] = [
    "",
    "budgets = {}\n",
    "budgets.'n=1' = { allocs = 9 }\n",
    "budgets.'T = u8, n = 2'.frees = 9\n",
    "budgets = { 'n=1,T=u8'.frees = 9 }\n",
    "[entry.budgets] # keep\n'n=1,T=u8' = { bytes = 9 }\n",
    "[entry.budgets.'n=1,T=u8'] # keep\nallocs = 9\n",
];

const DEFAULTS: [&str; 3] =
    ["", "budget = { allocs = 7, frees = 7 }\n", "budgets.'n=2' = { total-allocs = 7 }\n"];

/// A valid file. Its first entry has a matrix, so that a default `budgets` selects something.
fn file() -> impl Strategy<Value = String> {
    let tables = vec((any::<bool>(), select(&BUDGETS[..]), select(&BUDGETS_BY_COMBINATION[..])), 1..4);
    (select(&DEFAULTS[..]), tables, any::<bool>()).prop_map(|(defaults, tables, final_newline)| {
        let mut text = format!("# é 🦀 # keep\n[defaults]\n{defaults}");
        for (index, (has_matrix, budget, budgets)) in tables.into_iter().enumerate() {
            text += &format!("\n# keep\n[[entry]]\nname = 'e{index}' # keep\n");
            if has_matrix || index == 0 {
                text += "matrix.n = [1, 2] # keep\ncall = 'f::<$T>($n)' # keep\nmatrix.T = ['u8', 'u16'] # keep\n";
                text.extend(if budget.starts_with('[') { [budgets, budget] } else { [budget, budgets] });
            } else {
                text += &format!("call = '''\nf() // é\n''' # keep\n{budget}");
            }
        }
        if final_newline { text } else { text.trim_end().to_owned() }
    })
}

/// The same kinds of limit with another value, or `total-allocs` for `allocs`, as `bless` makes.
fn remeasured(old: &Budget, value: u64, is_periodic: bool) -> Budget {
    let kind = |limit| if is_periodic && limit == Limit::Allocs { Limit::TotalAllocs } else { limit };
    Budget::new(old.limits().map(|(limit, _)| (kind(limit), value)))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0x5EED),
        cases: 128,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_is_read_or_explained(
        text in file(),
        damage in vec((any::<Index>(), 0..4usize, "[\\[\\]{}()'\"\\\\$=.#\r\n “é0u]{0,3}"), 1..4),
    ) {
        let mut characters: Vec<_> = text.chars().collect();
        for (at, length, typed) in damage {
            let start = at.index(characters.len());
            characters.splice(start..characters.len().min(start + length), typed.chars());
        }
        let damaged = source(&String::from_iter(characters));
        if let Some(problem) = problem(&damaged) {
            prop_assert!(problem.render(&damaged).contains("zeroalloc.toml:"));
        }
    }

    #[test]
    fn any_text_survives_quoting_and_keeps_its_position(literal in "[a-z'é🦀 \t\n]{0,12}") {
        let code = format!("f(\"{literal}\", '\\'', marker)");
        let text = format!("[[entry]]\nname = 'f'\ncall = 'f()'\nsetup = {}", quoted(&code));
        let setup = entries(&text)[0].code().unwrap().setup.clone().unwrap();
        prop_assert_eq!(setup.text(), &code);
        prop_assert_eq!(setup.origin(code.rfind("marker").unwrap()), text.rfind("marker").unwrap());
    }

    #[test]
    fn a_matrix_counts_like_an_odometer(
        keys in Just(vec!["n", "T", "nn", "a_b"]).prop_shuffle(),
        sizes in vec(1..4usize, 1..=4),
    ) {
        let keys = &keys[..sizes.len()];
        let uses: Vec<_> = keys.iter().map(|key| format!("${key}")).collect();
        let mut text = format!("[[entry]]\nname = 'f'\ncall = 'f({})'\n", uses.join(","));
        for (key, &size) in keys.iter().zip(&sizes) {
            text += &format!("matrix.{key} = {:?}\n", Vec::from_iter(0..size));
        }
        let entries = entries(&text);
        prop_assert_eq!(entries.len(), sizes.iter().product::<usize>());
        for (number, entry) in entries.iter().enumerate() {
            let digit = |place: usize| number / sizes[place + 1..].iter().product::<usize>() % sizes[place];
            let digits: Vec<_> = (0..keys.len()).map(|place| digit(place).to_string()).collect();
            let pairs: Vec<_> = keys.iter().zip(&digits).map(|(key, digit)| format!("{key}={digit}")).collect();
            prop_assert_eq!(&entry.name, &format!("f[{}]", pairs.join(",")));
            prop_assert_eq!(call(entry), [format!("f({})", digits.join(","))]);
        }
    }

    #[test]
    fn an_edit_changes_the_chosen_budgets_and_nothing_else(
        text in file(),
        figures in vec(proptest::option::weighted(0.7, (0..3u64, any::<bool>())), 12),
        form in 0..SAVED_FORMS.len(),
    ) {
        let before = entries(&text);
        let wanted: Vec<_> = before
            .iter()
            .zip(figures)
            .map(|(entry, figure)| match figure {
                Some((value, is_periodic)) => remeasured(&entry.budget, value, is_periodic),
                None => entry.budget.clone(),
            })
            .enumerate()
            .collect();
        let new_text = edited(&text, &wanted);
        let after = entries(&new_text);
        prop_assert!(after.iter().map(|entry| &entry.budget).eq(wanted.iter().map(|(_, budget)| budget)));
        prop_assert!(after.iter().map(meaning).eq(before.iter().map(meaning)));

        let unrelated = |text: &str| -> Vec<String> {
            let words = ["budget", "allocs", "frees", "bytes"];
            text.lines().filter(|line| !words.iter().any(|word| line.contains(word))).map(str::to_owned).collect()
        };
        prop_assert_eq!(unrelated(&new_text), unrelated(&text));
        prop_assert_eq!(new_text.matches("# keep").count(), text.matches("# keep").count());
        prop_assert_eq!(new_text.ends_with('\n'), text.ends_with('\n'));
        prop_assert_eq!(&edited(&new_text, &wanted), &new_text);

        let save = SAVED_FORMS[form];
        let saved = Source::decode("zeroalloc.toml", &save(&text)).unwrap();
        prop_assert_eq!(saved.encode_edit(&new_text), save(&new_text));
    }
}
