//! Finds every implementation of a trait's method, and says which ones cannot be read.

use super::impls::{Implementation, Members};
use super::index::{Definition, Index};
use super::lookup::{Meaning, may_be_same_module};
use super::name::{Name, Role};
use super::scope::{Segment, TypeName, module_names};
use super::warnings;
use std::rc::Rc;

/// The default body and the implementations of a method that is declared in one of `indices`.
pub fn of_declared(indices: &[Rc<Index>], declaration: &Definition) -> Meaning {
    let Some(trait_name) = declaration.declaring_trait() else { return Meaning::default() };
    let method = &declaration.signature.name;
    let (own, namesakes): (Vec<_>, Vec<_>) = named(indices, method)
        .filter(|other| other.declaring_trait() == Some(trait_name))
        .cloned()
        .partition(|other| other.family == declaration.family);
    let other_homes: Vec<_> = namesakes.iter().map(|other| module_names(&other.context.scope)).collect();
    let home = module_names(&declaration.context.scope);

    // Only renames are followed, so an `impl` counts unless it is plainly one of another trait with this name.
    let is_trait = |written: &TypeName, scope: &[Segment]| {
        let is_of = |home: &Vec<String>| match &written.modules[..] {
            [] => *home == module_names(scope),
            modules => may_be_same_module(modules, home),
        };
        written.name == trait_name && (is_of(&home) || !other_homes.iter().any(is_of))
    };
    let is_required = own.iter().all(|declared| declared.signature.body.is_none());
    let mut meaning = Search { indices, trait_name, method, is_required, is_trait: &is_trait }.run();
    meaning.definitions.splice(0..0, own);
    meaning
}

/// The implementations of a trait that is declared elsewhere, such as `Iterator::next`.
pub fn of_foreign(indices: &[Rc<Index>], name: &Name) -> Meaning {
    let Some((owner, modules)) = name.parts.split_last() else { return Meaning::default() };
    if !matches!(owner.role, Role::Any) {
        return Meaning::default();
    }
    let modules: Vec<_> = modules.iter().map(|module| module.written.name.clone()).collect();
    let is_trait = |written: &TypeName, _: &[Segment]| {
        written.name == owner.written.name
            && may_be_same_module(&written.modules, &modules)
            && (owner.written.is_bare() || owner.written.shape() == written.shape())
    };
    let trait_name = &owner.written.name;
    Search { indices, trait_name, method: &name.function, is_required: false, is_trait: &is_trait }.run()
}

struct Search<'a> {
    indices: &'a [Rc<Index>],
    trait_name: &'a str,
    method: &'a str,
    /// Whether every `impl` is known to have the method.
    is_required: bool,
    /// Whether a name that is written in a scope may be the trait's.
    is_trait: &'a dyn Fn(&TypeName, &[Segment]) -> bool,
}

impl Search<'_> {
    fn run(&self) -> Meaning {
        let crates = Vec::from_iter(self.indices.iter().map(|index| &index.surroundings));
        let methods = Vec::from_iter(named(self.indices, self.method));
        let (mut meaning, mut unread) = (Meaning::default(), Vec::new());
        for known in &crates {
            for block in known.impls.iter().filter(|block| self.is_implemented_by(block)) {
                let members = block.members.expanded(&crates);
                let is_member = |method: &&Rc<Definition>| match method.context.scope.last() {
                    Some(Segment::Impl(header)) => Rc::ptr_eq(header, &block.header),
                    Some(Segment::Macro(name)) => members.macro_calls.contains(name),
                    _ => false,
                };
                let found = Vec::from_iter(methods.iter().copied().filter(is_member).cloned());
                let is_certain = block.header.trait_name.as_ref().is_some_and(|written| written.name != "_");
                if found.is_empty() && (members.has_unnamed || self.is_required && is_certain) {
                    unread.push(format!("`{}`", block.header));
                }
                meaning.definitions.extend(found);
            }
            for declared in &known.types {
                let is_trait =
                    |derive: &String| self.may_mean_trait(&TypeName::plain(derive), &declared.scope);
                if let Some(derive) = declared.derives.iter().find(|derive| is_trait(derive)) {
                    unread.push(format!("`#[derive({derive})]` on `{}`", declared.name));
                }
            }
            let unread_code = known.unread_includes.iter().map(ToString::to_string);
            unread.extend(unread_code.chain(known.unreadable.iter().map(|file| file.display().to_string())));
        }
        let name = format!("{}::{}", self.trait_name, self.method);
        meaning.warnings.extend(warnings::of_unread(&name, unread));
        meaning
    }

    fn is_implemented_by(&self, block: &Implementation) -> bool {
        let Some(written) = &block.header.trait_name else { return false };
        if written.name != "_" {
            return self.may_mean_trait(written, &block.scope);
        }
        // A macro fills in the trait, which may come to it through other macros.
        self.indices.iter().flat_map(|index| &index.surroundings.macro_calls).any(|call| {
            let is_trait = |argument: &String| self.may_mean_trait(&TypeName::plain(argument), &call.scope);
            self.leads_to(&call.name, &block.scope) && call.arguments.iter().any(is_trait)
        })
    }

    /// Whether a call of the macro `called` may expand what is written in `scope`.
    fn leads_to(&self, called: &str, scope: &[Segment]) -> bool {
        let crates = Vec::from_iter(self.indices.iter().map(|index| &index.surroundings));
        let reached = Members::of_call(called).expanded(&crates).macro_calls;
        scope.iter().any(|segment| matches!(segment, Segment::Macro(name) if reached.contains(name)))
    }

    /// A rename may be exported, so those of every package count.
    fn may_mean_trait(&self, written: &TypeName, scope: &[Segment]) -> bool {
        let mut meanings =
            self.indices.iter().flat_map(|index| index.surroundings.aliases.meanings(written, scope));
        meanings.any(|meaning| (self.is_trait)(&meaning, scope))
    }
}

fn named<'a>(indices: &'a [Rc<Index>], name: &str) -> impl Iterator<Item = &'a Rc<Definition>> {
    let definitions = indices.iter().flat_map(|index| &index.definitions);
    definitions.filter(move |definition| definition.signature.name == name)
}
