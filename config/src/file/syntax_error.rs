//! Adds causes and remedies to the TOML reader's errors.

use super::{Table, limits};
use crate::budget::Scope;
use crate::snippet::{CURLY_QUOTES, CURLY_QUOTES_HELP};
use crate::{Problem, Source};

pub(super) fn explain(error: &toml::de::Error, source: &Source) -> Problem {
    let message = error.message();
    let Some(span) = error.span() else {
        return Problem::new(format!("{}: {message}", source.name()));
    };
    for (prefix, singular, plural) in
        [("unknown field `", "key", "keys"), ("unknown variant `", "value", "values")]
    {
        if let Some((wrong, expected)) =
            message.strip_prefix(prefix).and_then(|rest| rest.rsplit_once("`, expected"))
        {
            // Spellings with underscores are accepted, but one of each is enough to list.
            let known: Vec<_> =
                expected.split('`').skip(1).step_by(2).filter(|name| !name.contains('_')).collect();
            let problem = Problem::at(&span, format!("unknown {singular} `{wrong}`"));
            return match misplaced_key_help(wrong, &known) {
                Some(help) if singular == "key" => problem.help(help),
                _ => problem.suggest(wrong, plural, &known),
            };
        }
    }
    let line = source.text().lines().nth(source.position(span.start).line as usize - 1).unwrap_or_default();
    let mut problem = Problem::at(&span, in_toml_words(message));
    problem.helps.extend(invisible_character_help(line).or_else(|| remedy(message, line).map(str::to_owned)));
    problem
}

/// The usual cause of this message on such a line.
fn remedy(message: &str, line: &str) -> Option<&'static str> {
    let is_quoted_by_mistake = message.starts_with("invalid type: string")
        && ["a whole number", "f64", "a boolean"]
            .iter()
            .any(|kind| message.contains(&format!("expected {kind}")));
    Some(if line.contains('\r') {
        "lines end in a bare carriage return; save the file with LF or CRLF"
    } else if line.starts_with("```") {
        "this is a Markdown fence; remove it, and the one that closes it"
    } else if line.contains(CURLY_QUOTES) {
        CURLY_QUOTES_HELP
    } else if message.contains("recurs") {
        "tables and arrays may nest 80 deep; no key here needs more than 4"
    } else if line.trim() == "[entry]" {
        "an entry starts with `[[entry]]`, in double brackets"
    } else if is_quoted_by_mistake {
        "write the value alone, with no quotes or unit"
    } else if message.contains("duplicate key") {
        "a key appears once in a table; every entry starts with its own `[[entry]]` line"
    } else if message.contains("expected a sequence") {
        "put the values in square brackets, even a single one"
    } else if line.matches('"').count() > 2 && message.starts_with("unexpected key or value") {
        "put Rust code that has double quotes in 'single quotes'"
    } else if message.contains("escape") {
        "put Rust code in 'single quotes', where a backslash is itself"
    } else {
        return None;
    })
}

/// Names an invisible character in the line. Text from a web page can hold spaces that only look ordinary.
fn invisible_character_help(text: &str) -> Option<String> {
    let is_invisible = |character: &char| {
        !character.is_ascii() && character.is_whitespace()
            || matches!(character, '\u{200B}'..='\u{200D}' | '\u{2060}' | '\u{FEFF}')
    };
    let code = u32::from(text.chars().find(is_invisible)?);
    Some(format!("this line has the invisible character U+{code:04X}; retype its spaces"))
}

/// Where a key belongs, if it is a right key in the wrong table and no spelling mistake.
fn misplaced_key_help(key: &str, known: &[&str]) -> Option<String> {
    let key = key.replace('_', "-");
    let in_entry = known.contains(&"call");
    if in_entry && limits::find(Scope::Host, &key).is_some() {
        Some(format!("limits go in a budget: `budget = {{ {key} = ... }}`"))
    } else if !in_entry && is_entry_key(&key) {
        Some(format!("`{key}` goes directly under `[[entry]]`, above any other header"))
    } else {
        None
    }
}

fn is_entry_key(key: &str) -> bool {
    schemars::schema_for!(Table).get("properties").is_some_and(|keys| keys.get(key).is_some())
}

/// The message with TOML's names for types, in place of the Rust ones that serde uses.
fn in_toml_words(message: &str) -> String {
    let words = [
        ("expected a sequence", "expected a list"),
        ("expected a map", "expected a table"),
        ("expected f64", "expected a number"),
        ("type: sequence", "type: list"),
        ("type: map", "type: table"),
        ("duplicate field", "duplicate key"),
        ("wanted string or table", "expected a string"),
    ];
    words.iter().fold(message.to_owned(), |message, (rust, toml)| message.replace(rust, toml))
}
