//! The names in generated code. Archived binaries have them too, so they never change.

/// The harness binary's crate name.
pub const MAIN_CRATE: &str = "__zeroalloc_main";
/// The measured crate's name in the harness binary.
pub const SUBJECT_CRATE: &str = "__zeroalloc_subject";
/// A unit struct in the crate root. An `impl` of it in a private module is callable from outside.
pub const HOLDER: &str = "__ZeroallocEntries";

/// The function that a watched body is handed to. Its window is declared inside it.
pub const WATCHED_CALL: &str = "__zeroalloc_call";

const ENTRY_PREFIX: &str = "__zeroalloc_entry_";
const WINDOW_PREFIX: &str = "__zeroalloc_window_";

/// The name of an entry's function, and of its module in the harness binary.
pub fn function(number: usize) -> String {
    format!("{ENTRY_PREFIX}{number}")
}

pub fn window(number: usize) -> String {
    format!("{WINDOW_PREFIX}{number}")
}

pub fn is_window(function: &str) -> bool {
    function.contains(WINDOW_PREFIX)
}

/// The id of the watched function whose window this is.
pub fn watched_by(function: &str) -> Option<u64> {
    let (_, rest) = function.split_once(&format!("{WATCHED_CALL}::{WINDOW_PREFIX}"))?;
    rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

pub fn file_name(number: usize) -> String {
    format!("{}.rs", function(number))
}

/// The entry whose generated file this is.
pub fn entry_of_file(path: &str) -> Option<usize> {
    path.rsplit(['/', '\\']).next()?.strip_prefix(ENTRY_PREFIX)?.strip_suffix(".rs")?.parse().ok()
}

/// The entry whose function a compiler message names.
pub fn entry_named_in(text: &str) -> Option<usize> {
    text.split_once(ENTRY_PREFIX)?.1.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// A path as the user would write it: `__zeroalloc_main::__zeroalloc_entry_3::Tick` becomes `Tick`.
pub fn without_generated_paths(text: &str) -> String {
    let mut text = text.replace(&format!("{SUBJECT_CRATE}::"), "");
    while let Some(found) = text.find(ENTRY_PREFIX) {
        let after = text[found + ENTRY_PREFIX.len()..]
            .trim_start_matches(|character: char| character.is_ascii_digit());
        let end = text.len() - after.strip_prefix("::").unwrap_or(after).len();
        let mut depth = 0;
        let before = text[..found].trim_end_matches(|character: char| {
            depth += i32::from(character == '>') - i32::from(character == '<');
            depth > 0 || depth == 0 && (character.is_alphanumeric() || "_:<".contains(character))
        });
        text.replace_range(before.len()..end, "");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_paths_vanish_from_names() {
        for (generated, written) in [
            ("__zeroalloc_main::__zeroalloc_entry_3::helper", "helper"),
            (
                "<__zeroalloc_main::__zeroalloc_entry_12::Tick as core::clone::Clone>::clone",
                "<Tick as core::clone::Clone>::clone",
            ),
            ("sim::solver::<impl sim::__ZeroallocEntries>::__zeroalloc_entry_0::helper", "helper"),
            ("__zeroalloc_main::__zeroalloc_entry_3::__zeroalloc_entry_3::{{closure}}", "{{closure}}"),
            ("expected `Vec<__zeroalloc_entry_1::Tick>`", "expected `Vec<Tick>`"),
            ("sim::step", "sim::step"),
        ] {
            assert_eq!(without_generated_paths(generated), written);
        }
    }
}
