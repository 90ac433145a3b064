//! Spellings and encodings that mean the same as a clean file.

use crate::support::*;
use std::time::Duration;
use zeroalloc_config::{Budget, Limit, Source, Threads};

const CLEAN: &str = r#"[defaults]
default-features = false
dev-dependencies = true
features = ["simd", "std"]

[[entry]]
name = "größe 🦀"
setup = """
let mut state = State::new();
state.reset();"""
call = "step"
args = ["&mut state", "64", "0.5", "true", "-1"]
verify = "result > 0"
allow = ["log::*"]
env = { THREADS = "2" }
budget = { total-allocs = 6, first-call-allocs = 1, bytes = 4096, leaked-bytes = 0 }
"#;

fn whole_meaning(source: &Source) -> (String, Budget) {
    let entry = &zeroalloc_config::read(source).unwrap()[0];
    (meaning(entry), entry.budget.clone())
}

#[test]
fn a_clean_file_says_what_is_written() {
    let entry = &entries(CLEAN)[0];
    assert_eq!(entry.name, "größe 🦀");
    assert_eq!(call(entry), ["step", "&mut state", "64", "0.5", "true", "-1"]);
    assert_eq!(
        entry.budget.to_string(),
        "total-allocs = 6, bytes = 4096, first-call-allocs = 1, leaked-bytes = 0"
    );
    assert_eq!((entry.build.default_features, entry.build.dev_dependencies), (false, true));
}

#[test]
fn absent_keys_have_their_documented_defaults() {
    let entry = &entries(ENTRY)[0];
    assert_eq!((entry.warmup, entry.iterations, entry.timeout), (16, 1000, Duration::from_secs(60)));
    assert_eq!((entry.threads, entry.build.profile.as_str()), (Threads::All, "release"));
    assert_eq!(entry.budget.to_string(), "allocs = 0");
}

#[test]
fn an_own_value_replaces_a_default_whole() {
    let defaults = "[defaults]\nenv = { A = 1 }\nbudget = { allocs = 3 }\nwarmup = 2\n";
    let entry = &entries(&format!("{defaults}{ENTRY}env = {{ B = 2 }}\nbudget = {{ frees = 1 }}"))[0];
    assert_eq!(entry.env.keys().collect::<Vec<_>>(), ["B"]);
    assert_eq!((entry.budget.to_string().as_str(), entry.warmup), ("allocs = 0, frees = 1", 2));
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    for save in SAVED_FORMS {
        let saved = Source::decode("zeroalloc.toml", &save(CLEAN)).unwrap();
        assert_eq!(whole_meaning(&saved), whole_meaning(&source(CLEAN)));

        let faulty = Source::decode("zeroalloc.toml", &save(&CLEAN.replace("reset()", "reset("))).unwrap();
        assert!(problem(&faulty).unwrap().render(&faulty).contains("zeroalloc.toml:10:12"));
    }
}

#[test]
fn other_spellings_change_nothing() {
    for (clean, typed) in [
        ("reset();", "reset()"),
        ("reset();", "reset();;"),
        ("reset();", "reset(); // ready (at last"),
        ("reset();", "reset() /* ready */\n"),
        ("result > 0", "result > 0;"),
        ("\"step\"", "\"step; // the hot path\""),
        (r#""64", "0.5", "true", "-1""#, "64, 0.5, true, -1"),
        ("default-features", "default_features"),
        ("dev-dependencies", "dev_dependencies"),
        ("total-allocs", "total_allocs"),
        ("first-call-allocs", "first_call_allocs"),
        ("leaked-bytes", "leaked_bytes"),
        ("4096", "\"4 KiB\""),
        (r#"["simd", "std"]"#, "\"simd, std\""),
        (r#"["log::*"]"#, "\"log::*\""),
        ("\"2\"", "2"),
    ] {
        assert!(CLEAN.contains(clean));
        let typed_file = source(&CLEAN.replace(clean, typed));
        assert_eq!(whole_meaning(&typed_file), whole_meaning(&source(CLEAN)), "{typed}");
    }
}

#[test]
fn sizes_are_exact() {
    let file = |size: &str| format!("{ENTRY}budget.bytes = '{size}'");
    for (size, bytes) in [
        ("512", 512),
        ("512 B", 512),
        ("1_000 bytes", 1000),
        ("4KiB", 4096),
        ("4 kib", 4096),
        ("4k", 4096),
        ("4 kB", 4000),
        ("1.5 MiB", 1_572_864),
        ("4.35 MB", 4_350_000),
        ("2 GiB", 2_147_483_648),
    ] {
        assert_eq!(entries(&file(size))[0].budget.get(Limit::Bytes), Some(bytes), "{size}");
    }
    for size in ["", "KiB", "-1", "1.024", "1,024", "1,5 MiB", "4 pages", "1e3", "99999999999999 GiB"] {
        assert_refused(&file(size), 4, &["a size such as \"4 KiB\""]);
    }
}
