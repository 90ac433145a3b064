//! Says why a stack allocates, by holding it against the table of causes.

use super::names::{Globs, spellings};
use super::sources::Sources;
use super::stack::Stack;
use crate::report::Frame;
use crate::report::causes::{CAUSES, Cause, OTHER, Sign};
use std::rc::Rc;
use std::sync::LazyLock;
use zeroalloc_harness::protocol::Effect;

/// How many lines above a site its function's signature is looked for.
const FARTHEST_SIGNATURE: i32 = 40;

/// One sign of a cause, with its patterns compiled.
struct Rule {
    cause: &'static Cause,
    sign: &'static Sign,
    functions: Globs,
}

/// Every sign of every cause, in the table's order.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut rules = Vec::new();
    for cause in CAUSES.iter() {
        for sign in cause.signs {
            let patterns = match sign {
                Sign::Within(patterns) | Sign::Calls(patterns) | Sign::CallsNear(patterns, _) => *patterns,
                Sign::Device(_) | Sign::Kind(_) => &[],
            };
            rules.push(Rule { cause, sign, functions: Globs::new(patterns) });
        }
    }
    rules
});

/// The first cause in the table with a sign that holds.
pub fn classify(stack: &Stack, sources: &Sources<'_>) -> &'static Cause {
    let (below_site, from_site) = stack.frames.split_at(stack.site_frame());
    let (called, calling) = (paths_of(below_site), paths_of(from_site));
    let is_near_site = |words: &[&str]| {
        let Some(site) = from_site.first() else { return false };
        context(site, sources).iter().any(|text| words.iter().any(|word| text.contains(word)))
    };
    let holds = |Rule { sign, functions, .. }: &&Rule| match sign {
        Sign::Within(_) => functions.matches_any(&called) || functions.matches_any(&calling),
        Sign::Calls(_) => functions.matches_any(&called),
        Sign::CallsNear(_, words) => functions.matches_any(&called) && is_near_site(words),
        Sign::Device(memory) => stack.effect == Some(Effect::Allocate(*memory)),
        Sign::Kind(kind) => stack.kind == *kind,
    };
    RULES.iter().find(holds).map_or(&OTHER, |rule| rule.cause)
}

fn paths_of(frames: &[Rc<Frame>]) -> Vec<String> {
    frames.iter().flat_map(|frame| spellings(&frame.function)).collect()
}

/// The frame's line, and the return type of the function around it.
fn context(frame: &Frame, sources: &Sources<'_>) -> Vec<String> {
    let mut context = Vec::from_iter(sources.line(frame, 0));
    let mut upwards = (0..FARTHEST_SIGNATURE).map_while(|back| sources.line(frame, -back));
    if let Some(signature) = upwards.find(|line| line.contains("fn "))
        && let Some((_, return_type)) = signature.split_once("->")
    {
        context.push(return_type.to_owned());
    }
    context
}
