//! Turns a saved file's bytes into text. Every file that people or their shells save is read through this.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use std::borrow::Cow;

/// A file's text, without its byte-order mark.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    /// Whether some bytes were no text. U+FFFD stands in their place.
    pub is_malformed: bool,
}

/// Accepts UTF-8 and UTF-16, with or without a byte-order mark.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    // TOML and JSON start with an ASCII character, so a NUL beside the first byte gives the byte order.
    let without_mark = match bytes {
        [1..=127, 0, ..] => UTF_16LE,
        [0, 1..=127, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, is_malformed) = without_mark.decode(bytes);
    Decoded { text, encoding, is_malformed }
}
