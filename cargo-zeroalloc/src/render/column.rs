//! The figures of one column of a table, all in one unit.
//!
//! The unit is the one that suits the smallest figure other than 0, so that none is rounded away.

use crate::report::metric::Unit;
use crate::support::text::{Scale, change};

/// A figure, and the base's. They are equal where there is nothing to compare with.
#[derive(Clone, Copy)]
pub struct Figure {
    pub before: u64,
    pub after: u64,
}

/// `6`, or `0 → 6 (+6)`, for each row that has a figure.
pub fn figures(unit: Unit, rows: &[Option<Figure>]) -> Vec<Option<String>> {
    let shown =
        rows.iter().flatten().flat_map(|&Figure { before, after }| [before, after, before.abs_diff(after)]);
    let scale = Scale::for_size(shown.filter(|&figure| figure > 0).min().unwrap_or(0));
    let format = |figure| match unit {
        Unit::Count => unit.format(figure),
        Unit::Bytes => scale.size(figure),
    };
    rows.iter().map(|row| row.map(|Figure { before, after }| change(before, after, format))).collect()
}

/// Each row's time, which is given in nanoseconds.
pub fn times(rows: &[Option<f64>]) -> Vec<Option<String>> {
    let shortest = rows.iter().flatten().copied().filter(|&nanos| nanos > 0.0).reduce(f64::min);
    let scale = Scale::for_duration(shortest.unwrap_or(0.0));
    rows.iter().map(|row| row.map(|nanos| scale.format(nanos))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn sizes(rows: &[(u64, u64)]) -> Vec<String> {
        let rows = Vec::from_iter(rows.iter().map(|&(before, after)| Some(Figure { before, after })));
        figures(Unit::Bytes, &rows).into_iter().flatten().collect()
    }

    #[test]
    fn sizes_take_the_unit_of_the_smallest_that_is_not_zero() {
        assert_eq!(sizes(&[(8, 8), (2 * MIB, 2 * MIB), (0, 0)]), ["8 B", "2,097,152 B", "0 B"]);
        assert_eq!(
            sizes(&[(2 * MIB, 2 * MIB), (0, 0), (MIB / 2, MIB / 2)]),
            ["2048.0 KiB", "0.0 KiB", "512.0 KiB"]
        );
    }

    #[test]
    fn a_small_step_between_large_sizes_shows() {
        assert_eq!(sizes(&[(MIB, MIB + 8)]), ["1,048,576 B → 1,048,584 B (+8 B)"]);
        assert_eq!(sizes(&[(3 * MIB, MIB)]), ["3.0 MiB → 1.0 MiB (-2.0 MiB)"]);
    }

    #[test]
    fn times_take_the_unit_and_the_decimals_of_the_shortest() {
        let shown = times(&[Some(2.5e6), None, Some(12_340.0)]);
        assert_eq!(shown, [Some("2500.0 µs".to_owned()), None, Some("12.3 µs".to_owned())]);
    }
}
