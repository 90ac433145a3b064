//! Finds what a `use` puts in a function's place, as `#[cfg(not(test))] use real::now;` does beside a mock.

use super::aliases::{Import, PATH_KEYWORDS};
use super::index::{Definition, LIBRARY, Surroundings};
use super::scope::Segment;
use std::path::PathBuf;

/// Another function that has a function's path.
#[derive(Clone)]
pub enum Alternative {
    /// One of the package's own, by its file and offset.
    At(PathBuf, usize),
    /// One that was not found, by the path that the `use` gives it.
    Elsewhere(String),
}

pub fn add_to(definitions: &mut [Definition], surroundings: &Surroundings) {
    let paths = Vec::from_iter(definitions.iter().map(|definition| {
        let mut path = names(&definition.context.scope);
        path.push(definition.signature.name.clone());
        path
    }));
    for import in &surroundings.aliases.imports {
        let module = names(&import.context.scope);
        for (at, path) in paths.iter().enumerate() {
            if !may_replace(import, &definitions[at]) {
                continue;
            }
            let Some(below) = path.strip_prefix(&module[..]) else { continue };
            let Some(target) = target(import, below, &definitions[at], surroundings) else { continue };
            let mut found = Vec::new();
            if surroundings.aliases.may_be_local(&import.path) {
                found = follow(&target, &module, below.len(), &paths);
            }
            // An import of another kind of item, such as a macro, may share a module's name.
            let is_of_module =
                matches!(definitions[at].context.scope.get(module.len()), Some(Segment::Module(_)));
            if found.is_empty() && import.name.is_some() && !is_of_module {
                definitions[at].alternatives.push(Alternative::Elsewhere(target.join("::")));
            }
            for other in found {
                let (file, offset) = definitions[other].position();
                if (file, offset) != definitions[at].position() {
                    let alternative = Alternative::At(file.to_owned(), offset);
                    definitions[at].alternatives.push(alternative);
                }
            }
        }
    }
}

fn names(scope: &[Segment]) -> Vec<String> {
    scope.iter().map(|segment| segment.name().to_owned()).collect()
}

/// One module cannot have both under one name, unless a `cfg` chooses, or they are in two crates with one name.
fn may_replace(import: &Import, definition: &Definition) -> bool {
    if import.context.target == definition.context.target {
        import.is_conditional && definition.declaring_trait().is_none()
    } else {
        import.context.target == LIBRARY && !definition.signature.attributes.mark_a_test()
    }
}

/// Where the import leads the path `below` its module, if it applies to that.
fn target(
    import: &Import,
    below: &[String],
    definition: &Definition,
    surroundings: &Surroundings,
) -> Option<Vec<String>> {
    let (item, rest) = below.split_first()?;
    let depth = import.context.scope.len();
    let is_declared_here = match definition.context.scope.get(depth) {
        // `use parse::parse` takes an item out of the module, and does not replace it.
        Some(Segment::Module(_)) => !import.path.iter().rev().skip(1).any(|module| module == item),
        Some(Segment::Impl(_)) => surroundings
            .types
            .iter()
            .any(|declared| declared.name == *item && names(&declared.scope) == names(&import.context.scope)),
        Some(_) => false,
        None => true,
    };
    // An item hides what a glob brings in, wherever it is compiled.
    let is_hiding = import.context.target == definition.context.target && !definition.context.is_conditional;
    match &import.name {
        Some(name) if is_declared_here && name == item => Some([&import.path, rest].concat()),
        None if is_declared_here && !is_hiding => Some([&import.path, below].concat()),
        _ => None,
    }
}

/// The indices of the paths that `target` leads to from `module`. A further `use` may stand between, so if
/// none is there, they are those that end in its last `length` words.
fn follow(target: &[String], module: &[String], length: usize, paths: &[Vec<String>]) -> Vec<usize> {
    let mut absolute = module.to_vec();
    for word in target {
        match word.as_str() {
            "crate" => absolute.truncate(1),
            "super" => absolute.truncate(absolute.len().saturating_sub(1)),
            "self" => {}
            _ => absolute.push(word.clone()),
        }
    }
    let keywords = target.iter().take_while(|word| PATH_KEYWORDS.contains(&word.as_str())).count();
    let endings = [&absolute[..], &target[keywords..], &target[target.len().saturating_sub(length)..]];
    let ending_in =
        |ending: &[String]| Vec::from_iter((0..paths.len()).filter(|&at| paths[at].ends_with(ending)));
    endings.into_iter().map(ending_in).find(|found| !found.is_empty()).unwrap_or_default()
}
