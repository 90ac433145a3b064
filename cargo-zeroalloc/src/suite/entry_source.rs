//! An entry's generated source, and the way back from it to the file that the user wrote.

use zeroalloc_config::{Snippet, Span};

#[derive(Clone, Default)]
pub struct EntrySource {
    pub text: String,
    /// The range of the text that each snippet fills.
    pub snippets: Vec<(Span, Snippet)>,
    /// Ranges of the text that stand for a key's value.
    pub keys: Vec<(Span, Span)>,
    pub call: Span,
}

impl EntrySource {
    /// Where the file has the code at this range of the text, unless the generator wrote it.
    pub fn origin(&self, range: &Span) -> Option<Span> {
        let in_snippet =
            self.snippets.iter().find(|(filled, _)| (filled.start..=filled.end).contains(&range.start));
        let in_snippet = in_snippet.map(|(filled, snippet)| {
            snippet.origin(range.start - filled.start)
                ..snippet.origin(range.end.min(filled.end) - filled.start)
        });
        in_snippet.or_else(|| {
            self.keys.iter().find(|(filled, _)| filled.contains(&range.start)).map(|(_, value)| value.clone())
        })
    }

    /// The same for a line and column from debug information, or else the start of `call`.
    pub fn origin_of_position(&self, line: u32, column: u32) -> usize {
        let lines_before = self.text.split_inclusive('\n').take(line.saturating_sub(1) as usize);
        let start: usize = lines_before.map(str::len).sum();
        let length = self.text[start..].lines().next().map_or(0, str::len);
        let offset = self.text.floor_char_boundary(start + length.min(column.saturating_sub(1) as usize));
        self.origin(&(offset..offset)).unwrap_or(self.call.clone()).start
    }

    /// The same where there are no columns: the start of the first snippet on the line.
    pub fn origin_of_line(&self, line: u32) -> usize {
        let mut lines = self.text.split_inclusive('\n').map(str::len);
        let start: usize = lines.by_ref().take(line.saturating_sub(1) as usize).sum();
        let mut offsets = start..start + lines.next().unwrap_or(0);
        offsets.find_map(|offset| self.origin(&(offset..offset))).unwrap_or(self.call.clone()).start
    }

    pub fn call_span(&self) -> &Span {
        &self.call
    }
}
