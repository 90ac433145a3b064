//! Advice follows the evidence. Each situation has a twin that takes the advice, and allocates nothing.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, Status, assert_has};

/// A module, its cause, what its block of the output must say, and what it must not.
const SITUATIONS: [(&str, &str, &[&str], &[&str]); 29] = [
    ("shrink", "shrink", &["from 1500 B to 200 B", "exactly the size"], &["outgrows", "eserve"]),
    (
        "freeze",
        "shrink",
        &["`bytes` shrinks", "`BytesMut::freeze`", "exactly its length"],
        &["outgrows", "eserve"],
    ),
    (
        "split",
        "box-new",
        &["`bytes` allocates inside `BytesMut::split_to`", "outside the hot path"],
        &["inline"],
    ),
    ("tokio_bounded", "channel-fill", &["`tokio`", "even if it is bounded", "at start-up"], &["unbounded"]),
    (
        "flume_bounded",
        "channel-fill",
        &["`flume`", "`Sender::try_send`", "at start-up"],
        &["unbounded", "eserve"],
    ),
    ("tombstones", "hash-growth", &["tombstones", "twice the most keys"], &["with_capacity`", "unbounded"]),
    ("derived_clone_from", "clone", &["Implement `Clone` for `Scene` by hand"], &["Borrow it"]),
    ("slab_clone_from", "clone", &["`clone_from` of `Slab`", "refill"], &["Borrow it", "by hand"]),
    ("slab_growth", "vec-growth", &["`slab` allocates", "`Slab::with_capacity`"], &["`Vec`"]),
    ("taken", "vec-growth", &["starts from nothing", "`drain(..)`"], &["eserve"]),
    ("local_table", "hash-growth", &["starts from nothing", "`clear()`"], &["eserve"]),
    (
        "thread_local",
        "thread-local",
        &["once on each thread", "on that very thread"],
        &["`const`", "LazyLock"],
    ),
    ("eager_error", "format", &["`ok_or_else(|| …)`"], &["reuse"]),
    ("eager_helper", "string-method", &["`expect` at src/lib.rs:", "`unwrap_or_else"], &["in place"]),
    ("copied_key", "format", &["`entry`", "`get_mut`"], &["write!"]),
    ("chrono_stamp", "string-growth", &["`chrono` allocates", "Call `write_to`"], &["eserve", "stack array"]),
    ("returned", "collect", &["`table` returns this memory", "outlives this function"], &["stack array"]),
    ("replaced", "with-capacity", &["A later call replaces", "`resize`"], &["stack array"]),
    ("small_scratch", "with-capacity", &["64 bytes, a stack array"], &["outlives"]),
    ("growing_scratch", "with-capacity", &["Keep one buffer"], &["stack array"]),
    ("filled_once", "vec-growth", &["stopped growing at 2048 B"], &["unbounded"]),
    ("box_in_result", "box-new", &["Keep the value inline"], &["error value"]),
    ("future_with_error", "boxed-future", &["`impl Future`"], &["error value"]),
    ("peeked", "clone", &["for the clone at src/lib.rs:", "Borrow or move"], &["clone_from"]),
    ("own_text", "string-growth", &["`clear()`", "unbounded growth"], &["`chrono`", "allow"]),
    ("nested", "vec-growth", &["`clear` drops it with the item"], &["in your state"]),
    ("from_table", "vec-growth", &["A `Vec` outgrows"], &["hash table"]),
    ("displayed", "format", &["straight into the formatter"], &["reuse"]),
    (
        "callers_text",
        "string-growth",
        &["It is the caller's", "Have its caller `write!`"],
        &["in your state"],
    ),
];

#[test]
fn each_situation_gets_advice_that_works() {
    let project = Project::fixture("advice");
    let modules = SITUATIONS.map(|(module, ..)| module);
    project.entries(&format!(
        r#"[[entry]]
        name = "case"
        matrix = {{ module = {modules:?}, twin = ["faulty", "fixed"] }}
        setup = "let mut work = advised::$module::$twin();"
        call = "work()"
        warmup = 2
        iterations = 150"#
    ));
    let output = project.run(&["check", "--locked", "--report=report.json"]).exits(1);
    let report: crate::support::Report = serde_json::from_str(&project.read("report.json")).unwrap();

    for (module, cause, said, unsaid) in SITUATIONS {
        let name = format!("case[module={module},twin=faulty]");
        let [site] = &report.entry(&name).sites[..] else { panic!("{:#?}", report.entry(&name)) };
        assert_eq!(
            (&*site.cause, site.place()),
            (cause, project.place_of("src/lib.rs", &format!("// {module};")))
        );
        let block = output.stdout.split("FAIL ").find(|block| block.starts_with(&name)).unwrap();
        let (_, block) = block.split_once('^').unwrap();
        let block = block.split("\n\n").next().unwrap();
        assert_has(block, said);
        assert_has(block, &[&site.help]);
        assert!(!unsaid.iter().any(|words| block.contains(words)), "{unsaid:?} in {block}");
        assert_eq!(
            report.entry(&format!("case[module={module},twin=fixed]")).status,
            Status::Pass,
            "{module}"
        );
    }
    output.says(&[&format!("because it is freed at {}", project.place_of("src/lib.rs", "// takes it"))]);
}

#[test]
fn rust_is_never_called_c() {
    let project = Project::library(
        "pub fn fresh(n: usize) -> Vec<u32> { Vec::with_capacity(n) }\npub fn grow(v: &mut Vec<u32>) { v.push(1) }",
    );
    let profile = |name, level| format!("[profile.{name}]\ninherits = 'release'\nopt-level = {level}\n");
    project.write("Cargo.toml", project.read("Cargo.toml") + &profile("small", "'s'") + &profile("one", "1"));
    project.entries(
        "[[entry]]\nname = 'both'\nsetup = 'let (mut v, n) = (Vec::new(), 12);'\ncall = '{ sim::grow(&mut v); sim::fresh(n) }'",
    );
    for profile in ["dev", "one", "small"] {
        let report = project.check(&["--profile", profile]).exits(1);
        let sites = report.entry("both").sites.iter().map(|site| (&*site.cause, &*site.kind));
        assert_eq!(Vec::from_iter(sites), [("with-capacity", "rust"), ("vec-growth", "rust")], "{profile}");
    }
}

#[test]
fn a_watched_function_s_result_is_seen_to_escape() {
    let project = Project::library(
        "pub fn table(n: u32) -> Result<(u32, Vec<u32>), ()> { Ok((n, (0..n).collect())) }
        #[test] fn once() { assert!(table(3).is_ok()) }",
    );
    project.run(&["check", "--watch=table"]).exits(1).says(&["`table` returns this memory"]);
}
