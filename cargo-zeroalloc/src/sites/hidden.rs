//! Corrects stacks for frames that the optimiser removed.
//!
//! A function that ends in a jump to another leaves no frame. Functions with identical machine code
//! become one, whose debug information describes only one of them. Both show as a caller whose
//! source line calls something other than the frame below it.

use super::names::last_segment;
use super::stack::{Reader, Resolved};
use super::symbols::Image;
use crate::report::{Code, Frame};
use std::rc::Rc;

/// Returns what a reader should be told, and the frames whose names are in doubt.
pub fn correct(frames: &mut [Resolved], image: &Image, reader: &Reader<'_>) -> (Option<String>, Vec<usize>) {
    let (mut caveat, mut doubtful) = (None, Vec::new());
    for index in (0..frames.len()).rev() {
        let (Some(address), callee) = (frames[index].address, Rc::clone(&frames[index].frame)) else {
            continue;
        };
        let caller = frames[index + 1..]
            .iter()
            .map(|resolved| &resolved.frame)
            .find(|frame| !frame.function.starts_with("core::ops::function"));
        let written = caller.filter(|caller| matches!(caller.code, Code::Own | Code::Entry));
        let called = written.map(|caller| called_names(caller, reader)).unwrap_or_default();
        let own_name = last_segment(&callee.function);
        if called.contains(&own_name) {
            continue;
        }
        let twins: Vec<_> =
            image.names_at(address).into_iter().filter(|name| *name != callee.function).collect();
        let is_users = matches!(callee.code, Code::Own | Code::Entry)
            && !callee.function.contains(['{', '<'])
            || callee.code == Code::Own && !twins.is_empty();
        let named_twin = twins.iter().find(|twin| called.contains(&last_segment(twin)));
        let vanished = called.first().filter(|name| {
            !image.has_function(name) && written.is_some_and(|caller| reader.defines(name, [caller, &callee]))
        });
        let inlined_from = frames[..index]
            .iter()
            .rposition(|resolved| resolved.address.is_some())
            .map_or(0, |below| below + 1);
        if let Some(name) = named_twin.or(vanished).filter(|_| is_users) {
            caveat = Some(format!(
                "`{name}` has the same machine code as `{}` and was merged with it, so the line within it is unknown",
                callee.function
            ));
            frames[index].frame =
                Rc::new(Frame { function: name.clone(), code: callee.code, ..Frame::default() });
            // What was inlined there may be the twin's too. Library frames are the same either way.
            let twin_frames: Vec<_> = (inlined_from..index)
                .filter(|&inner| matches!(frames[inner].frame.code, Code::Own | Code::Entry))
                .collect();
            for inner in twin_frames {
                frames[inner].frame = Rc::clone(&frames[index].frame);
            }
        } else if !twins.is_empty() && is_users {
            caveat = Some(format!(
                "this machine code is shared with `{}`, so the line may be that function's equivalent",
                twins.join("`, `")
            ));
            doubtful.extend((inlined_from..=index).filter(|&inner| frames[inner].frame.code == Code::Own));
        } else if let Some(name) = called.first().filter(|name| {
            caveat.is_none()
                && image.has_function(name)
                && written.is_some_and(|caller| {
                    reader.defines(name, [caller, &callee]) || caller.code == Code::Entry
                })
        }) {
            caveat = Some(format!(
                "`{name}` ended in a tail call, so it has no frame between `{}` and its caller",
                callee.function
            ));
        }
    }
    (caveat, doubtful)
}

/// The names that the source calls from the frame's position to the end of its line, in order.
fn called_names(frame: &Frame, reader: &Reader<'_>) -> Vec<String> {
    let line = reader.source_line(frame, 0).unwrap_or_default();
    let text: String = line.chars().skip(frame.column.unwrap_or(1) as usize - 1).collect();
    let is_name = |character: char| character.is_alphanumeric() || character == '_';
    // A function that `args` are given to is written without brackets.
    let ends_call = |rest: &str| {
        rest.starts_with('(')
            || rest.starts_with("::<")
            || frame.code == Code::Entry && rest.starts_with(['"', '\''])
    };
    let mut names = Vec::new();
    let mut rest = text.as_str();
    while let Some(start) = rest.find(is_name) {
        let (name, after) = rest[start..]
            .split_at(rest[start..].find(|character| !is_name(character)).unwrap_or(rest.len() - start));
        names.extend(ends_call(after).then(|| name.to_owned()));
        rest = after;
    }
    names
}
