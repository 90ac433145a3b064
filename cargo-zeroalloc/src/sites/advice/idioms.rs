//! Ways of writing that allocate without need, and that the source or the stack shows.

use super::dependency::makes_formatter;
use super::{Advice, Evidence, outer_function, short_name};
use crate::report::{Code, Frame};
use crate::sites::names::last_segment;
use crate::support::tokens::is_in_name;

/// Each method that takes a value which it may not need, and what to write in its place.
const EAGER: [(&str, &str); 11] = [
    ("ok_or", "ok_or_else(|| …)"),
    ("unwrap_or", "unwrap_or_else(|| …)"),
    ("map_or", "map_or_else(|| …, …)"),
    ("or", "or_else(|| …)"),
    ("or_insert", "or_insert_with(|| …)"),
    ("get_or_insert", "get_or_insert_with(|| …)"),
    ("then_some", "then(|| …)"),
    ("expect", "unwrap_or_else(|…| panic!(…))"),
    ("expect_err", "err().unwrap_or_else(|| panic!(…))"),
    ("context", "with_context(|| …)"),
    ("wrap_err", "wrap_err_with(|| …)"),
];
/// How many of the user's frames, from the site outwards, may hold such an argument.
const NEAREST_FRAMES: usize = 3;

const LOOKING_UP: [&str; 8] =
    ["get", "get_mut", "contains", "contains_key", "remove", "starts_with", "ends_with", "binary_search"];
const APPENDING: [&str; 6] =
    ["push_str", "write_all", "write_str", "write", "extend_from_slice", "copy_from_slice"];

pub fn eager_argument(evidence: &Evidence<'_>) -> Option<Advice> {
    // A value that outlives its call was needed.
    if evidence.site.allocs > 0 && !evidence.is_temporary() {
        return None;
    }
    let written = evidence.site.stack.iter().filter(|frame| matches!(frame.code, Code::Own | Code::Entry));
    // A helper's own scratch memory is no part of the value that it returns.
    let nearest = if evidence.site.escapes == Some(false) { 1 } else { NEAREST_FRAMES };
    written.take(nearest).find_map(|frame| {
        let callees = evidence.library_callees_around(frame);
        let (eager, lazy) =
            callees.iter().find_map(|callee| EAGER.iter().find(|(eager, _)| eager == callee))?;
        let elsewhere = frame.place().filter(|_| frame != evidence.frame).map(|place| format!(" at {place}"));
        Advice::new(
            format!(
                "The argument of `{eager}`{} is built whether or not it is needed.",
                elsewhere.unwrap_or_default()
            ),
            format!("Write `{lazy}`, which builds it only in the calls that need it. Those still allocate."),
        )
    })
}

/// The `clone_from` that `Clone` provides makes a whole clone, and `#[derive(Clone)]` keeps it.
pub fn default_clone_from(evidence: &Evidence<'_>) -> Option<Advice> {
    let is_provided = |frame: &Frame| {
        last_segment(&frame.function) == "clone_from"
            && frame.file.as_ref().is_some_and(|file| file.ends_with("core/src/clone.rs"))
    };
    let stack = &evidence.site.stack;
    let clone = &stack[stack.iter().position(is_provided)?.checked_sub(1)?];
    let name = short_name(&clone.function);
    let name = name.strip_suffix("::clone").filter(|&name| name != "Clone");
    let name = name.map_or_else(|| "this type".to_owned(), |name| format!("`{name}`"));
    let help = match clone.code {
        Code::Own => format!("Implement `Clone` for {name} by hand, with a `clone_from` that calls each field's."),
        Code::Std => "Call `clone_from` on each of its parts.".to_owned(),
        _ => "Clear the old value and refill it, or copy its parts one by one. A later release of its crate may \
              have a `clone_from` that reuses memory."
            .to_owned(),
    };
    Advice::new(format!("The `clone_from` of {name} only clones and assigns, as a derived one does."), help)
}

/// A `clone_from` of the standard library's that could not reuse what was there.
pub fn unfit_clone_from(evidence: &Evidence<'_>) -> Option<Advice> {
    let is_clone_from =
        evidence.site.library_call().is_some_and(|call| last_segment(&call.function) == "clone_from");
    let reason =
        "`clone_from` finds no room in the old value. A boxed slice has none unless the lengths are equal.";
    Advice::new(reason, "Copy into a `Vec` or a `String` that has the largest size reserved.")
        .filter(|_| is_clone_from && evidence.has_cause(&["clone"]))
}

pub fn split_off(evidence: &Evidence<'_>) -> Option<Advice> {
    let call = evidence.site.library_call().filter(|call| call.code == Code::Std)?;
    Advice::new(
        "`split_off` moves one part to a new buffer.",
        "Read that part where it is and then `truncate`, or `drain` it into a buffer that you keep.",
    )
    .filter(|_| last_segment(&call.function) == "split_off" && evidence.has_cause(&["with-capacity"]))
}

/// A lazy value that does not outlive the call that fills it.
pub fn fresh_lazy_value(evidence: &Evidence<'_>) -> Option<Advice> {
    let is_fresh =
        evidence.has_cause(&["lazy-init"]) && evidence.history?.calls > 1 && evidence.is_temporary();
    Advice::help(
        "This one is freed in the call that fills it. Keep the cell in your state, or in a `static`.",
    )
    .filter(|_| is_fresh)
}

/// A site in a derived `clone` is on a field's line, and the line to change is the one that calls it.
pub fn derived_clone(evidence: &Evidence<'_>) -> Option<Advice> {
    let is_clone = |frame: &Frame| frame.function.ends_with("Clone>::clone");
    let is_derived = is_clone(evidence.frame) && evidence.sources.return_type(evidence.frame).is_none();
    let mut callers = evidence.site.stack[evidence.site.frame..].iter();
    let caller = callers.find(|frame| is_derived && frame.code == Code::Own && !is_clone(frame))?;
    Advice::new(
        format!("A derived `Clone` copies this field to the heap, for the clone at {}.", caller.place()?),
        if evidence.history.is_some_and(|history| 2 * history.freed_by_later_call > evidence.site.allocs) {
            "It replaces an earlier copy. Call `clone_from` there, and implement that by hand to call each field's."
        } else {
            "Borrow or move the value there. If both copies are needed, share the field through an `Arc`."
        },
    )
}

fn formats(frame: &Frame) -> bool {
    ["Display>::fmt", "Debug>::fmt"].iter().any(|end| outer_function(&frame.function).ends_with(end))
}

/// A `fmt` that only writes to its `Formatter`, behind which a `String` grows.
pub fn callers_text(evidence: &Evidence<'_>) -> Option<Advice> {
    let is_write = |frame: &Frame| frame.function.contains("String as core::fmt::Write>::write_");
    let below = evidence.below();
    if !formats(evidence.frame) || !below.iter().any(is_write) || below.iter().any(makes_formatter) {
        return None;
    }
    let outline = evidence.sources.outline(evidence.frame);
    let inputs = &outline.function_at(evidence.frame.line?)?.inputs;
    let is_parameter = |name: String| inputs.split(|letter| !is_in_name(letter)).any(|word| word == name);
    Advice::new(
        "The `String` behind the formatter grows. It is the caller's, as that of `to_string` or `format!` is.",
        "This function needs no change. Have its caller `write!` to a `String` that it keeps, with room reserved.",
    )
    .filter(|_| evidence.receiver().is_none_or(is_parameter))
}

pub fn text_in_formatter(evidence: &Evidence<'_>) -> Option<Advice> {
    Advice::help("Write the parts straight into the formatter, with `write!`, and build no `String` for it.")
        .filter(|_| evidence.has_cause(&["format"]) && formats(evidence.frame))
}

pub fn thread_local_destructor(evidence: &Evidence<'_>) -> Option<Advice> {
    let registers =
        |frame: &Frame| ["thread_atexit", "destructors::"].iter().any(|part| frame.function.contains(part));
    if !evidence.has_cause(&["thread-local"]) || !evidence.below().iter().any(registers) {
        return None;
    }
    let reason =
        "A thread-local's destructor is registered, once on each thread, even if it starts as a constant.";
    Advice::new(reason, &evidence.site.help)
}

/// A new string or vector that is only read.
pub fn needless_copy(evidence: &Evidence<'_>) -> Option<Advice> {
    if !evidence.has_cause(&["format", "clone", "string-method"]) {
        return None;
    }
    let is_copy = evidence.has_cause(&["clone"]) || copies_string(evidence.below());
    let is_unkept = evidence.is_temporary() || evidence.site.allocs == 0;
    match evidence.library_callees_around(evidence.frame).first().map(String::as_str) {
        Some("entry") if is_copy && is_unkept => Advice::new(
            "A key is copied for `entry`, even where the map has it already.",
            "Look it up with `get_mut`, which takes a borrowed key, and copy it only to insert it.",
        ),
        Some(callee) if is_copy && is_unkept && LOOKING_UP.contains(&callee) => Advice::new(
            format!("A copy is made only for `{callee}` to read."),
            format!("Give `{callee}` the borrowed value itself."),
        ),
        Some(callee) if is_unkept && APPENDING.contains(&callee) => Advice::new(
            format!("A new buffer is made only for `{callee}` to copy."),
            "Write into the destination directly, with `write!` or from the borrowed value.",
        ),
        _ if is_copy && evidence.has_cause(&["format"]) => Advice::new(
            "A string is copied to the heap.",
            "Keep it borrowed, as a `&str` or a `Cow<str>`, or copy it into a `String` that you `clear()` and reuse.",
        ),
        _ => None,
    }
}

/// Whether the frames are those of `to_string` on what is a string already.
fn copies_string(frames: &[Frame]) -> bool {
    const OF_STRINGS: [&str; 4] = ["<&", "<T ", "<str ", "<alloc::string::String "];
    let names = || frames.iter().map(|frame| frame.function.as_str());
    // Each type that is turned into text has a frame of one of these two.
    let mut converted = names().filter(|name| name.ends_with("::fmt") || name.ends_with("::spec_to_string"));
    names().any(|name| name.ends_with("::to_string"))
        && !names()
            .any(|name| name.contains("fmt::float") || name.contains("fmt::num") || name.contains("pad_"))
        && converted.all(|name| OF_STRINGS.iter().any(|start| name.starts_with(start)))
}
