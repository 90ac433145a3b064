//! A watched function's figures equal those of a `call` entry with the same inputs.

use crate::support::{Entry, Project, Report, Site, is_full_stress, manifest};
use std::collections::BTreeMap;
use std::fmt::Write;

const WARMUP: usize = 4;
const ITERATIONS: usize = 70;

/// A function, and the code that both a snippet and a generated test call it with.
#[derive(Clone)]
struct Case {
    function: String,
    setup: &'static str,
    each: &'static str,
    args: &'static [&'static str],
}

fn case(function: &str, setup: &'static str, args: &'static [&'static str]) -> Case {
    Case { function: function.to_owned(), setup, each: "", args }
}

fn function_and_line(site: &Site) -> String {
    format!("{} at {}", site.function, site.place())
}

/// Each site's allocations and bytes, by its place and cause.
fn sites(entry: &Entry, place: fn(&Site) -> String) -> BTreeMap<(String, &str), (u64, u64)> {
    let mut sums = BTreeMap::<_, (u64, u64)>::new();
    for site in &entry.sites {
        let sum = sums.entry((place(site), &*site.cause)).or_default();
        *sum = (sum.0 + site.allocs, sum.1 + site.bytes);
    }
    sums
}

/// Measures each case both ways. `folder` holds the package, and `defaults` are more keys for all entries.
#[track_caller]
fn assert_same(project: &Project, folder: &str, defaults: &str, cases: &[Case]) {
    let mut entries = format!(
        "[defaults]\nwarmup = {WARMUP}\nthreads = 'caller'\nreturns = 'any'\n\
         budget = {{ allocs = 0, leaked-bytes = 0 }}\n{defaults}\n"
    );
    let mut tests = "#![allow(warnings)]\n".to_owned();
    for (index, Case { function, setup, each, args }) in cases.iter().enumerate() {
        writeln!(
            entries,
            "[[entry]]\nname = 'called {index}'\nsetup = {setup:?}\neach = {each:?}\ncall = '{function}'\n\
             args = {args:?}\niterations = {ITERATIONS}\n\
             [[entry]]\nname = 'watched {index}'\nwatch = '{function}'\n\
             run = 'test --test same -- --exact case_{index}'"
        )
        .unwrap();
        let (calls, args) = (WARMUP + ITERATIONS, args.join(", "));
        let body = format!("{setup} for iteration in 0..{calls}usize {{ {each} {function}({args}); }}");
        writeln!(tests, "#[test] fn case_{index}() {{ {body} }}").unwrap();
    }
    project.write(&format!("{folder}/tests/same.rs"), tests).entries(&entries);
    let report: Report = project.check(&[]).0.json();

    let figures = |entry: &Entry, place| {
        let host = entry.host();
        let counts = (host.allocs, host.reallocs, host.bytes, host.frees, host.allocating_calls);
        let heap = (host.leaked_bytes, host.peak_live_bytes);
        format!(
            "{:?}",
            (entry.status, counts, heap, host.first_call_allocs, host.warmup_allocs, sites(entry, place))
        )
    };
    let mut differences = String::new();
    for (index, Case { function, .. }) in cases.iter().enumerate() {
        let [called, watched] = ["called", "watched"].map(|way| report.entry(&format!("{way} {index}")));
        // A function that the optimiser merged with its twin may lose its line and its path.
        let is_merged = function.ends_with("_twin") && called.sites.iter().any(|site| site.line.is_none());
        let place = if is_merged { |_: &Site| String::new() } else { function_and_line };
        let (expected, found) = (figures(called, place), figures(watched, place));
        assert_eq!(watched.calls, Some(ITERATIONS as u64), "{function}");
        if expected != found {
            writeln!(differences, "{function}\n   call: {expected}\n  watch: {found}").unwrap();
        }
    }
    assert!(differences.is_empty(), "{differences}");
    assert!(report.entries.iter().any(|entry| !entry.sites.is_empty()), "nothing allocated");
}

#[test]
fn the_patterns_agree() {
    let cases = [
        case("sim::record", "let mut log = Vec::new();", &["&mut log", "1"]),
        case("sim::flush_every", "", &["64", "iteration"]),
        case("sim::lookup", "", &["iteration"]),
        case("sim::make", "", &["24"]),
        case("sim::c::duplicate", "", &[]),
        case("sim::c::family", "", &[]),
        case("sim::c::map_anonymous", "", &[]),
        case("sim::c::map_file", "let file = std::fs::File::open(\"Cargo.toml\").unwrap();", &["&file"]),
    ];
    let project = Project::fixture("patterns");
    assert_same(&project, ".", "", &cases);
    if is_full_stress() {
        assert_same(&project, ".", "counter = 'rust'", &cases[..4]);
    }
}

#[test]
fn the_causes_agree() {
    let project = Project::fixture("causes");
    let source = project.read("src/lib.rs");
    let modules = source.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(" {"));
    let (step, twins) = if is_full_stress() { (1, &["faulty", "fixed"][..]) } else { (8, &["faulty"][..]) };
    let mut cases = Vec::new();
    // A process's first thread costs more than its later ones, and a test has had its first.
    let setup = "let mut kept = sim::kept(); std::thread::spawn(|| {}).join().unwrap();";
    // Only in `spawn` does another thread free what the call allocates.
    for (_, module) in modules.enumerate().filter(|&(index, module)| index % step == 0 || module == "spawn") {
        cases.extend(twins.iter().map(|twin| Case {
            each: "kept.tick = iteration;",
            ..case(&format!("sim::{module}::{twin}"), setup, &["&mut kept"])
        }));
    }
    assert_same(&project, ".", "", &cases);
}

#[test]
fn what_the_optimiser_removes_agrees() {
    if !is_full_stress() {
        return;
    }
    let functions = "local inline generic across across_inline across_generic across_opaque across_box \
                     zeroed pushed sized_at_run_time";
    let cases = functions.split_whitespace().map(|name| case(&format!("sim::{name}"), "", &["5u64"]));
    let (project, cases) = (Project::fixture("elision"), Vec::from_iter(cases));
    for profile in ["release", "thin", "fat", "dev"] {
        assert_same(&project, ".", &format!("profile = '{profile}'"), &cases);
    }
}

#[test]
fn inlined_merged_and_foreign_frames_agree() {
    if !is_full_stress() {
        return;
    }
    let cases = [
        case("sim::outer", "", &["100"]),
        case("sim::relay", "", &["7"]),
        case("sim::sorted", "let mut values: Vec<u64> = (0..2000).rev().collect();", &["&mut values"]),
        case("sim::left_twin", "", &["1"]),
        case("sim::right_twin", "", &["1"]),
        case("sim::decode", "", &[]),
        case("sim::scratch", "", &["500"]),
        case("sim::hoard", "let mut kept = Vec::new();", &["&mut kept"]),
    ];
    let project = Project::fixture("frames");
    for profile in ["release", "fat"] {
        assert_same(&project, ".", &format!("profile = '{profile}'"), &cases);
    }
}

#[test]
fn the_demo_and_the_churn_agree() {
    if !is_full_stress() {
        return;
    }
    let (demo, world) = (Project::example("demo"), "let mut world = particles::World::new(64);");
    let particles = [
        case("particles::step", world, &["&mut world", "0.016"]),
        case("particles::World::bounced", world, &["&mut world"]),
        case("particles::World::log_energy", world, &["&mut world"]),
    ];
    assert_same(&demo, "particles", "package = 'particles'", &particles);
    let packet = r#"let packet = "ACME,10125,300\n".repeat(9);"#;
    let feed = [case("feed::parse", "", &["\"ACME,1,2\""]), case("feed::parse_packet", packet, &["&packet"])];
    assert_same(&demo, "feed", "package = 'feed'", &feed);

    let apply = case("sim::apply", "let mut values = [1.0; 8];", &["&mut values", "|value| value * 0.5"]);
    assert_same(&Project::fixture("churn"), ".", "", &[apply, case("sim::churn", "", &["10", "1", "5"])]);
}

/// A guard as the body's first statement would count nothing in any of these.
const TEMPTING: &str = r#"
    pub fn literal(n: usize) -> u64 { vec![1; n].iter().sum() }
    #[inline(never)]
    pub fn not_inlined(n: usize) -> u32 { vec![1; n].iter().sum() }
    pub fn boxed(x: u64) -> Box<u64> { Box::new(x) }
    pub fn consume(_buffer: Vec<u8>) {}
    pub struct Owner(pub Box<u64>);
    impl Owner { pub fn finish(self) -> u8 { 1 } }
    pub fn removed(x: u64) -> u64 { vec![x, x + 1, x + 2].iter().sum() }

    fn main() {
        assert_eq!((literal(4), not_inlined(4), *boxed(7), removed(1)), (4, 4, 7, 6));
        consume(vec![1; 4]);
        assert_eq!(Owner(Box::new(1)).finish(), 1);
    }
"#;

#[test]
fn the_callers_knowledge_gives_no_false_zero() {
    let project = Project::empty();
    project
        .write("Cargo.toml", manifest("sim") + "[profile.fat]\ninherits = 'release'\nlto = 'fat'\n")
        .write("src/main.rs", TEMPTING)
        .entries(
            "[[entry]]\nname = 'release'\nwatch = '$f'\nrun = 'run'\n\
             matrix = { f = ['literal', 'not_inlined', 'boxed', 'consume', 'finish', 'removed'] }\n\
             [[entry]]\nname = 'fat'\nextends = 'release'\nprofile = 'fat'",
        );
    let report = project.check(&[]).exits(1);
    let allocs_and_frees = |entry: &Entry| (entry.host().allocs.total, entry.host().frees.total);
    let expected = [(1, 1), (1, 1), (1, 0), (0, 1), (0, 1), (0, 0)];
    assert_eq!(Vec::from_iter(report.entries.iter().map(allocs_and_frees)), [expected, expected].concat());
}
