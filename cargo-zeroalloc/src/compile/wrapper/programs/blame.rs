//! Decides whether a failed compilation is an entry's fault or the crate's.

use crate::compile::wrapper::plan::Rejection;
use crate::compile::wrapper::rustc::{Compiled, Failure};
use crate::suite::{Binary, generated};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticSpan};

/// <https://doc.rust-lang.org/error_codes/E0592.html>
const DUPLICATE_DEFINITION: &str = "E0592";

/// `failure` is of a build with one entry. `baseline` builds the same without it, and is asked
/// only if the errors do not point at the entry.
pub fn reject(failure: &Failure, baseline: impl FnOnce() -> Compiled<Binary>) -> Rejection {
    if failure.is_accidental() {
        return Rejection::Accident(failure.rendered());
    }
    let (in_entry, elsewhere): (Vec<_>, Vec<_>) = failure.errors.iter().cloned().partition(is_in_entry);
    if in_entry.iter().any(defines_entry_twice) {
        return Rejection::SharedFile;
    }
    if elsewhere.iter().any(misses_entry) {
        return Rejection::DisabledModule;
    }
    if !in_entry.is_empty() {
        return Rejection::Diagnostics(in_entry);
    }
    match baseline() {
        Ok(_) => Rejection::Unplaced(failure.rendered()),
        Err(accident) if accident.is_accidental() => Rejection::Accident(accident.rendered()),
        Err(of_the_crate) => Rejection::Crate(of_the_crate.rendered()),
    }
}

fn primary_spans(error: &Diagnostic) -> impl Iterator<Item = &DiagnosticSpan> {
    error.spans.iter().filter(|span| span.is_primary)
}

fn is_in_entry(error: &Diagnostic) -> bool {
    primary_spans(error).flat_map(expansions).any(|span| generated::entry_of_file(&span.file_name).is_some())
}

fn defines_entry_twice(error: &Diagnostic) -> bool {
    error.code.as_ref().is_some_and(|code| code.code == DUPLICATE_DEFINITION)
        && generated::entry_named_in(&error.message).is_some()
}

/// Whether a parent cannot import the entry's module, or the generated `main` cannot find its function.
fn misses_entry(error: &Diagnostic) -> bool {
    const UNRESOLVED: [&str; 2] = ["E0432", "E0599"];
    let mut texts = primary_spans(error).map(marked_text).chain([error.message.clone()]);
    error.code.as_ref().is_some_and(|code| UNRESOLVED.contains(&code.code.as_str()))
        && texts.any(|text| generated::entry_named_in(&text).is_some())
}

fn marked_text(span: &DiagnosticSpan) -> String {
    let mut marked = String::new();
    for line in &span.text {
        let (start, end) = (line.highlight_start.saturating_sub(1), line.highlight_end.saturating_sub(1));
        marked.extend(line.text.chars().take(end).skip(start));
    }
    marked
}

/// The span, and then each macro call that led to it.
pub fn expansions(span: &DiagnosticSpan) -> impl Iterator<Item = &DiagnosticSpan> {
    std::iter::successors(Some(span), |span| span.expansion.as_ref().map(|expansion| &expansion.span))
}
