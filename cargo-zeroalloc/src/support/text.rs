//! Escaping and numbers, for every format.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// One line in which nothing can move the cursor, recolour or reorder text.
pub fn printable(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if is_hazard(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    // A CI runner obeys this anywhere in a line.
    escaped.replace("##[", "##\\[")
}

/// Whether a character can command a terminal, reorder or break a line, or make XML invalid.
fn is_hazard(character: char) -> bool {
    let reorders = matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let breaks_a_line = matches!(character, '\u{2028}' | '\u{2029}');
    let is_not_xml = matches!(character, '\u{FFFE}' | '\u{FFFF}');
    character.is_control() || reorders || breaks_a_line || is_not_xml
}

/// Text of several lines, each [`printable`]. None starts with `::`, which a CI runner obeys too.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(|line| inert(printable(&line.replace('\t', "    ")))).collect::<Vec<_>>().join("\n")
}

/// The line, escaped if a CI runner would take it for a workflow command.
pub fn inert(line: String) -> String {
    let is_command = line.trim_start().strip_prefix("::").is_some_and(|rest| !rest.starts_with(": "));
    if is_command { line.replacen("::", "\\::", 1) } else { line }
}

/// `1 allocation`, `2 allocations`
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A number of bytes with its unit. It is exact below 100 kB, where a budget is usually written in bytes.
pub fn size(bytes: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, bits)| bytes >= 100_000 && bytes >> bits > 0) {
        Some((unit, bits)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << bits) as f64),
        None => format!("{bytes} B"),
    }
}

/// A time to three significant digits, in the unit that suits.
pub fn duration(nanos: f64) -> String {
    let units = [("s", 1e9), ("ms", 1e6), ("µs", 1e3)];
    let (unit, scale) = units.into_iter().find(|&(_, scale)| nanos >= scale).unwrap_or(("ns", 1.0));
    let value = nanos / scale;
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

/// The start of the text, with an ellipsis if some was cut.
pub fn shortened(text: &str, most_bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(most_bytes)];
    format!("{kept}{}", if kept.len() < text.len() { "…" } else { "" })
}

/// A file's path as part of a URL.
pub fn url_path(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(path, ESCAPED).to_string()
}
