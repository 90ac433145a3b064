//! Says why a stack allocates, by holding it against the table of causes.

use super::names::spellings;
use super::stack::{Reader, Stack};
use crate::report::Frame;
use crate::report::causes::{CAUSES, Cause, OTHER, Sign};
use std::rc::Rc;
use zeroalloc_harness::protocol::Effect;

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
