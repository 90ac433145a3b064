//! Judges whether a function that is written in a macro call may be given another body.

use crate::support::tokens::{self, as_group, is_word};
use proc_macro2::{Delimiter, TokenTree};
use std::collections::BTreeMap;

/// What a macro does with the functions that it is given, from the most harmless to the least.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Handling {
    #[default]
    PassesOn,
    /// The macro is another crate's.
    Unknown,
    /// It accepts only some bodies, or makes the function `const`.
    Restricts,
}

impl Handling {
    /// Judges one rule of a `macro_rules!`.
    pub fn of_rule(matcher: &[TokenTree], transcriber: &[TokenTree]) -> Self {
        let matched = tokens::names(matcher);
        let Some(keyword) = matched.iter().position(|word| word == "fn") else { return Self::PassesOn };
        let adds_const = tokens::names(transcriber).windows(2).any(|pair| pair == ["const", "fn"])
            && !matched[..keyword].iter().any(|word| word == "const");
        if takes_any_body(matcher) && !adds_const { Self::PassesOn } else { Self::Restricts }
    }

    /// The worst of the macro calls around a function. `known` has the package's own macros.
    pub fn of_calls(calls: &[String], known: &BTreeMap<String, Self>) -> Self {
        let of_call = |name: &String| match known.get(name) {
            Some(handling) => *handling,
            None if name.starts_with("cfg_") => Self::PassesOn,
            None => Self::Unknown,
        };
        calls.iter().map(of_call).max().unwrap_or_default()
    }
}

/// Whether each function that the matcher spells out has `$body:block` or `$($body:tt)*` for its body.
fn takes_any_body(matcher: &[TokenTree]) -> bool {
    let is_fragment = |word: &String| word == "tt" || word == "block";
    matcher.iter().enumerate().all(|(index, token)| match token {
        TokenTree::Group(group) => takes_any_body(&tokens::inside(group)),
        _ if is_word(token, "fn") => {
            let rest = &matcher[index..];
            match rest.iter().find_map(|token| as_group(token, Delimiter::Brace)) {
                Some(body) => matches!(&tokens::names(&tokens::inside(body))[..], [_, kind] if kind == "tt"),
                None => tokens::names(rest).iter().any(is_fragment),
            }
        }
        _ => true,
    })
}
