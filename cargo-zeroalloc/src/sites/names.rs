//! The ways in which a person might spell a function that the compiler has named.

use wildmatch::WildMatch;

/// Patterns for function paths, as `allow` takes them.
pub struct Globs<'a>(Vec<(&'a str, WildMatch)>);

impl<'a> Globs<'a> {
    pub fn new(patterns: &'a [String]) -> Self {
        Self(patterns.iter().map(|pattern| (pattern.as_str(), WildMatch::new(pattern))).collect())
    }

    /// The first pattern that fits some spelling of the function.
    pub fn matching(&self, function: &str) -> Option<&'a str> {
        let fits = |glob: &WildMatch| spellings(function).iter().any(|name| glob.matches(name));
        self.0.iter().find(|(_, glob)| fits(glob)).map(|(pattern, _)| *pattern)
    }
}

/// The name itself, then its paths without generics: one through its type and one through its trait or module.
///
/// `<sim::Grid<T> as core::clone::Clone>::clone` is also `sim::Grid::clone` and `core::clone::Clone::clone`.
pub fn spellings(name: &str) -> Vec<String> {
    let mut found = vec![name.to_owned()];
    let qualifier = if name.starts_with('<') { Some(0) } else { name.find("::<impl ").map(|at| at + 2) };
    match qualifier.and_then(|open| Some((open, closing(name, open)?))) {
        Some((open, close)) => {
            let (inner, method) = (
                without_generics(name[open + 1..close].trim_start_matches("impl ")),
                without_generics(&name[close + 1..]),
            );
            let owners = inner
                .split(" as ")
                .flat_map(|part| part.split(" for "))
                .chain(name[..open].strip_suffix("::"));
            found.extend(owners.map(|owner| {
                format!("{}{method}", owner.trim_start_matches('&').trim_start_matches("mut "))
            }));
        }
        None => found.push(without_generics(name)),
    }
    found.dedup();
    found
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

fn closing(name: &str, open: usize) -> Option<usize> {
    let tail = &name[open..];
    depths(tail)
        .find(|&(at, character, depth)| character == '>' && depth == 1 && !tail[..at].ends_with('-'))
        .map(|(at, ..)| open + at)
}

fn without_generics(path: &str) -> String {
    let plain: String =
        depths(path).filter(|&(.., depth)| depth == 0).map(|(_, character, _)| character).collect();
    plain.replace("::::", "::").trim_end_matches("::").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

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
