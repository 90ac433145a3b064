//! What became of a site's blocks: where they were freed, and whether they left its function.

use super::Run;
use crate::report::{Code, Frame, Site};
use crate::sites::names::outer_function;
use crate::sites::sources::Sources;
use crate::sites::stack::Stack;
use syn::{GenericArgument, PathArguments, PathSegment, Type};
use zeroalloc_harness::protocol::History;

impl<'a> Run<'a> {
    pub(super) fn usual_free(&self) -> Option<&'a Stack> {
        // A table that grows frees its old block on the very line that allocates the new one.
        let is_growth =
            |free: &Stack| free.frames.iter().any(|frame| frame.function.contains("reserve_rehash"));
        let frees = self.frees.iter().filter(|(free, _)| !is_growth(free) && !free.frames.is_empty());
        frees.min_by_key(|(_, count)| std::cmp::Reverse(count)).map(|(free, _)| *free)
    }
}

pub(super) fn add_fate(site: &mut Site, history: History, free: Option<&Stack>, sources: &Sources<'_>) {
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
pub(super) fn returns_memory(frame: &Frame, sources: &Sources<'_>) -> bool {
    let returned = sources.return_type(frame).and_then(|written| syn::parse_str(&written).ok());
    returned.is_some_and(|returned| can_own_memory(&returned))
}

/// Whether a type is more than numbers, borrows and their wrappers.
fn can_own_memory(kind: &Type) -> bool {
    match kind {
        Type::Array(syn::TypeArray { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => {
            can_own_memory(elem)
        }
        Type::Tuple(tuple) => tuple.elems.iter().any(can_own_memory),
        Type::ImplTrait(_) => true,
        Type::Path(path) => path.path.segments.last().is_some_and(|last| match wrapped(last) {
            Some(inner) => can_own_memory(inner),
            None => last.ident.to_string().starts_with(char::is_uppercase),
        }),
        _ => false,
    }
}

/// The `T` of an `Option<T>` or its like.
fn wrapped(segment: &PathSegment) -> Option<&Type> {
    let PathArguments::AngleBracketed(generics) = &segment.arguments else { return None };
    let GenericArgument::Type(inner) = generics.args.first()? else { return None };
    ["Option", "Result", "Poll"].iter().any(|wrapper| segment.ident == wrapper).then_some(inner)
}
