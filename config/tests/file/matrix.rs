//! `matrix` and `budgets`.

use crate::support::*;

/// Four lines.
const GRID: &str = r#"[[entry]]
name = "f"
call = 'f::<$T>($n, "$n", $nn)'
matrix = { n = [8, 80], T = ["f32", "Pair<u8, u8>"] }
"#;

#[test]
fn keys_keep_file_order_and_only_whole_tokens_are_filled() {
    let entries = entries(GRID);
    let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
    assert_eq!(names, ["f[n=8,T=f32]", "f[n=8,T=Pair<u8, u8>]", "f[n=80,T=f32]", "f[n=80,T=Pair<u8, u8>]"]);
    assert_eq!(call(&entries[2]), [r#"f::<f32>(80, "$n", $nn)"#]);
}

#[test]
fn the_budget_that_names_most_values_wins() {
    let budgets = r#"budget.allocs = 1
budgets."n=8".allocs = 2
budgets."T = Pair<u8, u8>, n = 8".allocs = 3
budgets."n=80,T=f32" = "none""#;
    let found: Vec<_> =
        entries(&(GRID.to_owned() + budgets)).iter().map(|entry| entry.budget.to_string()).collect();
    assert_eq!(found, ["allocs = 2", "allocs = 3", "none", "allocs = 1"]);
}

#[test]
fn a_value_may_look_like_the_start_of_another_pair() {
    let file = r#"[[entry]]
name = "f"
watch = "f"
run = "run -- $a $b"
matrix = { a = ["1", "1, b=2"], b = [2, 3] }
budgets."a=1, b=2".allocs = 5
budgets." b = 3 , a=1, ".allocs = 7"#;
    let found: Vec<_> = entries(file).iter().map(|entry| entry.budget.to_string()).collect();
    assert_eq!(found, ["allocs = 5", "allocs = 7", "allocs = 5", "allocs = 5"]);
    for selector in ["a=1,a=1", "a=1,,", "a=1 b=2", ""] {
        assert_refused(&format!("{file}\nbudgets.'{selector}' = {{}}"), 8, &["is no combination"]);
    }
}

#[test]
fn a_default_matrix_serves_entries_that_do_not_replace_it() {
    let defaults = "[defaults]\nmatrix.n = [1, 2]\nbudgets.'n=2'.allocs = 2\n";
    let file = format!("{defaults}{ENTRY}matrix = {{}}\n[[entry]]\nname = 'f'\ncall = 'f($n)'");
    let found: Vec<_> =
        entries(&file).iter().map(|entry| format!("{}: {}", entry.name, entry.budget)).collect();
    assert_eq!(found, ["step: allocs = 0", "f[n=1]: allocs = 0", "f[n=2]: allocs = 2"]);
}

#[test]
fn features_watch_and_run_take_values_too() {
    let file = r#"[[entry]]
name = "f"
watch = "<$T as Effect>::run"
run = "run -- --title=$title $titles $ 5$"
features = "simd-$T,$extra"
matrix = { T = ["Gain"], title = ["a 'b'; c"], extra = ["", "log trace"] }"#;
    let entries = entries(file);
    assert_eq!(text(&entries[0].watch), Some("<Gain as Effect>::run"));
    assert_eq!(entries[0].run().unwrap().arguments, ["--title=a 'b'; c", "$titles", "$", "5$"]);
    assert_eq!(features(&entries[0]), ["simd-Gain"]);
    assert_eq!(features(&entries[1]), ["simd-Gain", "log", "trace"]);
    assert_refused(&file.replace("=$title", ""), 6, &["matrix key `title` is unused"]);
}

#[test]
fn each_combination_has_the_defaults_of_its_own_command() {
    let entries = entries(&format!("{WATCH}run = '$how'\nmatrix.how = ['test', 'bench', 'build']"));
    assert_eq!([entries[0].call_limit(), entries[1].call_limit()], [None, Some(1000)]);
    assert!(entries[2].driver.is_err());
}

#[test]
fn mistakes() {
    assert_refused(&GRID.replace("$n,", "1,"), 4, &["matrix key `n` is unused"]);
    assert_refused(&GRID.replace("8, 80", ""), 4, &["`n` has no values"]);
    assert_refused(&GRID.replace("8, 80", "8, 8"), 2, &["duplicate entry name", "repeated value"]);
    assert_refused(&GRID.replace("8, 80", "'(8'"), 3, &["unbalanced brackets"]);
    assert_refused(&format!("{GRID}budgets.'n=9' = {{}}"), 5, &["`n=9` is no combination"]);
    assert_refused(&format!("[defaults]\nbudgets.'n=9' = {{}}\n{GRID}"), 2, &["`n=9` is no combination"]);
    let tie = format!("{GRID}budgets.'n=8' = {{}}\nbudgets.'T=f32' = {{}}");
    assert_refused(&tie, 6, &["two budgets apply equally to `n=8,T=f32`"]);
}
