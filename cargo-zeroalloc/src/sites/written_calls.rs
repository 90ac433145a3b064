//! The call that the source has at a frame's place, in the words by which `trust` names it.

use super::names::{last_segment, outer_function, plain_spellings};
use super::realtime::type_in_drop_glue;
use super::sources::Sources;
use crate::report::proof::WrittenCall;
use crate::report::{Code, Frame, function_name};
use crate::support::text::without_paths;

/// How many lines above a method its receiver may start.
const FARTHEST_RECEIVER: i32 = 3;
/// How many lines below a callee its arguments are searched for their end.
const FARTHEST_ARGUMENT: i32 = 40;
/// The methods that the language calls unwritten, and the modules of their traits.
const IMPLICIT_METHODS: &str = "add sub mul div rem neg not bitand bitor bitxor shl shr index index_mut deref \
    deref_mut eq ne lt le gt ge partial_cmp into_iter next into_future poll";
const IMPLICIT_MODULES: [&str; 4] = ["core::ops::", "core::cmp::", "core::iter::", "core::future::"];

/// `inner` is the function that the frame calls, if that is known. A drop is written nowhere, and is named by it.
pub(super) fn at(frame: &Frame, inner: Option<&str>, sources: &Sources<'_>) -> Option<WrittenCall> {
    if !matches!(frame.code, Code::Own | Code::Dependency) {
        return None;
    }
    let callee = match inner.and_then(type_in_drop_glue) {
        Some(dropped) => format!("drop({})", without_paths(dropped)),
        None => {
            let written = written_callee(frame, sources);
            inner.and_then(|inner| implicit_call(inner, written.as_deref())).or(written)?
        }
    };
    let function = plain_spellings(outer_function(&frame.function)).swap_remove(0);
    Some(WrittenCall { function, callee, file: frame.file.clone()?, line: frame.line? })
}

/// An operator, a `for` or a coercion calls its method from the place of its operand, which may be a call too.
fn implicit_call(inner: &str, written: Option<&str>) -> Option<String> {
    let (written, method) = (written?, last_segment(inner));
    let is_of_implicit_trait = IMPLICIT_MODULES.iter().any(|module| inner.contains(module))
        && IMPLICIT_METHODS.split(' ').any(|known| known == method.trim_end_matches("_assign"));
    let is_written = written.rsplit(['.', ':']).next() == Some(&method);
    (is_of_implicit_trait && !is_written && !written.ends_with('!')).then_some(method)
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
    let mut text = line[start..].to_owned();
    for below in (1..=FARTHEST_ARGUMENT).map_while(|ahead| sources.line(frame, ahead)) {
        text.push_str(&below);
    }
    callee(&before, &text)
}

/// What is called at the start of `text`, with as much of its receiver as is a plain path.
fn callee(before: &str, text: &str) -> Option<String> {
    let is_in_path = |character: char| character.is_alphanumeric() || "_.:".contains(character);
    let text = &function_name::without_turbofish(text);
    // A field that holds a function is called as `(self.callback)(…)`.
    let inner = text.strip_prefix('(').unwrap_or(text);
    let (path, rest) = inner.split_at(inner.find(|character| !is_in_path(character))?);
    let rest = if inner.len() < text.len() { rest.strip_prefix(')')? } else { rest };
    let mark = match rest.as_bytes() {
        _ if path.is_empty() => return None,
        [b'!', b'(' | b'[' | b'{', ..] => "!",
        [b'(', ..] if is_result_called(rest) => return None,
        [b'(', ..] => "",
        [b'?', b'(', ..] if !is_result_called(&rest[1..]) => "?",
        _ => return None,
    };
    let receiver = &before[before.trim_end_matches(is_in_path).len()..];
    let receiver = if receiver.ends_with('.') { receiver.trim_start_matches('.') } else { "" };
    Some(format!("{receiver}{path}{mark}"))
}

/// Whether the arguments at the start of `text` are followed by more. Both calls then have one place.
fn is_result_called(text: &str) -> bool {
    let mut depth = 0;
    for (index, character) in text.char_indices() {
        match character {
            '(' => depth += 1,
            ')' if depth == 1 => return text[index + 1..].starts_with('('),
            ')' => depth -= 1,
            _ => {}
        }
    }
    false
}

#[test]
fn a_callee_is_named_as_it_is_written() {
    // `^` marks the place that debug information gives.
    for (line, expected) in [
        ("if full { self.log.^push(x) }", Some("self.log.push")),
        ("let y = ^(self.callback)(x);", Some("self.callback")),
        ("return ^Box::new(x)", Some("Box::new")),
        ("self.voices[i].^start::<u8>()", Some("start")),
        ("^Vec::<Box<u8>>::with_capacity(4)", Some("Vec::with_capacity")),
        ("self.get().queue.^pop()", Some("queue.pop")),
        ("Some(^generator?())", Some("generator?")),
        ("^vec![0; n]", Some("vec!")),
        ("^self.now = fresh;", None),
        ("^a != (b)", None),
        ("^(a + b)", None),
        ("^self.handler(f(x))(1)", None),
    ] {
        let (before, text) = line.split_once('^').unwrap();
        assert_eq!(callee(before.trim(), text).as_deref(), expected, "{line}");
    }
}
