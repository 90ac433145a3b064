//! A piece of Rust from the file, which remembers where each of its bytes was written.

use crate::{Problem, Source, Span};
use proc_macro2::{TokenStream, TokenTree};

pub(crate) const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];
pub(crate) const CURLY_QUOTES_HELP: &str =
    "this line has curly quotes; replace them with straight ones (\" or ')";

const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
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

    /// `text` is the decoded value of the TOML literal at `span`.
    pub(crate) fn new(text: &str, span: &Span, source: &Source) -> Self {
        let literal = &source.text()[span.clone()];
        let opening = ["\"\"\"\n", "'''\n", "\"\"\"", "'''", "\"", "'"]
            .iter()
            .find(|quote| literal.starts_with(**quote));
        let mut written = opening.map_or(0, |quote| quote.len());
        let mut anchors = vec![(0, span.start + written)];
        if literal.starts_with('"') {
            let mut decoded = 0;
            while let Some(plain) = literal.get(written..).and_then(|rest| rest.find('\\')) {
                written += plain + 1;
                decoded += plain;
                let escape = &literal[written..];
                let digits = match escape.as_bytes().first() {
                    Some(b'x') => Some(2),
                    Some(b'u') => Some(4),
                    Some(b'U') => Some(8),
                    Some(b' ' | b'\t' | b'\n') => None,
                    _ => Some(0),
                };
                match digits {
                    Some(digits) => {
                        written += 1 + digits;
                        decoded = text.ceil_char_boundary(decoded + 1);
                    }
                    None => written += escape.len() - escape.trim_start_matches([' ', '\t', '\n']).len(),
                }
                anchors.push((decoded, span.start + written));
            }
        }
        Self { text: text.to_owned(), anchors }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The offset in the file of this offset in the text.
    pub fn origin(&self, offset: usize) -> usize {
        let after = self.anchors.partition_point(|&(at, _)| at <= offset);
        let (at, origin) = self.anchors[after - 1];
        origin + offset - at
    }

    pub fn span(&self) -> Span {
        self.origin(0)..self.origin(self.text.len())
    }

    /// Applies edits that do not overlap. New text counts as written where the old text was.
    pub fn edited(&self, mut edits: Vec<Edit>) -> Self {
        edits.sort_by_key(|edit| edit.range.start);
        edits.push(Edit { range: self.text.len()..self.text.len(), text: String::new() });
        let mut result = Self { text: String::new(), anchors: Vec::new() };
        let mut copied = 0;
        for Edit { range, text } in edits {
            let start = result.text.len();
            let inside = self.anchors.partition_point(|&(at, _)| at <= copied)
                ..self.anchors.partition_point(|&(at, _)| at <= range.start);
            result.anchors.push((start, self.origin(copied)));
            result
                .anchors
                .extend(self.anchors[inside].iter().map(|&(at, origin)| (start + at - copied, origin)));
            result.text += &self.text[copied..range.start];
            result
                .anchors
                .extend((0..text.len()).map(|byte| (result.text.len() + byte, self.origin(range.start))));
            result.text += &text;
            copied = range.end;
        }
        result
    }

    fn check_size(&self) -> Result<(), Problem> {
        if self.text.len() <= Self::MAX_BYTES {
            return Ok(());
        }
        Err(self
            .problem_at(0, format!("this snippet is longer than the limit of {} KiB", Self::MAX_BYTES >> 10))
            .help("move the code or data into a file, and use `include!` or `include_bytes!`"))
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
                    return Err(self
                        .problem_at(
                            group.span().byte_range().start,
                            format!("brackets nest deeper than the limit of {MAX_DEPTH}"),
                        )
                        .help("give the inner parts names with `let`"));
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
        let end =
            self.tokens()?.into_iter().filter(is_code).last().map(|token| token.span().byte_range().end);
        Ok(end.map(|end| Self {
            text: self.text[..end].to_owned(),
            anchors: self.anchors.iter().copied().filter(|&(at, _)| at <= end).collect(),
        }))
    }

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
