//! Which figures of an entry moved between two sides, and whether that is worse.

use super::metric::{Compared, METRICS, Measured, Metric, Span};
use super::{Base, Change, EntryReport};
use std::cmp::Ordering;
use std::fmt;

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
    let has_same_calls = base.has_same_calls(entry);
    let has_same_warmup = base.warmup.is_none_or(|warmup| warmup == entry.settings.warmup);
    let decides = |metric: &&Metric| {
        let is_comparable = match metric.span {
            Span::OneCall => true,
            Span::MeasuredCalls => has_same_calls,
            Span::WarmupCalls => has_same_warmup,
        };
        let is_limited = metric.limit().is_some_and(|limit| entry.settings.has_limit(limit));
        let is_watched = match metric.compared {
            Compared::Always | Compared::WhetherZero => true,
            Compared::WhereLimited => is_limited,
            Compared::InPlaceOfTotal => is_limited || !has_same_calls,
        };
        is_comparable && is_watched
    };
    let on_both_sides = |metric| Movement::new(metric, base.measured(), entry.measured());
    METRICS.iter().filter(decides).filter_map(on_both_sides).collect()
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
