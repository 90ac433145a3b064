//! Plots across the values of a numeric matrix key.

use super::charts::{self, Series};
use crate::report::metric::METRICS;
use crate::report::{Combination, EntryReport, Report};
use crate::support::text::{duration, printable};
use maud::{Markup, html};
use std::collections::BTreeMap;

/// The entries of one matrix with their positions on its axis, for each setting of its other keys.
type Lines<'a> = BTreeMap<String, Vec<(f64, &'a EntryReport)>>;

/// A combination's position. Its first key with a number is the axis.
#[derive(Debug, PartialEq)]
struct Point<'a> {
    key: &'a str,
    value: f64,
    /// The other keys and values, which make a line of their own.
    rest: String,
}

fn point(combination: &Combination) -> Option<Point<'_>> {
    let (axis, value) = combination.values.iter().find_map(|pair| Some((pair, pair.number()?)))?;
    let others = combination.values.iter().filter(|pair| pair.key != axis.key);
    let rest: Vec<_> = others.map(|pair| format!("{}={}", pair.key, pair.value)).collect();
    Some(Point { key: &axis.key, value, rest: rest.join(",") })
}

pub fn plots(report: &Report) -> Markup {
    let mut matrices = BTreeMap::<_, Lines<'_>>::new();
    for entry in &report.entries {
        let Some(combination) = &entry.settings.matrix else { continue };
        let Some(Point { key, value, rest }) = point(combination) else { continue };
        matrices.entry((&combination.name, key)).or_default().entry(rest).or_default().push((value, entry));
    }
    matrices.retain(|_, lines| lines.values().any(|line| line.len() > 1));
    html! {
        @for ((name, key), lines) in &matrices {
            section {
                h2 { code { (printable(name)) } " across " code { (printable(key)) } }
                div.charts { @for chart in charts_of(key, lines) { (chart) } }
            }
        }
    }
}

fn charts_of(key: &str, lines: &Lines<'_>) -> Vec<Markup> {
    let mut plots = Vec::new();
    for metric in METRICS {
        let Some(caption) = metric.plot else { continue };
        let series = series(lines, |entry| Some(metric.read(entry.measured())? as f64));
        let format = |figure: f64| metric.unit.format(figure as u64);
        plots.push(charts::lines(&format!("{caption}, by {key}"), &series, format));
    }
    let times = series(lines, |entry| Some(entry.timing.as_ref()?.median_ns));
    plots.push(charts::lines(&format!("Median time per call, by {key}"), &times, duration));
    plots
}

fn series<'a>(lines: &'a Lines<'_>, figure: impl Fn(&EntryReport) -> Option<f64>) -> Vec<Series<'a>> {
    let mut series = Vec::new();
    for (name, line) in lines {
        let mut points: Vec<_> = line.iter().filter_map(|&(x, entry)| Some((x, figure(entry)?))).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        series.push(Series { name, points });
    }
    series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_numeric_key_is_the_axis() {
        let combination = |name| Combination::in_name(name).unwrap();
        let expected = Point { key: "n", value: 1024.0, rest: "T=(u8, u8),k=2".to_owned() };
        assert_eq!(point(&combination("dot[T=(u8, u8),n=1_024,k=2]")), Some(expected));
        assert_eq!(point(&combination("dot[T=f32]")), None);
        assert_eq!(point(&combination("dot[x=inf]")), None);
    }
}
