//! Keeps text from becoming markup, a link or a mention in GitHub's Markdown.

use crate::support::text::{printable, printable_lines, shortened};

const LONGEST_SPAN: usize = 300;
const LONGEST_BLOCK: usize = 3000;

/// More backticks than the text has in a row.
fn fence(text: &str, at_least: usize) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest_run + 1))
}

pub fn code(text: &str) -> String {
    let text = printable(&shortened(text, LONGEST_SPAN));
    let fence = fence(&text, 1);
    let padding = if text.contains('`') || text.trim() != text || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

pub fn block(text: &str) -> String {
    let text = printable_lines(&shortened(text, LONGEST_BLOCK));
    let fence = fence(&text, 3);
    format!("{fence}text\n{text}\n{fence}")
}

/// One line of our own wording, which may quote anything. Backslashes do not stop mentions and
/// links, so each word that could be more than a word becomes code.
pub fn prose(text: &str) -> String {
    let text = shortened(text, LONGEST_BLOCK).replace('\n', " ");
    let mut pieces: Vec<(bool, String)> = Vec::new();
    let mut add = |is_code: bool, piece: &str| match pieces.last_mut() {
        // Two spans that touch would read as one with other fences.
        Some((true, last)) if is_code => last.push_str(piece),
        _ if piece.is_empty() => {}
        _ => pieces.push((is_code, piece.to_owned())),
    };
    for (index, part) in text.split('`').enumerate() {
        if index % 2 == 1 {
            add(true, part);
            continue;
        }
        for piece in part.split_inclusive(' ') {
            let word = piece.trim_end_matches([' ', ',', '.', ':', ';']);
            add(!is_plain(word), word);
            add(false, &piece[word.len()..]);
        }
    }
    pieces.into_iter().map(|(is_code, piece)| if is_code { code(&piece) } else { piece }).collect()
}

fn is_plain(word: &str) -> bool {
    let is_inert = |character: char| character.is_alphanumeric() || ",.;()'\"=+%-→±…".contains(character);
    let lower = word.to_lowercase();
    word.chars().all(is_inert) && !lower.contains("www.") && !lower.contains("gh-")
}

/// Markdown as the content of a table's cell, which a bar would split even inside a code span.
///
/// <https://github.github.com/gfm/#tables-extension->
pub fn cell(markdown: &str) -> String {
    markdown.replace('|', "\\|")
}
