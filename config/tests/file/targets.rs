//! The keys that choose the target in which snippets are compiled.

use crate::support::*;

/// The targets that an entry with these defaults and these keys of its own names.
fn targets(defaults: &str, own: &str) -> String {
    let entry = entries(&format!("[defaults]\n{defaults}\n{ENTRY}{own}")).remove(0);
    let build = &entry.build;
    assert!(entry.driver.is_ok(), "{:?}", entry.driver);
    let mut found = Vec::from_iter(build.test.as_ref().map(|test| format!("{:?}", test.value)));
    for (key, name) in [("bin", &build.bin), ("bench", &build.bench), ("example", &build.example)] {
        found.extend(text(name).map(|name| format!("{key} {name}")));
    }
    found.join(", ")
}

#[test]
fn the_nearest_table_chooses() {
    let cases = [
        ("", "test = true", "Unit"),
        ("", "test = 'api'", "Integration(\"api\")"),
        ("", "test = false\nbench = 'a'", "bench a"),
        ("", "test = true\nbin = 'a'", "Unit, bin a"),
        ("bin = 'a'", "test = true", "Unit, bin a"),
        ("bin = 'a'", "test = 'api'", "Integration(\"api\")"),
        ("test = true\nbin = 'a'", "example = 'b'", "example b"),
        ("test = true\nbin = 'a'", "test = false", "bin a"),
        ("bench = 'a'", "bin = 'b'", "bin b"),
    ];
    for (defaults, own, expected) in cases {
        assert_eq!(targets(defaults, own), expected, "{own} over {defaults}");
    }
}

#[test]
fn one_table_names_one_target() {
    for keys in ["test = 'a'\nbin = 'b'", "test = true\nbench = 'b'", "bench = 'a'\nexample = 'b'"] {
        assert_refused(&format!("{ENTRY}{keys}"), 5, &["name two targets"]);
    }
    assert_refused(&format!("{ENTRY}test = 1"), 4, &["the name of an integration test"]);
}

#[test]
fn an_entry_with_a_faulty_snippet_keeps_its_target() {
    let entry = &entries(&format!("{ENTRY}bin = 'a'\nsetup = '('"))[0];
    assert_eq!((entry.driver.is_err(), text(&entry.build.bin)), (true, Some("a")));
}
