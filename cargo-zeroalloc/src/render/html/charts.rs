//! Small inline charts, coloured by the page's style sheet.

use crate::report::Histogram;
use crate::support::text::{counted, duration, printable};
use maud::{Markup, html};
use zeroalloc_harness::protocol::Figures;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 190.0;
const LEFT: f64 = 76.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 26.0;
/// The style sheet has this many colours for lines.
const COLOURS: usize = 6;

/// The axes around `marks`. A tick is its share of the way along the horizontal axis, and its label.
fn chart(caption: &str, highest: &str, ticks: &[(f64, String)], marks: Markup, legend: Markup) -> Markup {
    html! {
        figure {
            figcaption { (printable(caption)) }
            svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(printable(caption)) {
                path.axis d={ "M" (LEFT) " " (TOP) "V" (BOTTOM) "H" (RIGHT) } {}
                text x=(LEFT - 6.0) y=(TOP + 4.0) text-anchor="end" { (highest) }
                text x=(LEFT - 6.0) y=(BOTTOM) text-anchor="end" { "0" }
                @for (share, label) in ticks {
                    text x=(across(*share)) y=(BOTTOM + 16.0) text-anchor="middle" { (label) }
                }
                (marks)
            }
            (legend)
        }
    }
}

fn across(share: f64) -> String {
    format!("{:.1}", LEFT + share * (RIGHT - LEFT))
}

fn up(share: f64) -> String {
    format!("{:.1}", BOTTOM - share * (BOTTOM - TOP))
}

fn bars(caption: &str, counts: &[u64], ends: [String; 2], describe: impl Fn(usize, u64) -> String) -> Markup {
    let highest = counts.iter().copied().max().unwrap_or(0).max(1);
    let step = 1.0 / counts.len() as f64;
    let marks = html! {
        @for (index, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            // The smallest count must still show.
            @let share = (count as f64 / highest as f64).max(0.01);
            @let width = format!("{:.1}", 0.85 * step * (RIGHT - LEFT));
            @let height = format!("{:.1}", share * (BOTTOM - TOP));
            rect.bar x=(across(index as f64 * step)) y=(up(share)) width=(width) height=(height) {
                title { (describe(index, count)) }
            }
        }
    };
    let [first, last] = ends;
    chart(caption, &highest.to_string(), &[(0.0, first), (1.0, last)], marks, html! {})
}

/// Allocations over the measured calls. `in_turn` is the noun for what made them, where several did.
pub fn over_calls(stretches: &[u64], calls: u64, in_turn: Option<&str>) -> Markup {
    let length = Figures::calls_per_stretch(calls);
    let order = in_turn.map(|noun| format!(", one {noun} after another")).unwrap_or_default();
    let caption = format!("Allocations over calls{order} ({} to a bar)", counted(length, "call"));
    bars(&caption, stretches, ["call 1".to_owned(), calls.to_string()], |index, count| {
        let first = (index as u64).saturating_mul(length);
        let last = first.saturating_add(length).min(calls);
        format!("calls {} to {last}: {}", first.saturating_add(1), counted(count, "allocation"))
    })
}

pub fn time_histogram(histogram: &Histogram) -> Markup {
    let ends = [duration(histogram.from_ns), duration(histogram.to_ns)];
    bars("Samples by time per call", &histogram.counts, ends, |_, count| counted(count, "sample"))
}

pub struct Series<'a> {
    pub name: &'a str,
    /// Sorted by the first coordinate.
    pub points: Vec<(f64, f64)>,
}

/// A line chart. The horizontal axis is logarithmic when the values span two orders of magnitude.
pub fn lines(caption: &str, series: &[Series<'_>], format: impl Fn(f64) -> String) -> Markup {
    const LABEL_WIDTH: f64 = 0.13;
    let points = || series.iter().flat_map(|series| &series.points);
    let mut inputs: Vec<_> = points().map(|&(x, _)| x).collect();
    inputs.sort_by(f64::total_cmp);
    let (Some(&least), Some(&most)) = (inputs.first(), inputs.last()) else { return html! {} };
    let is_logarithmic = least > 0.0 && most >= 100.0 * least;
    let scale = |x: f64| if is_logarithmic { x.ln() } else { x };
    let share = |x: f64| (scale(x) - scale(least)) / (scale(most) - scale(least)).max(f64::MIN_POSITIVE);
    let highest = points().map(|&(_, y)| y).fold(0.0, f64::max);
    let highest = if highest > 0.0 { highest } else { 1.0 };

    inputs.dedup_by(|next, kept| share(*next) - share(*kept) < LABEL_WIDTH);
    let ticks: Vec<_> = inputs.iter().map(|&x| (share(x), x.to_string())).collect();
    let marks = html! {
        @for (index, Series { name, points }) in series.iter().enumerate() {
            @let corners = points.iter().map(|&(x, y)| format!("{},{} ", across(share(x)), up(y / highest)));
            g class={ "series-" (index % COLOURS) } {
                polyline points=(corners.collect::<String>()) {}
                @for &(x, y) in points {
                    circle cx=(across(share(x))) cy=(up(y / highest)) r="3.5" {
                        title { (printable(name)) " at " (x) ": " (format(y)) }
                    }
                }
            }
        }
    };
    let legend = html! {
        @if series.len() > 1 {
            p {
                @for (index, series) in series.iter().enumerate() {
                    span class={ "series-" (index % COLOURS) } { "● " }
                    code { (printable(series.name)) } " "
                }
            }
        }
    };
    let caption = format!("{caption}{}", if is_logarithmic { " (logarithmic)" } else { "" });
    chart(&caption, &format(highest), &ticks, marks, legend)
}
