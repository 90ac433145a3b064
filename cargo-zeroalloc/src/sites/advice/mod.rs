//! Fits a site's reason and remedy to its evidence: its stack, its source, and what became of its blocks.
//!
//! Each rule says nothing unless its evidence is there. Where none speaks, the cause's own words stand.

mod buffers;
mod dependency;
mod growth;
mod idioms;

use super::names::{last_segment, outer_function, plain_spellings};
use super::sources::Sources;
use super::stack::Stack;
use super::written_calls;
use crate::report::{Code, Frame, Site};
use syn::Type;
use zeroalloc_harness::protocol::History;

const WRAPPERS: [&str; 3] = ["Option", "Result", "Poll"];

/// The most particular comes first.
const RULES: &[fn(&Evidence<'_>) -> Option<Advice>] = &[
    idioms::eager_argument,
    idioms::default_clone_from,
    idioms::split_off,
    growth::taken,
    growth::removals,
    dependency::inside_dependency,
    dependency::inside_std,
    idioms::thread_local_destructor,
    idioms::fresh_lazy_value,
    buffers::shrunk,
    idioms::unfit_clone_from,
    idioms::derived_clone,
    idioms::callers_text,
    idioms::text_in_formatter,
    idioms::needless_copy,
    buffers::replaced,
    buffers::built_for_caller,
    buffers::returned,
    growth::in_fresh_owner,
    growth::lost,
    growth::in_thread_local,
    growth::settled,
    buffers::scratch,
];

/// What the measured calls showed of one site.
pub(super) struct Run<'a> {
    pub history: History,
    /// How many of its blocks were resized in the call that made them.
    pub resized: u64,
    /// Some of the stacks that freed its blocks, and how often each did.
    pub frees: Vec<(&'a Stack, u64)>,
}

struct Evidence<'a> {
    /// It has its cause, and from a run its figures and the fate of its blocks.
    site: &'a Site,
    frame: &'a Frame,
    /// Unset for a proof's site, and for one of the warm-up.
    history: Option<History>,
    /// Whether most of its blocks were resized in the call that made them.
    is_resized: bool,
    /// The stack that freed most of its blocks.
    free: Option<&'a Stack>,
    sources: &'a Sources<'a>,
}

struct Advice {
    /// Unset where the cause's sentence is right.
    reason: Option<String>,
    help: String,
}

impl Advice {
    fn help(help: impl Into<String>) -> Option<Self> {
        Some(Self { reason: None, help: help.into() })
    }

    fn new(reason: impl Into<String>, help: impl Into<String>) -> Option<Self> {
        Some(Self { reason: Some(reason.into()), help: help.into() })
    }
}

/// The site of an allocation, with the fate of its blocks and the advice that fits.
pub(super) fn advised(mut site: Site, run: Option<Run<'_>>, sources: &Sources<'_>) -> Site {
    let free = run.as_ref().and_then(Run::usual_free);
    if let Some(run) = &run {
        add_fate(&mut site, run.history, free, sources);
    }
    let Some(frame) = site.stack.get(site.frame).filter(|_| site.kind.is_on_host()) else { return site };
    let is_resized = run.as_ref().is_some_and(|run| 2 * run.resized > site.allocs);
    let evidence =
        Evidence { site: &site, frame, history: run.map(|run| run.history), is_resized, free, sources };
    match RULES.iter().find_map(|rule| rule(&evidence)) {
        Some(Advice { reason, help }) => Site { reason, help, ..site },
        None => site,
    }
}

impl<'a> Run<'a> {
    fn usual_free(&self) -> Option<&'a Stack> {
        // A table that grows frees its old block on the very line that allocates the new one.
        let is_growth =
            |free: &Stack| free.frames.iter().any(|frame| frame.function.contains("reserve_rehash"));
        let frees = self.frees.iter().filter(|(free, _)| !is_growth(free) && !free.frames.is_empty());
        frees.min_by_key(|(_, count)| std::cmp::Reverse(count)).map(|(free, _)| *free)
    }
}

fn add_fate(site: &mut Site, history: History, free: Option<&Stack>, sources: &Sources<'_>) {
    (site.last_call, site.keeps_growing) = (Some(history.last_call), Some(history.keeps_growing));
    let Some(free) = free else {
        site.escapes = (history.handed_over > 0).then_some(true);
        return;
    };
    let is_in_function =
        free.frames.iter().any(|frame| outer_function(&frame.function) == outer_function(&site.function));
    let frame = free.frames.get(free.site_frame());
    let may_be_in_function = frame.is_some_and(|frame| may_be_merged_free(frame, site, sources));
    site.escapes = Some(!(is_in_function || may_be_in_function) || site.temporary < site.allocs / 2);
    let frame = frame.filter(|frame| frame.code == Code::Own && frame.line.is_some());
    site.freed_at = frame.map(|frame| Frame::clone(frame));
}

/// Whether a free may be in the site's function after all. One that the optimiser merged with another loses its
/// inlined functions, and has no line or that of the call which leads to the site.
fn may_be_merged_free(free: &Frame, site: &Site, sources: &Sources<'_>) -> bool {
    let Some((own, callers)) = site.stack.get(site.frame..).and_then(<[Frame]>::split_first) else {
        return false;
    };
    let is_at_call = |caller: &Frame| {
        (&caller.function, caller.line) == (&free.function, free.line)
            && (free.column.is_none() || free.column == caller.column)
    };
    let outline = sources.outline(own);
    let function = own.line.and_then(|line| outline.function_at(line));
    let returns_none =
        function.is_some_and(|function| !function.is_fallible) && !returns_memory(own, sources);
    (free.line.is_none() || callers.iter().any(is_at_call)) && returns_none
}

/// Whether the frame's function is seen to return something that can own memory.
fn returns_memory(frame: &Frame, sources: &Sources<'_>) -> bool {
    let returned = sources.return_type(frame).and_then(|written| syn::parse_str(&written).ok());
    returned.is_some_and(|returned| can_own_memory(&returned))
}

/// Whether a type is more than numbers, borrows and their wrappers.
fn can_own_memory(kind: &Type) -> bool {
    match kind {
        Type::Array(syn::TypeArray { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => can_own_memory(elem),
        Type::Tuple(tuple) => tuple.elems.iter().any(can_own_memory),
        Type::ImplTrait(_) => true,
        Type::Path(path) => path.path.segments.last().is_some_and(|last| {
            let name = last.ident.to_string();
            match &last.arguments {
                syn::PathArguments::AngleBracketed(generics) if WRAPPERS.contains(&&*name) => {
                    matches!(generics.args.first(), Some(syn::GenericArgument::Type(inner)) if can_own_memory(inner))
                }
                _ => name.starts_with(char::is_uppercase),
            }
        }),
        _ => false,
    }
}

/// `Slab::insert` for `slab::Slab<T>::insert`, and `parse` for `sim::text::parse`
fn short_name(function: &str) -> String {
    let path = plain_spellings(outer_function(function)).swap_remove(0);
    let mut segments = path.rsplit("::");
    match (segments.next(), segments.next()) {
        (Some(name), Some(owner)) if owner.starts_with(char::is_uppercase) => format!("{owner}::{name}"),
        (name, _) => name.unwrap_or_default().to_owned(),
    }
}

impl Evidence<'_> {
    fn has_cause(&self, causes: &[&str]) -> bool {
        causes.contains(&&*self.site.cause)
    }

    fn is_growth(&self) -> bool {
        self.has_cause(&["vec-growth", "string-growth", "hash-growth"])
    }

    /// Whether most of its blocks were freed in the call that allocated them.
    fn is_temporary(&self) -> bool {
        2 * self.site.temporary > self.site.allocs
    }

    /// The frames between the allocator and the site.
    fn below(&self) -> &[Frame] {
        &self.site.stack[..self.site.frame]
    }

    /// The path before the method that the site calls, such as `self.due`, if the source shows one.
    fn receiver(&self) -> Option<String> {
        let frame =
            Frame { column: self.frame.column.or_else(|| self.column_of_method()), ..self.frame.clone() };
        let callee = written_calls::written_callee(&frame, self.sources)?;
        callee.rsplit_once('.').map(|(receiver, _)| receiver.to_owned())
    }

    /// For debug information without columns: where the line calls the library's method, if it does so once.
    fn column_of_method(&self) -> Option<u32> {
        let line = self.sources.line(self.frame, 0)?;
        let call = format!(".{}(", last_segment(&self.below().last()?.function));
        let dot = line.find(&call).filter(|&first| line.rfind(&call) == Some(first))?;
        Some(line[..dot].chars().count() as u32 + 2)
    }

    /// The name of the library's function that the freeing line called, such as `clear`.
    fn freed_by(&self) -> Option<String> {
        let free = self.free?;
        Some(last_segment(&free.frames.get(free.site_frame().checked_sub(1)?)?.function))
    }

    /// The functions and methods whose first argument holds the frame's place, innermost first. One that the
    /// same file defines is the user's own, whatever its name.
    fn library_callees_around(&self, frame: &Frame) -> Vec<String> {
        let callees = self.sources.callees_around(frame).into_iter();
        callees.take_while(|callee| !self.sources.defines(frame, callee)).collect()
    }

    /// ` at src/lib.rs:6`, if the line that frees its blocks is known.
    fn at_free(&self) -> String {
        let place = self.site.freed_at.as_ref().and_then(Frame::place);
        place.map(|place| format!(" at {place}")).unwrap_or_default()
    }
}
