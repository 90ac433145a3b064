//! An entry's figures on the host.

use serde::{Deserialize, Serialize};
use zeroalloc_harness::protocol::{Figures, Tally};

/// A figure over all measured calls, and in the worst one.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub total: u64,
    pub max: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Host {
    pub allocs: Spread,
    pub reallocs: Spread,
    pub bytes: Spread,
    pub frees: Spread,
    pub allocating_calls: u64,
    pub first_call_allocs: u64,
    /// Not measured for a `watch` entry that counts only the calling thread.
    pub other_thread_allocs: Option<u64>,
    pub leaked_bytes: Option<u64>,
    #[serde(default)]
    pub first_call_bytes: u64,
    /// The most bytes that one call held at once, of those that it allocated.
    pub peak_live_bytes: Option<u64>,
    /// The first few calls that allocated, counted from 1.
    #[serde(default)]
    pub earliest_allocating_calls: Vec<u64>,
    /// Allocations in each equal stretch of the measured calls.
    #[serde(default)]
    pub allocs_over_calls: Vec<u64>,
    /// Allocations over all warm-up calls, the first included.
    pub warmup_allocs: Option<u64>,
    /// Those of `warmup_allocs` that the calling thread made.
    pub warmup_caller_allocs: Option<u64>,
    /// The first few warm-up calls that allocated, counted from 1.
    #[serde(default)]
    pub earliest_allocating_warmup_calls: Vec<u64>,
    /// The largest single request.
    pub largest_bytes: Option<u64>,
    /// Measured only where the entry limits them.
    pub syscalls: Option<Spread>,
    /// The calls that freed.
    pub freeing_calls: Option<SomeCalls>,
    /// The calls that entered the kernel.
    pub syscall_calls: Option<SomeCalls>,
}

/// The measured calls that did some thing.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SomeCalls {
    pub count: u64,
    /// The first few, counted from 1.
    pub earliest: Vec<u64>,
}

impl Host {
    /// The figures of a counting run. Leaks and the peak need a trace, unless nothing allocated.
    pub fn new(figures: &Figures) -> Self {
        let spread =
            |figure: fn(Tally) -> u64| Spread { total: figure(figures.total), max: figure(figures.max) };
        let nothing_held = (figures.total.allocs == 0).then_some(0);
        Self {
            allocs: spread(|tally| tally.allocs),
            reallocs: spread(|tally| tally.reallocs),
            bytes: spread(|tally| tally.bytes),
            frees: spread(|tally| tally.frees),
            allocating_calls: figures.allocating_calls,
            first_call_allocs: figures.first_call.allocs,
            other_thread_allocs: Some(figures.other_thread_allocs),
            leaked_bytes: nothing_held,
            first_call_bytes: figures.first_call.bytes,
            peak_live_bytes: nothing_held,
            largest_bytes: nothing_held,
            earliest_allocating_calls: figures.earliest.clone(),
            freeing_calls: figures
                .freeing
                .as_ref()
                .map(|calls| SomeCalls { count: calls.count, earliest: calls.earliest.clone() }),
            allocs_over_calls: if figures.total.allocs == 0 { Vec::new() } else { figures.stretches.clone() },
            ..Self::default()
        }
    }

    /// The worse of each figure in two measurements. One that either lacks is not known.
    pub fn or_worse(self, other: &Self) -> Self {
        let larger = |own: Option<u64>, other: Option<u64>| Some(own?.max(other?));
        let more_calls = |own: Option<SomeCalls>, other: &Option<SomeCalls>| {
            own.zip(other.clone()).map(|(own, other)| if other.count > own.count { other } else { own })
        };
        Self {
            allocs: self.allocs.or_worse(other.allocs),
            reallocs: self.reallocs.or_worse(other.reallocs),
            bytes: self.bytes.or_worse(other.bytes),
            frees: self.frees.or_worse(other.frees),
            first_call_allocs: self.first_call_allocs.max(other.first_call_allocs),
            first_call_bytes: self.first_call_bytes.max(other.first_call_bytes),
            other_thread_allocs: larger(self.other_thread_allocs, other.other_thread_allocs),
            leaked_bytes: larger(self.leaked_bytes, other.leaked_bytes),
            peak_live_bytes: larger(self.peak_live_bytes, other.peak_live_bytes),
            largest_bytes: larger(self.largest_bytes, other.largest_bytes),
            warmup_allocs: larger(self.warmup_allocs, other.warmup_allocs),
            warmup_caller_allocs: larger(self.warmup_caller_allocs, other.warmup_caller_allocs),
            syscalls: self.syscalls.zip(other.syscalls).map(|(own, other)| own.or_worse(other)),
            freeing_calls: more_calls(self.freeing_calls, &other.freeing_calls),
            syscall_calls: more_calls(self.syscall_calls, &other.syscall_calls),
            // These say which calls allocated, and go with this measurement's sites.
            allocating_calls: self.allocating_calls,
            earliest_allocating_calls: self.earliest_allocating_calls,
            allocs_over_calls: self.allocs_over_calls,
            earliest_allocating_warmup_calls: self.earliest_allocating_warmup_calls,
        }
    }

    /// Allocations in the warm-up calls after the first, if the warm-up was counted.
    ///
    /// With `run` this is a lower bound, because each of the two figures is that of its own worst process.
    pub fn later_warmup_allocs(&self) -> Option<u64> {
        // With no warm-up, the first call is a measured one, and `warmup_allocs` is 0.
        Some(self.warmup_allocs?.saturating_sub(self.first_call_allocs))
    }
}

impl Spread {
    fn or_worse(self, other: Self) -> Self {
        Self { total: self.total.max(other.total), max: self.max.max(other.max) }
    }

    pub fn add_call(&mut self, figure: u64) {
        *self = Self { total: self.total.saturating_add(figure), max: self.max.max(figure) };
    }
}
