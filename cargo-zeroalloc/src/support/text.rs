//! Escaping and numbers, for every format.

use indicatif::HumanCount;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// The smallest number of bytes that is hard to read at a glance.
const LONG: u64 = 100_000;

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

/// A number of bytes with its unit.
pub fn size(bytes: u64) -> String {
    Scale::for_size(bytes).size(bytes)
}

/// A time to three significant digits, in the unit that suits.
pub fn duration(nanos: f64) -> String {
    Scale::for_duration(nanos).format(nanos)
}

/// `0 → 6 (+6)`, or `6` alone if it has not moved.
pub fn change(before: u64, after: u64, format: impl Fn(u64) -> String) -> String {
    if before == after {
        return format(after);
    }
    let sign = if after > before { '+' } else { '-' };
    let [before, after, step] = [before, after, after.abs_diff(before)].map(format);
    format!("{before} → {after} ({sign}{step})")
}

/// A unit and a precision to write figures in.
#[derive(Clone, Copy)]
pub struct Scale {
    unit: &'static str,
    /// The bytes or nanoseconds in one of the unit.
    worth: u64,
    decimals: usize,
}

impl Scale {
    /// Sizes are exact below 100 kB, where a budget is usually written in bytes.
    pub fn for_size(bytes: u64) -> Self {
        let units = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
        match units.into_iter().find(|&(_, worth)| bytes >= LONG && bytes >= worth) {
            Some((unit, worth)) => Self { unit, worth, decimals: 1 },
            None => Self { unit: "B", worth: 1, decimals: 0 },
        }
    }

    pub fn for_duration(nanos: f64) -> Self {
        let units = [("s", 1_000_000_000), ("ms", 1_000_000), ("µs", 1000)];
        let (unit, worth) = units.into_iter().find(|&(_, worth)| nanos >= worth as f64).unwrap_or(("ns", 1));
        let value = nanos / worth as f64;
        Self { unit, worth, decimals: usize::from(value < 100.0) + usize::from(value < 10.0) }
    }

    /// Whole bytes are written exactly, because a float would round the largest. A long number has separators.
    pub fn size(self, bytes: u64) -> String {
        match (self.worth, bytes) {
            (1, ..LONG) => format!("{bytes} {}", self.unit),
            (1, _) => format!("{} {}", HumanCount(bytes), self.unit),
            _ => self.format(bytes as f64),
        }
    }

    pub fn format(self, figure: f64) -> String {
        format!("{:.*} {}", self.decimals, figure / self.worth as f64, self.unit)
    }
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

/// `Arc<Preset>` for `alloc::sync::Arc<rack::Preset>`
pub fn without_paths(name: &str) -> String {
    let ends_path = |character: char| !character.is_alphanumeric() && !"_:".contains(character);
    name.split_inclusive(ends_path).filter_map(|path| path.rsplit("::").next()).collect()
}
