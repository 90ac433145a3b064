//! Counts for one stretch of time, and their summary over calls. Nothing here is an average.

use std::ops::{Add, Sub};

wire! {
    /// The allocator's work in some stretch of time.
    #[derive(Copy, Default)]
    pub struct Tally {
        /// Reallocations are included.
        pub allocs: u64,
        pub reallocs: u64,
        pub bytes: u64,
        pub frees: u64,
    }

    /// The summary of an entry's calls. Its size does not depend on the number of calls.
    pub struct Figures {
        pub warmup: u64,
        pub iterations: u64,
        pub total: Tally,
        /// For each figure, its worst single call.
        pub max: Tally,
        pub first_call: Tally,
        pub other_thread_allocs: u64,
        pub allocating_calls: u64,
        /// The earliest measured calls that allocated, counted from 1.
        pub earliest: Vec<u64>,
        /// Allocations in each equal stretch of the measured calls.
        pub stretches: Vec<u64>,
        pub in_warmup: Option<WarmupFigures>,
        pub freeing: Option<FreeingCalls>,
    }

    /// The measured calls that freed.
    pub struct FreeingCalls {
        pub count: u64,
        /// The earliest, counted from 1.
        pub earliest: Vec<u64>,
    }

    /// The summary of the warm-up calls, the first included.
    #[derive(Default)]
    pub struct WarmupFigures {
        pub allocs: u64,
        /// Those of `allocs` that the calling thread made.
        pub caller_allocs: u64,
        /// The earliest that allocated, counted from 1.
        pub earliest: Vec<u64>,
    }
}

impl Tally {
    fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            allocs: combine(self.allocs, other.allocs),
            reallocs: combine(self.reallocs, other.reallocs),
            bytes: combine(self.bytes, other.bytes),
            frees: combine(self.frees, other.frees),
        }
    }

    /// The larger of each figure.
    pub fn max(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    /// The sum of running counters, which wrap so that their differences stay right.
    pub fn wrapping_add(self, other: Self) -> Self {
        self.zip(other, u64::wrapping_add)
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for Tally {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.zip(earlier, u64::wrapping_sub)
    }
}

impl Figures {
    pub const EARLIEST_KEPT: usize = 32;
    const STRETCHES: u64 = 100;

    pub fn new(warmup: u64, iterations: u64) -> Self {
        let stretches = iterations.div_ceil(Self::calls_per_stretch(iterations));
        Self {
            warmup,
            iterations,
            total: Tally::default(),
            max: Tally::default(),
            first_call: Tally::default(),
            other_thread_allocs: 0,
            allocating_calls: 0,
            earliest: Vec::with_capacity(Self::EARLIEST_KEPT),
            stretches: vec![0; stretches as usize],
            in_warmup: Some(WarmupFigures {
                earliest: Vec::with_capacity(Self::EARLIEST_KEPT),
                ..WarmupFigures::default()
            }),
            freeing: Some(FreeingCalls { count: 0, earliest: Vec::with_capacity(Self::EARLIEST_KEPT) }),
        }
    }

    pub fn calls_per_stretch(iterations: u64) -> u64 {
        iterations.div_ceil(Self::STRETCHES).max(1)
    }

    /// Adds the calling thread's part of a call that [`Figures::add_call`] is given too.
    pub fn add_callers_part(&mut self, call: u64, allocs: u64) {
        if let (Some(figures), true) = (&mut self.in_warmup, call < self.warmup) {
            figures.caller_allocs += allocs;
        }
    }

    /// Adds one call, which is counted from 0, warm-up included. Calls that did nothing may be left out.
    pub fn add_call(&mut self, call: u64, tally: Tally) {
        if call == 0 {
            self.first_call = tally;
        }
        let Some(measured) = call.checked_sub(self.warmup) else {
            if let (Some(figures), 1..) = (&mut self.in_warmup, tally.allocs) {
                figures.allocs += tally.allocs;
                if figures.earliest.len() < Self::EARLIEST_KEPT {
                    figures.earliest.push(call + 1);
                }
            }
            return;
        };
        self.total = self.total + tally;
        self.max = self.max.max(tally);
        if tally.allocs > 0 {
            self.allocating_calls += 1;
            self.stretches[(measured / Self::calls_per_stretch(self.iterations)) as usize] += tally.allocs;
            if self.earliest.len() < Self::EARLIEST_KEPT {
                self.earliest.push(measured + 1);
            }
        }
        if let (Some(freeing), 1..) = (&mut self.freeing, tally.frees) {
            freeing.count += 1;
            if freeing.earliest.len() < Self::EARLIEST_KEPT {
                freeing.earliest.push(measured + 1);
            }
        }
    }
}
