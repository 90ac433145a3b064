//! Says why a stack allocates, by holding it against the table of causes.

use super::names::{Globs, spellings};
use super::sources::Sources;
use super::stack::Stack;
use crate::report::Frame;
use crate::report::causes::{CAUSES, Cause, OTHER, Sign};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::LazyLock;
use zeroalloc_harness::protocol::Effect;

/// The calls whose first argument is, or becomes, an error.
const MAKING_ERRORS: [&str; 4] = ["Err", "map_err", "ok_or", "ok_or_else"];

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
                Sign::Within(patterns)
                | Sign::Calls(patterns)
                | Sign::CallsNear(patterns, _)
                | Sign::CallsForError(patterns) => *patterns,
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
    let (called, calling) = (rules_fitting(below_site), rules_fitting(from_site));
    let is_near_site = |words: &[&str]| {
        let Some(site) = from_site.first() else { return false };
        context(site, sources).iter().any(|text| words.iter().any(|word| text.contains(word)))
    };
    let holds = |(index, rule): &(usize, &Rule)| match rule.sign {
        Sign::Within(_) => called.contains(index) || calling.contains(index),
        Sign::Calls(_) => called.contains(index),
        Sign::CallsNear(_, words) => called.contains(index) && is_near_site(words),
        Sign::CallsForError(_) => {
            called.contains(index)
                && from_site.first().is_some_and(|site| makes_error(site, &paths_of(below_site), sources))
        }
        Sign::Device(memory) => stack.effect == Some(Effect::Allocate(*memory)),
        Sign::Kind(kind) => stack.kind == *kind,
    };
    RULES.iter().enumerate().find(holds).map_or(&OTHER, |(_, rule)| rule.cause)
}

/// The indices of the rules whose patterns fit one of these frames.
fn rules_fitting(frames: &[Rc<Frame>]) -> BTreeSet<usize> {
    thread_local! {
        /// The same for each function so far. Stacks share most of theirs.
        static KNOWN: RefCell<HashMap<String, Vec<usize>>> = RefCell::default();
    }
    let fitting = |function: &String| {
        let paths = spellings(function);
        (0..RULES.len()).filter(|&index| RULES[index].functions.matches_any(&paths)).collect()
    };
    KNOWN.with_borrow_mut(|known| {
        let of_frame =
            |frame: &Rc<Frame>| known.entry(frame.function.clone()).or_insert_with_key(fitting).clone();
        frames.iter().flat_map(of_frame).collect()
    })
}

fn paths_of(frames: &[Rc<Frame>]) -> Vec<String> {
    frames.iter().flat_map(|frame| spellings(&frame.function)).collect()
}

/// The frame's line, the type of the `let` that it gives a value, and what its function returns when it succeeds.
fn context(frame: &Frame, sources: &Sources<'_>) -> Vec<String> {
    let line = sources.line(frame, 0).unwrap_or_default();
    // A function on one line has its signature there.
    let code =
        line.split_once('{').filter(|(before, _)| before.contains("fn ")).map_or(&*line, |(_, body)| body);
    // The type of an error on the same line says nothing of this box.
    let without_errors = |code: &str| code.replace("dyn Error", "").replace("dyn std::error::Error", "");
    let outline = sources.outline(frame);
    let declared =
        frame.line.and_then(|line| outline.declared_types.get(&(line as usize))).map_or("", String::as_str);
    vec![without_errors(code), without_errors(declared), sources.return_type(frame).unwrap_or_default()]
}

/// Whether what the frame's line boxes is an error: `?` converts it, or it is written where one goes.
fn makes_error(frame: &Frame, called: &[String], sources: &Sources<'_>) -> bool {
    let is_error_type = |returned: String| returned.starts_with("Box<dyn") && returned.contains("Error");
    called.iter().any(|path| path.ends_with("::from_residual"))
        || sources.callees_around(frame).iter().any(|callee| MAKING_ERRORS.contains(&&**callee))
        || called.iter().any(|path| path == "core::result::Result::map_err")
        || sources.return_type(frame).is_some_and(is_error_type)
}
