//! Advice on a buffer of the user's own, from what became of it.

use super::{Advice, Evidence, short_name};
use crate::sites::names::last_segment;
use crate::support::text::{counted, size};

/// The most bytes that are sensible on the stack.
const SMALL: u64 = 4096;
/// The causes that make a whole new buffer at once.
const MAKING: [&str; 5] = ["with-capacity", "collect", "clone", "format", "string-method"];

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

pub fn returned(evidence: &Evidence<'_>) -> Option<Advice> {
    if evidence.site.escapes != Some(true) || !(evidence.has_cause(&MAKING) || evidence.is_growth()) {
        return None;
    }
    if is_stored(evidence) || !can_own_memory(&evidence.sources.return_type(evidence.frame)?) {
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
    Advice::help(format!("`{}` returns this memory. {way}.", short_name(&evidence.frame.function)))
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

/// Whether a return type, as it is written, is more than numbers, borrows and their wrappers.
fn can_own_memory(returned: &str) -> bool {
    let mut names = returned.split(|character: char| !character.is_alphanumeric() && character != '&');
    names.any(|name| {
        name.starts_with(char::is_uppercase) && !["Option", "Result", "Poll"].contains(&name)
            || name == "impl"
    })
}

/// A buffer that never leaves its function, and is small and of one size.
pub fn scratch(evidence: &Evidence<'_>) -> Option<Advice> {
    let site = evidence.site;
    let is_small_and_fixed = site.largest <= SMALL && site.smallest == site.largest && site.allocs > 1;
    let makes_it =
        |name: String| ["from_elem", "with_capacity"].contains(&&*name) || name.starts_with("box_new");
    let is_made_here = site.library_call().is_some_and(|call| makes_it(last_segment(&call.function)));
    if !is_made_here
        || !evidence.has_cause(&["with-capacity"])
        || site.escapes != Some(false)
        || !is_small_and_fixed
    {
        return None;
    }
    Advice::help(format!(
        "{} If it never needs more than {}, a stack array will do.",
        site.help,
        counted(site.largest, "byte")
    ))
}
