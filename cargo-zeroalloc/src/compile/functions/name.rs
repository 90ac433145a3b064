//! Reads the value of `watch`.

use super::closures::Step;
use super::scope::{ImplHeader, TypeName};
use crate::support::tokens::{self, is_mark, is_word};
use proc_macro2::{TokenStream, TokenTree};

/// Ends the name of a function that is meant alone, though others have its path too.
pub const OWN_LABEL: &str = "[own]";

#[derive(Clone)]
pub struct Name {
    /// As it is written, without the closures at its end.
    pub text: String,
    /// The kind of target that follows the crate's name, as `bin` does in `sim[bin]::run`.
    pub target: Option<String>,
    /// Whether it ends in [`OWN_LABEL`].
    pub is_own: bool,
    /// What stands before the function's own name.
    pub parts: Vec<Part>,
    pub function: String,
    /// The way from the function to a closure or an async block inside it.
    pub steps: Vec<Step>,
}

/// A crate, module, type, trait or function on the way to the function.
#[derive(Clone)]
pub struct Part {
    pub written: TypeName,
    pub role: Role,
}

#[derive(Clone)]
pub enum Role {
    Any,
    /// The type in `<Type as Trait>`.
    Implementing(TypeName),
    /// The trait in `<Self as Trait>`, which names a default body.
    DefaultBody,
}

impl Name {
    pub fn parse(written: &str) -> Option<Self> {
        let (mut text, mut steps) = (written.trim(), Vec::new());
        while let Some((before, last)) = text.rsplit_once("::")
            && last.trim_start().starts_with('{')
        {
            steps.insert(0, Step::parse(last.trim())?);
            text = before.trim_end();
        }
        let tokens = Vec::from_iter(text.parse::<TokenStream>().ok()?);
        let mut parts = parts(&tokens)?;
        let function = parts.pop()?;
        if !matches!(function.role, Role::Any) {
            return None;
        }
        let target = parts.first().and_then(|Part { written, .. }| {
            Some(written.text.strip_prefix(&written.name)?.strip_prefix('[')?.strip_suffix(']')?.to_owned())
        });
        let is_own = function.written.text.ends_with(OWN_LABEL);
        Some(Self { text: text.to_owned(), target, is_own, parts, function: function.written.name, steps })
    }

    /// Whether it starts with `::`, which makes its first word a crate's name.
    pub fn is_absolute(&self) -> bool {
        self.text[crate_start(&self.text)..].starts_with("::")
    }

    /// Whether it is this path, letter for letter.
    pub fn spells(&self, path: &str) -> bool {
        let (opening, rest) = self.text.split_at(crate_start(&self.text));
        let letters = opening.chars().chain(rest.trim_start_matches("::").chars());
        letters.filter(|&letter| letter != ' ').eq(path.chars().filter(|&letter| letter != ' '))
    }

    /// The words that could be a crate's name: the first of the path, and the first of its trait's.
    pub fn possible_crates(&self) -> Vec<&str> {
        let of_trait = self.parts.iter().find_map(|part| match &part.role {
            Role::Implementing(trait_name) => trait_name.modules.first(),
            Role::Any | Role::DefaultBody => None,
        });
        self.parts
            .first()
            .map(|part| &part.written.name)
            .into_iter()
            .chain(of_trait)
            .map(String::as_str)
            .collect()
    }

    /// The same name, for a crate that is known by another one.
    pub fn with_crate(&self, written: &str, own_name: &str) -> Self {
        let mut name = self.clone();
        if let Some(first) = name.parts.first_mut().filter(|first| first.written.name == written) {
            first.written = TypeName::plain(own_name);
        }
        name
    }
}

/// Where the crate's name is in a path, which may open with `<` or `<Self as`.
pub fn crate_start(path: &str) -> usize {
    let mut rest = path;
    while let Some(shorter) = ["<", "Self as ", " "].iter().find_map(|opening| rest.strip_prefix(opening)) {
        rest = shorter;
    }
    path.len() - rest.len()
}

fn parts(path: &[TokenTree]) -> Option<Vec<Part>> {
    let is_turbofish = |index: usize| {
        path.get(index + 2).is_some_and(|next| is_mark(next, '<'))
            && !path.get(index + 3).is_some_and(|next| is_word(next, "impl"))
    };
    let separators = tokens::outermost(path)
        .filter(|&index| tokens::is_path_separator(path, index) && !is_turbofish(index));
    let (mut parts, mut start) = (Vec::new(), 0);
    for end in separators.chain([path.len()]) {
        match path.get(start..end)? {
            [] if end == 0 => {}
            [open, content @ .., close] if is_mark(open, '<') && is_mark(close, '>') => {
                parts.extend(qualified(content)?);
            }
            piece @ [TokenTree::Ident(_), rest @ ..] if is_suffix(rest) => {
                parts.push(Part { written: TypeName::read(piece), role: Role::Any });
            }
            _ => return None,
        }
        start = end + 2;
    }
    Some(parts)
}

/// Whether the tokens may follow a name: generic arguments, a macro's `!` or a target's `[bin]`.
fn is_suffix(tokens: &[TokenTree]) -> bool {
    match tokens {
        [] => true,
        [only] => is_mark(only, '!') || tokens::as_group(only, proc_macro2::Delimiter::Bracket).is_some(),
        [first, .., last] => (is_mark(first, '<') || is_mark(first, ':')) && is_mark(last, '>'),
    }
}

/// Reads what is inside `<Type as Trait>`, `<Type>` or `<impl Trait for Type>`.
fn qualified(content: &[TokenTree]) -> Option<Vec<Part>> {
    if let [keyword, header @ ..] = content
        && is_word(keyword, "impl")
    {
        let ImplHeader { self_type, trait_name, .. } = ImplHeader::read(header);
        return Some(vec![Part {
            written: self_type,
            role: trait_name.map_or(Role::Any, Role::Implementing),
        }]);
    }
    let (path, role) = match tokens::find(content, |token| is_word(token, "as")) {
        Some(1) if is_word(&content[0], "Self") => (&content[2..], Role::DefaultBody),
        Some(index) => (&content[..index], Role::Implementing(TypeName::read(&content[index + 1..]))),
        None => (content, Role::Any),
    };
    let not_a_path = || vec![Part { written: TypeName::read(path), role: Role::Any }];
    let mut parts = parts(path).unwrap_or_else(not_a_path);
    parts.last_mut()?.role = role;
    Some(parts)
}
