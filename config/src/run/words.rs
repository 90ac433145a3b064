//! Splits `run` into words, by a shell's quoting and with nothing else of a shell.

use crate::file::{OneOrMany, Words};
use crate::{Located, Problem};

/// What makes a shell do more than split, longest first.
const OPERATORS: [&str; 9] = ["&&", "||", "$(", "|", "&", ";", ">", "<", "`"];

pub(crate) fn words(written: &Words) -> Result<Vec<Located<String>>, Problem> {
    let OneOrMany::One(line) = &written.value else { return Ok(written.list()) };
    let span = &written.span;
    // A backslash at the end of a line joins the next one to it. shlex would make an empty word of it.
    let line = line.replace("\\\n", "");
    let Some(words) = shlex::split(&line) else {
        return Err(Problem::at(span, "`run` has an unclosed quote, or ends in a backslash")
            .help("close it, or write a list of words, in which nothing needs quoting"));
    };
    if let Some(operator) = unquoted_operator(&line) {
        return Err(Problem::at(span, format!("`run` has the shell's `{operator}`, and no shell runs it"))
            .help("give one Cargo command; put an argument that has this character in quotes"));
    }
    Ok(words.into_iter().map(|value| Located { value, span: span.clone() }).collect())
}

fn unquoted_operator(line: &str) -> Option<&'static str> {
    let mut open_quote = None;
    let mut letters = line.char_indices();
    while let Some((at, letter)) = letters.next() {
        match (open_quote, letter) {
            (None | Some('"'), '\\') => _ = letters.next(),
            (None, '"' | '\'') => open_quote = Some(letter),
            (Some(quote), _) if quote == letter => open_quote = None,
            (Some(_), _) => {}
            (None, _) => {
                if let Some(operator) = OPERATORS.iter().find(|operator| line[at..].starts_with(**operator)) {
                    return Some(operator);
                }
            }
        }
    }
    None
}
