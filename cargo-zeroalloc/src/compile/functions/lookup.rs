//! Decides which of a package's functions a name stands for.

use super::alternatives::Alternative;
use super::impls::{self, Members};
use super::index::{Definition, Index};
use super::name::{Name, Part, Role};
use super::routes::{self, Routes};
use super::scope::{self, ImplHeader, Segment, TypeName, module_names};
use super::warnings;
use std::collections::BTreeSet;
use std::rc::Rc;

/// What a name stands for.
#[derive(Default)]
pub struct Meaning {
    pub definitions: Vec<Rc<Definition>>,
    /// About what else it may stand for, which cannot be watched.
    pub warnings: Vec<String>,
}

pub enum Found {
    Nothing,
    /// One function, with its `cfg` alternatives and the impls that differ only in generic arguments.
    Functions(Meaning),
    /// A method's declaration in its trait, which stands for every implementation.
    TraitMethod(Rc<Definition>),
    /// What to write for each of the functions that it could be.
    Ambiguous(BTreeSet<String>),
}

impl Found {
    /// The names that stand for what was found.
    pub fn candidates(&self) -> BTreeSet<String> {
        match self {
            Self::Nothing => BTreeSet::new(),
            Self::Functions(meaning) => meaning.definitions.iter().map(|found| found.path.clone()).collect(),
            Self::TraitMethod(declaration) => [declaration.family.clone()].into(),
            Self::Ambiguous(candidates) => candidates.clone(),
        }
    }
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
    let exact = Vec::from_iter(named().filter(|definition| name.spells(&definition.path)).cloned());
    if !exact.is_empty() {
        return Found::Functions(Meaning { definitions: exact, warnings: Vec::new() });
    }

    let is_in_target = |definition: &&Rc<Definition>| {
        name.target.as_ref().is_none_or(|target| target == definition.context.target)
    };
    let routes = routes(index, name);
    let last_words =
        BTreeSet::from_iter(routes.iter().flat_map(|(_, routes)| &routes.paths).flat_map(|path| path.last()));
    let may_fit = |definition: &&Rc<Definition>| {
        definition.signature.name == name.function || last_words.contains(&definition.signature.name)
    };
    let ranked = index.definitions.iter().filter(may_fit).filter(is_in_target).filter_map(|definition| {
        Some((
            (definition.signature.attributes.mark_a_test(), best_fit(index, name, &routes, definition)?),
            definition,
        ))
    });
    let ranked: Vec<_> = ranked.collect();
    let Some(best @ (_, best_fit)) = ranked.iter().map(|(rank, _)| *rank).min() else {
        return Found::Nothing;
    };
    let mut found: Vec<_> =
        ranked.into_iter().filter(|(rank, _)| *rank == best).map(|(_, found)| found.clone()).collect();
    drop_alternatives(&mut found);
    let closer = Vec::from_iter(routes.iter().filter(|(fit, _)| *fit < best_fit).map(|(_, routes)| routes));
    found.retain(|method| !closer.iter().any(|routes| is_of_a_namesake(index, routes, method)));
    match name.parts.last() {
        Some(owner) => narrow(index, owner, &mut found),
        None => prefer(&mut found, |definition| definition.signature.body.is_some()),
    }

    let Some(first) = found.first() else { return Found::Nothing };
    let wants_default = name.parts.last().is_some_and(|owner| matches!(owner.role, Role::DefaultBody));
    let mut candidates = BTreeSet::from_iter(found.iter().map(|found| found.candidate().to_owned()));
    let elsewhere = Vec::from_iter(closer.iter().flat_map(|routes| routes.elsewhere.iter().cloned()));
    if !elsewhere.is_empty() {
        candidates.extend(elsewhere);
        return Found::Ambiguous(candidates);
    }
    if let Some(declaration) = found.iter().find(|method| is_declaration_of(method, &found))
        && !wants_default
    {
        return Found::TraitMethod(declaration.clone());
    }
    if found.iter().any(|other| other.family != first.family && !is_for_other_instance(index, first, other)) {
        return Found::Ambiguous(candidates);
    }
    let mut unread = Vec::new();
    if !name.is_own {
        let others = other_instances(index, name, &found);
        if !others.defaults.is_empty() {
            candidates.extend(others.defaults);
            return Found::Ambiguous(candidates);
        }
        unread = others.unread;
        unread.extend(add_alternatives(index, &mut found));
    }
    unread.extend(closer.iter().flat_map(|routes| macros_naming(index, routes)));
    let warnings = Vec::from_iter(warnings::of_unread(&name.text, unread));
    Found::Functions(Meaning { definitions: found, warnings })
}

/// Where the name leads by Rust's rules, from each module that its first word may be.
fn routes(index: &Index, name: &Name) -> Vec<(Fit, Routes)> {
    let Some((first, parts)) = name.parts.split_first() else { return Vec::new() };
    let first = &first.written.name;
    let mut rest = Vec::from_iter(parts.iter().map(|part| part.written.name.clone()));
    rest.push(name.function.clone());
    let roots = index.crate_names.iter().filter(|own| first == "crate" || *own == first);
    let modules = index.surroundings.aliases.module_paths.iter().filter(|path| path.last() == Some(first));
    let starts = roots.map(|root| (Fit::Whole, vec![root.clone()]));
    let starts = starts.chain(modules.map(|module| (Fit::Ending, module.clone())));
    let is_function = |path: &[String]| {
        let mut definitions = index.definitions.iter();
        definitions.any(|known| path.last() == Some(&known.signature.name) && known.words() == path)
    };
    let follow = |module: Vec<String>| {
        routes::follow(&index.surroundings, [module, rest.clone()].concat(), &is_function)
    };
    starts.map(|(fit, module)| (fit, follow(module))).collect()
}

fn best_fit(index: &Index, name: &Name, routes: &[(Fit, Routes)], definition: &Definition) -> Option<Fit> {
    let mut fits = Vec::new();
    for scope in scopes(index, definition) {
        if definition.signature.name == name.function {
            fits.extend(fit(&name.parts, &scope));
        }
        if name.parts.last().zip(scope.last()).is_some_and(|(part, segment)| plays_role(part, segment)) {
            let path = [scope::names(&scope), vec![definition.signature.name.clone()]].concat();
            fits.extend(
                routes.iter().filter(|(_, routes)| routes.paths.contains(&path)).map(|(fit, _)| *fit),
            );
        }
    }
    fits.into_iter().min()
}

/// Leaves out those that only take another's place, and so are no rivals to it.
fn drop_alternatives(found: &mut Vec<Rc<Definition>>) {
    let alternatives = Vec::from_iter(found.iter().flat_map(|definition| definition.alternatives.clone()));
    prefer(found, |definition| {
        !alternatives.iter().any(|alternative| {
            matches!(alternative, Alternative::At(file, offset) if definition.position() == (file.as_path(), *offset))
        })
    });
}

/// Whether the routes lead to a type, and the method is plainly that of another type.
fn is_of_a_namesake(index: &Index, routes: &Routes, method: &Definition) -> bool {
    let known = &index.surroundings;
    let is_of_declared_type = |path: &[String]| match path {
        [module @ .., owner, _] => known.declares_type(module, owner),
        _ => false,
    };
    let is_alias = known.types.iter().any(|declared| declared.is_alias && declared.name == method.owner());
    !is_alias
        && is_of_declared_type(&method.words())
        && routes.paths.iter().any(|path| is_of_declared_type(path))
}

/// The macro calls that may write a function where the routes lead.
fn macros_naming(index: &Index, routes: &Routes) -> Vec<String> {
    let known = &index.surroundings;
    let calls = known.macro_calls.iter().filter(|call| {
        let is_named = |path: &Vec<String>| match path.split_last() {
            Some((function, module)) => {
                call.arguments.contains(function) && scope::names(&call.scope) == module
            }
            None => false,
        };
        routes.paths.iter().any(is_named) && Members::of_call(&call.name).expanded(&[known]).has_unnamed
    });
    calls.map(|call| format!("a call of `{}!`", call.name)).collect()
}

/// Whether the method is declared in a trait, and the others are that or implement it, as for `&dyn Trait`.
fn is_declaration_of(method: &Definition, others: &[Rc<Definition>]) -> bool {
    let Some(declaring) = method.declaring_trait() else { return false };
    others.iter().all(|other| {
        other.family == method.family
            || other.impl_header().is_some_and(|header| header.implements(declaring))
    })
}

/// Whether two methods differ only in the generic arguments of their type, wherever their impls are written.
fn is_for_other_instance(index: &Index, left: &Definition, right: &Definition) -> bool {
    let (Some(one), Some(other)) = (left.impl_header(), right.impl_header()) else { return false };
    let known = &index.surroundings;
    let type_of = |header, method: &Definition| {
        known.self_types(header, &method.context.scope).pop().map(|last| last.name)
    };
    let trait_of = |header: &ImplHeader| header.trait_name.as_ref().map(|written| written.name.clone());
    let name = type_of(one, left);
    known.types.iter().filter(|declared| Some(&declared.name) == name.as_ref()).count() == 1
        && name == type_of(other, right)
        && trait_of(one) == trait_of(other)
        && instances(index, left) != instances(index, right)
}

/// The instances of its type that a method is for.
fn instances(index: &Index, method: &Definition) -> Option<String> {
    Some(index.surroundings.instances(method.impl_header()?, &method.context.scope))
}

/// Where the instances of a type for which no method was found may get theirs.
#[derive(Default)]
struct OtherInstances {
    /// The paths of traits' default bodies.
    defaults: Vec<String>,
    /// The impls in which a macro may write it.
    unread: Vec<String>,
}

fn other_instances(index: &Index, name: &Name, found: &[Rc<Definition>]) -> OtherInstances {
    let mut others = OtherInstances::default();
    let known = &index.surroundings;
    let covered = Vec::from_iter(found.iter().filter_map(|method| instances(index, method)));
    let owner = match name.parts.last() {
        _ if covered.is_empty() => return others,
        Some(owner) if !owner.written.is_bare() => return others,
        Some(owner) => owner.written.name.as_str(),
        None => found[0].owner(),
    };
    for block in &known.impls {
        let is_excluded = name.parts.last().is_some_and(|owner| {
            matches!(&owner.role, Role::Implementing(wanted) if !block.header.implements(&wanted.name))
        });
        if is_excluded
            || !known.self_types(&block.header, &block.scope).iter().any(|known| known.name == owner)
        {
            continue;
        }
        let is_namesake = |method: &Rc<Definition>| {
            let scope = &method.context.scope;
            known.are_namesakes(owner, &scope[..scope.len() - 1], &block.scope)
        };
        if found.iter().all(is_namesake) {
            continue;
        }
        let instances = known.instances(&block.header, &block.scope);
        let members = block.members.expanded(&[known]);
        if covered.iter().any(|own| impls::covers(own, &instances))
            || members.functions.contains(&name.function)
        {
            continue;
        }
        if members.has_unnamed && known.is_passed_to_a_macro(&name.function) {
            others.unread.push(format!("`{}`", block.header));
        }
        let defaults = index.definitions.iter().filter(|method| {
            method.signature.name == name.function
                && method.signature.body.is_some()
                && method.declaring_trait().is_some_and(|declaring| block.header.implements(declaring))
        });
        others.defaults.extend(defaults.map(|default| default.path.clone()));
    }
    others
}

/// Adds what a `use` puts in the place of those that were found, and says where others may come from.
fn add_alternatives(index: &Index, found: &mut Vec<Rc<Definition>>) -> Vec<String> {
    let (mut unread, mut visited) = (Vec::new(), 0);
    while let Some(definition) = found.get(visited).cloned() {
        visited += 1;
        for alternative in &definition.alternatives {
            match alternative {
                Alternative::Unread(place) => unread.push(place.clone()),
                Alternative::At(file, offset) => {
                    let is_it = |other: &&Rc<Definition>| other.position() == (file.as_path(), *offset);
                    if !found.iter().any(|other| is_it(&other)) {
                        found.extend(index.definitions.iter().find(is_it).cloned());
                    }
                }
            }
        }
    }
    unread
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
        narrow_by_arguments(found, &owner.written, |header, scope| {
            index.surroundings.self_types(header, scope)
        });
    }
    if let Role::Implementing(wanted) = &owner.role {
        if !wanted.is_bare() {
            narrow_by_arguments(found, wanted, |header, _| Vec::from_iter(header.trait_name.clone()));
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
        let is_inherent =
            |method: &Definition| method.impl_header().is_some_and(|header| header.trait_name.is_none());
        let inherent = found.iter().filter(|method| is_inherent(method) && !method.context.is_conditional);
        let covered = Vec::from_iter(inherent.filter_map(|method| instances(index, method)));
        let is_hidden = |method: &Definition| {
            instances(index, method).is_some_and(|own| covered.iter().any(|wide| impls::covers(wide, &own)))
        };
        found.retain(|method| is_inherent(method) || !is_hidden(method));
    }
}

/// Keeps the impls for exactly these generic arguments, or else the generic ones.
fn narrow_by_arguments(
    found: &mut Vec<Rc<Definition>>,
    wanted: &TypeName,
    written: impl Fn(&ImplHeader, &[Segment]) -> Vec<TypeName>,
) {
    let is_same = |definition: &Definition| {
        definition.impl_header().is_some_and(|header| {
            written(header, &definition.context.scope).iter().any(|written| written.shape() == wanted.shape())
        })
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

/// The scopes by which users know a function: where it is written, where its macro is called, and
/// where its type is declared, under each name of that type.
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
    for scope in scopes.clone() {
        let [outer @ .., Segment::Impl(header)] = &scope[..] else { continue };
        for self_type in index.surroundings.self_types(header, outer).into_iter().skip(1) {
            let header = ImplHeader { self_type, ..ImplHeader::clone(header) };
            scopes.push([outer, &[Segment::Impl(Rc::new(header))]].concat());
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
    plays_role(part, segment) && part.written.name == segment.name()
}

fn plays_role(part: &Part, segment: &Segment) -> bool {
    match (&part.role, segment) {
        (Role::Any, _) | (Role::DefaultBody, Segment::Trait(_)) => true,
        (Role::Implementing(wanted), Segment::Impl(header)) => header.implements(&wanted.name),
        _ => false,
    }
}
