//! Decides which of a package's functions a name stands for.

use super::index::{Definition, Index};
use super::name::{Name, Part, Role};
use super::scope::{ImplHeader, Segment, TypeName};
use std::collections::BTreeSet;
use std::rc::Rc;

pub enum Found {
    Nothing,
    /// One function, with its `cfg` alternatives and the impls that differ only in generic arguments.
    Functions(Vec<Rc<Definition>>),
    /// A method's declaration in its trait, which stands for every implementation.
    TraitMethod(Rc<Definition>),
    Ambiguous(Vec<Rc<Definition>>),
}

/// How closely a name fits a path, from the closest to the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole,
    Ending,
    /// The crate's name and then an ending, as in a re-exported path.
    CrateAndEnding,
    /// Some of the modules, in their order.
    Subsequence,
}

pub fn find(index: &Index, name: &Name) -> Found {
    let named = || index.definitions.iter().filter(|definition| definition.signature.name == name.function);
    let text = name.text.replace(' ', "");
    let exact: Vec<_> =
        named().filter(|definition| definition.path.replace(' ', "") == text).cloned().collect();
    if !exact.is_empty() {
        return Found::Functions(exact);
    }

    let ranked = named().filter_map(|definition| {
        let fit = scopes(index, definition).iter().filter_map(|scope| fit(&name.parts, scope)).min()?;
        Some(((definition.signature.attributes.mark_a_test(), fit), definition))
    });
    let ranked: Vec<_> = ranked.collect();
    let best = ranked.iter().map(|(rank, _)| *rank).min();
    let mut found: Vec<_> =
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, found)| found.clone()).collect();
    match name.parts.last() {
        Some(owner) => narrow(index, owner, &mut found),
        None => prefer(&mut found, |definition| definition.signature.body.is_some()),
    }

    let Some(first) = found.first() else { return Found::Nothing };
    let wants_default = name.parts.last().is_some_and(|owner| matches!(owner.role, Role::DefaultBody));
    if found.iter().any(|other| other.family != first.family) {
        Found::Ambiguous(found)
    } else if first.declaring_trait().is_some() && !wants_default {
        Found::TraitMethod(first.clone())
    } else {
        Found::Functions(found)
    }
}

/// Keeps the preferred ones, if there are any.
fn prefer(found: &mut Vec<Rc<Definition>>, is_preferred: impl Fn(&Definition) -> bool) {
    if found.iter().any(|definition| is_preferred(definition)) {
        found.retain(|definition| is_preferred(definition));
    }
}

/// Chooses among methods by what the name says of their type and trait.
fn narrow(index: &Index, owner: &Part, found: &mut Vec<Rc<Definition>>) {
    if !owner.written.is_bare() {
        narrow_by_arguments(found, &owner.written, |header| Some(&header.self_type));
    }
    if let Role::Implementing(wanted) = &owner.role {
        if !wanted.is_bare() {
            narrow_by_arguments(found, wanted, |header| header.trait_name.as_ref());
        }
        prefer(found, |definition| {
            let written = definition.impl_header().and_then(|header| header.trait_name.as_ref());
            written.is_some_and(|written| may_be_same_module(&written.modules, &wanted.modules))
        });
        return;
    }
    // Rust too takes a type's own method before a trait's. With two types of this name, it may be another's.
    let declarations = index.surroundings.types.iter().filter(|declared| declared.name == owner.written.name);
    let homes: BTreeSet<_> = declarations.map(|declared| module_names(&declared.scope)).collect();
    let modules: BTreeSet<_> =
        found.iter().map(|definition| module_names(&definition.context.scope)).collect();
    if homes.len() <= 1 || modules.len() == 1 {
        prefer(found, |definition| {
            definition.impl_header().is_some_and(|header| header.trait_name.is_none())
        });
    }
}

/// Keeps the impls for exactly these generic arguments, or else the generic ones.
fn narrow_by_arguments(
    found: &mut Vec<Rc<Definition>>,
    wanted: &TypeName,
    written: impl Fn(&ImplHeader) -> Option<&TypeName>,
) {
    let is_same = |definition: &Definition| {
        definition.impl_header().and_then(&written).is_some_and(|written| written.shape() == wanted.shape())
    };
    prefer(found, is_same);
    found.retain(|definition| {
        let is_generic = definition.impl_header().is_none_or(|header| header.is_generic);
        is_same(definition) || is_generic || definition.defining_macro().is_some()
    });
}

/// Whether one list of modules ends in the other, as `std::io` and `io` do.
pub fn may_be_same_module(left: &[String], right: &[String]) -> bool {
    let is_named =
        |module: &&String| !["crate", "self", "super", "std", "core", "alloc"].contains(&module.as_str());
    left.iter().rev().take_while(is_named).zip(right.iter().rev().take_while(is_named)).all(|(a, b)| a == b)
}

pub fn module_names(scope: &[Segment]) -> Vec<String> {
    let modules = scope.iter().filter(|segment| matches!(segment, Segment::Module(_)));
    modules.map(|module| module.name().to_owned()).collect()
}

/// The scopes by which users know a function: where it is written, where its macro is called, and
/// where its type is declared.
fn scopes(index: &Index, definition: &Definition) -> Vec<Vec<Segment>> {
    let own = &definition.context.scope;
    let mut scopes = vec![own.clone()];
    if let Some(at) = own.iter().rposition(|segment| matches!(segment, Segment::Macro(_))) {
        for call in index.surroundings.macro_calls.iter().filter(|call| call.name == own[at].name()) {
            let expanded = [&call.scope, &own[at + 1..]].concat();
            scopes.extend(call.arguments.iter().filter_map(|argument| with_self_type(&expanded, argument)));
            scopes.push(expanded);
        }
    }
    let mut beside_type = Vec::new();
    for scope in &scopes {
        let Some(owner @ Segment::Impl(_)) = scope.last() else { continue };
        let is_home = |home: &[Segment]| home[0].name() == scope[0].name();
        let types = index.surroundings.types.iter();
        let declared =
            Vec::from_iter(types.filter(|known| known.name == owner.name() && is_home(&known.scope)));
        // Of two types with one name, only the compiler knows which one an `impl` is for.
        if let [first, others @ ..] = &declared[..]
            && others.iter().all(|other| module_names(&other.scope) == module_names(&first.scope))
        {
            beside_type.push([&first.scope[..], std::slice::from_ref(owner)].concat());
        }
    }
    scopes.extend(beside_type);
    scopes
}

/// The scope with `name` for the type that a macro fills in, if it ends in such an `impl`.
fn with_self_type(scope: &[Segment], name: &str) -> Option<Vec<Segment>> {
    let [outer @ .., Segment::Impl(header)] = scope else { return None };
    if header.self_type.name != "_" {
        return None;
    }
    let mut header = ImplHeader::clone(header);
    header.self_type.name = name.to_owned();
    Some([outer, &[Segment::Impl(Rc::new(header))]].concat())
}

fn fit(parts: &[Part], scope: &[Segment]) -> Option<Fit> {
    let is_ending = |parts: &[Part], scope: &[Segment]| {
        parts.len() <= scope.len()
            && parts.iter().rev().zip(scope.iter().rev()).all(|(part, segment)| names(part, segment))
    };
    let below_crate = match parts {
        [first, rest @ ..] if first.written.name == "crate" || names(first, &scope[0]) => Some(rest),
        _ => None,
    };
    if below_crate.is_some_and(|rest| rest.len() + 1 == scope.len() && is_ending(rest, &scope[1..])) {
        return Some(Fit::Whole);
    }
    if is_ending(parts, scope) {
        return Some(Fit::Ending);
    }
    // `sim::run` is the path of a free function, and never of a method.
    let rest = below_crate.unwrap_or(parts);
    let is_free = matches!(scope.last()?, Segment::Module(_) | Segment::Macro(_));
    if !is_free && !names(rest.last()?, scope.last()?) {
        return None;
    }
    if is_ending(rest, &scope[1..]) {
        return Some(Fit::CrateAndEnding);
    }
    let mut segments = scope[1..].iter();
    rest.iter().all(|part| segments.any(|segment| names(part, segment))).then_some(Fit::Subsequence)
}

fn names(part: &Part, segment: &Segment) -> bool {
    let plays_role = match (&part.role, segment) {
        (Role::Any, _) | (Role::DefaultBody, Segment::Trait(_)) => true,
        (Role::Implementing(wanted), Segment::Impl(header)) => header.implements(&wanted.name),
        _ => false,
    };
    plays_role && part.written.name == segment.name()
}
