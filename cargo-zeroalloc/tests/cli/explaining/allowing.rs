//! `allow` and `allow-sites` where the optimiser merged functions, and where stacks are deep or many.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, Report, Status, assert_has};
use std::sync::LazyLock;

const LIBRARY: &str = "
use std::hint::black_box;

pub struct Cache(pub Vec<u8>);
pub struct Frame(pub Vec<u8>);
pub trait Reset { fn reset(&mut self); }

impl Cache {
    #[inline(never)] pub fn refill(&mut self, n: u8) { self.0 = [n; 64].to_vec(); }
    #[inline(never)] fn widen(&mut self, n: u8) { self.0 = [n; 96].to_vec(); }
}
impl Frame {
    #[inline(never)] pub fn refill(&mut self, n: u8) { self.0 = [n; 64].to_vec(); }
    #[inline(never)] fn widen(&mut self, n: u8) { self.0 = [n; 96].to_vec(); }
}
impl Reset for Cache {
    #[inline(never)] fn reset(&mut self) { self.0 = vec![7; 32]; }
}
impl Reset for Frame {
    #[inline(never)] fn reset(&mut self) { self.0 = vec![7; 32]; }
}
impl Reset for Vec<u8> {
    #[inline(never)] fn reset(&mut self) { *self = vec![7; 33]; }
}

#[inline(never)] pub fn over_vec(it: &mut Vec<u8>) -> usize { it.reset(); it.len() + 8 }
#[inline(never)] pub fn public_cache(it: &mut Cache) -> usize { it.refill(black_box(1)); it.0.len() + 1 }
#[inline(never)] pub fn public_frame(it: &mut Frame) -> usize { it.refill(black_box(1)); it.0.len() + 2 }
#[inline(never)] pub fn private_cache(it: &mut Cache) -> usize { it.widen(black_box(1)); it.0.len() + 3 }
#[inline(never)] pub fn private_frame(it: &mut Frame) -> usize { it.widen(black_box(1)); it.0.len() + 4 }
#[inline(never)] pub fn dynamic(it: &mut dyn Reset) -> usize { it.reset(); black_box(5) }

#[inline(never)]
fn descend(depth: usize) -> usize {
    if depth == 0 { black_box(vec![1u8; 8]).len() } else { black_box(descend(depth - 1)) + 1 }
}
#[inline(never)] pub fn reload(depth: usize) -> usize { descend(depth) + 1 }
#[inline(never)]
pub fn around(depth: usize) -> usize {
    if depth == 0 { reload(3000) + 1 } else { black_box(around(depth - 1)) + 2 }
}

macro_rules! filler { ($name:ident) => { #[inline(never)] fn $name(n: u8) -> Vec<u8> { vec![n; 48] } } }
filler!(cold);
filler!(hot);
#[inline(never)] pub fn run_cold() -> usize { black_box(cold(black_box(1))).len() + 6 }
#[inline(never)] pub fn run_hot() -> usize { black_box(hot(black_box(1))).len() + 7 }

#[inline(never)] pub fn decode(byte: u8) -> u8 { *black_box(Box::new(byte)) }
pub mod mock {
    #[inline(never)]
    pub fn receive(deliver: impl FnOnce(&[u8]) -> u8) -> u8 { deliver(&super::black_box(vec![0u8; 1500])) }
}
pub fn poll() -> u8 { mock::receive(|frame| decode(frame[0])) }
pub fn poll_idle() -> u8 { mock::receive(|frame| frame[0]) }

#[inline(always)] fn pad(n: u8, size: usize) -> Vec<u8> { vec![n; size] }
#[inline(always)] fn forward(n: u8, size: usize) -> Vec<u8> { pad(n, size) }
#[inline(never)] pub fn real(n: u8) -> Vec<u8> { pad(n, 81) }
#[inline(never)] pub fn mock_real(n: u8) -> Vec<u8> { forward(n, 81) }
#[inline(never)] pub fn run_mock() -> usize { black_box(mock_real(black_box(1))).len() + 9 }

pub enum Tree { Leaf, Node(Box<Tree>, Box<Tree>) }
#[inline(never)]
fn tree(depth: u32) -> Tree {
    if depth == 0 { Tree::Leaf } else { Tree::Node(Box::new(tree(depth - 1)), Box::new(tree(depth - 1))) }
}
#[inline(never)] pub fn rebuild(depth: u32) -> usize { black_box(tree(depth)); 1 }
";

const ENTRIES: &str = r#"
[defaults]
setup = "let (mut cache, mut frame) = (sim::Cache(vec![]), sim::Frame(vec![]));"
warmup = 0
iterations = 1

[[entry]]
name = "deep"
call = "sim::around(3000)"
allow = ["sim::reload"]

[[entry]]
name = "callback"
call = "sim::poll()"
allow-sites = ["sim::mock::*"]

[[entry]]
name = "idle"
extends = "callback"
call = "sim::poll_idle()"

[[entry]]
name = "callers and callees"
extends = "callback"
allow-sites = ["sim::poll*", "alloc::*"]

[[entry]]
name = "both keys"
extends = "callback"
allow = ["sim::decode"]

[[entry]]
name = "lost"
call = "sim::run_mock()"
allow-sites = ["sim::mock_*"]

[[entry]]
name = "trait for a type of std"
call = "sim::over_vec(&mut cache.0)"
allow-sites = ["sim::over_vec"]

[[entry]]
name = "many"
call = "sim::rebuild(15)"
allow = ["sim::rebuild"]

[[entry]]
name = "function"
call = "sim::reload"
args = [1]
allow = ["core::*", "zeroalloc_harness::*"]

[[entry]]
name = "expression"
call = "sim::reload(1)"
allow = ["core::*", "zeroalloc_harness::*"]
"#;

static REPORT: LazyLock<Report> = LazyLock::new(|| {
    let mut entries = ENTRIES.to_owned();
    let mut add = |name: String, call: &str, allow: String| {
        entries += &format!("[[entry]]\nname = {name:?}\ncall = {call:?}\nallow = [{allow:?}]\n");
        entries += &format!("[[entry]]\nname = 'site {name}'\ncall = {call:?}\nallow-sites = [{allow:?}]\n");
    };
    for allowed in ["Cache", "Frame"] {
        for function in ["public_cache", "public_frame", "private_cache", "private_frame"] {
            let call = format!("sim::{function}(&mut {})", function.split_once('_').unwrap().1);
            add(format!("twin {function} {allowed}"), &call, format!("sim::{allowed}::*"));
        }
    }
    for allowed in ["Cache", "Frame", "Reset"] {
        let call = "sim::dynamic(if iteration == 0 { &mut frame } else { &mut cache })";
        add(format!("dynamic {allowed}"), call, format!("sim::{allowed}::reset"));
    }
    for (run, allowed) in [("cold", "cold"), ("cold", "hot"), ("hot", "cold"), ("hot", "hot")] {
        add(format!("macro {run} {allowed}"), &format!("sim::run_{run}()"), format!("sim::{allowed}"));
    }
    Project::library(LIBRARY).entries(&entries).check(&[]).exits(1)
});

#[test]
fn of_two_merged_methods_only_the_called_one_can_be_allowed() {
    let twins = Vec::from_iter(REPORT.entries.iter().filter(|entry| entry.name.starts_with("twin")));
    assert_eq!(twins.len(), 8);
    for entry in twins {
        let allows_the_called = entry.name.contains("cache") == entry.name.contains("Cache");
        assert_eq!(entry.status == Status::Pass, allows_the_called, "{entry:#?}");
    }
}

#[test]
fn a_function_that_a_macro_writes_is_not_allowed_for_its_twin() {
    for name in ["macro cold hot", "macro hot cold"] {
        assert_eq!(REPORT.entry(name).status, Status::Fail, "{name}");
    }
    for name in ["macro cold cold", "macro hot hot"] {
        assert_eq!(REPORT.entry(name).status, Status::Pass, "{name}");
    }
}

#[test]
fn where_the_source_does_not_say_which_ran_allow_must_name_both() {
    for name in ["dynamic Cache", "dynamic Frame"] {
        assert_eq!(REPORT.entry(name).status, Status::Fail, "{name}");
        assert_has(&REPORT.entry(name).notes[0], &["sim::Cache", "sim::Frame", "merged"]);
    }
    assert_eq!(REPORT.entry("dynamic Reset").status, Status::Pass);
}

#[test]
fn allow_sites_leaves_out_a_mock_and_not_what_it_calls_back() {
    // The mock makes one frame of 1500 bytes, and `decode` one box of a byte.
    let cases = [
        ("callback", Status::Fail, 1, 1500),
        ("idle", Status::Pass, 0, 1500),
        ("callers and callees", Status::Fail, 1501, 0),
        ("both keys", Status::Pass, 0, 1501),
    ];
    for (name, status, counted, allowed) in cases {
        let entry = REPORT.entry(name);
        let listed: u64 = entry.allowed_sites.iter().map(|site| site.bytes).sum();
        assert_eq!((&entry.status, entry.host().bytes.total, listed), (&status, counted, allowed), "{name}");
    }
    assert_eq!(REPORT.entry("callback").sites[0].function, "sim::decode");
}

#[test]
fn allow_sites_tells_merged_functions_apart_as_allow_does() {
    let by_site = Vec::from_iter(REPORT.entries.iter().filter(|entry| entry.name.starts_with("site ")));
    assert_eq!(by_site.len(), 15);
    let mut wrong = Vec::new();
    for entry in by_site {
        // Each of these functions is the site of its own allocation, so the two keys mean the same.
        if entry.status != REPORT.entry(&entry.name["site ".len()..]).status {
            wrong.push((&entry.name, &entry.status, &entry.notes));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_has(&REPORT.entry("site dynamic Cache").notes[0], &["sim::Cache", "sim::Frame", "`allow-sites`"]);
}

#[test]
fn allow_sites_counts_a_callee_that_is_inlined_into_a_merged_mock() {
    assert_eq!(REPORT.host("lost").allocs.total, 1);
    assert_has(&REPORT.entry("lost").notes.concat(), &["`sim::mock_real`, `sim::pad`"]);
}

#[test]
fn allow_sites_counts_a_callee_that_extends_a_type_of_std() {
    assert_eq!(REPORT.host("trait for a type of std").bytes.total, 33);
}

#[test]
fn a_frame_is_found_at_any_depth_and_among_any_number_of_stacks() {
    // A full tree of depth 15 has a box for every node but its root.
    for (name, allocs) in [("deep", 1), ("many", (1 << 16) - 2)] {
        let entry = REPORT.entry(name);
        let allowed: u64 = entry.allowed_sites.iter().map(|site| site.allocs).sum();
        assert_eq!((entry.status, allowed), (Status::Pass, allocs), "{name}");
    }
}

#[test]
fn the_frames_that_every_call_has_allow_nothing() {
    assert_eq!([REPORT.host("function").allocs.total, REPORT.host("expression").allocs.total], [1, 1]);
}
