//! A piece of Rust from the file, which remembers where each of its bytes was written.

use crate::{Problem, Source, Span};
use proc_macro2::{TokenStream, TokenTree};

/// The quotes that word processors put in place of straight ones.
pub(crate) const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];
pub(crate) const CURLY_QUOTES_HELP: &str =
    "this line has curly quotes; replace them with straight ones (\" or ')";

/// How deep a snippet's brackets may nest.
const MAX_DEPTH: usize = 128;

/// What can open a TOML string, longest first. A line break just after three quotes is no part of the value.
///
/// <https://toml.io/en/v1.0.0#string>
const OPENINGS: [&str; 6] = ["\"\"\"\n", "'''\n", "\"\"\"", "'''", "\"", "'"];

/// Rust source from the file, with a map from its offsets to the file's.
#[derive(Clone, Debug)]
pub struct Snippet {
    text: String,
    /// Sorted pairs of an offset in the text and its offset in the file. Both advance together in between.
    anchors: Vec<(usize, usize)>,
}

/// New text for a range of a snippet. An empty range inserts.
pub struct Edit {
    pub range: Span,
    pub text: String,
}

impl Snippet {
    pub(crate) const MAX_BYTES: usize = 64 << 10;

    /// The snippet whose `text` is the decoded value of the TOML literal at `span`.
    pub(crate) fn new(text: &str, span: &Span, source: &Source) -> Self {
        let literal = &source.text()[span.clone()];
        let opening = OPENINGS.iter().find(|quote| literal.starts_with(**quote));
        let mut written = opening.map_or(0, |quote| quote.len());
        let mut anchors = vec![(0, span.start + written)];
        // An escape is longer in the file than in the text, so an anchor follows each.
        if literal.starts_with('"') {
            let mut decoded = 0;
            while let Some(plain) = literal.get(written..).and_then(|rest| rest.find('\\')) {
                written += plain + 1;
                decoded += plain;
                let escape = &literal[written..];
                if escape.starts_with([' ', '\t', '\n']) {
                    // A backslash that ends a line removes the white space after it.
                    written += escape.len() - escape.trim_start_matches([' ', '\t', '\n']).len();
                } else {
                    written += escape_length(escape);
                    decoded = text.ceil_char_boundary(decoded + 1);
                }
                anchors.push((decoded, span.start + written));
            }
        }
        Self { text: text.to_owned(), anchors }
    }

    /// The snippet that [`Self::into_parts`] took apart. Nothing if the anchors are no map of the text.
    pub fn from_parts(text: String, anchors: Vec<(usize, usize)>) -> Option<Self> {
        if !matches!(anchors.first(), Some((0, _))) || !anchors.is_sorted_by_key(|&(at, _)| at) {
            return None;
        }
        Some(Self { text, anchors })
    }

    /// The text, and the pairs of an offset in it and an offset in the file.
    pub fn into_parts(self) -> (String, Vec<(usize, usize)>) {
        (self.text, self.anchors)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The offset in the file of this offset in the text.
    pub fn origin(&self, offset: usize) -> usize {
        let (at, origin) = self.anchors[self.anchors_through(offset) - 1];
        origin + offset - at
    }

    /// How many anchors are at or before this offset in the text.
    fn anchors_through(&self, offset: usize) -> usize {
        self.anchors.partition_point(|&(at, _)| at <= offset)
    }

    /// Where the snippet is in the file.
    pub fn span(&self) -> Span {
        self.origin(0)..self.origin(self.text.len())
    }

    /// Applies edits that do not overlap. New text counts as written where the old text was.
    pub fn edited(&self, mut edits: Vec<Edit>) -> Self {
        edits.sort_by_key(|edit| edit.range.start);
        // An empty edit at the end makes the loop copy what follows the last one.
        edits.push(Edit { range: self.text.len()..self.text.len(), text: String::new() });
        let mut result = Self { text: String::new(), anchors: Vec::new() };
        let mut copied = 0;
        for Edit { range, text } in edits {
            let start = result.text.len();
            let kept = self.anchors_through(copied)..self.anchors_through(range.start);
            result.anchors.push((start, self.origin(copied)));
            for &(at, origin) in &self.anchors[kept] {
                result.anchors.push((start + at - copied, origin));
            }
            result.text += &self.text[copied..range.start];
            for byte in 0..text.len() {
                result.anchors.push((result.text.len() + byte, self.origin(range.start)));
            }
            result.text += &text;
            copied = range.end;
        }
        result
    }

    fn check_size(&self) -> Result<(), Problem> {
        if self.text.len() <= Self::MAX_BYTES {
            return Ok(());
        }
        let message = format!("this snippet is longer than the limit of {} KiB", Self::MAX_BYTES >> 10);
        let help = "move the code or data into a file, and use `include!` or `include_bytes!`";
        Err(self.problem_at(0, message).help(help))
    }

    /// The tokens, once brackets are known to balance and to nest no deeper than the limit.
    pub fn tokens(&self) -> Result<TokenStream, Problem> {
        self.check_size()?;
        let tokens: TokenStream = self
            .text
            .parse()
            .map_err(|error: proc_macro2::LexError| self.unreadable(error.span().byte_range().start))?;
        let mut open = vec![tokens.clone().into_iter()];
        while let Some(innermost) = open.last_mut() {
            match innermost.next() {
                Some(TokenTree::Group(group)) if open.len() > MAX_DEPTH => {
                    let message = format!("brackets nest deeper than the limit of {MAX_DEPTH}");
                    let problem = self.problem_at(group.span().byte_range().start, message);
                    return Err(problem.help("give the inner parts names with `let`"));
                }
                Some(TokenTree::Group(group)) => open.push(group.stream().into_iter()),
                Some(_) => {}
                None => drop(open.pop()),
            }
        }
        Ok(tokens)
    }

    /// The snippet up to its last token that is not a semicolon, or nothing if there is none.
    pub(crate) fn without_final_semicolons(&self) -> Result<Option<Self>, Problem> {
        let is_code = |token: &TokenTree| !matches!(token, TokenTree::Punct(mark) if mark.as_char() == ';');
        let Some(last) = self.tokens()?.into_iter().filter(is_code).last() else { return Ok(None) };
        let end = last.span().byte_range().end;
        let anchors = self.anchors[..self.anchors_through(end)].to_vec();
        Ok(Some(Self { text: self.text[..end].to_owned(), anchors }))
    }

    /// The problem with text that stops being Rust tokens at this offset.
    fn unreadable(&self, offset: usize) -> Problem {
        match self.text.get(offset..).and_then(|rest| rest.chars().next()) {
            Some(bracket @ ('(' | '[' | '{')) => self
                .problem_at(offset, format!("unbalanced brackets: this `{bracket}` is never closed"))
                .help("close it within the same snippet"),
            Some(bracket @ (')' | ']' | '}')) => self
                .problem_at(
                    offset,
                    format!("unbalanced brackets: this `{bracket}` has no matching opening bracket"),
                )
                .help("remove it, or close the bracket before it first"),
            Some(quote) if CURLY_QUOTES.contains(&quote) => {
                self.problem_at(offset, "Rust has no curly quotes").help(CURLY_QUOTES_HELP)
            }
            _ => self
                .problem_at(offset, "this is not a Rust token")
                .help("look for an unclosed quote or comment, or a stray character"),
        }
    }

    fn problem_at(&self, offset: usize, message: impl Into<String>) -> Problem {
        Problem::at(&(self.origin(offset)..self.origin(offset) + 1), message)
    }
}

/// How many bytes after its backslash belong to an escape that stands for one character.
fn escape_length(escape: &str) -> usize {
    let hex_digits = match escape.as_bytes().first() {
        Some(b'x') => 2,
        Some(b'u') => 4,
        Some(b'U') => 8,
        _ => 0,
    };
    1 + hex_digits
}
