//! Corrects stacks for frames that the optimiser removed.
//!
//! A function that ends in a tail call leaves no frame. Identical code folding makes one function of
//! several, its twins, and the debug information describes only one of them. Both show as a caller whose
//! source line calls something other than the frame below it.

use super::blanket;
use super::frames::{RawFrame, Symboliser};
use super::names::last_segment;
use super::sources::Sources;
use super::twins::{self, CLOSURE, Owner, Twin, plain_path};
use crate::binary::NUMBERED_IMPL;
use crate::report::{Code, Frame};
use crate::suite::generated;
use crate::support::tokens::is_in_name;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

/// What is still uncertain about a stack after its correction.
#[derive(Default)]
pub struct Doubts {
    /// What a reader should be told.
    pub caveat: Option<String>,
    pub ambiguities: Vec<Ambiguity>,
    pub lost_callees: Vec<LostCallee>,
}

/// A function that may have been inlined into a twin, and lost its frame when that was renamed.
pub struct LostCallee {
    /// The index of the frame that called it.
    pub caller: usize,
    pub function: String,
}

/// Frames that may stand for a twin.
pub struct Ambiguity {
    /// Their indices, innermost first.
    pub frames: Vec<usize>,
    /// The functions that may have run in place of the last.
    pub twins: Vec<String>,
}

/// Why a frame is not the function that its caller's line names.
#[derive(Clone)]
enum Loss {
    /// The line calls this function, which was folded into the frame's.
    FoldedInto(Twin),
    /// The frame's code is also that of these functions, and nothing says which was called.
    SharedWith(Vec<Twin>),
    /// The line calls this function, which jumped to the frame's.
    TailCallFrom(String),
}

/// A frame, its address unless it is inlined, and the caller whose source can be read.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Edge {
    callee: Rc<Frame>,
    address: Option<u64>,
    caller: Option<Rc<Frame>>,
}

/// What was lost at each edge so far. Stacks share most of their edges.
#[derive(Default)]
pub struct Losses(RefCell<HashMap<Edge, Option<Loss>>>);

/// Renames the frames that stand for a twin, from the outermost in.
pub fn correct(frames: &mut [RawFrame], symboliser: &Symboliser<'_>) -> Doubts {
    let mut doubts = Doubts::default();
    for index in (0..frames.len()).rev() {
        let Some(loss) = loss_at(&frames[index..], symboliser) else { continue };
        let callee = Rc::clone(&frames[index].frame);
        let function = &callee.function;
        match loss {
            Loss::FoldedInto(twin) => {
                let name = &twin.name;
                doubts.caveat = Some(format!(
                    "`{name}` has the same machine code as `{function}` and was merged with it, so the line \
                     within it is unknown"
                ));
                let renamed =
                    Rc::new(Frame { function: name.clone(), code: callee.code, ..Frame::default() });
                // The twin may reach the same code through functions that are inlined into it.
                let may_wrap = |frame: &Frame| {
                    let is_of_frames_file = |name: &String| {
                        *name == last_segment(&frame.function) || symboliser.sources.defines(frame, name)
                    };
                    twin.names_in_body.iter().any(is_of_frames_file)
                };
                for inner in not_shared(frames, index, std::slice::from_ref(&twin)) {
                    let replaced = &frames[inner].frame;
                    if may_wrap(replaced) {
                        doubts
                            .lost_callees
                            .push(LostCallee { caller: inner, function: replaced.function.clone() });
                    }
                    frames[inner].frame = Rc::clone(&renamed);
                }
            }
            Loss::SharedWith(twins) => {
                let names = Vec::from_iter(twins.iter().map(|twin| twin.name.clone()));
                if is_written(&callee) {
                    doubts.caveat = Some(format!(
                        "this machine code may be shared with `{}`, so the line may be that function's \
                         equivalent",
                        names.join("`, `")
                    ));
                }
                doubts
                    .ambiguities
                    .push(Ambiguity { frames: not_shared(frames, index, &twins), twins: names });
            }
            Loss::TailCallFrom(name) => {
                // Where the machine code cannot restore that function's frame, it may be the real site.
                if !symboliser.executable.shows_tail_calls() {
                    let symbols = symboliser.executable.symbols();
                    let named = symbols.functions_named(&name).into_iter();
                    let lost = named.flat_map(|extent| symbols.names_at(extent.start));
                    doubts
                        .lost_callees
                        .extend(lost.map(|function| LostCallee { caller: index + 1, function }));
                }
                doubts.caveat.get_or_insert_with(|| {
                    format!(
                        "`{name}` ended in a tail call, so it has no frame between `{function}` and its \
                         caller"
                    )
                });
            }
        }
    }
    doubts
}

/// What the optimiser hid between the first of these frames and its callers, which follow it.
fn loss_at(frames: &[RawFrame], symboliser: &Symboliser<'_>) -> Option<Loss> {
    let RawFrame { frame: callee, address, .. } = &frames[0];
    if address.is_none() {
        // What is inlined into one instance of a generic function may be another instance's.
        let physical = frames.iter().find(|raw| raw.address.is_some())?;
        if !seeks_twins_in_source(callee, symboliser) || !twins::is_generic(&physical.frame, symboliser) {
            return None;
        }
    }
    let mut callers = frames[1..].iter().map(|raw| &raw.frame);
    let caller = callers.find(|frame| !frame.function.starts_with("core::ops::function"));
    let caller = caller.filter(|caller| !matches!(caller.code, Code::Std | Code::Native)).cloned();
    let edge = Edge { callee: Rc::clone(callee), address: *address, caller };
    let mut losses = symboliser.losses.0.borrow_mut();
    match losses.entry(edge).or_insert_with_key(|edge| loss_on(edge, symboliser)).clone()? {
        Loss::SharedWith(twins) if callee.function.contains(CLOSURE) => closure_by_parent(frames, twins),
        loss => Some(loss),
    }
}

/// Reading the source costs time, and only `allow` and `allow-sites` make a verdict depend on a name.
fn seeks_twins_in_source(frame: &Frame, symboliser: &Symboliser<'_>) -> bool {
    let entry = symboliser.measured.entry;
    let names_decide = !entry.allow.is_empty() || !entry.allow_sites.is_empty();
    names_decide && matches!(frame.code, Code::Own | Code::Dependency)
}

fn loss_on(edge: &Edge, symboliser: &Symboliser<'_>) -> Option<Loss> {
    let (symbols, sources) = (symboliser.executable.symbols(), &symboliser.sources);
    let (callee, caller) = (&*edge.callee, edge.caller.as_deref());
    let called = caller.map(|caller| called_names(caller, sources)).unwrap_or_default();
    let own_name = last_segment(&callee.function);
    let owner_of = |name: &str| Owner::of_call(caller?, name, symboliser);

    let mut twins = twins_of(edge, &called, symboliser);
    let is_named = |twin: &Twin, name: &str| last_segment(&twin.name) == name;
    let is_candidate = |name: &&String| **name == own_name || twins.iter().any(|twin| is_named(twin, name));
    // Without a column, any call on the line may be the one.
    let lacks_column = lacks_column(caller, symboliser);
    if lacks_column && called.iter().filter(is_candidate).count() > 1 {
        twins.retain(|twin| called.iter().any(|name| is_named(twin, name)));
        return (!twins.is_empty()).then_some(Loss::SharedWith(twins));
    }
    if let Some(name) = called.iter().find(is_candidate) {
        twins.retain(|twin| is_named(twin, name));
        let mut may_be_callee = *name == own_name;
        if !twins.is_empty()
            && let Some(owner) = owner_of(name)
            && (owner.owns(&callee.function) || twins.iter().any(|twin| owner.owns(&twin.name)))
        {
            may_be_callee &= owner.owns(&callee.function);
            twins.retain(|twin| owner.owns(&twin.name));
        }
        return match twins.len() {
            0 => None,
            1 if !may_be_callee => twins.pop().map(Loss::FoldedInto),
            _ => Some(Loss::SharedWith(twins)),
        };
    }

    let is_defined_nearby = |name: &str| {
        caller.is_some_and(|caller| sources.defines(caller, name) || sources.defines(callee, name))
    };
    let is_from_same_macro =
        |name: &str| !sources.defines(callee, &own_name) && sources.passes_to_macro(callee, name);
    let has_written_call = edge.address.is_some() && caller.is_some_and(is_written);
    let first_called = if has_written_call { called.first() } else { None };
    let is_plain_function = is_written(callee) && !callee.function.contains(['{', '<']);
    // A private function that is folded leaves no symbol at all.
    let may_be_folded = |name: &&String| {
        (is_plain_function || callee.code == Code::Own && !twins.is_empty())
            && !symbols.has_function(name)
            && (is_defined_nearby(name) || is_from_same_macro(name))
    };
    let as_twin = |name: &String| {
        // What one macro writes twice in a file stands in one module.
        let name = match callee.function.rsplit_once("::") {
            Some((module, _)) if !is_defined_nearby(name) => format!("{module}::{name}"),
            _ => name.clone(),
        };
        Twin { name, names_in_body: Vec::new() }
    };
    if lacks_column && has_written_call && called.len() > 1 {
        // Any of them may only have been inlined, unless one macro wrote it and the callee.
        match Vec::from_iter(called.iter().filter(may_be_folded))[..] {
            [name] if is_from_same_macro(name) => return Some(Loss::FoldedInto(as_twin(name))),
            ref names => twins.extend(names.iter().map(|name| as_twin(name))),
        }
    } else if let Some(name) = first_called.filter(may_be_folded) {
        return Some(Loss::FoldedInto(as_twin(name)));
    }
    if !twins.is_empty() {
        return Some(Loss::SharedWith(twins));
    }
    let name = first_called?;
    let is_called_by_snippet = caller?.code == Code::Entry;
    if symbols.has_function(name) && (is_called_by_snippet || is_defined_nearby(name)) {
        return Some(Loss::TailCallFrom(name.clone()));
    }
    None
}

/// A PDB file has no columns, and the optimiser drops that of a call which it has made of several.
fn lacks_column(caller: Option<&Frame>, symboliser: &Symboliser<'_>) -> bool {
    symboliser.executable.has_pdb() || caller.is_some_and(|caller| caller.column.is_none())
}

/// The other functions whose machine code the callee's may be. `called` is what the caller's line names.
fn twins_of(edge: &Edge, called: &[String], symboliser: &Symboliser<'_>) -> Vec<Twin> {
    let (callee, caller) = (&*edge.callee, edge.caller.as_deref());
    if matches!(callee.code, Code::Std | Code::Native) {
        return Vec::new();
    }
    let symbols = edge.address.map(|address| symboliser.executable.symbols().names_at(address));
    let mut twins = Vec::new();
    if seeks_twins_in_source(callee, symboliser) {
        // Code of another shape can come out the same, so a line that names its function's owner is believed.
        let owner =
            caller.zip(called.first()).and_then(|(caller, name)| Owner::of_call(caller, name, symboliser));
        let own_name = last_segment(&callee.function);
        let is_called = |function: &str| {
            let name = last_segment(function);
            let has_name = called.first() == Some(&name) && (name == own_name || !called.contains(&own_name));
            // Without a column the first name may not be the call, but a symbol shows that it shares the code.
            let is_alias = |symbol: &String| plain_path(symbol) == plain_path(function);
            edge.address.is_some() && has_name && owner.as_ref().is_some_and(|owner| owner.owns(function))
                || lacks_column(caller, symboliser) && symbols.iter().flatten().any(is_alias)
        };
        twins = twins::in_source(callee, caller, edge.address.is_none(), is_called, symboliser);
    }
    // A snippet's frame has lost its generated name, and is no twin of that.
    // Nor is a method a twin of what a PDB file calls it.
    let is_own_name = |name: &String| {
        callee.code == Code::Entry && generated::without_generated_paths(name) != *name
            || name.contains(NUMBERED_IMPL)
    };
    let is_own_instance = |name: &String| {
        let as_callee = Frame { function: name.clone(), ..callee.clone() };
        seeks_twins_in_source(callee, symboliser)
            && blanket::generic_name(&as_callee, &symboliser.sources).as_ref() == Some(&callee.function)
    };
    for name in symbols.into_iter().flatten().filter(|name| !is_own_name(name) && !is_own_instance(name)) {
        match twins.iter_mut().find(|twin| plain_path(&twin.name) == plain_path(&name)) {
            Some(twin) => twin.name = name,
            None => twins.push(Twin { name, names_in_body: Vec::new() }),
        }
    }
    // Another instance of a generic function is still that function.
    twins.retain(|twin| plain_path(&twin.name) != plain_path(&callee.function));
    twins
}

/// Chooses among merged closures by the nearest caller that one of them is written in.
fn closure_by_parent(frames: &[RawFrame], mut twins: Vec<Twin>) -> Option<Loss> {
    for caller in &frames[1..] {
        let parent = plain_path(&caller.frame.function);
        if parent == plain_path(&frames[0].frame.function) {
            return None;
        }
        if let Some(index) = twins.iter().position(|twin| plain_path(&twin.name) == parent) {
            return Some(Loss::FoldedInto(twins.swap_remove(index)));
        }
    }
    Some(Loss::SharedWith(twins))
}

/// The indices of a frame, and of those inlined into it that the twins may not have. Library frames are the
/// same either way, and so is a function that every twin's body names.
fn not_shared(frames: &[RawFrame], outer: usize, twins: &[Twin]) -> Vec<usize> {
    let first = frames[..outer].iter().rposition(|raw| raw.address.is_some()).map_or(0, |below| below + 1);
    let is_of_same_code = |&inner: &usize| {
        is_written(&frames[inner].frame) || frames[inner].frame.code == frames[outer].frame.code
    };
    let mut indices = vec![outer];
    for inner in (first..outer).rev().filter(is_of_same_code) {
        let name = last_segment(&frames[inner].frame.function);
        let is_named_by_all = twins.iter().all(|twin| twin.names_in_body.contains(&name));
        if is_named_by_all && is_free(&frames[inner].frame) {
            break;
        }
        indices.insert(0, inner);
    }
    indices
}

/// Whether a frame is a function outside any type. A method of one name may be another type's in each twin.
fn is_free(frame: &Frame) -> bool {
    let is_in_module = plain_path(&frame.function).iter().all(|name| !name.starts_with(char::is_uppercase));
    is_in_module && !frame.function.contains(CLOSURE)
}

/// Whether the user wrote the frame's code.
fn is_written(frame: &Frame) -> bool {
    matches!(frame.code, Code::Own | Code::Entry)
}

/// The names that the source calls from the frame's position to the end of its line, in order.
pub fn called_names(frame: &Frame, sources: &Sources<'_>) -> Vec<String> {
    let line = sources.line(frame, 0).unwrap_or_default();
    let text: String = line.chars().skip(frame.column.unwrap_or(1) as usize - 1).collect();
    let mut names = Vec::new();
    let mut rest = text.as_str();
    while let Some(start) = rest.find(is_in_name) {
        let after = rest[start..].trim_start_matches(is_in_name);
        // A function that `args` are given to is written without brackets, and its snippet ends with it.
        let is_number = rest[start..].starts_with(|character: char| character.is_ascii_digit());
        let ends_snippet = frame.code == Code::Entry && after.starts_with(['"', '\'']) && !is_number;
        if after.starts_with('(') || after.starts_with("::<") || ends_snippet {
            names.push(rest[start..rest.len() - after.len()].to_owned());
        }
        rest = after;
    }
    names
}
