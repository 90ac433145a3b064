//! Corrects stacks for frames that the optimiser removed.
//!
//! A function that ends in a tail call leaves no frame. Identical code folding makes one function of
//! several, its twins, and the debug information describes only one of them. Both show as a caller whose
//! source line calls something other than the frame below it.

use super::frames::{RawFrame, Symboliser};
use super::names::last_segment;
use super::sources::Sources;
use crate::report::{Code, Frame};
use std::ops::Range;
use std::rc::Rc;

/// What is still uncertain about a stack after its correction.
#[derive(Default)]
pub struct Doubts {
    /// What a reader should be told.
    pub caveat: Option<String>,
    /// The indices of the frames that may stand for a twin.
    pub ambiguous: Vec<usize>,
}

/// Why a frame is not the function that its caller's line names.
enum Loss {
    /// The line calls this function, which was folded into the frame's.
    FoldedInto(String),
    /// The frame's code is also that of these functions, and nothing says which was called.
    SharedWith(Vec<String>),
    /// The line calls this function, which jumped to the frame's.
    TailCallFrom(String),
}

/// Renames the frames that stand for a twin, from the outermost in.
pub fn correct(frames: &mut [RawFrame], symboliser: &Symboliser<'_>) -> Doubts {
    let mut doubts = Doubts::default();
    for index in (0..frames.len()).rev() {
        let Some(loss) = loss_at(&frames[index..], symboliser) else { continue };
        let callee = Rc::clone(&frames[index].frame);
        let function = &callee.function;
        match loss {
            Loss::FoldedInto(name) => {
                doubts.caveat = Some(format!(
                    "`{name}` has the same machine code as `{function}` and was merged with it, so the line \
                     within it is unknown"
                ));
                // What was inlined there may be the twin's too. Library frames are the same either way.
                let renamed = Rc::new(Frame { function: name, code: callee.code, ..Frame::default() });
                for inner in with_inlined(frames, index) {
                    if is_written(&frames[inner].frame) {
                        frames[inner].frame = Rc::clone(&renamed);
                    }
                }
            }
            Loss::SharedWith(twins) => {
                doubts.caveat = Some(format!(
                    "this machine code is shared with `{}`, so the line may be that function's equivalent",
                    twins.join("`, `")
                ));
                let own = with_inlined(frames, index).filter(|&inner| frames[inner].frame.code == Code::Own);
                doubts.ambiguous.extend(own);
            }
            Loss::TailCallFrom(name) => {
                doubts.caveat.get_or_insert_with(|| {
                    format!("`{name}` ended in a tail call, so it has no frame between `{function}` and its caller")
                });
            }
        }
    }
    doubts
}

/// What the optimiser hid between the first of these frames and its callers, which follow it.
fn loss_at(frames: &[RawFrame], symboliser: &Symboliser<'_>) -> Option<Loss> {
    let (symbols, sources) = (symboliser.executable.symbols(), &symboliser.sources);
    let (address, callee) = (frames[0].address?, &*frames[0].frame);
    let mut callers = frames[1..].iter().map(|raw| &*raw.frame);
    let caller = callers.find(|frame| !frame.function.starts_with("core::ops::function"));
    let caller = caller.filter(|caller| is_written(caller));
    let called = caller.map(|caller| called_names(caller, sources)).unwrap_or_default();
    if called.contains(&last_segment(&callee.function)) {
        return None;
    }
    let is_defined_nearby = |name: &str| {
        caller.is_some_and(|caller| sources.defines(caller, name) || sources.defines(callee, name))
    };

    let mut twins = symbols.names_at(address);
    twins.retain(|name| *name != callee.function);
    let is_plain_function = is_written(callee) && !callee.function.contains(['{', '<']);
    if is_plain_function || callee.code == Code::Own && !twins.is_empty() {
        if let Some(twin) = twins.iter().find(|twin| called.contains(&last_segment(twin))) {
            return Some(Loss::FoldedInto(twin.clone()));
        }
        // A private function that is folded leaves no symbol at all.
        if let Some(name) = called.first()
            && !symbols.has_function(name)
            && is_defined_nearby(name)
        {
            return Some(Loss::FoldedInto(name.clone()));
        }
        if !twins.is_empty() {
            return Some(Loss::SharedWith(twins));
        }
    }
    let name = called.first()?;
    let is_called_by_snippet = caller?.code == Code::Entry;
    if symbols.has_function(name) && (is_called_by_snippet || is_defined_nearby(name)) {
        return Some(Loss::TailCallFrom(name.clone()));
    }
    None
}

/// The indices of a physical frame and of the frames that were inlined into it.
fn with_inlined(frames: &[RawFrame], physical: usize) -> Range<usize> {
    let below = frames[..physical].iter().rposition(|raw| raw.address.is_some());
    below.map_or(0, |below| below + 1)..physical + 1
}

/// Whether the user wrote the frame's code.
fn is_written(frame: &Frame) -> bool {
    matches!(frame.code, Code::Own | Code::Entry)
}

/// The names that the source calls from the frame's position to the end of its line, in order.
fn called_names(frame: &Frame, sources: &Sources<'_>) -> Vec<String> {
    let line = sources.line(frame, 0).unwrap_or_default();
    let text: String = line.chars().skip(frame.column.unwrap_or(1) as usize - 1).collect();
    let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
    let mut names = Vec::new();
    let mut rest = text.as_str();
    while let Some(start) = rest.find(is_in_name) {
        let after = rest[start..].trim_start_matches(is_in_name);
        // A function that `args` are given to is written without brackets, and its snippet ends with it.
        let ends_snippet = frame.code == Code::Entry && after.starts_with(['"', '\'']);
        if after.starts_with('(') || after.starts_with("::<") || ends_snippet {
            names.push(rest[start..rest.len() - after.len()].to_owned());
        }
        rest = after;
    }
    names
}
