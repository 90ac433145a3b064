//! `watch` and `run`: guarding a function while the tests, benchmarks or program of a package run.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod allocators;
mod budgets;
mod edges;
mod equivalence;
mod history;
mod kinds;
mod published;
mod runs;
mod scan;

use crate::support::{Entry, Site};
use std::collections::BTreeSet;

/// The measured calls, and the allocations and bytes over all of them.
#[track_caller]
fn calls_allocs_bytes(entry: &Entry) -> (u64, u64, u64) {
    let host = entry.host();
    (entry.calls.unwrap(), host.allocs.total, host.bytes.total)
}

/// The name, calls and allocations of each test that called the function, in the order of their names.
#[track_caller]
fn tests_of(entry: &Entry) -> Vec<(&str, u64, u64)> {
    assert!(entry.host.is_some(), "{entry:#?}");
    let mut tests = Vec::from_iter(entry.tests.iter().map(|test| (&*test.name, test.calls, test.allocs)));
    tests.sort_unstable();
    tests
}

fn places(sites: &[Site]) -> BTreeSet<String> {
    sites.iter().map(Site::place).collect()
}
