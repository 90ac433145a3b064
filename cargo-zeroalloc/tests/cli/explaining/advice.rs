//! Advice follows the evidence. Each situation has a twin that takes the advice, and allocates nothing.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, Status, assert_has};

/// A module, its cause, what its block of the output must say, and what it must not.
const SITUATIONS: [(&str, &str, &[&str], &[&str]); 35] = [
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
    (
        "collected_by_trait",
        "collect",
        &["`length` has it collected at src/lib.rs:", "Consume the iterator there"],
        &["Return the iterator", "passes in"],
    ),
    ("small_field", "with-capacity", &["`weights` returns this memory", "an array can"], &["stack array"]),
    ("dyn_in_let", "boxed-dyn", &["`&dyn Trait`", "`enum`"], &["inline"]),
    ("split_off", "with-capacity", &["`split_off` moves", "`truncate`"], &["in your state"]),
    ("futures_bounded", "box-new", &["boxes each message", "`sync_channel`"], &["variant"]),
    ("relayed_text", "format", &["`write!` straight to"], &["variant", "allow"]),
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

const FATES: &str = r#"
use std::hint::black_box;

pub fn quote(lines: &[&str]) -> String {
    let mut text = String::new();
    for line in lines {
        text.push_str(black_box("> "));
        text.push_str(line);
    }
    text
}
pub fn quoted_length(lines: &[&str]) -> usize { black_box(quote(lines)).len() }

pub struct Steps { pub taken: Vec<u64> }
impl Steps {
    pub fn run(&mut self) { (0..100).for_each(|step| self.taken.push(step)) }
}

// The two buffers' frees become one, which has no inlined functions.
#[inline(always)]
fn descend<'a, T: Ord>(items: &'a [T], floor: &T) -> Option<&'a T> {
    let mut open: Vec<&T> = Vec::with_capacity(20);
    open.extend(items);
    while let Some(item) = black_box(&mut open).pop() {
        if item <= floor { return Some(item); }
    }
    None
}
pub fn nearest<'a, T: Ord>(items: &'a [T], floor: &T) -> Option<&'a T> {
    descend(items, floor).or_else(|| {
        let mut all: Vec<&T> = items.iter().collect();
        black_box(&mut all).pop()
    })
}

impl Steps {
    pub fn restart(&mut self) { self.taken = Vec::new() }
    pub fn take(&mut self) { self.taken.push(1) }
}
pub struct Summary(pub usize);
pub fn append(out: &mut Vec<u8>) -> Summary { out.push(1); Summary(out.len()) }
pub fn widened() -> Vec<u8> {
    let mut bytes = black_box(vec![0; 16]);
    bytes.resize(100_000, 1);
    bytes
}
#[inline(never)] pub fn refuse(byte: u8) -> Result<(), Vec<u8>> { Err(vec![byte; 16]) }
pub fn is_accepted(byte: u8) -> bool { refuse(byte).is_ok() }
pub fn captures(number: u64) -> u64 {
    let read: Box<dyn Fn() -> u64> = {
        let boxed = black_box(Box::new([number; 9]));
        Box::new(move || boxed[0])
    };
    black_box(read)()
}

#[test] fn walks() {
    for _ in 0..2 {
        let mut steps = Steps { taken: Vec::new() };
        (0..1000).for_each(|_| steps.take());
    }
}
#[test] fn quotes() { assert!(!quote(&["a line of text"; 9]).is_empty()) }
"#;

#[test]
fn a_block_s_fate_is_that_of_its_whole_buffer() {
    let project = Project::library(FATES);
    project.entries(
        r#"
        defaults.iterations = 20
        entry = [
            { name = "returned", call = "sim::quote", args = ['&["a line of text"; 9]'] },
            { name = "watched", watch = "quote" },
            { name = "dropped", call = "sim::quoted_length", args = ['&["a line of text"; 9]'] },
            { name = "fresh", each = "let mut steps = sim::Steps { taken: vec![] };", call = "steps.run()" },
            { name = "reserved", extends = "fresh", each = "let mut steps = sim::Steps { taken: Vec::with_capacity(100) };" },
            { name = "restarted", setup = "let mut steps = sim::Steps { taken: vec![] };", each = "steps.restart();", call = "steps.run()" },
            { name = "lent", each = "let mut out = vec![];", call = "sim::append(&mut out)" },
            { name = "long-lived", watch = "Steps::take", iterations = 2000 },
            { name = "widened", call = "sim::widened()" },
            { name = "error", call = "sim::is_accepted", args = [1] },
            { name = "captures", call = "sim::captures", args = [1] },
            { name = "local", call = "sim::nearest", args = ["&[1, 5, 9][..]", "&6"] },
        ]
        "#,
    );
    let report = project.check(&[]).exits(1);
    for name in ["returned", "watched"] {
        let sites = &report.entry(name).sites;
        assert_eq!(sites.len(), 2, "{sites:#?}");
        for site in sites {
            assert_eq!(site.temporary, 0, "{site:#?}");
            assert_has(&site.help, &["`quote` returns this memory", "reserve its final size"]);
        }
    }
    assert!(report.entry("dropped").sites.iter().all(|site| site.temporary == site.allocs));
    assert_has(
        &report.entry("fresh").sites[0].help,
        &["Reserve its final size where the `Steps` is created"],
    );
    assert_eq!(report.entry("reserved").status, Status::Pass);
    assert_has(&report.entry("local").sites[0].help, &["a stack array will do"]);

    assert_has(&report.entry("lent").sites[0].help, &["It is the caller's"]);
    let unsupported = [
        ("restarted", "is created"),
        ("long-lived", "alive"),
        ("widened", "small"),
        ("error", "stack array"),
    ];
    for (name, words) in unsupported {
        let sites = &report.entry(name).sites;
        assert!(!sites.is_empty() && sites.iter().all(|site| !site.help.contains(words)), "{sites:#?}");
    }
    let causes = report.entry("captures").sites.iter().map(|site| &*site.cause);
    assert_eq!(Vec::from_iter(causes), ["box-new", "boxed-dyn"]);
}
