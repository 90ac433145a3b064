//! Which figures of an entry moved between two sides, and whether that is worse.

use super::metric::{Compared, METRICS, Measured, Metric, Span};
use super::{Base, Change, EntryReport};
use std::cmp::Ordering;
use std::fmt;
use zeroalloc_config::Limit;

/// One figure on both sides.
#[derive(Clone, Copy)]
pub struct Movement {
    pub metric: &'static Metric,
    pub before: u64,
    pub after: u64,
}

impl Movement {
    /// Nothing if either side lacks the figure.
    pub fn new(metric: &'static Metric, before: Measured<'_>, after: Measured<'_>) -> Option<Self> {
        Some(Self { metric, before: metric.read(before)?, after: metric.read(after)? })
    }

    /// `Greater` if the figure rose.
    pub fn direction(&self) -> Ordering {
        match self.metric.compared {
            Compared::WhetherZero => self.after.min(1).cmp(&self.before.min(1)),
            _ => self.after.cmp(&self.before),
        }
    }
}

/// `allocations 0 → 6 (+6)`
impl fmt::Display for Movement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.metric.name, self.metric.unit.format_change(self.before, self.after))
    }
}

/// The figures that decide whether `entry` is worse than `base`, moved or not.
pub fn deciding(base: &Base, entry: &EntryReport) -> Vec<Movement> {
    let on_both_sides = |metric| Movement::new(metric, base.measured(), entry.measured());
    deciding_metrics(base, entry).into_iter().filter_map(on_both_sides).collect()
}

/// The figures that would decide and may have risen, but that one of two measured sides lacks.
pub fn uncompared(base: &Base, entry: &EntryReport) -> Vec<&'static Metric> {
    let Some(host) = &entry.host else { return Vec::new() };
    if base.host.is_none() {
        return Vec::new();
    }
    let is_lacking = |metric: &&Metric| match (metric.read(base.measured()), metric.read(entry.measured())) {
        (Some(_), Some(_)) | (_, Some(0)) => false,
        (None, Some(_)) => true,
        // An entry need not have a device or a proof, but one that allocates can leak.
        (_, None) => metric.limit() == Some(Limit::LeakedBytes) && host.allocs.total > 0,
    };
    deciding_metrics(base, entry).into_iter().filter(is_lacking).collect()
}

/// The metrics whose rise makes this entry worse, whether or not they were measured.
fn deciding_metrics(base: &Base, entry: &EntryReport) -> Vec<&'static Metric> {
    let has_same_calls = base.has_same_calls(entry);
    let decides = |metric: &&Metric| {
        let is_limited = metric.limit().is_some_and(|limit| entry.settings.has_limit(limit));
        let is_compared = match metric.compared {
            Compared::Always | Compared::WhetherZero => true,
            Compared::WhereLimited => is_limited,
            Compared::InPlaceOfTotal => is_limited || !has_same_calls,
        };
        is_compared && is_comparable(metric, base, entry)
    };
    METRICS.iter().filter(decides).collect()
}

/// Whether the figure covers the same calls on both sides. A total over other calls says nothing.
pub fn is_comparable(metric: &Metric, base: &Base, entry: &EntryReport) -> bool {
    match metric.span {
        Span::OneCall => true,
        Span::MeasuredCalls => base.has_same_calls(entry),
        Span::WarmupCalls => base.warmup.is_none_or(|warmup| warmup == entry.settings.warmup),
    }
}

/// The deciding figures of a compared entry that differ from the base's.
pub fn since_base(entry: &EntryReport) -> Vec<Movement> {
    let Some(base) = &entry.base else { return Vec::new() };
    let mut movements = deciding(base, entry);
    movements.retain(|movement| movement.direction().is_ne());
    movements
}

/// `worse` if any figure rose, whatever else fell.
pub fn overall(movements: &[Movement]) -> Change {
    let any = |direction| movements.iter().any(|movement| movement.direction() == direction);
    if any(Ordering::Greater) {
        Change::Worse
    } else if any(Ordering::Less) {
        Change::Better
    } else if movements.is_empty() {
        Change::Unavailable
    } else {
        Change::Same
    }
}
