//! Reads Rust source as plain tokens.
//!
//! Tokens are the same in every edition and inside macros, where a full parser would give up.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};

pub fn inside(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

pub fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

pub fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

pub fn as_group(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// Whether a character can be part of an identifier.
pub fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// An identifier without its `r#`.
pub fn as_name(token: &TokenTree) -> Option<String> {
    let TokenTree::Ident(ident) = token else { return None };
    Some(ident.to_string().trim_start_matches("r#").to_owned())
}

/// Every identifier, however deeply it is nested.
pub fn names(tokens: &[TokenTree]) -> Vec<String> {
    let names_in = |token: &TokenTree| match token {
        TokenTree::Group(group) => names(&inside(group)),
        other => Vec::from_iter(as_name(other)),
    };
    tokens.iter().flat_map(names_in).collect()
}

/// Whether the token at `index` is the second half of a mark such as `->`, whose first half is `first`.
fn continues(tokens: &[TokenTree], index: usize, first: char) -> bool {
    matches!(&tokens[..index], [.., TokenTree::Punct(punct)]
        if punct.as_char() == first && punct.spacing() == Spacing::Joint)
}

pub fn closes_angle(tokens: &[TokenTree], index: usize) -> bool {
    is_mark(&tokens[index], '>') && !continues(tokens, index, '-')
}

/// Whether a `::` starts at `index`.
pub fn is_path_separator(tokens: &[TokenTree], index: usize) -> bool {
    tokens.get(index + 1).is_some_and(|next| is_mark(next, ':')) && continues(tokens, index + 1, ':')
}

/// The indices of the tokens that are outside all angle brackets.
pub fn outermost(tokens: &[TokenTree]) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&index| {
        if is_mark(&tokens[index], '<') {
            depth += 1;
            return false;
        }
        if depth > 0 && closes_angle(tokens, index) {
            depth -= 1;
            return false;
        }
        depth == 0
    })
}

/// The index of the first token outside all angle brackets that is wanted.
pub fn find(tokens: &[TokenTree], is_wanted: impl Fn(&TokenTree) -> bool) -> Option<usize> {
    outermost(tokens).find(|&index| is_wanted(&tokens[index]))
}

/// The pieces between the separators that are outside all angle brackets. None is empty.
pub fn split(mut tokens: &[TokenTree], separator: char) -> Vec<&[TokenTree]> {
    let mut pieces = Vec::new();
    while let Some(index) = find(tokens, |token| is_mark(token, separator)) {
        pieces.push(&tokens[..index]);
        tokens = &tokens[index + 1..];
    }
    pieces.push(tokens);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

/// Splits off a macro's `$(…)*` at the start, and gives what it repeats and what follows it.
pub fn repetition(tokens: &[TokenTree]) -> Option<(&Group, &[TokenTree])> {
    let [dollar, TokenTree::Group(repeated), rest @ ..] = tokens else { return None };
    if !is_mark(dollar, '$') {
        return None;
    }
    let is_operator = |token| ['*', '+', '?'].iter().any(|&mark| is_mark(token, mark));
    let operator = rest.iter().take(3).position(is_operator)?;
    Some((repeated, &rest[operator + 1..]))
}

/// Source code on one line, without comments.
pub fn code(tokens: &[TokenTree]) -> String {
    TokenStream::from_iter(tokens.iter().cloned()).to_string()
}

/// A type as people write it, without lifetimes, and with `_` for what a macro fills in.
pub fn readable(mut tokens: &[TokenTree]) -> String {
    let mut text = String::new();
    while let [token, rest @ ..] = tokens {
        let (piece, rest) = match (token, rest) {
            _ if let Some((_, rest)) = repetition(tokens) => ("_".to_owned(), rest),
            (_, [variable, rest @ ..]) if is_mark(token, '$') => {
                (if is_word(variable, "crate") { "crate" } else { "_" }.to_owned(), rest)
            }
            (_, [_lifetime, rest @ ..]) if is_mark(token, '\'') => {
                text.truncate(text.trim_end_matches(" + ").len());
                let has_comma = rest.first().is_some_and(|next| is_mark(next, ','));
                (String::new(), &rest[usize::from(has_comma && text.ends_with('<'))..])
            }
            (TokenTree::Group(group), _) => {
                let content = readable(&inside(group));
                match group.delimiter() {
                    Delimiter::Parenthesis => (format!("({content})"), rest),
                    Delimiter::Bracket => (format!("[{content}]"), rest),
                    Delimiter::Brace | Delimiter::None => (format!("{{{content}}}"), rest),
                }
            }
            _ if is_mark(token, ',') || is_mark(token, ';') => (format!("{token} "), rest),
            _ if is_mark(token, '+') => (" + ".to_owned(), rest),
            _ => (token.to_string().trim_start_matches("r#").to_owned(), rest),
        };
        if text.ends_with(is_in_name) && piece.starts_with(is_in_name) {
            text.push(' ');
        }
        text += &piece;
        tokens = rest;
    }
    text.replace("::<", "<").replace("<>", "").trim_end().to_owned()
}
