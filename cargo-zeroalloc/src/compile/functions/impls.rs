//! What an `impl` is for, and whether it has a method, also where a macro writes that.

use super::index::Surroundings;
use super::scope::{self, ImplHeader, Segment, TypeName};
use std::collections::BTreeSet;
use std::rc::Rc;

/// One `impl` block.
pub struct Implementation {
    pub header: Rc<ImplHeader>,
    /// What it is written in.
    pub scope: Vec<Segment>,
    pub members: Members,
}

/// What is written directly in an `impl` or in the rules of a macro.
#[derive(Clone, Default)]
pub struct Members {
    pub functions: BTreeSet<String>,
    pub macro_calls: BTreeSet<String>,
    /// Whether a macro fills in a function's name, or whole items.
    pub has_unnamed: bool,
}

impl Members {
    pub fn of_call(name: &str) -> Self {
        Self { macro_calls: [name.to_owned()].into(), ..Self::default() }
    }

    pub fn extend(&mut self, other: &Self) {
        self.functions.extend(other.functions.iter().cloned());
        self.macro_calls.extend(other.macro_calls.iter().cloned());
        self.has_unnamed |= other.has_unnamed;
    }

    /// With what the macros that are called write. Those of other crates may write anything.
    pub fn expanded(&self, crates: &[&Surroundings]) -> Self {
        let mut members = self.clone();
        let mut visited = BTreeSet::new();
        loop {
            let Some(name) = members.macro_calls.difference(&visited).next().cloned() else { return members };
            let rules = Vec::from_iter(crates.iter().filter_map(|known| known.macro_members.get(&name)));
            members.has_unnamed |= rules.is_empty() && !name.starts_with("cfg_");
            for written in rules {
                members.extend(written);
            }
            visited.insert(name);
        }
    }
}

impl Surroundings {
    /// The type of an `impl` in `scope` as it is written, and then the package's types that this is an alias of.
    pub fn self_types(&self, header: &ImplHeader, scope: &[Segment]) -> Vec<TypeName> {
        let mut types = vec![header.self_type.clone()];
        let mut targets = self.aliases.meanings(&header.self_type, scope).split_off(1);
        targets.retain(|target| self.aliases.may_be_local(&target.modules));
        let is_own_type = || {
            let mut declared = self.types.iter().filter(|declared| !declared.is_alias);
            declared.any(|declared| declared.name == header.self_type.name)
        };
        if !targets.is_empty() && !is_own_type() {
            types.extend(targets);
        }
        types
    }

    /// Whether two scopes each declare a type of this name, so that their impls are for different types.
    pub fn are_namesakes(&self, name: &str, left: &[Segment], right: &[Segment]) -> bool {
        let (left, right) = (scope::names(left), scope::names(right));
        left != right && self.declares_type(&left, name) && self.declares_type(&right, name)
    }

    /// The generic arguments of an impl's type, with `_` for each of the impl's parameters.
    pub fn instances(&self, header: &ImplHeader, scope: &[Segment]) -> String {
        let arguments = self.self_types(header, scope).last().map(TypeName::arguments).unwrap_or_default();
        let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
        let blank = |piece: &str| {
            let word = piece.trim_end_matches(is_separator);
            if header.parameters.iter().any(|parameter| parameter == word) {
                piece.replacen(word, "_", 1)
            } else {
                piece.to_owned()
            }
        };
        arguments.split_inclusive(is_separator).map(blank).collect()
    }
}

/// Whether an `impl` for the first instances of a type is also one for the second.
pub fn covers(wide: &str, narrow: &str) -> bool {
    wide == narrow || !wide.is_empty() && wide.chars().all(|character| "<_,>".contains(character))
}
