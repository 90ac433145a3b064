//! The parts of a function as it is written: <https://doc.rust-lang.org/reference/items/functions.html>.

use super::attributes::Attributes;
use crate::support::tokens::{self, as_group, is_mark, is_word};
use proc_macro2::{Delimiter, Group, TokenTree};
use std::ops::RangeInclusive;

pub struct Signature {
    pub name: String,
    pub attributes: Attributes,
    pub is_async: bool,
    pub is_const: bool,
    /// Whether a macro fills in words before `fn`, which could be `const` or `async`.
    pub has_unknown_qualifiers: bool,
    /// Whether a macro fills in the body, with its braces.
    pub has_unknown_body: bool,
    pub parameters: Vec<Parameter>,
    /// Empty if no return type is written.
    pub output: Vec<TokenTree>,
    pub body: Option<Group>,
    /// Where the keyword `fn` is in the file.
    pub offset: usize,
    pub lines: RangeInclusive<u32>,
}

pub struct Parameter {
    /// Its `#[cfg]` attributes, as code.
    pub conditions: String,
    pub binding: Binding,
}

pub enum Binding {
    Receiver,
    Pattern(Vec<TokenTree>),
    /// A type alone, which edition 2015 allows in a trait. The number is its offset in the file.
    Anonymous(usize),
    Variadic,
    /// Syntax that only a macro understands.
    Unknown,
}

impl Signature {
    /// Reads the function whose keyword `fn` starts `tokens`, and says how many tokens it has.
    /// `head` has its attributes and qualifiers.
    pub fn read(head: &[TokenTree], tokens: &[TokenTree], is_in_trait: bool) -> Option<(Self, usize)> {
        let name = tokens::as_name(tokens.get(1)?)?;
        let is_end = |token: &TokenTree| is_mark(token, ';') || as_group(token, Delimiter::Brace).is_some();
        let is_macro_input = |index: usize| index > 1 && is_type_macro(&tokens[index - 2..index]);
        let limit = tokens::outermost(tokens).find(|&index| {
            is_end(&tokens[index]) && !is_macro_input(index) || starts_next_item(tokens, index)
        });
        let end = limit.filter(|&index| is_end(&tokens[index]));
        let header = &tokens[..limit.unwrap_or(tokens.len())];
        if end.is_none() && !header.iter().any(|token| is_mark(token, '$')) {
            return None;
        }
        let list = tokens::outermost(header).find(|&index| {
            as_group(&header[index], Delimiter::Parenthesis).is_some() && !is_mark(&header[index - 1], '$')
        })?;
        let parameters = tokens::inside(as_group(&header[list], Delimiter::Parenthesis)?);
        let parameters = tokens::split(&parameters, ',').into_iter();

        let after = &header[list + 1..];
        let (output, is_output_unknown) = match without_where_clause(after) {
            [] => (Vec::new(), false),
            [dash, _, output @ ..] if is_mark(dash, '-') => (output.to_vec(), false),
            _ => (Vec::new(), true),
        };
        let last = end.unwrap_or(list);
        let attributes = Attributes::among(head);
        let line = |position: proc_macro2::LineColumn| position.line as u32;
        let signature = Self {
            name,
            is_async: head.iter().any(|token| is_word(token, "async")),
            is_const: head.iter().any(|token| is_word(token, "const")) || attributes.add_const(),
            has_unknown_qualifiers: is_output_unknown || hides_qualifiers(head),
            has_unknown_body: end.is_none(),
            attributes,
            parameters: parameters.map(|tokens| Parameter::of_function(tokens, is_in_trait)).collect(),
            output,
            body: as_group(&tokens[last], Delimiter::Brace).cloned(),
            offset: tokens[0].span().byte_range().start,
            lines: line(tokens[0].span().start())..=line(tokens[last].span().end()),
        };
        Some((signature, last + 1))
    }
}

/// Whether the two tokens are a macro's name and its `!`.
fn is_type_macro(pair: &[TokenTree]) -> bool {
    matches!(pair, [TokenTree::Ident(_), bang] if is_mark(bang, '!'))
}

/// The clause may be a macro's `$(where …)?`.
fn without_where_clause(tokens: &[TokenTree]) -> &[TokenTree] {
    let starts_clause = |&index: &usize| match tokens::repetition(&tokens[index..]) {
        Some((repeated, _)) => tokens::inside(repeated).first().is_some_and(|first| is_word(first, "where")),
        None => is_word(&tokens[index], "where"),
    };
    &tokens[..tokens::outermost(tokens).find(starts_clause).unwrap_or(tokens.len())]
}

/// Whether another item starts at `index`, as one does in a header whose body is a macro's `$body`.
fn starts_next_item(tokens: &[TokenTree], index: usize) -> bool {
    let is_keyword = |word| is_word(&tokens[index], word);
    match &tokens[..index] {
        [] | [_] => false,
        [.., dollar] if is_mark(dollar, '$') => false,
        [.., dollar, _] if is_keyword("impl") => is_mark(dollar, '$'),
        // A function pointer's `fn` has no name.
        _ if is_keyword("fn") => {
            tokens.get(index + 1).is_some_and(|next| !matches!(next, TokenTree::Group(_)))
        }
        _ => ["enum", "mod", "pub", "struct", "trait", "type"].into_iter().any(is_keyword),
    }
}

/// Whether a macro's variable before `fn` may be something other than an attribute or a visibility.
fn hides_qualifiers(head: &[TokenTree]) -> bool {
    head.windows(2).filter(|pair| is_mark(&pair[0], '$')).any(|pair| {
        let is_attribute = matches!(&pair[1], TokenTree::Group(group)
            if group.stream().into_iter().next().is_some_and(|first| is_mark(&first, '#')));
        let is_visibility = |name: &String| name == "v" || name.contains("vis") || name.contains("pub");
        !is_attribute && !tokens::names(&pair[1..]).iter().any(is_visibility)
    })
}

impl Parameter {
    fn of_function(tokens: &[TokenTree], is_in_trait: bool) -> Self {
        let (conditions, tokens) = without_attributes(tokens);
        let colon = type_colon(tokens);
        let pattern = &tokens[..colon.unwrap_or(tokens.len())];
        let is_repeated =
            |pair: &[TokenTree]| is_mark(&pair[0], '$') && matches!(pair[1], TokenTree::Group(_));
        let binding = match pattern {
            _ if tokens.last().is_some_and(|last| is_mark(last, '.')) => Binding::Variadic,
            [] => Binding::Unknown,
            [.., dollar, name] if is_mark(dollar, '$') && is_receiver_like(name) => Binding::Unknown,
            _ if pattern.windows(2).any(is_repeated) => Binding::Unknown,
            [.., last] if is_word(last, "self") => Binding::Receiver,
            _ if colon.is_some() => Binding::Pattern(pattern.to_vec()),
            [first, ..] if is_in_trait => Binding::Anonymous(first.span().byte_range().start),
            _ => Binding::Unknown,
        };
        Self { conditions, binding }
    }

    /// A closure's parameter needs no type.
    pub fn of_closure(tokens: &[TokenTree]) -> Self {
        let (conditions, tokens) = without_attributes(tokens);
        let pattern = &tokens[..type_colon(tokens).unwrap_or(tokens.len())];
        Self { conditions, binding: Binding::Pattern(pattern.to_vec()) }
    }
}

fn is_receiver_like(variable: &TokenTree) -> bool {
    tokens::as_name(variable).is_some_and(|name| name.contains("self") || name == "this")
}

/// The `#[cfg]` attributes as code, and what follows all attributes.
fn without_attributes(tokens: &[TokenTree]) -> (String, &[TokenTree]) {
    let count = tokens.chunks_exact(2).take_while(|pair| is_mark(&pair[0], '#')).count();
    let (attributes, rest) = tokens.split_at(2 * count);
    (Attributes::among(attributes).conditions(), rest)
}

/// The index of the `:` between a pattern and its type.
fn type_colon(tokens: &[TokenTree]) -> Option<usize> {
    let is_in_separator = |index: usize| {
        tokens::is_path_separator(tokens, index) || index > 0 && tokens::is_path_separator(tokens, index - 1)
    };
    tokens::outermost(tokens).find(|&index| is_mark(&tokens[index], ':') && !is_in_separator(index))
}
