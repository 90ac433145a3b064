//! The functions that only certain calls can reach, though the program holds pointers to them.
//!
//! Nearly every `setup` formats a message, initialises a `Once` or starts a thread. Without these rules, what
//! that leaves behind would count as a target of every call through a pointer.

use super::analysis::{Analysis, InlineFrame};
use super::{formatting, summaries};
use crate::binary::{Arguments, Block, Target};
use crate::report::Code;

/// The starts of the paths of the functions whose addresses the standard library keeps to itself.
const PRIVATE: [&str; 6] = [
    "std::sys::",
    "std::sync::once::Once::call_once",
    "std::sync::poison::once::Once::call_once",
    "std::thread::lifecycle::spawn_unchecked",
    "std::thread::Builder::spawn_unchecked",
    "std::thread::spawnhook::",
];

/// The starts of the paths of the functions that call those.
const PRIVATE_CALLERS: [&str; 4] = ["std::sys::", "std::sync::", "std::thread::", "core::fmt::"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confinement {
    /// It takes a `Formatter`, which exists only while something is being formatted.
    Formatting,
    /// Only the standard library's own machinery calls it.
    Std,
}

/// `taken_at` is the instruction that refers to the function or to its vtable, unless data does. A function of
/// the standard library may have been merged with any other, so its name alone confines nothing.
pub fn of_function(function: Target, taken_at: Option<u64>, analysis: &mut Analysis) -> Option<Confinement> {
    let entry = function.address()?;
    let taker = taken_at.map(|address| analysis.frames(address)).unwrap_or_default();
    let is_taken_by_std = !taker.is_empty() && taker.iter().all(|frame| frame.code == Code::Std);
    if is_formatting_method(entry, analysis) && (is_taken_by_std || uses_formatting(entry, analysis)) {
        return Some(Confinement::Formatting);
    }
    let is_named_private = analysis.frames(entry).last().is_some_and(is_private);
    (is_named_private && is_std_machinery(&taker) || is_private_closure(entry, analysis))
        .then_some(Confinement::Std)
}

/// The confinement of the methods in a vtable that the instruction at `taken_at` refers to. The user's code
/// could share that instruction, if the standard library's were inlined into it.
pub fn of_vtable(start: u64, taken_at: u64, analysis: &mut Analysis) -> Option<Confinement> {
    formatting::writer_methods(start, analysis)?;
    let frames = analysis.frames(taken_at);
    let is_formatters_writer = frames.iter().all(|frame| frame.code == Code::Std)
        && frames.iter().any(|frame| summaries::makes_a_formatter(&frame.paths));
    is_formatters_writer.then_some(Confinement::Std)
}

/// Whether a call with these frames may reach what is confined to the standard library.
pub fn is_std_machinery(frames: &[InlineFrame]) -> bool {
    std_frames(frames).any(|frame| has_path_in(frame, &PRIVATE_CALLERS))
}

/// Whether an instruction is in the standard library's own use of the C library. The first value of a
/// thread-local variable is the user's.
pub fn is_std_platform_code(frames: &[InlineFrame]) -> bool {
    std_frames(frames).any(|frame| has_path_in(frame, &["std::sys::"]))
        && !frames.iter().any(|frame| has_path_in(frame, &["std::sys::thread_local::"]))
}

/// The innermost frames, up to the first that is not the standard library's.
fn std_frames(frames: &[InlineFrame]) -> impl Iterator<Item = &InlineFrame> {
    frames.iter().take_while(|frame| frame.code == Code::Std)
}

fn has_path_in(frame: &InlineFrame, starts: &[&str]) -> bool {
    frame.paths.iter().any(|path| starts.iter().any(|start| path.starts_with(start)))
}

/// The address and the targets of each call in a function.
fn calls_in(entry: u64, analysis: &mut Analysis) -> Vec<(u64, Vec<Target>)> {
    let is_read = analysis.executable.is_code(entry)
        && analysis.summary(Target::Address(entry), &Arguments::default()).is_none();
    let Some(function) = is_read.then(|| analysis.function(entry, Arguments::default())).flatten() else {
        return Vec::new();
    };
    let calls = function.blocks.values().filter_map(Block::call);
    calls.map(|call| (call.address, call.targets().to_vec())).collect()
}

fn is_private(frame: &InlineFrame) -> bool {
    frame.code == Code::Std && has_path_in(frame, &PRIVATE)
}

/// Whether a function is a closure that is private to the standard library, or the shim for one.
fn is_private_closure(entry: u64, analysis: &mut Analysis) -> bool {
    let is_one = |frame: &InlineFrame| is_private(frame) && frame.function.contains("{closure");
    let frames = analysis.frames(entry);
    let Some(own) = frames.last() else { return false };
    if !own.function.contains("vtable") {
        return is_one(own);
    }
    // Any closure may start with an inlined function of that library, so only its own name counts.
    calls_in(entry, analysis).into_iter().any(|(address, targets)| {
        let inlined = analysis.frames(address);
        let callee = targets.first().and_then(|target| target.address()).map(|it| analysis.frames(it));
        let mut outermost_first = inlined.iter().rev().chain(callee.iter().flat_map(|it| it.last()));
        outermost_first.find(|frame| !summaries::is_call_shim(&frame.paths)).is_some_and(is_one)
    })
}

fn is_formatting_name(name: &str) -> bool {
    (name.contains(" as core::fmt::") || name.contains("<impl core::fmt::")) && name.ends_with(">::fmt")
}

/// Whether each name of a function is that of a formatting trait's method.
fn is_formatting_method(entry: u64, analysis: &Analysis) -> bool {
    let names = analysis.names_of(Target::Address(entry));
    !names.is_empty() && names.iter().all(|name| is_formatting_name(name))
}

/// Whether a function calls `core::fmt`. One that only forwards to a trait object is like many others.
fn uses_formatting(entry: u64, analysis: &mut Analysis) -> bool {
    calls_in(entry, analysis).into_iter().any(|(address, targets)| {
        let frames = analysis.frames(address);
        let inlined = frames.iter().rev().skip(1).map(|frame| frame.function.clone());
        // An inlined `Box<dyn Debug>` has such a name too, and calls nothing that is known.
        let inlined = inlined.filter(|name| !targets.is_empty() || !is_formatting_name(name));
        let mut used = inlined.chain(targets.iter().flat_map(|&target| analysis.names_of(target)));
        used.any(|name| {
            name.starts_with("core::fmt::") || name.starts_with("<core::fmt::") || is_formatting_name(&name)
        })
    })
}
