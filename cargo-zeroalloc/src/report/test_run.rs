//! One of the tests, benchmarks or programs that call a watched function.

use serde::{Deserialize, Serialize};

/// What one test, benchmark or program did with the watched function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestRun {
    pub name: String,
    /// Its measured calls of the function.
    pub calls: u64,
    /// Allocations over all those calls, and in the worst one.
    pub allocs: u64,
    pub max_allocs: u64,
    /// These two are over all those calls. System calls are measured only where the entry limits them.
    pub frees: u64,
    pub syscalls: Option<u64>,
    /// Cargo's flag for its target, such as `--lib` or `--test=api`.
    pub target: String,
    /// A command line that repeats this one alone.
    pub command: String,
}

impl TestRun {
    /// What tells it from the entry's other tests. Two targets may each have a test of one name.
    pub fn identity(&self) -> (&str, &str) {
        (&self.target, &self.name)
    }

    /// Whether it allocates more than it did. Its total compares only over as many calls.
    pub fn has_grown_since(&self, earlier: &Self) -> bool {
        self.max_allocs > earlier.max_allocs || (self.calls == earlier.calls && self.allocs > earlier.allocs)
    }
}

/// Whether the same tests made the measured calls on two sides, and each as many.
pub(super) fn make_same_calls(before: &[TestRun], after: &[TestRun]) -> bool {
    calls_by_test(before) == calls_by_test(after)
}

fn calls_by_test(tests: &[TestRun]) -> Vec<((&str, &str), u64)> {
    let measured = tests.iter().filter(|test| test.calls > 0);
    let mut calls: Vec<_> = measured.map(|test| (test.identity(), test.calls)).collect();
    calls.sort_unstable();
    calls
}
