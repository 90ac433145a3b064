//! The other names that `use` and `type` give to an item.

use super::index::Context;
use super::scope::{self, Segment, TypeName};
use crate::support::tokens::{self, as_group, is_mark, is_word};
use proc_macro2::{Delimiter, TokenTree};
use std::collections::{BTreeMap, BTreeSet};

/// The words that start a path within its own crate.
pub const PATH_KEYWORDS: [&str; 3] = ["crate", "self", "super"];

/// One name that a `use` brings in: <https://doc.rust-lang.org/reference/items/use-declarations.html>.
pub struct Import {
    /// `None` for a glob.
    pub name: Option<String>,
    pub path: Vec<String>,
    pub context: Context,
    /// Whether a `cfg` or a macro may leave it out.
    pub is_conditional: bool,
}

/// What a name is declared to mean.
struct Alias {
    modules: Vec<String>,
    target: TypeName,
}

#[derive(Default)]
pub struct Aliases {
    /// By the path of what they are written in.
    imports: BTreeMap<Vec<String>, Vec<Import>>,
    pub module_paths: BTreeSet<Vec<String>>,
    /// The name of every module.
    pub modules: BTreeSet<String>,
    by_name: BTreeMap<String, Vec<Alias>>,
}

impl Aliases {
    /// Reads the tree that follows `use`, or a part of it that follows `prefix`.
    pub fn add_use(
        &mut self,
        prefix: &[String],
        tree: &[TokenTree],
        context: &Context,
        is_conditional: bool,
    ) {
        for branch in tokens::split(tree, ',') {
            let (written, rename) = match branch {
                [written @ .., keyword, rename] if is_word(keyword, "as") => {
                    (written, tokens::as_name(rename))
                }
                _ => (branch, None),
            };
            let Some(last) = written.last() else { continue };
            let mut path = prefix.to_vec();
            path.extend(written.iter().filter_map(tokens::as_name));
            if let Some(group) = as_group(last, Delimiter::Brace) {
                self.add_use(&path, &tokens::inside(group), context, is_conditional);
                continue;
            }
            if is_word(last, "self") {
                path.pop();
            }
            let Some((original, modules)) = path.split_last() else { continue };
            if let Some(rename) = &rename {
                let target =
                    TypeName { name: original.clone(), modules: modules.to_vec(), text: path.join("::") };
                self.add(rename.clone(), target, &context.scope);
            }
            let name = if is_mark(last, '*') { None } else { rename.or_else(|| Some(original.clone())) };
            let import = Import { name, path, context: context.clone(), is_conditional };
            self.imports.entry(scope::names(&context.scope)).or_default().push(import);
        }
    }

    pub fn add(&mut self, name: String, target: TypeName, scope: &[Segment]) {
        // `use Trait as _` gives no name.
        if name != "_" {
            self.by_name.entry(name).or_default().push(Alias { modules: scope::module_names(scope), target });
        }
    }

    pub fn imports_of(&self, module: &[String]) -> impl Iterator<Item = &Import> {
        self.imports.get(module).into_iter().flatten()
    }

    /// Whether a path that starts with these modules may stay within the package.
    pub fn may_be_local(&self, modules: &[String]) -> bool {
        modules
            .first()
            .is_none_or(|first| PATH_KEYWORDS.contains(&first.as_str()) || self.modules.contains(first))
    }

    /// What is written in `scope`, and then all that it may be another name for.
    pub fn meanings(&self, written: &TypeName, scope: &[Segment]) -> Vec<TypeName> {
        let mut meanings = vec![written.clone()];
        let mut unvisited = vec![(written.clone(), scope::module_names(scope))];
        while let Some((name, modules)) = unvisited.pop() {
            let mut aliases = Vec::from_iter(self.by_name.get(&name.name).into_iter().flatten());
            if name.modules.is_empty() && aliases.iter().any(|alias| alias.modules == modules) {
                aliases.retain(|alias| alias.modules == modules);
            }
            for alias in aliases {
                let is_known = |known: &TypeName| {
                    known.name == alias.target.name && known.modules == alias.target.modules
                };
                if meanings.iter().any(is_known) {
                    continue;
                }
                let mut target = alias.target.clone();
                if target.arguments().is_empty() {
                    target.text += &name.arguments();
                }
                meanings.push(target.clone());
                unvisited.push((target, alias.modules.clone()));
            }
        }
        meanings
    }
}
