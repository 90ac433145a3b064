//! The text of a file, however it was saved, and positions in it.

use crate::Problem;
use serde::{Deserialize, Serialize};

/// A byte range of [`Source::text`].
pub type Span = std::ops::Range<usize>;

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A line and column, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Utf8,
    Utf16Little,
    Utf16Big,
}

/// A decoded file. It remembers how it was saved, so that an edit can be saved the same way.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    line_starts: Vec<usize>,
    /// For each line, whether it ended in CRLF.
    crlf: Vec<bool>,
    encoding: Encoding,
    marked: bool,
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
            encoding: Encoding::Utf8,
            marked: false,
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
        let (encoding, mark) = match bytes {
            [0xEF, 0xBB, 0xBF, ..] => (Encoding::Utf8, UTF8_MARK.len()),
            [0xFF, 0xFE, ..] => (Encoding::Utf16Little, 2),
            [0xFE, 0xFF, ..] => (Encoding::Utf16Big, 2),
            [1..=127, 0, ..] => (Encoding::Utf16Little, 0),
            [0, 1..=127, ..] => (Encoding::Utf16Big, 0),
            _ => (Encoding::Utf8, 0),
        };
        let body = &bytes[mark..];
        let decoded = match encoding {
            Encoding::Utf8 => std::str::from_utf8(body)
                .map(str::to_owned)
                .map_err(|error| String::from_utf8_lossy(&body[..error.valid_up_to()]).into_owned()),
            Encoding::Utf16Little => decode_utf16(body, u16::from_le_bytes),
            Encoding::Utf16Big => decode_utf16(body, u16::from_be_bytes),
        };
        let saved = decoded.map_err(|readable| {
            let line = readable.matches('\n').count() + 1;
            Problem::new(format!("{name}:{line}: this line is neither UTF-8 nor UTF-16"))
                .help("save the file as UTF-8")
        })?;
        Ok(Self { encoding, marked: mark > 0, ..Self::from_text(name, &saved) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, with every line ending in a bare line feed.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let column = self.text[self.line_starts[line - 1]..offset].chars().count() + 1;
        Position { line: line as u32, column: column as u32 }
    }

    /// The bytes of `edited` in this file's encoding. Lines that stay keep their own endings.
    pub fn encode_edit(&self, edited: &str) -> Vec<u8> {
        let mut saved = String::from(if self.marked { "\u{FEFF}" } else { "" });
        let mut crlf = self.crlf.first().copied().unwrap_or(false);
        for change in similar::TextDiff::from_lines(self.text.as_str(), edited).iter_all_changes() {
            if let Some(line) = change.old_index().filter(|_| change.value().ends_with('\n')) {
                crlf = self.crlf.get(line).copied().unwrap_or(crlf);
            }
            if change.new_index().is_some() {
                saved.push_str(&change.value().replace('\n', if crlf { "\r\n" } else { "\n" }));
            }
        }
        match self.encoding {
            Encoding::Utf8 => saved.into_bytes(),
            Encoding::Utf16Little => saved.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Big => saved.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// The error holds the text before the first bad unit.
fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        match decoded {
            Ok(character) => text.push(character),
            Err(_) => return Err(text),
        }
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text) }
}
