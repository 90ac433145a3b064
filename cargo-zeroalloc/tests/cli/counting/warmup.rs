//! Every warm-up call is counted, explained, and held against a proof.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, Report, Status, Violation, assert_has};
use std::sync::LazyLock;

const LIBRARY: &str = "\
use std::hint::black_box;
#[inline(never)]
pub fn process(call: usize) {
    if call == 0 { black_box(vec![1u8; 10]); }
    if call == 2 { black_box(vec![1u8; 3000]); }
}
pub fn worker() -> &'static std::sync::Barrier {
    let turn = &*Box::leak(Box::new(std::sync::Barrier::new(2)));
    std::thread::spawn(|| for call in 0.. { turn.wait(); process(call); turn.wait(); });
    turn
}
";

const ENTRIES: &str = r#"
[[entry]]
name = "unlimited"
call = "sim::process(iteration)"

[[entry]]
name = "limited"
call = "sim::process(iteration)"
budget = { warmup-allocs = 1 }

[[entry]]
name = "traced"
call = "sim::process(iteration)"
allow = ["sim::other"]

[[entry]]
name = "allowed"
call = "sim::process(iteration)"
allow = ["sim::process"]
budget = { warmup-allocs = 0 }

[[entry]]
name = "worker"
setup = "let turn = sim::worker();"
call = "{ turn.wait(); turn.wait(); }"

[[entry]]
name = "worker left out"
setup = "let turn = sim::worker();"
call = "{ turn.wait(); turn.wait(); }"
threads = "caller"

[[entry]]
name = "trusted"
call = "sim::process(iteration + 1)"
trust = ["sim::process"]
prove = true
"#;

static REPORT: LazyLock<Report> =
    LazyLock::new(|| Project::library(LIBRARY).entries(ENTRIES).check(&[]).exits(2));

#[test]
fn an_allocation_in_a_later_warmup_call_is_reported_with_its_site() {
    for (name, on_caller) in [("unlimited", 2), ("traced", 2), ("worker", 0)] {
        let (entry, host) = (REPORT.entry(name), REPORT.host(name));
        assert_eq!((host.warmup_allocs, host.warmup_caller_allocs), (Some(2), Some(on_caller)), "{name}");
        assert_eq!((entry.status, &host.earliest_allocating_warmup_calls[..]), (Status::Pass, &[1, 3][..]));
        let [site] = &entry.warmup_sites[..] else { panic!("{entry:#?}") };
        assert_eq!((&*site.place(), site.allocs, site.largest), ("src/lib.rs:5", 1, 3000), "{name}");
    }
}

#[test]
fn the_limit_covers_the_first_call_too() {
    let entry = REPORT.entry("limited");
    assert_eq!(entry.violations, [Violation { budget: "warmup-allocs".into(), limit: 1, measured: 2 }]);
    assert_eq!(entry.first_call_sites[0].place(), "src/lib.rs:4");
}

#[test]
fn allow_and_threads_apply_to_the_warmup() {
    for name in ["allowed", "worker left out"] {
        assert_eq!((REPORT.entry(name).status, REPORT.host(name).warmup_allocs), (Status::Pass, Some(0)));
    }
    assert_has(&REPORT.entry("allowed").notes[0], &["`allow` leaves out 2 allocations"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_proof_knows_that_the_warmup_reached_a_site() {
    let project = Project::library(LIBRARY);
    project.entries("[[entry]]\nname = 'late'\ncall = 'sim::process(iteration + 1)'");
    let report: Report = project.run(&["prove", "--format=json"]).exits(1).json();
    let mut sites = Vec::from_iter(report.entry("late").sites.iter().map(|site| (site.line, site.seen)));
    sites.sort();
    assert_eq!(sites, [(Some(4), Some(false)), (Some(5), Some(true))]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_later_warmup_call_undoes_a_proof() {
    assert_has(REPORT.entry("trusted").message.as_ref().unwrap(), &["`trust` vouches", "src/lib.rs:5"]);
}
