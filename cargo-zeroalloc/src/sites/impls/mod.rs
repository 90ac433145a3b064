//! Finds the type and the trait of a method that a PDB file knows only by the number of its `impl` block.
//!
//! A symbol has both, but an inlined or private function has no symbol there. So they are read from the source,
//! or for the standard library from a table. What neither shows is written `_`.

mod source;
mod standard;

use super::names::plain_spellings;
use crate::binary::NUMBERED_IMPL;

pub use source::{CrateFiles, Implementations};

/// Stands for a part of a name that is not known.
pub const UNKNOWN: &str = "_";

/// A method's path in a PDB file, split at its innermost `impl` block.
pub struct Method<'a> {
    /// The module or function that the block is in, or else its type.
    parent: String,
    is_in_type: bool,
    method: &'a str,
    /// What follows the method, such as `::{{closure}}`.
    rest: &'a str,
}

impl<'a> Method<'a> {
    pub fn parse(function: &'a str) -> Option<Self> {
        let Some((parent, after)) = function.rsplit_once(&format!("::{NUMBERED_IMPL}")) else {
            return Self::parse_inherent(function);
        };
        let (_, item) = after.split_once("::")?;
        let (method, rest) = item.split_at(item.find("::").unwrap_or(item.len()));
        let known = |segment: &'a str| if segment.starts_with(NUMBERED_IMPL) { UNKNOWN } else { segment };
        Some(Self {
            parent: Vec::from_iter(parent.split("::").map(known)).join("::"),
            is_in_type: false,
            method,
            rest,
        })
    }

    /// A method of a type's own block has the type's path, but neither its parameters nor the block's module.
    fn parse_inherent(function: &'a str) -> Option<Self> {
        let (path, rest) = function.split_at(function.find("::{").unwrap_or(function.len()));
        let (parent, method) = path.rsplit_once("::").filter(|_| !path.contains('<'))?;
        let is_type = parent.rsplit("::").next()?.starts_with(char::is_uppercase);
        is_type.then(|| Self { parent: parent.to_owned(), is_in_type: true, method, rest })
    }

    /// The function's name. `owner` is the part of its symbol that stands for the block, if that was found.
    pub fn name(&self, owner: Option<String>) -> String {
        let Self { parent, is_in_type, method, rest } = self;
        let owner = owner.unwrap_or_else(|| match is_in_type {
            true => format!("{parent}{}", standard::parameters(parent, method)),
            false => standard::owner(parent, method).unwrap_or_else(|| format!("{parent}::{UNKNOWN}")),
        });
        format!("{owner}::{method}{rest}")
    }
}

/// The one symbol that is this function's, of those that its machine code has. Another may be a merged twin's.
pub fn symbol_of(function: &str, mut symbols: Vec<String>) -> Option<String> {
    let own_paths = plain_spellings(function);
    let fits = |own: &String, path: &String| match own.rsplit_once(&format!("{UNKNOWN}::")) {
        Some((owner, item)) if owner.is_empty() || owner.ends_with("::") => {
            path.ends_with(&format!("::{item}"))
        }
        _ => own == path,
    };
    symbols.retain(|symbol| {
        let paths = plain_spellings(symbol);
        !symbol.contains(NUMBERED_IMPL)
            && own_paths.iter().all(|own| paths.iter().any(|path| fits(own, path)))
    });
    symbols.pop().filter(|_| symbols.is_empty())
}

#[cfg(test)]
mod tests;
