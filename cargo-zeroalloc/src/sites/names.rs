//! The ways in which a person might spell a function that the compiler has named.

use crate::report::function_name;
use std::ops::Range;
use wildmatch::WildMatch;

/// Compiled patterns for function paths, in which `*` matches anything and `?` one character.
pub struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new(patterns: &[impl AsRef<str>]) -> Self {
        let compile = |pattern: &str| WildMatch::new(&function_name::with_any_arguments(pattern));
        Self(patterns.iter().map(|pattern| compile(pattern.as_ref())).collect())
    }

    /// Whether a pattern fits some spelling of the function. One that has no generic arguments is held against
    /// none, because `*::mock::*` does not mean `sim::drive::<sim::mock::Source>`.
    pub fn matches_function(&self, function: &str) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let as_reported = function_name::spelled(function);
        let mut plain = [plain_spellings(function), plain_spellings(&as_reported)].concat();
        plain.push(without_arguments(&as_reported));
        let mut whole = vec![function.to_owned(), as_reported];
        whole.extend(by_type_and_trait(function));
        self.0.iter().any(|glob| {
            let fits = |paths: &[String]| paths.iter().any(|path| glob.matches(path));
            fits(&plain) || glob.pattern_chars().contains(&'<') && fits(&whole)
        })
    }

    /// Whether a pattern fits one of these paths, just as it is.
    pub fn matches_any(&self, paths: &[String]) -> bool {
        self.0.iter().any(|glob| paths.iter().any(|path| glob.matches(path)))
    }
}

/// The name itself, then its paths without generics: one through its type and one through its trait or module.
///
/// `<sim::Grid<T> as core::clone::Clone>::clone` is also `sim::Grid::clone` and `core::clone::Clone::clone`.
pub fn spellings(name: &str) -> Vec<String> {
    let mut found = vec![name.to_owned()];
    match qualifier(name) {
        Some((open, close)) => {
            let qualifier = without_generics(name[open + 1..close].trim_start_matches("impl "));
            let method = without_generics(&name[close + 1..]);
            let type_and_trait = qualifier.split(" as ").flat_map(|part| part.split(" for "));
            let module = name[..open].strip_suffix("::");
            for owner in type_and_trait.chain(module) {
                let owner = owner.trim_start_matches('&').trim_start_matches("mut ");
                found.push(format!("{owner}{method}"));
            }
        }
        None => found.push(without_generics(name)),
    }
    found.dedup();
    found
}

/// A method's name as other tools print its v0 symbol: `<sim::Grid>::step`, and `<sim::Grid as sim::Log>::write`
/// for `sim::io::<impl sim::Log for sim::Grid>::write`.
fn by_type_and_trait(name: &str) -> Option<String> {
    let Some((open, close)) = qualifier(name) else {
        let method = function_name::without_turbofish(outer_function(name));
        let (owner, method) = method.rsplit_once("::")?;
        return Some(format!("<{owner}>::{method}{}", &name[outer_function(name).len()..]));
    };
    let (inside, method) = (name[open..close].strip_prefix("<impl ")?, &name[close + 1..]);
    Some(match inside.split_once(" for ") {
        Some((trait_name, type_name)) => format!("<{type_name} as {trait_name}>{method}"),
        None => format!("<{inside}>{method}"),
    })
}

/// The spellings without generic arguments, in which a pattern could meet some other type's path. There is
/// always one.
pub fn plain_spellings(name: &str) -> Vec<String> {
    let mut spellings = spellings(name);
    spellings.split_off(usize::from(spellings.len() > 1))
}

/// `sim::Log::write`, for a method that implements it, wherever that is written.
pub fn path_by_trait(name: &str) -> Option<String> {
    let (open, close) = qualifier(name)?;
    let inside = without_generics(&name[open + 1..close]);
    let trait_name = match inside.strip_prefix("impl ") {
        Some(header) => header.split_once(" for ")?.0,
        None => inside.rsplit_once(" as ")?.1,
    };
    Some(format!("{trait_name}{}", without_generics(&name[close + 1..])))
}

/// The name with its `<Type as Trait>`, and with no generic arguments but the type of a drop.
fn without_arguments(name: &str) -> String {
    match qualifier(name) {
        _ if name.starts_with(function_name::DROP) => name.to_owned(),
        Some((open, close)) => {
            let (inside, method) =
                (without_generics(&name[open + 1..close]), without_generics(&name[close + 1..]));
            format!("{}{inside}>{method}", &name[..=open])
        }
        None => without_generics(name),
    }
}

/// Where the type is in a name that has `<Type as Trait>` or `<impl Trait for Type>`.
pub fn implementing_type(name: &str) -> Option<Range<usize>> {
    let (open, close) = qualifier(name)?;
    let inside = &name[open + 1..close];
    let mut outermost = depths(inside).filter(|&(.., depth)| depth == 0).map(|(at, ..)| at);
    if inside.starts_with("impl ") {
        let at = outermost.find(|&at| inside[at..].starts_with(" for "))?;
        Some(open + 1 + at + " for ".len()..close)
    } else {
        Some(open + 1..open + 1 + outermost.find(|&at| inside[at..].starts_with(" as "))?)
    }
}

/// The function that a closure is written in, or else the function itself.
pub fn outer_function(function: &str) -> &str {
    function.split("::{").next().unwrap_or(function)
}

/// The function's own name: `clone` above, and `step` for `sim::step::{{closure}}`.
pub fn last_segment(name: &str) -> String {
    let plain = spellings(name).pop().unwrap_or_default();
    plain.rsplit("::").find(|segment| !segment.starts_with('{')).unwrap_or_default().to_owned()
}

/// How deep in angle brackets each character is, counting the brackets as inside.
fn depths(text: &str) -> impl Iterator<Item = (usize, char, u32)> + '_ {
    let mut depth = 0u32;
    text.char_indices().map(move |(at, character)| {
        depth += u32::from(character == '<');
        let here = depth;
        if character == '>' && !text[..at].ends_with('-') {
            depth = depth.saturating_sub(1);
        }
        (at, character, here)
    })
}

/// The offsets of the angle brackets around a method's `<Type as Trait>` or `<impl Trait for Type>`.
fn qualifier(name: &str) -> Option<(usize, usize)> {
    let open = if name.starts_with('<') { 0 } else { name.find("::<impl ")? + 2 };
    let tail = &name[open..];
    let is_closing = |at: usize, character| character == '>' && !tail[..at].ends_with('-');
    let (length, ..) =
        depths(tail).find(|&(at, character, depth)| depth == 1 && is_closing(at, character))?;
    Some((open, open + length))
}

pub fn without_generics(path: &str) -> String {
    let plain: String =
        depths(path).filter(|&(.., depth)| depth == 0).map(|(_, character, _)| character).collect();
    plain.replace("::::", "::").trim_end_matches("::").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_fits_any_spelling_of_a_whole_path() {
        let globs = Globs::new(&["sim::Grid::*", "*::push"]);
        assert!(globs.matches_function("<sim::Grid<T> as core::clone::Clone>::clone"));
        assert!(globs.matches_function("alloc::vec::Vec<T,A>::push"));
        assert!(!globs.matches_function("alloc::vec::Vec<T,A>::push_within_capacity"));
        assert!(!globs.matches_function("other::sim::Grid::new"));
    }

    #[test]
    fn a_glob_reaches_into_generic_arguments_only_if_it_has_some() {
        for (pattern, function, fits) in [
            ("*::mock::*", "sim::drive::<sim::mock::Mock>", false),
            ("*Mock*", "sim::Engine<sim::mock::Mock>::step", false),
            ("*Mock*", "<sim::Pool<sim::Mock> as core::convert::From<sim::Mock>>::from", false),
            ("*Mock*", "core::ptr::drop_in_place::<sim::Mock>", true),
            ("*Pool as *::from", "<sim::Pool<u8> as core::convert::From<u8>>::from", true),
            ("sim::Engine<sim::mock::*>::step", "sim::Engine<sim::mock::Mock>::step", true),
        ] {
            assert_eq!(Globs::new(&[pattern]).matches_function(function), fits, "{pattern} {function}");
        }
    }

    #[test]
    fn a_glob_may_name_a_method_as_a_v0_symbol_is_printed() {
        let globs = Globs::new(&["<sim::Grid>::step*", "<sim::Grid as sim::Log>::write"]);
        assert!(globs.matches_function("sim::Grid::step::<u8>::{closure#1}"));
        assert!(globs.matches_function("sim::io::<impl sim::Log for sim::Grid>::write"));
        assert!(!globs.matches_function("sim::io::<impl sim::Log for sim::Cell>::write"));
    }

    #[test]
    fn methods_are_found_under_their_type_trait_and_module() {
        for (name, plain) in [
            ("sim::step", &[][..]),
            ("alloc::vec::Vec<T,A>::push", &["alloc::vec::Vec::push"]),
            ("<alloc::vec::Vec<u8>>::push", &["alloc::vec::Vec::push"]),
            ("sim::run::<fn() -> u8>::{closure#0}", &["sim::run::{closure#0}"]),
            (
                "<sim::Grid<T> as core::clone::Clone>::clone",
                &["sim::Grid::clone", "core::clone::Clone::clone"],
            ),
            (
                "sim::io::<impl sim::Log for sim::Grid>::write",
                &["sim::Log::write", "sim::Grid::write", "sim::io::write"],
            ),
        ] {
            assert_eq!(spellings(name)[1..], *plain, "{name}");
        }
        assert_eq!(last_segment("sim::step::{{closure}}"), "step");
    }
}
