//! The ways that lead to a block's line: its callers, and its whole stacks.

use super::{block, figures};
use crate::report::{Code, Frame, Site};
use crate::support::text::counted;

/// Without `explain`, a block names this many callers.
const MOST_CALLERS: usize = 5;

/// The callers of a line that has several.
pub struct Callers {
    pub heading: String,
    /// Each caller's place and share, the largest first.
    pub lines: Vec<String>,
}

/// A frame without its column, because two calls on one line are one caller to a reader.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Caller<'a> {
    function: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
}

impl<'a> Caller<'a> {
    fn of(frame: &'a Frame) -> Self {
        Self { function: &frame.function, file: frame.file.as_deref(), line: frame.line }
    }
}

/// The frames outside the site's own, without the standard library's. A line that runs its own closure is no
/// caller of itself.
fn outer_frames(site: &Site) -> impl Iterator<Item = &Frame> {
    let runs_site = |frame: &&Frame| {
        let is_own_closure =
            site.function.strip_prefix(&frame.function).is_some_and(|rest| rest.starts_with("::{"));
        is_own_closure && (&frame.file, frame.line) == (&site.file, site.line)
    };
    let outer = site.stack.iter().skip(site.frame.saturating_add(1));
    outer.filter(|frame| frame.code != Code::Std).skip_while(runs_site)
}

impl Callers {
    /// The frames at which the sites' stacks part, if they do.
    pub fn of(sites: &[&Site], shows_all: bool) -> Option<Self> {
        let common_with_first = |site: &&Site| {
            let pairs = outer_frames(sites[0]).zip(outer_frames(site));
            pairs.take_while(|(first, other)| Caller::of(first) == Caller::of(other)).count()
        };
        let depth = sites.iter().map(common_with_first).min()?;
        let groups =
            block::grouped(sites.iter().copied(), |site| outer_frames(site).nth(depth).map(Caller::of));
        if groups.len() < 2 {
            return None;
        }
        let last_common = outer_frames(sites[0]).take(depth).last();
        let through = last_common.map(|frame| format!(" through `{}`", frame.function)).unwrap_or_default();
        let line = |group: &Vec<&Site>| {
            let caller = match outer_frames(group[0]).nth(depth) {
                Some(frame) => format!("`{}`{}", frame.function, at_place(frame)),
                None => "an unknown caller".to_owned(),
            };
            format!("{caller}: {}", figures::share(group, sites))
        };
        // A count of the rest takes a line too, so it never stands for one caller.
        let named = if shows_all || groups.len() <= MOST_CALLERS + 1 { groups.len() } else { MOST_CALLERS };
        let (named, rest) = groups.split_at(named);
        let mut lines = Vec::from_iter(named.iter().map(line));
        if !rest.is_empty() {
            lines.push(format!("{} more: {}", rest.len(), figures::share(&rest.concat(), sites)));
        }
        Some(Self { heading: format!("called{through} from {} places", groups.len()), lines })
    }
}

fn at_place(frame: &Frame) -> String {
    frame.place().map(|place| format!(" at {place}")).unwrap_or_default()
}

pub struct Stack {
    /// What follows the word "stack" in its heading.
    pub qualifier: String,
    pub lines: Vec<String>,
}

/// The stacks of these sites that read differently, the largest first.
pub fn stacks(sites: &[&Site], verbose: bool) -> Vec<Stack> {
    let with_stack = sites.iter().copied().filter(|site| !site.stack.is_empty());
    let groups = block::grouped(with_stack, |site| call_chain(site, verbose));
    let stack = |group: &Vec<&Site>| {
        // The sites of a proof have no figures.
        let has_share = groups.len() > 1 && block::events(group) > 0;
        let share = if has_share { format!(" of {}", figures::share(group, sites)) } else { String::new() };
        Stack { qualifier: format!("{share}, innermost first"), lines: call_chain(group[0], verbose) }
    };
    groups.iter().map(stack).collect()
}

/// A stack's lines, from the library call out to the entry. Repeats are folded, and so is the standard
/// library unless `verbose`.
fn call_chain(site: &Site, verbose: bool) -> Vec<String> {
    let first = if verbose { 0 } else { site.frame.saturating_sub(1) };
    let is_noise =
        |(index, frame): &(usize, &Frame)| !verbose && frame.code == Code::Std && *index > site.frame;
    let frames: Vec<_> = site.stack.iter().enumerate().skip(first).collect();
    let line = |run: &[(usize, &Frame)]| {
        if is_noise(&run[0]) {
            return format!("... {} in the standard library", counted(run.len() as u64, "frame"));
        }
        let frame = run[0].1;
        let repeats = if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() };
        format!("{}{}{repeats}", frame.function, at_place(frame))
    };
    frames.chunk_by(|a, b| is_noise(a) && is_noise(b) || a.1 == b.1).map(line).collect()
}
