//! Every mistake is named with its line and cause.

use crate::support::*;
use zeroalloc_config::Source;

#[test]
fn a_faulty_line_in_an_entry() {
    let cases: &[(&str, &[&str])] = &[
        ("itertions = 5", &["unknown key `itertions`", "did you mean `iterations`?"]),
        ("Setup = 'a()'", &["did you mean `setup`?"]),
        ("budget = { alocs = 1 }", &["unknown key `alocs`", "did you mean `allocs`?"]),
        ("allocs = 1", &["`budget = { allocs = ... }`"]),
        ("budget = { warmup = 1 }", &["`warmup` goes directly under `[[entry]]`"]),
        ("threads = 'calller'", &["unknown value `calller`", "did you mean `caller`?"]),
        ("iterations = 0", &["would measure nothing"]),
        ("iterations = -1", &["a whole number, 0 or more"]),
        ("timeout = 0", &["`timeout` is out of range"]),
        ("timeout = nan", &["`timeout` is out of range"]),
        ("timeout = '60s'", &["expected a number"]),
        ("iterations = '2000'", &["no quotes"]),
        ("warmup\u{A0}= 1", &["invisible character U+00A0"]),
        ("warmup = 1\riterations = 1", &["bare carriage return"]),
        ("```", &["Markdown fence"]),
        ("budget = 3", &["a table of limits"]),
        ("budget = { total-allocs = 1, total_allocs = 2 }", &["duplicate key `total-allocs`"]),
        ("budgets.allocs = {}", &["`budgets` needs a `matrix`"]),
        ("name = 'next'", &["duplicate key", "its own `[[entry]]` line"]),
        ("args = 'x'", &["expected a list", "square brackets"]),
        ("args = [inf]", &["f64::INFINITY"]),
        ("args = ['']", &["this snippet is empty"]),
        ("args = [1,2,3,4,5,6,7,8,9,10,11,12,13]", &["at most 12"]),
        ("env = { 'A=B' = 1 }", &["no process can have this variable"]),
        ("setup = “let x = 1;”", &["curly quotes"]),
        ("setup = 'let x = “a”;'", &["Rust has no curly quotes"]),
        ("setup = 'let x = f(1;'", &["this `(` is never closed"]),
        ("setup = 'let x = 1; }'", &["this `}` has no matching opening bracket"]),
        ("setup = 'let x = \"a;'", &["unclosed quote"]),
        (r#"setup = "let x = "a";""#, &["'single quotes'"]),
        (r#"setup = "let x = '\d';""#, &["a backslash is itself"]),
    ];
    for (line, causes) in cases {
        assert_refused(&format!("{ENTRY}{line}\n"), 4, causes);
    }
}

#[test]
fn a_faulty_structure() {
    assert_refused("", 1, &["has no entries"]);
    assert_refused("# later\n[defaults]\nwarmup = 1\n", 1, &["has no entries"]);
    assert_refused(&ENTRY.repeat(2), 5, &["duplicate entry name `step`", "first used here"]);
    assert_refused(&ENTRY.replace("[[entry]]", "[entry]"), 1, &["double brackets"]);
    assert_refused(&ENTRY.replace("entry", "entries"), 1, &["did you mean `entry`?"]);
    assert_refused("call = 'f()'\n", 1, &["`call` goes directly under `[[entry]]`"]);
    assert_refused("\n[[entry]]\nname = 'a'\n", 2, &["no `call` and no `watch`"]);
    assert_refused("\n[[entry]]\ncall = 'a()'\n", 2, &["no `name`"]);
    assert_refused(&ENTRY.replace("'step'", "' '"), 2, &["name is empty"]);
    assert_refused(&format!("[defaults]\nargs = []\n{ENTRY}"), 2, &["`args` cannot have a default"]);
}

#[test]
fn a_call_that_calls_nothing() {
    for bare in ["sim::step", "(step)", "&step", "{ step }", "step::<f32>;", "|| step()"] {
        assert_refused(&ENTRY.replace("step()", bare), 3, &["nothing would be called"]);
    }
}

#[test]
fn a_position_in_a_snippet_counts_escapes_as_written() {
    let setup = "setup = \"\"\"\nf(\\\"\\u00e9\\\");\\n\\\n  g(]\n\"\"\"";
    assert_refused(&format!("{ENTRY}{setup}"), 6, &["zeroalloc.toml:6:5"]);
}

#[test]
fn a_faulty_snippet_spares_the_other_entries() {
    let entries = entries(&format!("[[entry]]\nname = 'bad'\ncall = 'f('\n{ENTRY}"));
    assert_eq!((entries[0].driver.is_ok(), entries[1].driver.is_ok()), (false, true));
}

#[test]
fn another_encoding_is_named_by_line() {
    let problem = Source::decode("zeroalloc.toml", b"[[entry]]\nname = 'gr\xF6\xDFe'\n").unwrap_err();
    assert_eq!(problem.message, "zeroalloc.toml:2: this line is neither UTF-8 nor UTF-16");
}
