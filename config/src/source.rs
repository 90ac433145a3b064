//! The text of a file, however it was saved, and positions in it.

use crate::{Decoded, Problem};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};

/// A byte range of [`Source::text`].
pub type Span = std::ops::Range<usize>;

/// A line and column, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// A decoded file. It remembers how it was saved, so that an edit can be saved the same way.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    /// What the user wrote, if the text was made from something else.
    written: Option<String>,
    line_starts: Vec<usize>,
    /// For each line, whether it ended in CRLF.
    crlf: Vec<bool>,
    encoding: &'static Encoding,
    has_byte_order_mark: bool,
}

impl Source {
    /// The largest file that is read.
    pub const MAX_BYTES: usize = 4 << 20;

    pub fn from_text(name: &str, saved: &str) -> Self {
        let text = saved.replace("\r\n", "\n");
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        Self {
            name: name.to_owned(),
            line_starts: std::iter::once(0).chain(breaks).collect(),
            crlf: saved.split_inclusive('\n').map(|line| line.ends_with("\r\n")).collect(),
            text,
            written: None,
            encoding: UTF_8,
            has_byte_order_mark: false,
        }
    }

    /// Accepts UTF-8 and UTF-16, with or without a byte-order mark.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(Problem::new(format!(
                "{name} is larger than the limit of {} MiB",
                Self::MAX_BYTES >> 20
            ))
            .help("keep test data in a file of its own, and load it in `setup`"));
        }
        let Decoded { text, encoding, is_malformed } = crate::decode(bytes);
        if is_malformed {
            let line =
                text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
            return Err(Problem::new(format!("{name}:{line}: this line is neither UTF-8 nor UTF-16"))
                .help("save the file as UTF-8"));
        }
        let has_byte_order_mark = Encoding::for_bom(bytes).is_some();
        Ok(Self { encoding, has_byte_order_mark, ..Self::from_text(name, &text) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, with every line ending in a bare line feed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Has diagnostics show `written` in place of the text. Each value must be at the same offset in both.
    pub fn written_as(self, written: &str) -> Self {
        Self { written: Some(written.replace("\r\n", "\n")), ..self }
    }

    /// The text that diagnostics show.
    pub fn shown(&self) -> &str {
        self.written.as_deref().unwrap_or(&self.text)
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let column = self.text[self.line_starts[line - 1]..offset].chars().count() + 1;
        Position { line: line as u32, column: column as u32 }
    }

    /// The bytes of `edited` in this file's encoding. Lines that stay keep their own endings.
    pub fn encode_edit(&self, edited: &str) -> Vec<u8> {
        let mut saved = String::from(if self.has_byte_order_mark { "\u{FEFF}" } else { "" });
        let mut crlf = self.crlf.first().copied().unwrap_or(false);
        for change in similar::TextDiff::from_lines(self.text.as_str(), edited).iter_all_changes() {
            if let Some(line) = change.old_index()
                && change.value().ends_with('\n')
            {
                crlf = self.crlf.get(line).copied().unwrap_or(crlf);
            }
            if change.new_index().is_some() {
                saved.push_str(&change.value().replace('\n', if crlf { "\r\n" } else { "\n" }));
            }
        }
        // encoding_rs reads UTF-16, and does not write it.
        if self.encoding == UTF_16LE {
            saved.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            saved.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            saved.into_bytes()
        }
    }
}
