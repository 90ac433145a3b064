//! What a frame says. Its edge cuts the text at any width and zoom, so the function's own name comes first.

/// A function's own name, and the path that it is in, if it has one.
pub fn name_and_path(function: &str) -> (&str, Option<&str>) {
    let (mut depth, mut separator) = (0usize, None);
    for (at, character) in function.char_indices() {
        match character {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' if function[..at].ends_with('-') => {}
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            // A closure or a list of types is no name, and stays with the one before it.
            ':' if depth == 0 && function[at..].strip_prefix("::").is_some_and(starts_with_name) => {
                separator = Some(at);
            }
            _ => {}
        }
    }
    separator.map_or((function, None), |at| (&function[at + 2..], Some(&function[..at])))
}

fn starts_with_name(text: &str) -> bool {
    text.starts_with(|character: char| character.is_alphabetic() || "_~".contains(character))
}

#[test]
fn the_own_name_is_the_last_that_is_outside_all_brackets() {
    for (function, name, path) in [
        ("particles::World::step", "step", Some("particles::World")),
        ("malloc", "malloc", None),
        ("<T as alloc::string::ToString>::to_string", "to_string", Some("<T as alloc::string::ToString>")),
        ("sim::step::{{closure}}", "step::{{closure}}", Some("sim")),
        ("sim::apply::<fn() -> sim::State>", "apply::<fn() -> sim::State>", Some("sim")),
        ("core::ptr::drop_in_place<sim::State>", "drop_in_place<sim::State>", Some("core::ptr")),
        ("dsp::Filter::~Filter(std::size_t)", "~Filter(std::size_t)", Some("dsp::Filter")),
    ] {
        assert_eq!(name_and_path(function), (name, path));
    }
}
