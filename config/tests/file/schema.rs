//! The published schema and the reference page follow the types.

use crate::support::problem;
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
