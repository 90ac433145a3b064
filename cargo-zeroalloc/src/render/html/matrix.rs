//! Plots across the values of a numeric matrix key.

use super::charts::{self, Series};
use crate::report::{EntryReport, Report};
use crate::support::text::{duration, printable, size};
use maud::{Markup, html};
use std::collections::BTreeMap;

type Figure = fn(&EntryReport) -> Option<f64>;
type Plot = (&'static str, Figure, fn(f64) -> String);

const PLOTS: [Plot; 3] = [
    (
        "Allocations in the worst call",
        |entry| Some(entry.host.as_ref()?.allocs.max as f64),
        |count| count.to_string(),
    ),
    (
        "Bytes in the worst call",
        |entry| Some(entry.host.as_ref()?.bytes.max as f64),
        |bytes| size(bytes as u64),
    ),
    ("Median time per call", |entry| Some(entry.timing.as_ref()?.median_ns), duration),
];

/// An entry's name, `encode[n=64,T=f32]`, taken apart at its first key with a number.
#[derive(Debug, PartialEq)]
struct Point<'a> {
    table: &'a str,
    key: &'a str,
    value: f64,
    /// The other keys and values, which make a line of their own.
    rest: String,
}

fn point(name: &str) -> Option<Point<'_>> {
    let (table, pairs) = name.strip_suffix(']')?.split_once('[')?;
    let mut pairs: Vec<_> = pairs.split(',').collect();
    let (index, key, value) = pairs.iter().enumerate().find_map(|(index, &pair)| {
        let (key, value) = pair.split_once('=')?;
        Some((index, key, value.replace('_', "").parse().ok().filter(|value: &f64| value.is_finite())?))
    })?;
    pairs.remove(index);
    Some(Point { table, key, value, rest: pairs.join(",") })
}

pub fn plots(report: &Report) -> Markup {
    type Lines<'a> = BTreeMap<String, Vec<(f64, &'a EntryReport)>>;
    let mut tables = BTreeMap::<_, Lines<'_>>::new();
    for entry in &report.entries {
        if let Some(Point { table, key, value, rest }) = point(&entry.name) {
            tables.entry((table, key)).or_default().entry(rest).or_default().push((value, entry));
        }
    }
    tables.retain(|_, lines| lines.values().any(|line| line.len() > 1));
    html! {
        @for ((table, key), lines) in &tables {
            section {
                h2 { code { (printable(table)) } " across " code { (printable(key)) } }
                div.charts {
                    @for (what, figure, format) in PLOTS {
                        @let series: Vec<_> = lines.iter().map(|(name, line)| series(name, line, figure)).collect();
                        (charts::lines(&format!("{what}, by {key}"), &series, format))
                    }
                }
            }
        }
    }
}

fn series<'a>(name: &'a str, line: &[(f64, &EntryReport)], figure: Figure) -> Series<'a> {
    let mut points: Vec<_> = line.iter().filter_map(|&(x, entry)| Some((x, figure(entry)?))).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    Series { name, points }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_numeric_key_is_the_axis() {
        let expected = Point { table: "dot", key: "n", value: 1024.0, rest: "T=(u8, u8),k=2".to_owned() };
        assert_eq!(point("dot[T=(u8, u8),n=1_024,k=2]"), Some(expected));
        assert_eq!((point("dot"), point("dot[T=f32]"), point("dot[x=inf]")), (None, None, None));
    }
}
