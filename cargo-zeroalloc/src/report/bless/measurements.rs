//! Several measurements of one entry, and how far its figures moved between them.

use crate::report::EntryReport;
use zeroalloc_config::Limit;

pub struct Measurements {
    first: EntryReport,
    later: Vec<EntryReport>,
}

/// The lowest and the highest value that a figure had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: u64,
    pub high: u64,
}

impl Range {
    pub fn varies(self) -> bool {
        self.low < self.high
    }

    /// The lowest limit that should not flake. A few measurements miss the extremes, so it leaves as much
    /// room above the range as the range is wide.
    pub fn safe_limit(self) -> u64 {
        self.high.saturating_add(self.high - self.low)
    }

    /// A headroom, in percent, that gives a safe limit even if the next range is twice as wide.
    pub fn advised_headroom(self) -> u64 {
        let percent = (200 * u128::from(self.high - self.low)).div_ceil(self.high.max(1).into());
        // No range is wider than its highest value.
        percent.min(100) as u64
    }
}

impl Measurements {
    pub fn new(first: EntryReport) -> Self {
        Self { first, later: Vec::new() }
    }

    pub fn add(&mut self, report: EntryReport) {
        self.later.push(report);
    }

    pub fn count(&self) -> usize {
        1 + self.later.len()
    }

    fn all(&self) -> impl Iterator<Item = &EntryReport> {
        std::iter::once(&self.first).chain(&self.later)
    }

    /// The measurement that stands for all: one that failed to give figures, or else the first.
    pub fn report(&self) -> &EntryReport {
        self.all().find(|report| !report.is_judged()).unwrap_or(&self.first)
    }

    pub fn range(&self, limit: Limit) -> Option<Range> {
        let figures = || self.all().filter_map(|report| report.figure(limit));
        Some(Range { low: figures().min()?, high: figures().max()? })
    }

    /// Whether the allocations moved, or a figure that the entry limits.
    pub fn vary(&self) -> bool {
        let mut limits = self.first.settings.limits().map(|(limit, _)| limit).chain([Limit::TotalAllocs]);
        limits.any(|limit| self.range(limit).is_some_and(Range::varies))
    }

    /// Whether some call allocated less often than the worst.
    pub fn calls_differ(&self) -> bool {
        self.all().any(|report| {
            let allocs = report.host.as_ref().map(|host| host.allocs).unwrap_or_default();
            allocs.total < allocs.max.saturating_mul(report.measured_calls())
        })
    }
}
