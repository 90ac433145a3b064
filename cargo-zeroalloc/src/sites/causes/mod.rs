//! Says why a stack allocates, from the one table in [`table`].

pub mod obstacles;
mod table;

pub use table::{CAUSES, OTHER};

use super::names::spellings;
use super::stack::{Reader, Stack};
use crate::report::{Frame, Kind};
use std::rc::Rc;
use zeroalloc_harness::wire::{Effect, Memory};

pub struct Cause {
    /// Stable: reports store it.
    pub id: &'static str,
    pub sentence: &'static str,
    pub remedy: &'static str,
    signs: &'static [Sign],
}

/// Evidence for a cause. A pattern is a function path without generics, where `*` matches anything.
enum Sign {
    /// A frame anywhere in the stack.
    Within(&'static [&'static str]),
    /// A frame between the site and the allocator.
    Calls(&'static [&'static str]),
    /// Such a frame, and one of these words in the site's line or its function's signature. Symbols do not say what a `Box` holds.
    CallsNear(&'static [&'static str], &'static [&'static str]),
    Kind(Kind),
    Device(Memory),
}

/// A stored report may name a cause from a later release.
pub fn by_id(id: &str) -> &'static Cause {
    CAUSES.iter().chain(obstacles::ALL).find(|cause| cause.id == id).unwrap_or(&OTHER)
}

/// The first cause in the table with a sign that holds. `site` is the index of the site's frame.
pub(super) fn classify(stack: &Stack, site: usize, reader: &Reader<'_>) -> &'static Cause {
    let names =
        |frames: &[Rc<Frame>]| frames.iter().flat_map(|frame| spellings(&frame.function)).collect::<Vec<_>>();
    let (below, above) = stack.frames.split_at(site.min(stack.frames.len()));
    let (below_names, above_names) = (names(below), names(above));
    let any = |names: &[String], patterns: &[&str]| {
        patterns.iter().any(|pattern| names.iter().any(|name| matches(pattern, name)))
    };
    let holds = |sign: &Sign| match sign {
        Sign::Within(patterns) => any(&below_names, patterns) || any(&above_names, patterns),
        Sign::Calls(patterns) => any(&below_names, patterns),
        Sign::CallsNear(patterns, words) => {
            any(&below_names, patterns)
                && above.first().is_some_and(|frame| {
                    context(frame, reader).iter().any(|line| words.iter().any(|word| line.contains(word)))
                })
        }
        Sign::Device(memory) => stack.effect == Some(Effect::Allocate(*memory)),
        Sign::Kind(kind) => stack.kind == *kind,
    };
    CAUSES.iter().find(|cause| cause.signs.iter().any(holds)).unwrap_or(&OTHER)
}

/// Compiling hundreds of globs for every stack would cost more than the rest of a report.
fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// The frame's line, and the return type of the function around it.
fn context(frame: &Frame, reader: &Reader<'_>) -> Vec<String> {
    const FARTHEST: i32 = 40;
    let signature =
        (0..FARTHEST).map_while(|back| reader.source_line(frame, -back)).find(|line| line.contains("fn "));
    let returned = signature.and_then(|line| line.split_once("->").map(|(_, kind)| kind.to_owned()));
    reader.source_line(frame, 0).into_iter().chain(returned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The table ends its page.
    fn assert_documented<'a>(page: &str, causes: impl Iterator<Item = &'a Cause>) {
        const RULE: &str = "|---|---|---|\n";
        let rows: String = causes
            .map(|cause| format!("| `{}` | {} | {} |\n", cause.id, cause.sentence, cause.remedy))
            .collect();
        crate::testing::assert_page(page, |page| {
            format!("{}{RULE}{rows}", page.rsplit_once(RULE).unwrap().0)
        });
    }

    #[test]
    fn the_documented_tables_are_these() {
        assert_documented("causes.md", CAUSES.iter().chain([&OTHER]));
        assert_documented("prove.md", obstacles::ALL.into_iter());
    }
}
