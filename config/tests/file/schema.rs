//! The published schema and the reference page follow the types.

use crate::support::{ENTRY, problem};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

fn read(file: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap().replace("\r\n", "\n")
}

#[test]
fn the_schema_file_is_current() {
    assert!(
        read("zeroalloc.schema.json") == zeroalloc_config::json_schema(),
        "run `cargo run -- schema > config/zeroalloc.schema.json`"
    );
}

#[test]
fn the_reference_lists_exactly_the_keys_of_the_schema() {
    let schema: Value = serde_json::from_str(&zeroalloc_config::json_schema()).unwrap();
    let page = read("../docs/configuration.md");
    for (heading, definition) in [("Keys", "Table"), ("Budgets", "Limits")] {
        let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
        let documented: BTreeSet<_> =
            section.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
        let keys = schema["definitions"][definition]["properties"].as_object().unwrap();
        assert_eq!(documented, keys.keys().map(String::as_str).collect(), "under {heading}");
    }
}

#[test]
fn the_examples_of_the_reference_are_valid() {
    let page = read("../docs/configuration.md");
    let blocks = page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let examples: Vec<_> = blocks.filter(|block| block.contains("[[entry]]")).collect();
    assert!(!examples.is_empty());
    for example in examples {
        assert_eq!(problem(&crate::support::source(example)), None, "{example}");
    }
}

#[test]
fn a_table_of_limits_takes_the_keys_of_the_schema_once_each() {
    let refusal = |line: &str| {
        let source = crate::support::source(&format!("{ENTRY}{line}"));
        problem(&source).expect(line).render(&source)
    };
    let cases = [
        ("budget.warmup-alocs = 1", "did you mean `warmup-allocs`?"),
        ("budget.syncs = 1", "unknown key `syncs`"),
        ("budget.prove = 0", "`prove` goes directly under"),
        ("device.frees = 1", "unknown key `frees`"),
        ("warmup-allocs = 1", "limits go in a budget"),
        ("budget.warmup-allocs = '1 KiB'", "expected a whole number"),
        ("budget = { total-allocs = 1, total_allocs = 2 }", "duplicate key `total-allocs`"),
    ];
    for (line, cause) in cases {
        assert!(refusal(line).contains(cause), "{line}: {}", refusal(line));
    }
}
