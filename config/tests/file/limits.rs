//! Input past a limit is refused before it can exhaust memory or the stack.

use crate::support::*;
use zeroalloc_config::{STACK_BYTES, Source};

/// An entry whose matrix, on line 4, has this many keys with this many values each.
fn matrix(keys: usize, values: usize) -> String {
    let uses: String = (0..keys).map(|key| format!("$k{key},")).collect();
    let values: Vec<_> = (0..values).collect();
    let lists: Vec<_> = (0..keys).map(|key| format!("k{key} = {values:?}")).collect();
    format!("[[entry]]\nname = 'grid'\ncall = 'f({uses})'\nmatrix = {{ {} }}\n", lists.join(", "))
}

#[test]
fn file_size() {
    assert!(Source::decode("big.toml", &vec![b'#'; 4 << 20]).is_ok());
    let problem = Source::decode("big.toml", &vec![b'#'; (4 << 20) + 1]).unwrap_err();
    assert_eq!(problem.message, "big.toml is larger than the limit of 4 MiB");
}

#[test]
fn snippet_and_name_size() {
    let setup = |bytes: usize| format!("{ENTRY}setup = '{}'", "a".repeat(bytes));
    assert!(problem(&source(&setup(64 << 10))).is_none());
    assert_refused(&setup((64 << 10) + 1), 4, &["limit of 64 KiB"]);
    assert_refused(&ENTRY.replacen("step", &"n".repeat(1001), 1), 2, &["limit of 1000 bytes"]);
}

#[test]
fn nesting() {
    let nested = |depth: usize| format!("{ENTRY}setup = '{}{}'", "(".repeat(depth), ")".repeat(depth));
    let on_the_tools_stack = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        assert!(problem(&source(&nested(128))).is_none());
        assert_refused(&nested(129), 4, &["limit of 128"]);
        assert_refused(&nested(30_000), 4, &["limit of 128"]);
        assert_refused(
            &format!("{ENTRY}args = {}{}", "[".repeat(50_000), "]".repeat(50_000)),
            4,
            &["80 deep"],
        );
        // Operators nest with no bracket to count, as deep as a snippet is long.
        let negated = ENTRY.replace("step()", &format!("{}f()", "!".repeat(65_000)));
        assert!(problem(&source(&negated)).is_none());
    });
    on_the_tools_stack.unwrap().join().unwrap();
}

#[test]
fn matrix_size() {
    assert_eq!(entries(&matrix(2, 100)).len(), 10_000);
    assert_refused(&format!("{}{ENTRY}", matrix(2, 100)), 6, &["limit of 10000 entries"]);
    assert_refused(&matrix(2, 101), 4, &["limit of 10000 entries"]);
    assert_refused(&matrix(30, 10), 4, &["limit of 10000 entries"]);
    assert_eq!(entries(&matrix(32, 1)).len(), 1);
    assert_refused(&matrix(33, 1), 4, &["limit of 32 keys"]);
}

#[test]
fn length_of_a_chain() {
    let chain = |links: usize| {
        let link = |index| format!("[[entry]]\nname = 'e{}'\nextends = 'e{index}'\n", index + 1);
        ENTRY.replace("'step'", "'e0'") + &String::from_iter((0..links).map(link))
    };
    assert_eq!(call(&entries(&chain(32))[32]), ["step()"]);
    assert_refused(&chain(33), 3 * 34, &["limit of 32"]);
}

#[test]
fn text_that_extends_would_multiply() {
    let child = |index| format!("{{ name = 'e{index}', extends = 'p' }},");
    let children = String::from_iter((0..6).map(child));
    let matrix = format!("features = '$n', matrix.n = {:?}", Vec::from_iter(0..100));
    let long = "a".repeat(60_000);
    let parents = [
        format!("call = 'f()', test = '{long}'"),
        format!("watch = '{long}'"),
        format!("watch = 'f', run = 'test {long}'"),
        format!("watch = 'f', allow-sites = '{long}'"),
    ];
    for keys in parents {
        let parent = format!("{{ name = 'p', {matrix}, {keys} }}");
        assert_refused(&format!("entry = [{parent}, {children}]"), 1, &["limit of 32 MiB"]);
    }
}

#[test]
fn values_that_plain_text_would_multiply() {
    let (uses, value) = ("$v ".repeat(50_000), "v".repeat(900));
    for line in [format!("run = 'test {uses}'"), format!("features = '{uses}'")] {
        assert_refused(&format!("{WATCH}{line}\nmatrix.v = ['{value}']"), 2, &["limit of 32 MiB"]);
    }
}

#[test]
fn text_that_a_matrix_would_multiply() {
    let text = "a".repeat(10_000);
    for line in [format!("setup = '{text}'"), format!("env.A = '{text}'"), format!("allow = '{text}'")] {
        assert_refused(&(matrix(2, 100) + &line), 2, &["limit of 32 MiB"]);
    }
    let long_value = format!("setup = '{}'\nmatrix = {{ v = ['{}'], ", "$v ".repeat(50), "v".repeat(900));
    assert_refused(&matrix(2, 100).replace("matrix = { ", &long_value), 2, &["limit of 32 MiB"]);
}
