//! Fixed reports that between them have something of everything that a format shows.

use crate::report::bisection::Bisection;
use crate::report::compare::{self, Past};
use crate::report::{EntryReport, Report, Timing, judge};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const CALLS: u64 = 100;
pub const BASE: &str = "1111111111111111111111111111111111111111";
pub const HEAD: &str = "2222222222222222222222222222222222222222";

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// `object`, with the fields of `changes` in place of its own.
pub fn with(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

pub fn per_call(figure: u64) -> Value {
    json!({ "total": figure * CALLS, "max": figure })
}

/// Every call makes and frees this many allocations of 8 bytes.
pub fn host(allocs: u64) -> Value {
    let (earliest, stretches) = if allocs > 0 { (vec![1, 2, 3], vec![allocs; 4]) } else { (vec![], vec![]) };
    json!({
        "allocs": per_call(allocs), "reallocs": per_call(0), "bytes": per_call(8 * allocs),
        "frees": per_call(allocs), "allocating_calls": CALLS * allocs.min(1), "first_call_allocs": allocs,
        "first_call_bytes": 8 * allocs, "other_thread_allocs": 0, "leaked_bytes": 0,
        "peak_live_bytes": 8 * allocs, "earliest_allocating_calls": earliest, "allocs_over_calls": stretches,
    })
}

/// A `Box::new` on this line of the library.
pub fn site(function: &str, line: u32, allocs: u64) -> Value {
    json!({
        "file": "src/lib.rs", "line": line, "column": 13, "function": function, "cause": "box-new",
        "allocs": allocs, "bytes": 8 * allocs, "smallest": 8, "largest": 8, "temporary": allocs,
        "source": "    let x = Box::new(1u64);", "lines_before": ["fn f() {"], "lines_after": ["}"],
        "frame": 1,
        "stack": [
            {
                "function": "alloc::boxed::Box<T>::new", "file": "alloc/src/boxed.rs", "line": 9,
                "code": "std",
            },
            { "function": function, "file": "src/lib.rs", "line": line, "column": 13, "code": "own" },
            { "function": "core::ops::function::FnMut::call_mut", "code": "std" },
            { "function": "call", "file": "zeroalloc.toml", "line": 4, "code": "entry" },
        ],
    })
}

fn unmeasured(name: &str, settings: Value, fields: Value) -> EntryReport {
    let usual =
        json!({ "file": "zeroalloc.toml", "line": 2, "package": "sim", "profile": "release", "warmup": 16 });
    let settings = with(usual, settings);
    typed(with(json!({ "name": name, "status": "error", "iterations": CALLS, "settings": settings }), fields))
}

pub fn judged(name: &str, settings: Value, fields: Value) -> EntryReport {
    let mut entry =
        unmeasured(name, settings, with(json!({ "counters": ["libc"], "host": host(0) }), fields));
    judge::judge(&mut entry, true);
    entry
}

fn boxing(name: &str, budget: Value, allocs: u64) -> EntryReport {
    let sites = if allocs > 0 { vec![site("sim::step", 12, allocs * CALLS)] } else { Vec::new() };
    judged(name, json!({ "budget": budget }), json!({ "host": host(allocs), "sites": sites }))
}

pub fn report(commit: &str, entries: Vec<EntryReport>) -> Report {
    let about = json!({
        "schema": 1, "tool": "0.1.0", "commit": commit, "toolchain": "rustc 1.95.0", "workspace": "engine",
        "entries": [],
    });
    Report { entries, ..typed(about) }
}

/// An entry of each status, and one that breaks each limit of the host.
pub fn checked() -> Report {
    let every_limit = json!({
        "allocs": 0, "total-allocs": 0, "bytes": 0, "frees": 0, "first-call-allocs": 0, "leaked-bytes": 0,
    });
    let leak = json!({ "temporary": 0, "live_allocs": 100, "leaked_bytes": 800, "thread": "other" });
    let breaking = json!({
        "host": with(host(2), json!({ "leaked_bytes": 800 })),
        "sites": [site("sim::step", 12, 100), with(site("sim::remember", 30, 100), leak)],
        "first_call_sites": [site("sim::step", 12, 2)],
        "notes": ["the traced run differs from the counted one"],
    });
    let allowed: Vec<_> = (1..=5).map(|line| site(&format!("log::write_{line}"), line, 100)).collect();
    let rejected = json!({
        "message": "cannot find function `stepp` [E0425]\n --> zeroalloc.toml:9:14\n  \
                    = help: did you mean `step`?",
        "faults": [{
            "summary": "cannot find function `stepp` [E0425]", "line": 9, "column": 14, "suggestion": "step",
        }],
    });
    let entries = vec![
        boxing("clean", json!({ "allocs": 0 }), 0),
        boxing("slack", json!({ "allocs": 5 }), 1),
        boxing("tracked", json!({}), 1),
        judged("allows", json!({ "allow": ["log::*"] }), json!({ "allowed_sites": allowed })),
        judged("breaks <b>|all", json!({ "budget": every_limit }), breaking),
        unmeasured("misspelt", json!({ "line": 8 }), rejected),
        unmeasured("no-gpu", json!({}), json!({ "status": "skipped", "message": "there is no CUDA driver" })),
    ];
    report(HEAD, entries)
}

/// An entry with each kind of change.
pub fn compared() -> Report {
    let tracked = |name, allocs| boxing(name, json!({}), allocs);
    let freeing = |frees| {
        let host = with(host(0), json!({ "frees": per_call(frees) }));
        judged("frees", json!({ "budget": { "allocs": 0, "frees": 0 } }), json!({ "host": host }))
    };
    let before = vec![
        tracked("same", 1),
        tracked("grows", 1),
        boxing("regresses", json!({ "allocs": 0 }), 0),
        tracked("shrinks", 3),
        boxing("loosened", json!({ "allocs": 1 }), 1),
        freeing(0),
        unmeasured("was-broken", json!({}), json!({ "message": "it panicked" })),
        tracked("dropped", 1),
    ];
    let after = vec![
        tracked("same", 1),
        tracked("grows", 2),
        boxing("regresses", json!({ "allocs": 0 }), 1),
        tracked("shrinks", 0),
        boxing("loosened", json!({ "allocs": 2 }), 1),
        freeing(4),
        tracked("was-broken", 0),
        tracked("added", 0),
    ];
    let mut head = report(HEAD, after);
    compare::compare(&mut head, &Past::of_saved(report(BASE, before), &[]), |_| true);
    head
}

/// Entries that are compared with their past, and have more to them than the table's figures show.
pub fn with_caveats() -> Report {
    let allowing = |sites: u32| {
        let allowed: Vec<_> =
            (1..=sites).map(|line| site(&format!("log::write_{line}"), line, 100)).collect();
        judged("allows", json!({ "allow": ["log::*"] }), json!({ "allowed_sites": allowed }))
    };
    let warming = |name, budget: Value| {
        let warmup =
            json!({ "first_call_allocs": 1, "warmup_allocs": 3, "earliest_allocating_warmup_calls": [1, 3] });
        let fields = json!({
            "host": with(host(0), warmup),
            "first_call_sites": [site("sim::start", 5, 1)],
            "warmup_sites": [site("sim::grow", 20, 2)],
        });
        judged(name, json!({ "budget": budget }), fields)
    };
    let leaking = |bytes: u64| {
        let leak = json!({ "temporary": 0, "live_allocs": bytes / 8, "leaked_bytes": bytes });
        let host = with(host(1), json!({ "leaked_bytes": bytes }));
        let sites = [with(site("sim::remember", 30, 100), leak)];
        judged("leaks", json!({ "budget": {} }), json!({ "host": host, "sites": sites }))
    };
    let mut before = vec![
        judged("warned", json!({}), json!({ "warnings": ["a thread was still busy when the wait ended"] })),
        warming("warms-up", json!({ "allocs": 0 })),
        warming("limits-warm-up", json!({ "allocs": 0, "warmup-allocs": 1 })),
    ];
    let mut head = report(HEAD, before.clone());
    before.extend([allowing(3), leaking(0)]);
    head.entries.extend([allowing(4), leaking(800)]);
    compare::compare(&mut head, &Past::of_saved(report(BASE, before), &[]), |_| true);
    head
}

/// An entry that breaks each limit of the device.
pub fn on_device() -> Report {
    let budget = json!({
        "device.allocs": 0, "device.bytes": 0, "device.syncs": 0, "device.copied-bytes": 0,
        "device.leaked-bytes": 0,
    });
    let call = |kind, line| with(site("sim::launch", line, 100), json!({ "kind": kind, "cause": "other" }));
    let amount = json!({ "allocs": per_call(1), "bytes": per_call(4096) });
    let device = json!({
        "probe": "cupti", "allocs": per_call(1), "bytes": per_call(4096), "frees": per_call(1),
        "syncs": per_call(2), "copied_bytes": per_call(64), "leaked_bytes": 4096,
        "by_kind": { "stream-ordered": amount }, "by_gpu": { "0": amount },
        "copied_by_direction": { "host-to-device": per_call(64) },
        "unexpected_calls": 100, "difference": { "call": 1, "lines": ["+cuMemAllocAsync(4096)"] },
        "sites": [call("device", 40), call("sync", 41), call("copy", 42)], "trace": ["cuMemAllocAsync(4096)"],
        "pools": [{ "gpu": 0, "reserved": 8192, "used": 4096, "high_water": 8192, "release_threshold": 0 }],
        "driver_mallocs": 3, "driver_malloc_bytes": 96,
    });
    let settings = json!({ "device": { "budget": budget, "expect": [] } });
    report(HEAD, vec![judged("launch", settings, json!({ "device": device })), boxing("cpu", json!({}), 0)])
}

/// A matrix under `bench`.
pub fn timed() -> Report {
    let sized = |size: u64| {
        let samples = [1.0, 1.5, 1.5, 2.0].map(|share| share * 100.0 * size as f64);
        let mut entry = boxing(&format!("encode[n={size}]"), json!({}), size);
        entry.settings.matrix =
            typed(json!({ "name": "encode", "values": [{ "key": "n", "value": size.to_string() }] }));
        EntryReport { timing: Timing::new(samples.to_vec(), 10, false), ..entry }
    };
    report(HEAD, vec![sized(1), sized(8)])
}

/// An entry with each verdict of `prove`.
pub fn proved() -> Report {
    let reachable = with(site("sim::grow", 20, 0), json!({ "seen": false }));
    let obstacle = with(site("sim::dispatch", 25, 0), json!({ "cause": "dynamic-call" }));
    let proofs = [
        ("sound", json!({ "verdict": "proved", "assumptions": ["`sim::tick` does not allocate"] })),
        ("rare", json!({ "verdict": "reachable", "sites": [reachable] })),
        ("opaque", json!({ "verdict": "unknown", "obstacles": [obstacle] })),
    ];
    let mut entries = proofs.map(|(name, proof)| judged(name, json!({}), json!({ "proof": proof })));
    entries.iter_mut().for_each(judge::by_proof);
    report(HEAD, entries.to_vec())
}

/// An entry with each outcome of `bisect`.
pub fn bisected() -> Bisection {
    let mut comparison = compared();
    comparison.entries.retain(|entry| entry.name == "regresses");
    let commits =
        json!([{ "id": HEAD, "subject": "Box the state" }, { "id": BASE, "subject": "Break the build" }]);
    let usual = json!({ "candidates": [], "commits": [], "criterion": "breaks the budget" });
    let entries = [
        json!({
            "name": "regresses", "outcome": "found", "first_bad": HEAD, "commits": [commits[0]],
            "comparison": comparison,
            "diff": "@@ -12 +12 @@\n-    let x = 1;\n+    let x = Box::new(1u64);\n",
        }),
        json!({
            "name": "hidden", "outcome": "candidates", "candidates": [HEAD, BASE], "commits": commits,
            "message": "commits that cannot be measured hide the answer",
        }),
        json!({ "name": "steady", "outcome": "no-change", "message": "no change" }),
        json!({ "name": "broken", "outcome": "error", "message": "it cannot be measured at the bad end" }),
    ];
    let entries = entries.map(|entry| with(usual.clone(), entry));
    typed(json!({ "schema": 1, "first_bad": HEAD, "candidates": [], "entries": entries }))
}
