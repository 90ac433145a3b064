//! Follows a path through the `use` declarations of the modules on its way.

use super::index::Surroundings;
use super::scope;
use std::collections::BTreeSet;

/// Imports can lead in circles, by ever longer paths.
const LONGEST_PATH: usize = 16;
const MOST_PATHS: usize = 1000;

/// Where a path may lead.
#[derive(Default)]
pub struct Routes {
    /// Each starts with the crate, and one is the path itself. Not all of them exist.
    pub paths: BTreeSet<Vec<String>>,
    /// The paths in other crates.
    pub elsewhere: BTreeSet<String>,
}

/// The path from the crate's root, for one that is written in `module`.
pub fn absolute(module: &[String], written: &[String]) -> Vec<String> {
    let mut path = module.to_vec();
    for word in written {
        match word.as_str() {
            "crate" => path.truncate(1),
            "super" => path.truncate(path.len().saturating_sub(1)),
            "self" => {}
            _ => path.push(word.clone()),
        }
    }
    path
}

/// `is_function` says whether a function is written at a path.
pub fn follow(known: &Surroundings, start: Vec<String>, is_function: &dyn Fn(&[String]) -> bool) -> Routes {
    let mut routes = Routes::default();
    let mut unvisited = vec![start];
    while let Some(path) = unvisited.pop() {
        if path.len() > LONGEST_PATH || routes.paths.len() == MOST_PATHS || !routes.paths.insert(path.clone())
        {
            continue;
        }
        for depth in 1..path.len() {
            let (module, rest) = path.split_at(depth);
            let is_last = rest.len() == 1;
            let is_module = !is_last && known.aliases.module_paths.contains(&path[..=depth]);
            let imports = Vec::from_iter(known.aliases.imports_of(module));
            let is_named = imports.iter().any(|import| import.name.as_ref() == Some(&rest[0]));
            // An item hides what a glob brings in.
            let is_hidden =
                is_named || if is_last { is_function(&path) } else { known.declares_type(module, &rest[0]) };
            for import in imports {
                let target = match &import.name {
                    _ if is_module => continue,
                    Some(name) if *name == rest[0] => [&import.path, &rest[1..]].concat(),
                    None if !is_hidden => [&import.path, rest].concat(),
                    _ => continue,
                };
                if known.aliases.may_be_local(&import.path) {
                    unvisited.push(absolute(module, &target));
                } else if import.name.is_some() {
                    routes.elsewhere.insert(target.join("::"));
                }
            }
        }
    }
    routes
}

impl Surroundings {
    pub fn declares_type(&self, scope: &[String], name: &str) -> bool {
        self.types.iter().any(|declared| declared.name == name && scope::names(&declared.scope) == scope)
    }
}
