//! Advice on a buffer of the user's own, from what became of it.

use super::fate::returns_memory;
use super::{Advice, Evidence, short_name};
use crate::report::Frame;
use crate::sites::names::last_segment;
use crate::support::text::{counted, size};

/// The most bytes that are sensible on the stack.
const SMALL: u64 = 4096;
/// The causes that make a whole new buffer at once.
const MAKING: [&str; 5] = ["with-capacity", "collect", "clone", "format", "string-method"];
/// The standard traits whose method returns a new value.
const BUILDING_TRAITS: [&str; 10] =
    ["FromIterator", "From", "TryFrom", "FromStr", "Default", "Add", "Sub", "Mul", "Div", "Neg"];

pub fn shrunk(evidence: &Evidence<'_>) -> Option<Advice> {
    let (site, history) = (evidence.site, evidence.history?);
    let shrink = crate::report::causes::by_id("shrink");
    (history.shrinks == site.allocs).then(|| Advice {
        reason: Some(format!(
            "A buffer is shrunk from {} to {}, which reallocates it.",
            size(history.shrunk_from),
            size(site.smallest)
        )),
        help: shrink.remedy.to_owned(),
    })
}

/// Each call makes a new buffer, and frees an earlier call's.
pub fn replaced(evidence: &Evidence<'_>) -> Option<Advice> {
    if !evidence.has_cause(&MAKING) || 2 * evidence.history?.freed_by_later_call <= evidence.site.allocs {
        return None;
    }
    let way = match &*evidence.site.cause {
        "clone" => "`clone_from`, or `clear()` and `extend_from_slice`",
        "format" | "string-method" => "`clear()` and `write!`",
        _ => "`clear()`, and then `extend` or `resize`",
    };
    Advice::help(format!("A later call replaces this buffer. Refill the old one instead, with {way}."))
}

fn is_returned(evidence: &Evidence<'_>) -> bool {
    evidence.site.escapes == Some(true)
        && (evidence.has_cause(&MAKING) || evidence.is_growth())
        && !is_stored(evidence)
        && !evidence.is_lent()
        && returns_memory(evidence.frame, evidence.sources)
}

/// A standard trait fixes the signature of the function that returns the memory, so its caller has to change.
pub fn built_for_caller(evidence: &Evidence<'_>) -> Option<Advice> {
    let outline = evidence.sources.outline(evidence.frame);
    let name = outline.function_at(evidence.frame.line?)?.implemented_trait.as_deref()?;
    if !BUILDING_TRAITS.contains(&name) || !is_returned(evidence) {
        return None;
    }
    let frees_it = |caller: &&Frame| {
        evidence.site.freed_at.as_ref().is_some_and(|free| free.function == caller.function)
    };
    let callers = &evidence.site.stack[evidence.site.frame + 1..];
    let user = callers.iter().find(frees_it).filter(|_| evidence.is_temporary());
    let way = match (user.and_then(|user| Some((short_name(&user.function), user.place()?))), name) {
        (Some((user, place)), "FromIterator") => format!(
            "`{user}` has it collected at {place}, and drops it again. Consume the iterator there, or else keep \
             one value and refill it"
        ),
        (Some((user, place)), _) => format!(
            "`{user}` has it made at {place}, and drops it again. Keep one value there, and change it in place"
        ),
        (None, _) => {
            "Have the caller make it outside the hot path, or keep one value and change that in place"
                .to_owned()
        }
    };
    Advice::help(format!("`{name}` has to return a new value. {way}."))
}

pub fn returned(evidence: &Evidence<'_>) -> Option<Advice> {
    if !is_returned(evidence) {
        return None;
    }
    let way = match &*evidence.site.cause {
        "clone" => "Return a borrow or a `Cow`, or fill a buffer that the caller keeps and passes in",
        "collect" => "Return the iterator, or fill a buffer that the caller keeps and passes in",
        "format" | "string-growth" | "string-method" => {
            "Write into a `&mut String` that the caller keeps and passes in"
        }
        _ => "Have it fill a buffer that the caller keeps and passes in, or keep the result and reuse it",
    };
    let otherwise = if is_small_and_fixed(evidence) {
        " It is small, so an array can take its place if its length is a constant, or else a `SmallVec`."
    } else if evidence.is_growth() {
        " Where the signature must stay, reserve its final size, so that it allocates once."
    } else {
        ""
    };
    Advice::help(format!("`{}` returns this memory. {way}.{otherwise}", short_name(&evidence.frame.function)))
}

/// Whether the site's line puts the memory in a field or a collection of its `self`.
fn is_stored(evidence: &Evidence<'_>) -> bool {
    let line = evidence.site.source.as_deref().unwrap_or_default().trim_start();
    let is_added = evidence
        .sources
        .callees_around(evidence.frame)
        .iter()
        .any(|callee| ["push", "push_back", "insert"].contains(&&**callee));
    line.starts_with("self.") && (is_added || line.contains(" = "))
        || evidence.is_growth() && evidence.receiver().is_some_and(|receiver| receiver.starts_with("self."))
}

/// Whether the site makes a whole buffer, which is small and always of one size.
fn is_small_and_fixed(evidence: &Evidence<'_>) -> bool {
    let site = evidence.site;
    let makes_it =
        |name: String| ["from_elem", "with_capacity"].contains(&&*name) || name.starts_with("box_new");
    evidence.has_cause(&["with-capacity"])
        && site.library_call().is_some_and(|call| makes_it(last_segment(&call.function)))
        && site.largest <= SMALL
        && site.smallest == site.largest
        && site.allocs > 1
        && !evidence.is_resized
}

/// A small buffer that never leaves its function.
pub fn scratch(evidence: &Evidence<'_>) -> Option<Advice> {
    let site = evidence.site;
    Advice::help(format!(
        "{} If it never needs more than {}, a stack array will do, and if it seldom does, a `SmallVec`.",
        site.help,
        counted(site.largest, "byte")
    ))
    .filter(|_| is_small_and_fixed(evidence) && site.escapes == Some(false))
}
