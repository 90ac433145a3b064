//! Flame graphs of allocation sites, as folded stacks or as an interactive SVG.
//!
//! The SVG takes its width and colours from where it is shown, so one page can hold many.

mod label;

use crate::report::{Code, Frame, Site};
use crate::support::text::{counted, printable, size};
use maud::{Markup, PreEscaped, html};
use std::collections::BTreeMap;

pub const STYLE: &str = include_str!("flame.css");
pub const SCRIPT: &str = include_str!("flame.js");

const ROW: usize = 20;
const HEADER: usize = 28;
/// The most frames of one stack that are drawn. Recursion can go deeper than is of any use to look at.
const DEEPEST: usize = 300;

/// What the width of a frame stands for.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Weight {
    /// The number of allocations
    #[default]
    Count,
    /// The bytes that they asked for
    Bytes,
}

impl Weight {
    fn of(self, site: &Site) -> u64 {
        match self {
            Self::Count => site.allocs,
            Self::Bytes => site.bytes,
        }
    }

    fn describe(self, amount: u64) -> String {
        match self {
            Self::Count => counted(amount, "allocation"),
            Self::Bytes => size(amount),
        }
    }
}

/// A site's frames, from the entry in to the library call. The standard library's are shown if `verbose`.
fn path(site: &Site, verbose: bool) -> Vec<(&str, Code)> {
    let shown = |(index, frame): &(usize, &Frame)| verbose || *index <= site.frame || frame.code != Code::Std;
    let frames = site.stack.iter().enumerate().skip(site.frame.saturating_sub(1)).take(DEEPEST).filter(shown);
    let mut path: Vec<_> = frames.map(|(_, frame)| (frame.function.as_str(), frame.code)).collect();
    path.reverse();
    if path.is_empty() {
        path.push((&site.function, Code::Native));
    }
    path
}

/// One line for each stack, as `flamegraph.pl`, inferno and speedscope read them.
pub fn folded(sites: &[&Site], weight: Weight, verbose: bool) -> String {
    let mut stacks = BTreeMap::<String, u64>::new();
    for site in sites {
        let names: Vec<_> =
            path(site, verbose).iter().map(|(name, _)| printable(name).replace(';', ":")).collect();
        let total = stacks.entry(names.join(";")).or_default();
        *total = total.saturating_add(weight.of(site));
    }
    stacks.iter().map(|(stack, total)| format!("{stack} {total}\n")).collect()
}

#[derive(Default)]
struct Node<'a> {
    amount: u64,
    code: Code,
    children: BTreeMap<&'a str, Node<'a>>,
}

/// A node in its place. `start` and `amount` are in the graph's unit.
struct Bar<'a> {
    name: &'a str,
    code: Code,
    depth: usize,
    start: u64,
    amount: u64,
}

impl<'a> Bar<'a> {
    fn name_and_path(&self) -> (&'a str, Option<&'a str>) {
        // The root has the entry's name, which is no path.
        if self.depth == 0 { (self.name, None) } else { label::name_and_path(self.name) }
    }
}

fn lay_out<'a>(name: &'a str, node: &Node<'a>, depth: usize, mut start: u64, bars: &mut Vec<Bar<'a>>) {
    bars.push(Bar { name, code: node.code, depth, start, amount: node.amount });
    for (name, child) in &node.children {
        lay_out(name, child, depth + 1, start, bars);
        start = start.saturating_add(child.amount);
    }
}

/// A graph as an element, with `extra` inside it. It needs [`STYLE`] and [`SCRIPT`] in the same document.
pub fn graph(name: &str, sites: &[&Site], weight: Weight, verbose: bool, extra: Markup) -> Markup {
    let mut root = Node { code: Code::Entry, ..Node::default() };
    for site in sites.iter().filter(|site| weight.of(site) > 0) {
        let mut node = &mut root;
        node.amount = node.amount.saturating_add(weight.of(site));
        for (name, code) in path(site, verbose) {
            node = node.children.entry(name).or_insert_with(|| Node { code, ..Node::default() });
            node.amount = node.amount.saturating_add(weight.of(site));
        }
    }
    let mut bars = Vec::new();
    lay_out(name, &root, 0, 0, &mut bars);
    let rows = bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(1);
    let percent = |amount: u64| 100.0 * amount as f64 / root.amount.max(1) as f64;
    html! {
        svg.flame xmlns="http://www.w3.org/2000/svg" width="100%" height=(HEADER + rows * ROW) {
            rect.backdrop width="100%" height="100%" {}
            text.caption x="6" y="18" { (weight.describe(root.amount)) " · click a frame to zoom" }
            text.search x="99.5%" y="18" text-anchor="end" { "Search" }
            @for bar in &bars {
                @let left = format!("{:.4}", percent(bar.start));
                @let width = format!("{:.4}", percent(bar.amount));
                @let share = format!("{:.1}%", percent(bar.amount));
                @let (name, path) = bar.name_and_path();
                @let top = HEADER + (rows - 1 - bar.depth) * ROW;
                svg.frame.(class_of(bar.code)) x={ (left) "%" } y=(top) width={ (width) "%" } height=(ROW - 1)
                    data-left=(left) data-width=(width) data-depth=(bar.depth)
                    data-name=(printable(bar.name)) {
                    title { (printable(bar.name)) ": " (weight.describe(bar.amount)) " (" (share) ")" }
                    rect width="100%" height="100%" {}
                    text x="4" y="14" {
                        (printable(name))
                        @if let Some(path) = path { tspan.path { " in " (printable(path)) } }
                    }
                }
            }
            (extra)
        }
    }
}

/// A graph as a file of its own.
pub fn document(name: &str, sites: &[&Site], weight: Weight, verbose: bool) -> String {
    let assets = html! {
        style { (PreEscaped(STYLE)) }
        script { (PreEscaped(format!("<![CDATA[{SCRIPT}]]>"))) }
    };
    graph(name, sites, weight, verbose, assets).into_string() + "\n"
}

fn class_of(code: Code) -> &'static str {
    match code {
        Code::Entry => "entry",
        Code::Own => "own",
        Code::Dependency => "dependency",
        Code::Std => "std",
        Code::Native => "native",
    }
}
