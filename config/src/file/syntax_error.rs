//! Adds causes and remedies to the TOML reader's errors.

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
            return Problem::at(&span, format!("unknown {singular} `{wrong}`"))
                .suggest(wrong, plural, &known);
        }
    }
    let line = source.text().lines().nth(source.position(span.start).line as usize - 1).unwrap_or_default();
    let problem = Problem::at(&span, message);
    if line.contains(CURLY_QUOTES) {
        problem.help(CURLY_QUOTES_HELP)
    } else if message.contains("recurs") {
        problem.help("tables and arrays may nest 80 deep; no key here needs more than 4")
    } else if line.trim() == "[entry]" {
        problem.help("an entry starts with `[[entry]]`, in double brackets")
    } else if message.contains("escape") {
        problem.help("put Rust code in 'single quotes', where a backslash is itself")
    } else {
        problem
    }
}
