//! Says what a window around a function's body does not show.

use super::closures::{Anonymous, Form};
use super::index::Definition;
use crate::support::tokens;

pub fn of_function(definition: &Definition) -> Vec<String> {
    let Definition { path, signature, context, .. } = definition;
    let mut warnings = Vec::new();
    for attribute in context.attribute_macros.iter().chain(&signature.attributes.macros()) {
        warnings.push(format!(
            "`#[{attribute}]` may add work around the body of `{path}`, which is not counted. \
             To count it, watch a caller."
        ));
    }
    if signature.attributes.has("track_caller") {
        warnings.push(format!(
            "While `{path}` is watched, `#[track_caller]` gives its own lines and not its caller's. \
             If a test depends on them, skip that test or watch a caller."
        ));
    }
    warnings.extend(of_lazy_result(definition));
    warnings.extend(of_macro(definition));
    warnings
}

pub fn of_anonymous(definition: &Definition, anonymous: &Anonymous) -> Vec<String> {
    let path = anonymous.path(&definition.path);
    let mut warnings = Vec::from_iter(of_macro(definition));
    if matches!(&anonymous.form, Form::Closure(closure) if closure.returns_async_block) {
        let remedy = format!("`{path}::{{async_block#0}}`");
        warnings.push(only_making(&path, "a future", &remedy));
    }
    warnings
}

fn of_macro(definition: &Definition) -> Option<String> {
    let name = definition.defining_macro()?;
    Some(format!(
        "`{}` is written in the macro `{name}!`, so the calls of every function that the macro makes from it \
         are counted together. To count one alone, watch a caller.",
        definition.path
    ))
}

/// A function that returns a future, a stream, an iterator or a closure leaves the work to its caller.
fn of_lazy_result(definition: &Definition) -> Option<String> {
    let Definition { path, signature, .. } = definition;
    if signature.is_async {
        return None;
    }
    let words = tokens::names(&signature.output);
    let is_opaque = words.iter().any(|word| word == "impl" || word == "dyn");
    let body = signature.body.as_ref().map(tokens::inside).unwrap_or_default();
    words.iter().find_map(|word| match word.as_str() {
        _ if word.ends_with("Future") && tokens::names(&body).iter().any(|word| word == "async") => {
            Some(only_making(path, "a future", &format!("`{path}::{{async_block#0}}`")))
        }
        _ if word.ends_with("Future") => Some(only_making(path, "a future", "a function that awaits it")),
        "BoxStream" | "LocalBoxStream" => Some(only_making(path, "a stream", "a function that polls it")),
        "Stream" | "TryStream" if is_opaque => {
            Some(only_making(path, "a stream", "a function that polls it"))
        }
        _ if word.ends_with("Iterator") || ["Iter", "IterMut", "IntoIter"].contains(&word.as_str()) => {
            Some(only_making(path, "an iterator", "a function that consumes it, or its `next`"))
        }
        "Fn" | "FnMut" | "FnOnce" if is_opaque => Some(only_making(
            path,
            "a closure",
            &format!("a function that calls it, or `{path}::{{closure#0}}`"),
        )),
        _ => None,
    })
}

fn only_making(path: &str, result: &str, remedy: &str) -> String {
    format!("`{path}` returns {result}, and only making that is counted. To count its work, watch {remedy}.")
}

/// `places` may hold functions that `name` stands for, but do not show them as source code.
pub fn of_unread(name: &str, mut places: Vec<String>) -> Option<String> {
    const MOST_LISTED: usize = 3;
    if places.is_empty() {
        return None;
    }
    places.sort();
    places.dedup();
    let mut listed = places[..places.len().min(MOST_LISTED)].join(", ");
    if places.len() > MOST_LISTED {
        listed += &format!(" and {} more", places.len() - MOST_LISTED);
    }
    Some(format!(
        "`{name}` may also stand for code that cannot be watched, from {listed}. To count that, watch a \
         caller. To leave it out, write the full path of each function that you mean."
    ))
}
