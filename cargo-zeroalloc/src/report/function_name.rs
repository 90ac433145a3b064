//! The spelling of a function's name in a report, which is that of Rust's legacy mangling.
//!
//! One difference between compilers remains: the legacy mangling has a type's parameters, as in
//! `Vec<T,A>::push`, and the others have its arguments, as in `Vec<u8>::push`.

use crate::support::tokens::is_in_name;
use wildmatch::WildMatch;

pub const DROP: &str = "core::ptr::drop_in_place";

/// The name without what only the v0 mangling has: a function's own generic arguments, and the numbers
/// of closures. A legacy name stays as it is.
pub fn spelled(name: &str) -> String {
    if let Some(dropped) = name.strip_prefix(DROP) {
        return format!("{DROP}{}", with_plain_segments(dropped.trim_start_matches("::")));
    }
    with_plain_segments(&without_turbofish(&without_brackets_around_types(name)))
}

/// Whether two names, perhaps from different compilers, are of one function.
pub fn is_same(one: &str, other: &str) -> bool {
    let (one, other) = (spelled(one), spelled(other));
    one == other || is_instance(&one, &other) || is_instance(&other, &one)
}

/// Whether a spelled name has arguments where another has the parameters.
pub fn is_instance(name: &str, generic: &str) -> bool {
    // A raw pointer's star would be read as a wildcard.
    !generic.contains('*') && WildMatch::new(&with_any_arguments(generic)).matches(name)
}

/// A name or pattern with `*` for each generic parameter of a type, so that it fits every instance.
pub fn with_any_arguments(name: &str) -> String {
    // The type that is dropped has its arguments under every mangling.
    if name.starts_with(DROP) {
        return name.to_owned();
    }
    let (mut pattern, mut rest) = (String::new(), name);
    while let Some(at) = rest.find(['<', ',', '[', ';']) {
        let (before, after) = rest.split_at(at + 1);
        pattern += before;
        let argument = after.trim_start();
        let word = &argument[..argument.find(|letter| !is_in_name(letter)).unwrap_or(argument.len())];
        // Any type but a parameter is a primitive, or has a path.
        let is_parameter =
            word.starts_with(char::is_uppercase) && argument[word.len()..].starts_with(['>', ',', ']', ';']);
        rest = if is_parameter { &argument[word.len()..] } else { after };
        if is_parameter {
            // An argument that is its parameter's default is left out, with its comma.
            pattern.truncate(pattern.trim_end_matches(',').len());
            pattern.push('*');
        }
    }
    pattern + rest
}

/// The offset of the bracket that closes the one with which the text starts.
fn closing_bracket(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.char_indices().find_map(|(at, letter)| {
        depth += i32::from(letter == '<') - i32::from(letter == '>' && !text[..at].ends_with('-'));
        (depth == 0).then_some(at)
    })
}

/// `Grid<u8>::step` for `<Grid<u8>>::step`, also where that is the start of another path in brackets.
fn without_brackets_around_types(name: &str) -> String {
    let Some(close) = name.starts_with('<').then(|| closing_bracket(name)).flatten() else {
        return name.to_owned();
    };
    let (inside, rest) = (without_brackets_around_types(&name[1..close]), &name[close + 1..]);
    let is_path = inside.starts_with(is_in_name) && !inside.starts_with("dyn ") && !rest.is_empty();
    if is_path && !inside.contains(" as ") { inside + rest } else { format!("<{inside}>{rest}") }
}

/// The text without any `::<…>` of generic arguments.
pub fn without_turbofish(name: &str) -> String {
    let (mut plain, mut rest) = (String::new(), name);
    while let Some(at) = rest.find("::<") {
        let list = &rest[at + 2..];
        let Some(close) = closing_bracket(list) else { break };
        if list.starts_with("<impl ") {
            plain += &rest[..at + 2 + close + 1];
        } else {
            plain += &rest[..at];
        }
        rest = &list[close + 1..];
    }
    plain + rest
}

/// `{{closure}}` for `{closure#3}`, `{{vtable.shim}}` for `{shim:vtable#0}`, and no space after a comma.
fn with_plain_segments(name: &str) -> String {
    let (mut plain, mut rest) = (String::new(), name);
    while let Some((before, segment)) = rest.split_once("::{") {
        plain += before;
        let numbered =
            segment.split_once('}').and_then(|(inside, after)| Some((inside.split_once('#')?.0, after)));
        rest = numbered.map_or(segment, |(_, after)| after);
        plain += &match numbered.map(|(kind, _)| kind.strip_prefix("shim:").ok_or(kind)) {
            Some(Ok(shim)) => format!("{{{{{shim}.shim}}}}"),
            Some(Err(kind)) => format!("::{{{{{kind}}}}}"),
            None => "::{".to_owned(),
        };
    }
    (plain + rest).replace(", ", ",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_v0_name_is_spelled_as_the_legacy_one_which_stays() {
        for (v0, legacy) in [
            ("sim::run::<fn() -> u8>::{closure#2}", "sim::run::{{closure}}"),
            ("<sim::Grid>::step::<alloc::vec::Vec<u8>>", "sim::Grid::step"),
            ("<<sim::Grid>::step::Local as sim::Log>::write", "<sim::Grid::step::Local as sim::Log>::write"),
            ("<dyn core::any::Any>::is::<u8>", "<dyn core::any::Any>::is"),
            ("sim::io::<impl sim::Log for u8>::write::<u8>", "sim::io::<impl sim::Log for u8>::write"),
            (
                "core::ptr::drop_in_place::<(u8, sim::f::{closure#0})>",
                "core::ptr::drop_in_place<(u8,sim::f::{{closure}})>",
            ),
            ("a::FnOnce::call_once::{shim:vtable#0}", "a::FnOnce::call_once{{vtable.shim}}"),
            ("<unknown>", "<unknown>"),
        ] {
            assert_eq!((spelled(v0), spelled(legacy)), (legacy.to_owned(), legacy.to_owned()));
        }
    }

    #[test]
    fn a_type_with_parameters_is_the_same_as_its_instances_and_no_two_instances_are() {
        for (one, other, expected) in [
            ("alloc::vec::Vec<T,A>::push", "alloc::vec::Vec<(u8,sim::Id)>::push", true),
            ("sim::Map<u8,V,S>::get", "sim::Map<u8,u16>::get", true),
            ("sim::<impl sim::Log for [T; N]>::f", "sim::<impl sim::Log for [u8; 4]>::f", true),
            ("sim::Map<u8,V>::get", "sim::Map<u16,u8>::get", false),
            ("<sim::Id as From<u8>>::from", "<sim::Id as From<sim::Name>>::from", false),
            ("<T as sim::Log>::write", "<sim::Grid as sim::Log>::write", false),
        ] {
            assert_eq!([is_same(one, other), is_same(other, one)], [expected; 2], "{one}");
        }
    }
}
