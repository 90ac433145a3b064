//! Holds each measured call's driver calls against `expect`, and keeps what a report says of them.
//!
//! The probe does this for a snippet's calls. For a watched function's, the tool does it from the journals.

use crate::protocol::{AnsweredCall, DeviceFindings, DriverCall, FailedCalls, Mismatch, SeenCall};
use std::collections::{BTreeMap, BTreeSet};

/// One call's trace and sequence are cut after this many driver calls, or one more than are expected.
const MOST_KEPT: usize = 2000;

/// The driver calls of one measured call.
#[derive(Default)]
pub struct Sequence {
    allocations: u64,
    trace: Vec<AnsweredCall>,
    /// Those that `expect` is about.
    listed: Vec<DriverCall>,
}

/// What is known of all the measured calls so far.
#[derive(Default)]
pub struct Sequences {
    expect: Option<Vec<DriverCall>>,
    most_allocations: Option<u64>,
    sample: Vec<AnsweredCall>,
    mismatch: Option<Mismatch>,
    failures: BTreeMap<(String, String), u64>,
    unread_allocations: BTreeSet<String>,
    unread_copies: BTreeSet<String>,
}

impl Sequences {
    pub fn new(expect: Option<Vec<DriverCall>>) -> Self {
        Self { expect, ..Self::default() }
    }

    /// Adds a driver call to a measured call that has not ended.
    pub fn add(&mut self, sequence: &mut Sequence, seen: SeenCall) {
        let SeenCall { answered, is_listed, has_failed, allocations, unread_allocation, unread_copy } = seen;
        sequence.allocations += allocations;
        self.unread_allocations.extend(unread_allocation);
        self.unread_copies.extend(unread_copy);
        if let (Some(error), true) = (&answered.error, has_failed) {
            *self.failures.entry((answered.call.name.clone(), error.clone())).or_default() += 1;
        }
        let room = self.expect.as_ref().map_or(0, |expect| MOST_KEPT.max(expect.len() + 1));
        if is_listed && sequence.listed.len() < room {
            sequence.listed.push(answered.call.clone());
        }
        if sequence.trace.len() < MOST_KEPT {
            sequence.trace.push(answered);
        }
    }

    /// Judges `calls` measured calls that each made this sequence. `first` is the number of the earliest,
    /// counted from 1. Calls may end in any order.
    pub fn end(&mut self, first: u64, calls: u64, Sequence { allocations, trace, listed }: Sequence) {
        if self.most_allocations < Some(allocations) {
            (self.most_allocations, self.sample) = (Some(allocations), trace);
        }
        let Some(expect) = &self.expect else { return };
        let mut pairs = expect.iter().zip(&listed);
        if expect.len() == listed.len() && pairs.all(|(expected, made)| expected.is_met_by(made)) {
            return;
        }
        let mismatch = self.mismatch.get_or_insert(Mismatch { calls: 0, first, made: Vec::new() });
        mismatch.calls += calls;
        if first <= mismatch.first {
            (mismatch.first, mismatch.made) = (first, listed);
        }
    }

    /// How many calls have not met `expect`.
    pub fn unexpected_calls(&self) -> u64 {
        self.mismatch.as_ref().map_or(0, |mismatch| mismatch.calls)
    }

    pub fn findings(&self) -> DeviceFindings {
        let failed = |((name, error), count): (&(String, String), &u64)| FailedCalls {
            name: name.clone(),
            error: error.clone(),
            count: *count,
        };
        DeviceFindings {
            sample: self.sample.clone(),
            mismatch: self.mismatch.clone(),
            failures: self.failures.iter().map(failed).collect(),
            unread_allocations: self.unread_allocations.iter().cloned().collect(),
            unread_copies: self.unread_copies.iter().cloned().collect(),
            ..DeviceFindings::default()
        }
    }
}
