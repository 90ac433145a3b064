//! A module of its own for an entry inside the crate, whose prelude cannot live in a function.
//!
//! Such a prelude normally opens the entry's function, where it shadows the host module's names and leaves
//! `self` and `super` as they are. But no path leads to an item in a function, so a `mod` there cannot import
//! its neighbours, and `include!` there takes only an expression. These entries move to a child of the host
//! module, and their paths are rewritten to mean what they meant.

use super::HARNESS;
use super::adapt::{insert, parse_items};
use crate::support::tokens::is_word;
use proc_macro2::{Ident, TokenStream, TokenTree};
use std::collections::BTreeSet;
use syn::visit::Visit;
use zeroalloc_config::{Edit, Problem, Snippet};

/// What `super` means in a prelude's `mod`: the host module's names, and then the prelude's.
const PARENT: &str = "__zeroalloc_parent";

pub fn is_needed(prelude: &Snippet) -> Result<bool, Problem> {
    let Some(file) = parse_items(&prelude.tokens()?) else { return Ok(false) };
    let includes_items = file.items.iter().any(|item| match item {
        syn::Item::Macro(item) => item.mac.path.is_ident("include"),
        _ => false,
    });
    let has_file_module =
        file.items.iter().any(|item| matches!(item, syn::Item::Mod(module) if module.content.is_none()));
    let mut edits = Vec::new();
    relocate_paths(prelude.tokens()?, 0, &mut edits);
    let may_import_neighbours = has_file_module || edits.iter().any(|edit| edit.text.contains(PARENT));
    Ok(includes_items || may_import_neighbours && file.items.len() > 1)
}

/// The snippet as it must read one module further down.
pub fn relocate(snippet: &Snippet) -> Result<Snippet, Problem> {
    let mut edits = Vec::new();
    relocate_paths(snippet.tokens()?, 0, &mut edits);
    Ok(snippet.edited(edits))
}

/// The items that give the entry's module the host's names, and that define `PARENT`.
///
/// In `PARENT` a named import of the host's item shadows the prelude's, which comes by a glob. The host may
/// have no such item, so a macro of each name keeps that import from failing.
pub fn scopes(prelude: &Snippet) -> Result<String, Problem> {
    let mut names = Names::default();
    if let Some(file) = parse_items(&prelude.tokens()?) {
        names.visit_file(&file);
    }
    let (mut stand_ins, mut imports) = (String::new(), String::new());
    for name in names.0 {
        stand_ins += &format!("pub(super) use {HARNESS}::window as {name}; ");
        imports += &format!("pub(super) use super::__zeroalloc_host::{name}; ");
    }
    Ok(format!(
        "use super::*;\n\
         mod __zeroalloc_host {{ pub(super) use super::super::*; {stand_ins}}}\n\
         mod {PARENT} {{ pub(super) use super::*; {imports}}}"
    ))
}

/// The names that a prelude's top level defines or imports.
#[derive(Default)]
struct Names(BTreeSet<String>);

impl Names {
    fn add(&mut self, name: &Ident) {
        if name != "_" && name != "self" {
            self.0.insert(name.to_string());
        }
    }
}

impl Visit<'_> for Names {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Const(item) => self.add(&item.ident),
            syn::Item::Enum(item) => self.add(&item.ident),
            syn::Item::Fn(item) => self.add(&item.sig.ident),
            syn::Item::Mod(item) => self.add(&item.ident),
            syn::Item::Static(item) => self.add(&item.ident),
            syn::Item::Struct(item) => self.add(&item.ident),
            syn::Item::Trait(item) => self.add(&item.ident),
            syn::Item::Type(item) => self.add(&item.ident),
            syn::Item::Union(item) => self.add(&item.ident),
            syn::Item::Use(item) => self.visit_item_use(item),
            _ => {}
        }
    }

    fn visit_use_name(&mut self, import: &syn::UseName) {
        self.add(&import.ident);
    }

    fn visit_use_rename(&mut self, import: &syn::UseRename) {
        self.add(&import.rename);
    }
}

/// Rewrites each path that climbs out of the snippet. `depth` counts its own modules around `tokens`.
fn relocate_paths(tokens: TokenStream, depth: usize, edits: &mut Vec<Edit>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        if let TokenTree::Group(group) = token {
            let is_module = matches!(&tokens[..index], [.., keyword, _] if is_word(keyword, "mod"));
            // A visibility names an ancestor, which `PARENT` is not. As written, it covers the entry.
            let is_visibility = tokens[..index].last().is_some_and(|keyword| is_word(keyword, "pub"));
            if !is_visibility {
                relocate_paths(group.stream(), depth + usize::from(is_module), edits);
            }
        }
        let start = index;
        let mut levels = 0;
        while let [word, TokenTree::Punct(first), TokenTree::Punct(second), ..] = &tokens[index..]
            && (first.as_char(), second.as_char()) == (':', ':')
            && (is_word(word, "super") || is_word(word, "self"))
        {
            levels += usize::from(is_word(word, "super"));
            index += 3;
        }
        if index == start {
            index += 1;
        } else if levels >= depth {
            let step = if levels == depth && depth > 0 { PARENT } else { "super" };
            edits.push(insert(tokens[index - 1].span().byte_range().end, &format!("{step}::")));
        }
    }
}
