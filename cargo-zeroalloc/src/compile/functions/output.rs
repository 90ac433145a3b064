//! A function's return type, in the forms that a closure can use.

use crate::support::tokens::{self, is_mark, is_word};
use proc_macro2::{Group, Ident, TokenTree};

const CLOSURE_TRAITS: [&str; 3] = ["Fn", "FnMut", "FnOnce"];

pub fn is_never(output: &[TokenTree]) -> bool {
    matches!(output, [bang] if is_mark(bang, '!'))
}

/// The type as code that is allowed inside a body, which has `_` for each `impl Trait`.
pub fn nameable(output: &[TokenTree]) -> String {
    match output {
        [] => "()".to_owned(),
        _ if is_never(output) => "__zeroalloc::driver::Never".to_owned(),
        _ => tokens::code(&without_impl_trait(output)),
    }
}

fn without_impl_trait(mut tokens: &[TokenTree]) -> Vec<TokenTree> {
    let mut kept: Vec<TokenTree> = Vec::new();
    while let [token, rest @ ..] = tokens {
        let is_macro_input = kept.last().is_some_and(|last| is_mark(last, '!'));
        tokens = rest;
        kept.push(match token {
            _ if is_word(token, "impl") => {
                let is_end = |index: &usize| {
                    is_mark(&rest[*index], ',')
                        || is_mark(&rest[*index], ';')
                        || tokens::closes_angle(rest, *index)
                };
                tokens = &rest[tokens::outermost(rest).find(is_end).unwrap_or(rest.len())..];
                Ident::new("_", token.span()).into()
            }
            TokenTree::Group(group) if !is_macro_input => {
                let content = without_impl_trait(&tokens::inside(group));
                Group::new(group.delimiter(), content.into_iter().collect()).into()
            }
            _ => token.clone(),
        });
    }
    kept
}

/// `Fn(u8) -> u8`, if the type is `impl Fn(u8) -> u8 + Send`.
pub fn closure_bound(output: &[TokenTree]) -> Option<String> {
    let [keyword, bounds @ ..] = output else { return None };
    if !is_word(keyword, "impl") {
        return None;
    }
    let is_closure_trait = |token: &TokenTree| CLOSURE_TRAITS.iter().any(|name| is_word(token, name));
    let bound = tokens::split(bounds, '+')
        .into_iter()
        .find(|bound| tokens::find(bound, is_closure_trait).is_some())?;
    Some(tokens::code(&without_impl_trait(bound)))
}

/// Whether it is a tuple or an array with an `impl Fn` in it. A closure in one no longer takes its
/// signature from there once the function is wrapped, and then may not compile.
pub fn hides_closure_bound(output: &[TokenTree]) -> bool {
    let is_bound = |pair: &[String]| pair[0] == "impl" && CLOSURE_TRAITS.contains(&pair[1].as_str());
    matches!(output, [TokenTree::Group(_)]) && tokens::names(output).windows(2).any(is_bound)
}
