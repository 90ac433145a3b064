//! Turns one table with a `matrix` into its combinations.

use crate::file::Matrix;
use crate::{Edit, Located, MatrixCombination, Problem, Snippet, Span};
use proc_macro2::{TokenStream, TokenTree};
use std::collections::BTreeMap;

/// The most entries in one file, after expansion.
pub(crate) const MAX_ENTRIES: usize = 10_000;
/// The most keys in one matrix.
const MAX_KEYS: usize = 32;

/// One value for each key, in file order. A table without a matrix has one empty combination.
#[derive(Clone, Default)]
pub(crate) struct Combination<'a>(Vec<(&'a str, &'a str)>);

/// Every combination, with the last key varying fastest. `room` is how many more entries the file may have.
pub(crate) fn combinations(matrix: &Matrix, room: usize) -> Result<Vec<Combination<'_>>, Problem> {
    if let Some(key) = matrix.keys().nth(MAX_KEYS) {
        let message = format!("this matrix has more than the limit of {MAX_KEYS} keys");
        let help = "write values that do not vary in the snippets themselves";
        return Err(Problem::at(&key.span, message).help(help));
    }
    let mut all = vec![Combination::default()];
    for (key, values) in matrix {
        if values.is_empty() {
            let message = format!("matrix key `{}` has no values, so nothing would be measured", key.value);
            return Err(Problem::at(&key.span, message).help("give it a value, or remove the key"));
        }
        if all.len().saturating_mul(values.len()) > room {
            return Err(too_many_entries(&key.span));
        }
        let mut longer = Vec::new();
        for before in &all {
            for value in values {
                let mut combination = before.clone();
                combination.0.push((key.value.as_str(), value.value.0.as_str()));
                longer.push(combination);
            }
        }
        all = longer;
    }
    Ok(all)
}

pub(crate) fn too_many_entries(span: &Span) -> Problem {
    Problem::at(span, format!("the file expands to more than the limit of {MAX_ENTRIES} entries"))
        .help("use fewer matrix values, or split the file")
}

/// How often one table's snippets and other texts have each `$name`.
#[derive(Default)]
pub(crate) struct Placeholders {
    uses: BTreeMap<String, usize>,
    has_unreadable_snippet: bool,
}

impl Placeholders {
    pub(crate) fn add_snippet(&mut self, snippet: &Snippet) {
        let mut found = Vec::new();
        match snippet.tokens() {
            Ok(tokens) => find_placeholders(tokens, &mut found),
            Err(_) => self.has_unreadable_snippet = true,
        }
        for (name, _) in found {
            *self.uses.entry(name).or_default() += 1;
        }
    }

    pub(crate) fn add_text(&mut self, text: &str) {
        for after_dollar in text.split('$').skip(1) {
            *self.uses.entry(split_name(after_dollar).0.to_owned()).or_default() += 1;
        }
    }

    /// Refuses a key that nothing mentions, which would measure the same thing under several names.
    pub(crate) fn check_keys_used(&self, matrix: &Matrix, entry: &Located<String>) -> Result<(), Problem> {
        // An unreadable snippet is reported as that, which is the more useful message.
        if self.has_unreadable_snippet {
            return Ok(());
        }
        let Some(Located { value: key, span }) =
            matrix.keys().find(|key| !self.uses.contains_key(&key.value))
        else {
            return Ok(());
        };
        Err(Problem::at(span, format!("matrix key `{key}` is unused in entry `{}`", entry.value))
            .help(format!(
                "write `${key}` in `features`, `watch`, `run` or a snippet, outside any Rust string literal, \
                 or remove the key"
            ))
            .help("`matrix = {}` frees an entry from a matrix that it has from `[defaults]` or `extends`"))
    }

    /// The bytes that the values add, over all combinations.
    pub(crate) fn filled_bytes(&self, all: &[Combination<'_>]) -> usize {
        let pairs = all.iter().flat_map(|combination| &combination.0);
        pairs.map(|(key, value)| self.uses.get(*key).unwrap_or(&0) * value.len()).sum()
    }
}

impl<'a> Combination<'a> {
    /// The pairs as an entry's name shows them, such as `n=8,T=f32`. The empty combination has none.
    pub(crate) fn label(&self) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let pairs: Vec<_> = self.0.iter().map(|(key, value)| format!("{key}={value}")).collect();
        Some(pairs.join(","))
    }

    /// The combination as an entry of this written name keeps it. The empty combination gives nothing.
    pub(crate) fn of_entry(&self, name: &str) -> Option<MatrixCombination> {
        let label = self.label()?;
        let pairs = self.0.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        Some(MatrixCombination { name: name.to_owned(), pairs, label })
    }

    /// The snippet with each `$key` replaced by its value.
    pub(crate) fn fill(&self, snippet: &Snippet) -> Result<Snippet, Problem> {
        if self.0.is_empty() {
            return Ok(snippet.clone());
        }
        let mut found = Vec::new();
        find_placeholders(snippet.tokens()?, &mut found);
        let mut edits = Vec::new();
        let mut length = 0;
        for (name, range) in found {
            let Some(value) = self.value_of(&name) else { continue };
            // Enough is built for the size check to refuse it, and no more.
            if length <= Snippet::MAX_BYTES {
                length += value.len();
                edits.push(Edit { range, text: value.to_owned() });
            }
        }
        Ok(snippet.edited(edits))
    }

    /// The text with each `$key` replaced by its value. Any other `$` stays.
    pub(crate) fn fill_text(&self, text: &Located<String>) -> Located<String> {
        let mut parts = text.value.split('$');
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for after_dollar in parts {
            let (name, rest) = split_name(after_dollar);
            match self.value_of(name) {
                Some(value) => filled.extend([value, rest]),
                None => filled.extend(["$", after_dollar]),
            }
        }
        Located { value: filled, span: text.span.clone() }
    }

    pub(crate) fn keys(&self) -> Vec<&str> {
        self.0.iter().map(|&(key, _)| key).collect()
    }

    pub(crate) fn value_of(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }
}

/// Adds every `$name` among the tokens to `found`, with its range.
fn find_placeholders(tokens: TokenStream, found: &mut Vec<(String, Span)>) {
    let mut dollar = None;
    for token in tokens {
        let range = token.span().byte_range();
        match (&token, dollar.take()) {
            (TokenTree::Ident(name), Some(start)) => found.push((name.to_string(), start..range.end)),
            (TokenTree::Punct(mark), _) if mark.as_char() == '$' => dollar = Some(range.start),
            (TokenTree::Group(group), _) => find_placeholders(group.stream(), found),
            _ => {}
        }
    }
}

/// The name that the text starts with, and the rest. It ends where a Rust identifier would.
pub(crate) fn split_name(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    text.split_at(text.len() - rest.len())
}
