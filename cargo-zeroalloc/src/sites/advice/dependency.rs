//! Advice on memory that a dependency takes. The user cannot edit that code, so this is about how to call it.

use super::{Advice, Evidence, outer_function, short_name};
use crate::report::{Code, Frame, causes};
use crate::sites::names::{last_segment, plain_spellings};
use crate::sites::outline::{Definition, Outline};

/// The causes whose remedies are for a caller already.
const OF_CALLERS: [&str; 3] = ["backtrace", "boxed-error", "spawn"];
/// So are these, where the channel is the caller's own and not one that the dependency keeps to itself.
const OF_CHANNELS: [&str; 3] = ["channel", "channel-block", "channel-fill"];
/// Methods that copy or build a whole value, so that not to call them is the remedy.
const COPYING: [&str; 4] = ["clone", "from_iter", "to_owned", "to_vec"];
/// Parts of the signature of a function that can write to the caller's buffer.
const OUTPUTS: [&str; 5] = ["&mut [", "&mut Vec", "&mut String", "Write", "BufMut"];
const MOST_VARIANTS: usize = 2;

/// The function of a dependency that the user's code called.
struct Called<'a> {
    crate_name: String,
    /// Without generics, as `allow` takes it.
    path: String,
    name: String,
    frame: &'a Frame,
}

impl<'a> Called<'a> {
    fn in_stack(stack: &'a [Frame]) -> Option<Self> {
        let written = stack.iter().position(|frame| matches!(frame.code, Code::Own | Code::Entry));
        let below = outside_formatter(&stack[..written.unwrap_or(stack.len())]);
        let frame = below.iter().rfind(|frame| frame.code == Code::Dependency)?;
        let is_of_crate = |path: &String| {
            let root = path.split_once("::").map(|(root, _)| root);
            root.is_some_and(|root| {
                root.starts_with(char::is_lowercase) && !["alloc", "core", "std"].contains(&root)
            })
        };
        let path = plain_spellings(outer_function(&frame.function)).into_iter().find(is_of_crate)?;
        Some(Self { crate_name: path.split("::").next()?.to_owned(), name: short_name(&path), path, frame })
    }
}

/// Whether the function puts a new `Formatter` in front of a buffer.
pub fn makes_formatter(frame: &Frame) -> bool {
    let name = &frame.function;
    name.contains("alloc::fmt::format")
        || name.ends_with("to_string")
        || name.ends_with("write_fmt") && !name.contains("Formatter")
}

/// The frames that may own the buffer. Code that writes to a `Formatter` fills the buffer of whoever made that.
fn outside_formatter(frames: &[Frame]) -> &[Frame] {
    let is_formatting = |frame: &Frame| {
        ["Formatter", "core::fmt::write", "core::fmt::num"].iter().any(|part| frame.function.contains(part))
    };
    let innermost = frames.iter().take_while(|frame| frame.code != Code::Dependency);
    // `Formatter::pad` ends in a jump, and so has no frame.
    let is_padding = matches!(frames.get(innermost.clone().count().saturating_sub(1)..), Some([write, fmt, ..])
        if write.function.ends_with("::write_str") && fmt.function.ends_with("::fmt"));
    if !(is_padding || innermost.clone().any(is_formatting)) || innermost.clone().any(makes_formatter) {
        return frames;
    }
    &frames[frames
        .iter()
        .position(|frame| frame.code == Code::Std && makes_formatter(frame))
        .unwrap_or(frames.len())..]
}

/// A buffer that the standard library makes for itself, as it does for the system's paths and variables.
pub fn inside_std(evidence: &Evidence<'_>) -> Option<Advice> {
    const MODULES: [&str; 4] = ["std::env::", "std::fs::", "std::net::", "std::process::"];
    let called = plain_spellings(&evidence.site.library_call()?.function).swap_remove(0);
    let is_buffer =
        evidence.is_growth() || evidence.has_cause(&["with-capacity", "shrink", "clone", "collect"]);
    let fills_callers = last_segment(&called).starts_with("read_to");
    let reason = format!("The standard library allocates inside `{called}`.");
    Advice::new(reason, "Call it outside the hot path, and keep the result.")
        .filter(|_| is_buffer && !fills_callers && MODULES.iter().any(|module| called.starts_with(module)))
}

pub fn inside_dependency(evidence: &Evidence<'_>) -> Option<Advice> {
    let called = Called::in_stack(&evidence.site.stack)?;
    let Called { crate_name, path, name, .. } = &called;
    if path.ends_with("::fmt") && evidence.has_cause(&["format"]) && fills_callers_string(evidence) {
        return None;
    }
    if path.starts_with("futures_channel::mpsc::") && path.contains("send") {
        return Advice::new(
            format!("`{crate_name}` boxes each message inside `{name}`, even in a bounded channel."),
            "Use a channel that takes its memory up front, such as `sync_channel` or a ring buffer.",
        );
    }
    let cause = causes::by_id(&evidence.site.cause);
    if evidence.has_cause(&OF_CALLERS) || evidence.has_cause(&OF_CHANNELS) && uses_channel(name) {
        return Advice::new(
            format!("{} `{crate_name}` does that inside `{name}`.", cause.sentence),
            cause.remedy,
        );
    }
    let allow = format!("`allow = [\"{path}\"]` accepts it.");
    let (deed, remedy) = match cause.id {
        "shrink" => (
            "shrinks a buffer to fit",
            "Keep the value as it is, or give it one whose capacity is exactly its length.".to_owned(),
        ),
        "lazy-init" => ("sets up a lazy value", format!("Call `{name}` once at start-up.")),
        "thread-local" => (
            "sets up a thread-local, once on each thread,",
            format!("Call `{name}` once on this very thread, before the hot path starts there."),
        ),
        _ => ("allocates", for_caller(evidence, &called)),
    };
    Advice::new(format!("`{crate_name}` {deed} inside `{name}`."), format!("{remedy} Otherwise {allow}"))
}

/// Whether a function, by its short name, is one through which a caller makes or uses a channel or a queue.
fn uses_channel(name: &str) -> bool {
    match name.split_once("::") {
        Some((owner, _)) => {
            ["Sender", "Receiver", "Permit", "Queue", "Select"].iter().any(|end| owner.ends_with(end))
        }
        None => ["channel", "bounded"].iter().any(|part| name.contains(part)),
    }
}

/// Whether a dependency's `fmt` writes to the `String` of the user's `to_string` or `format!`, and to none of its own.
fn fills_callers_string(evidence: &Evidence<'_>) -> bool {
    let below = evidence.below();
    let inside = &below[..below.iter().rposition(|frame| frame.code == Code::Dependency).unwrap_or(0)];
    inside.iter().any(|frame| frame.function.contains("String as core::fmt::Write>::write_"))
        && !inside.iter().any(makes_formatter)
        && evidence.free.is_some_and(|free| free.frames.iter().all(|frame| frame.code != Code::Dependency))
}

fn for_caller(evidence: &Evidence<'_>, called: &Called<'_>) -> String {
    let (name, method) = (&called.name, last_segment(&called.frame.function));
    if COPYING.contains(&&*method) {
        return "Borrow or share the value in place of making a new one, or keep one and refill it."
            .to_owned();
    }
    let outline = evidence.sources.outline(called.frame);
    let definition = called.frame.line.and_then(|line| outline.function_at(line));
    let is_kept = !evidence.is_temporary() && evidence.site.escapes.is_none();
    if let Some(definition) = definition {
        if takes_output(definition) {
            if evidence.is_growth() {
                let way = if is_kept {
                    "reserve its largest size up front"
                } else {
                    "keep it, and `clear()` it between uses"
                };
                return format!("If the buffer is the one that you pass in, {way}.");
            }
        } else if let variants @ [_, ..] = &variants(&outline, definition)[..] {
            return format!("Call `{}` instead, with a buffer that you keep.", variants.join("` or `"));
        }
        if let Some(advice) = for_container(&outline, definition, is_kept) {
            return advice;
        }
    }
    match evidence.history {
        _ if ["new", "default", "with_capacity"].contains(&&*method) => {
            "Create the value once, and keep it.".to_owned()
        }
        Some(history) if history.has_stopped => format!(
            "It stopped after call {}, so warm it up: make such calls at start-up, and raise `warmup` by as many.",
            history.last_call
        ),
        None if evidence.site.allocs > 0 => format!("Warm it up: call `{name}` at start-up."),
        _ => format!(
            "Look for a variant of `{name}` that reuses a buffer, or for a way to give it room up front. If its \
             result can be kept, call it outside the hot path."
        ),
    }
}

fn takes_output(function: &Definition) -> bool {
    OUTPUTS.iter().any(|part| function.inputs.contains(part))
}

/// The public functions beside this one that seem to do its work in the caller's buffer.
fn variants(outline: &Outline, called: &Definition) -> Vec<String> {
    let makes_text_or_bytes =
        ["fmt", "to_string", "to_vec", "to_bytes"].iter().any(|start| called.name.starts_with(start));
    let is_named_alike = |name: &str| {
        let writes =
            ["write_to", "to_writer", "to_slice", "write_into"].iter().any(|start| name.starts_with(start));
        name.strip_prefix(&called.name).is_some_and(|rest| rest.starts_with('_'))
            || makes_text_or_bytes && writes
    };
    let siblings = outline.functions.iter().filter(|other| other.is_public && other.owner == called.owner);
    let fitting = siblings.filter(|other| is_named_alike(&other.name) && takes_output(other));
    fitting.take(MOST_VARIANTS).map(|other| other.name.clone()).collect()
}

/// Advice for a method that adds to a collection whose capacity the user can set.
fn for_container(outline: &Outline, called: &Definition, is_kept: bool) -> Option<String> {
    let adds = ["push", "insert", "extend", "put", "resize", "reserve", "append", "entry", "add"];
    let owner = called.owner.as_ref().filter(|_| adds.iter().any(|start| called.name.starts_with(start)))?;
    let has = |name: &&str| {
        outline
            .functions
            .iter()
            .any(|other| other.owner == called.owner && other.is_public && other.name == *name)
    };
    let sizing = ["with_capacity", "reserve"].into_iter().find(has)?;
    Some(if is_kept {
        format!("Give your `{owner}` its largest size up front, with `{owner}::{sizing}`.")
    } else {
        format!("Keep one `{owner}` between calls, with room from `{owner}::{sizing}`, and clear it.")
    })
}

#[test]
fn a_queue_that_a_dependency_keeps_to_itself_is_not_the_callers() {
    assert!(["SegQueue::push", "UnboundedSender::send", "unbounded_channel"].into_iter().all(uses_channel));
    assert!(!["Level::match_order", "Client::send_metric"].into_iter().any(uses_channel));
}
