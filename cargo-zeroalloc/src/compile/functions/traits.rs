//! Finds every implementation of a trait's method.

use super::index::{Definition, Index};
use super::lookup::{may_be_same_module, module_names};
use super::name::{Name, Role};
use std::rc::Rc;

/// The default body and the implementations of a method that is declared in one of `indices`.
pub fn of_declared(indices: &[Rc<Index>], declaration: &Definition) -> Vec<Rc<Definition>> {
    let Some(trait_name) = declaration.declaring_trait() else { return Vec::new() };
    let methods = Vec::from_iter(named(indices, &declaration.signature.name));
    let namesakes = methods
        .iter()
        .filter(|method| method.declaring_trait() == Some(trait_name) && method.family != declaration.family);
    let other_homes: Vec<_> = namesakes.map(|method| module_names(&method.context.scope)).collect();
    let home = module_names(&declaration.context.scope);

    // Imports are not followed, so an `impl` counts unless it is plainly one of another trait with this name.
    let implements = |method: &Definition| {
        let Some(written) = method.impl_header().and_then(|header| header.trait_name.as_ref()) else {
            return false;
        };
        let is_of = |home: &Vec<String>| match &written.modules[..] {
            [] => *home == module_names(&method.context.scope),
            modules => may_be_same_module(modules, home),
        };
        written.name == trait_name && (is_of(&home) || !other_homes.iter().any(is_of))
    };
    methods
        .into_iter()
        .filter(|method| method.family == declaration.family || implements(method))
        .cloned()
        .collect()
}

/// The implementations of a trait that is declared elsewhere, such as `Iterator::next`.
pub fn of_foreign(indices: &[Rc<Index>], name: &Name) -> Vec<Rc<Definition>> {
    let Some((owner, modules)) = name.parts.split_last() else { return Vec::new() };
    let modules: Vec<_> = modules.iter().map(|module| module.written.name.clone()).collect();
    let implements = |method: &&Rc<Definition>| {
        let written = method.impl_header().and_then(|header| header.trait_name.as_ref());
        written.is_some_and(|written| {
            written.name == owner.written.name
                && may_be_same_module(&written.modules, &modules)
                && (owner.written.is_bare() || owner.written.shape() == written.shape())
        })
    };
    match owner.role {
        Role::Any => named(indices, &name.function).filter(implements).cloned().collect(),
        Role::Implementing(_) | Role::DefaultBody => Vec::new(),
    }
}

fn named<'a>(indices: &'a [Rc<Index>], name: &str) -> impl Iterator<Item = &'a Rc<Definition>> {
    let definitions = indices.iter().flat_map(|index| &index.definitions);
    definitions.filter(move |definition| definition.signature.name == name)
}
