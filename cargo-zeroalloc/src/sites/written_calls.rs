//! The call that the source has at a frame's place, in the words by which `trust` names it.

use super::names::{outer_function, plain_spellings};
use super::realtime::type_in_drop_glue;
use super::sources::Sources;
use crate::report::proof::WrittenCall;
use crate::report::{Code, Frame};
use crate::support::text::without_paths;

/// How many lines above a method its receiver may start.
const FARTHEST_RECEIVER: i32 = 3;

/// `inner` is the function that the frame calls, if that is known. A drop is written nowhere, and is named by it.
pub(super) fn at(frame: &Frame, inner: Option<&str>, sources: &Sources<'_>) -> Option<WrittenCall> {
    if !matches!(frame.code, Code::Own | Code::Dependency) {
        return None;
    }
    let callee = match inner.and_then(type_in_drop_glue) {
        Some(dropped) => format!("drop({})", without_paths(dropped)),
        None => written_callee(frame, sources)?,
    };
    let function = plain_spellings(outer_function(&frame.function)).swap_remove(0);
    Some(WrittenCall { function, callee, file: frame.file.clone()?, line: frame.line? })
}

pub(super) fn written_callee(frame: &Frame, sources: &Sources<'_>) -> Option<String> {
    let line = sources.line(frame, 0)?;
    let (start, _) = line.char_indices().nth((frame.column? as usize).checked_sub(1)?)?;
    let mut before = line[..start].trim().to_owned();
    for above in (1..=FARTHEST_RECEIVER).map_while(|back| sources.line(frame, -back)) {
        if !before.starts_with('.') {
            break;
        }
        before.insert_str(0, above.trim());
    }
    callee(&before, &line[start..])
}

/// What is called at the start of `text`, with as much of its receiver as is a plain path.
fn callee(before: &str, text: &str) -> Option<String> {
    let is_in_path = |character: char| character.is_alphanumeric() || "_.:".contains(character);
    // A field that holds a function is called as `(self.callback)(…)`.
    let inner = text.strip_prefix('(').unwrap_or(text);
    let (path, rest) = inner.split_at(inner.find(|character| !is_in_path(character))?);
    let rest = if inner.len() < text.len() { rest.strip_prefix(')')? } else { rest };
    let mark = match rest.as_bytes() {
        _ if path.is_empty() => return None,
        [b'!', b'(' | b'[' | b'{', ..] => "!",
        [b'(', ..] => "",
        [b'<', ..] if path.ends_with("::") => "",
        _ => return None,
    };
    let receiver = &before[before.trim_end_matches(is_in_path).len()..];
    let receiver = if receiver.ends_with('.') { receiver.trim_start_matches('.') } else { "" };
    Some(format!("{receiver}{}{mark}", path.trim_end_matches("::")))
}

#[test]
fn a_callee_is_named_as_it_is_written() {
    // `^` marks the place that debug information gives.
    for (line, expected) in [
        ("if full { self.log.^push(x) }", Some("self.log.push")),
        ("let y = ^(self.callback)(x);", Some("self.callback")),
        ("return ^Box::new(x)", Some("Box::new")),
        ("self.voices[i].^start::<u8>()", Some("start")),
        ("self.get().queue.^pop()", Some("queue.pop")),
        ("^vec![0; n]", Some("vec!")),
        ("^self.now = fresh;", None),
        ("^a != (b)", None),
        ("^(a + b)", None),
    ] {
        let (before, text) = line.split_once('^').unwrap();
        assert_eq!(callee(before.trim(), text).as_deref(), expected, "{line}");
    }
}
