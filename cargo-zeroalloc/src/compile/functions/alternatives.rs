//! Finds what may take a function's place, as `#[cfg(not(test))] use real::now;` does beside a mock.

use super::aliases::Import;
use super::index::{Definition, LIBRARY, Surroundings};
use super::routes;
use super::scope::{self, Segment, module_names};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Another function that has a function's path.
#[derive(Clone)]
pub enum Alternative {
    /// One of the package's own, by its file and offset.
    At(PathBuf, usize),
    /// One whose source was not found, with words that say where it comes from.
    Unread(String),
}

pub fn add_to(definitions: &mut [Definition], known: &Surroundings) {
    let mut by_path: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for definition in definitions.iter() {
        let position = (definition.file.clone(), definition.signature.offset);
        by_path.entry(definition.words()).or_default().push(position);
    }
    for definition in definitions {
        let path = definition.words();
        let mut alternatives = unread(definition, known);
        for depth in 1..path.len() {
            let (module, below) = path.split_at(depth);
            for import in known.aliases.imports_of(module).filter(|import| may_replace(import, definition)) {
                let Some(target) = target(import, below, definition, known) else { continue };
                let mut found = Vec::new();
                if known.aliases.may_be_local(&import.path) {
                    let start = routes::absolute(module, &target);
                    let routes = routes::follow(known, start, &|path| by_path.contains_key(path));
                    found.extend(routes.paths.iter().filter_map(|path| by_path.get(path)).flatten());
                }
                // An import of another kind of item, such as a macro, may share a module's name.
                let is_of_module = matches!(definition.context.scope.get(depth), Some(Segment::Module(_)));
                if found.is_empty() && import.name.is_some() && !is_of_module {
                    alternatives.push(Alternative::Unread(format!("the import of `{}`", target.join("::"))));
                }
                found.retain(|(file, offset)| (file.as_path(), *offset) != definition.position());
                alternatives
                    .extend(found.into_iter().map(|(file, offset)| Alternative::At(file.clone(), *offset)));
            }
        }
        definition.alternatives = alternatives;
    }
}

/// The generated files and macro calls of its module that may write the function where a `cfg` leaves it out.
fn unread(definition: &Definition, known: &Surroundings) -> Vec<Alternative> {
    let Definition { context, signature, .. } = definition;
    if !context.is_conditional || definition.declaring_trait().is_some() {
        return Vec::new();
    }
    let module = module_names(&context.scope);
    let includes =
        known.unread_includes.iter().filter(|include| include.is_conditional && include.module == module);
    let calls = known.macro_calls.iter().filter(|call| {
        call.arguments.contains(&signature.name)
            && !context.macro_calls.contains(&call.name)
            && module_names(&call.scope) == module
            && known
                .macro_members
                .get(&call.name)
                .is_some_and(|members| members.expanded(&[known]).has_unnamed)
    });
    let calls = calls.map(|call| format!("a call of `{}!`", call.name));
    includes.map(ToString::to_string).chain(calls).map(Alternative::Unread).collect()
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
    known: &Surroundings,
) -> Option<Vec<String>> {
    let (item, rest) = below.split_first()?;
    // An item hides what a glob brings in, wherever it is compiled.
    let is_hiding = import.context.target == definition.context.target && !definition.context.is_conditional;
    let target = match &import.name {
        Some(name) if name == item => [&import.path, rest].concat(),
        None if !is_hiding && rest.len() <= 1 => [&import.path, below].concat(),
        _ => return None,
    };
    let is_declared_here = match definition.context.scope.get(import.context.scope.len()) {
        // `use parse::parse` takes an item out of the module, and does not replace it.
        Some(Segment::Module(_)) => {
            import.name.is_some() && !import.path.iter().rev().skip(1).any(|module| module == item)
        }
        Some(Segment::Impl(_)) => known.declares_type(&scope::names(&import.context.scope), item),
        Some(_) => false,
        None => true,
    };
    is_declared_here.then_some(target)
}
