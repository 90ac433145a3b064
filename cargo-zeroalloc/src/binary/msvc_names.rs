//! Gives the function names of a PDB file the spelling of demangled symbols.
//!
//! rustc writes those names so that a C++ debugger can parse them, in `rustc_codegen_ssa::debuginfo::type_names`.

/// Starts the segment that stands for an `impl` block. Only a number follows, so the block's type and trait
/// must be found elsewhere.
pub const NUMBERED_IMPL: &str = "impl$";

/// The one function whose symbol keeps its generic argument.
const DROP_GLUE: &str = "core::ptr::drop_in_place";
const LATER_DROP_GLUE: &str = "core::ptr::drop_glue";
/// Symbols leave this argument out, because it is a default.
const DEFAULT_ALLOCATOR: &str = "alloc::alloc::Global";

/// The path of a function, without generic arguments.
pub fn function(name: &str) -> String {
    match generic(name) {
        // An inlined function's arguments are not recorded.
        (DROP_GLUE | LATER_DROP_GLUE, arguments) if arguments.is_empty() => format!("{DROP_GLUE}<T>"),
        (DROP_GLUE | LATER_DROP_GLUE, arguments) => format!("{DROP_GLUE}<{}>", types(&arguments)),
        _ => path(name, &|_| String::new()),
    }
}

/// `with_arguments` gives what follows a segment, from its generic arguments.
fn path(text: &str, with_arguments: &dyn Fn(&[&str]) -> String) -> String {
    let mut segments = Vec::new();
    for segment in split_outside_brackets(text, "::") {
        let (name, arguments) = generic(segment);
        segments.push(match (name.split_once('$'), &arguments[..]) {
            (Some(("enum2" | "enum", _)), [inner, ..]) => path(inner, with_arguments),
            (Some(("extern", _)), _) => continue,
            (Some(("constant", _)), _) => "{{constant}}".to_owned(),
            (Some((kind, _)), _) if is_closure(kind) => "{{closure}}".to_owned(),
            _ => format!("{name}{}", with_arguments(&arguments)),
        });
    }
    segments.join("::")
}

/// Closures, `async` bodies and coroutines, and the types of their variables, all look alike in a symbol.
fn is_closure(kind: &str) -> bool {
    ["closure", "async_", "gen_", "coroutine"].iter().any(|start| kind.starts_with(start))
}

fn type_name(text: &str) -> String {
    let (name, arguments) = generic(text);
    match (name, &arguments[..]) {
        ("ref$", [inner]) => format!("&{}", type_name(inner)),
        ("ref_mut$", [inner]) => format!("&mut {}", type_name(inner)),
        ("ptr_const$", [inner]) => format!("*const {}", type_name(inner)),
        ("ptr_mut$", [inner]) => format!("*mut {}", type_name(inner)),
        ("slice2$", [element]) => format!("[{}]", type_name(element)),
        ("array$", [element, length]) => format!("[{}; {length}]", type_name(element)),
        ("tuple$", [only]) => format!("({},)", type_name(only)),
        ("tuple$", fields) => format!("({})", types(fields)),
        ("dyn$", traits) => {
            format!("dyn {}", Vec::from_iter(traits.iter().map(|it| type_name(it))).join("+"))
        }
        ("assoc$", [name, value]) => format!("{name} = {}", type_name(value)),
        ("str$", _) => "str".to_owned(),
        ("never$", _) => "!".to_owned(),
        _ => {
            path(text, &|arguments| match arguments.strip_suffix(&[DEFAULT_ALLOCATOR]).unwrap_or(arguments) {
                [] => String::new(),
                arguments => format!("<{}>", types(arguments)),
            })
        }
    }
}

fn types(list: &[&str]) -> String {
    Vec::from_iter(list.iter().map(|text| type_name(text))).join(",")
}

/// A name and its generic arguments. Any other text is all name.
fn generic(text: &str) -> (&str, Vec<&str>) {
    let parts = text.strip_suffix('>').and_then(|open| open.split_once('<'));
    match parts {
        Some((name, arguments)) if split_outside_brackets(&text[name.len()..], "::").len() == 1 => {
            (name, split_outside_brackets(arguments, ","))
        }
        _ => (text, Vec::new()),
    }
}

/// The parts that are not empty, trimmed.
fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0u32);
    for (at, character) in text.char_indices() {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.into_iter().chain([&text[start..]]).map(str::trim).filter(|part| !part.is_empty()).collect()
}

#[test]
fn names_read_as_symbols_do() {
    for (recorded, expected) in [
        ("sim::step", "sim::step"),
        ("alloc::vec::Vec::push<u8,alloc::alloc::Global>", "alloc::vec::Vec::push"),
        (
            "alloc::vec::Vec<tuple$<u8,u8>,alloc::alloc::Global>::push<tuple$<u8,u8> >",
            "alloc::vec::Vec::push",
        ),
        ("enum2$<core::option::Option<u8> >::map<u8,void (*)(u8,u8)>", "core::option::Option::map"),
        ("sim::impl$1::step::closure$0::closure$12<u8>", "sim::impl$1::step::{{closure}}::{{closure}}"),
        ("sim::serve::async_fn$0::async_block$1", "sim::serve::{{closure}}::{{closure}}"),
        ("sim::closure::async_work", "sim::closure::async_work"),
        ("sim::TABLE::constant$0::closure$0", "sim::TABLE::{{constant}}::{{closure}}"),
        ("core::ptr::drop_in_place", "core::ptr::drop_in_place<T>"),
        ("sim::broken<<", "sim::broken<<"),
    ] {
        assert_eq!(function(recorded), expected);
    }
}

#[test]
fn drop_glue_keeps_its_type() {
    for (recorded, expected) in [
        ("alloc::vec::Vec<ref$<str$>,alloc::alloc::Global>", "alloc::vec::Vec<&str>"),
        ("enum2$<core::option::Option<ref_mut$<slice2$<u8> > > >", "core::option::Option<&mut [u8]>"),
        ("tuple$<array$<u8,4>,tuple$<>,tuple$<ptr_const$<never$> > >", "([u8; 4],(),(*const !,))"),
        ("dyn$<core::any::Any,core::marker::Send>", "dyn core::any::Any+core::marker::Send"),
        ("sim::step::closure_env$0<u8>", "sim::step::{{closure}}"),
    ] {
        assert_eq!(function(&format!("{DROP_GLUE}<{recorded} >")), format!("{DROP_GLUE}<{expected}>"));
    }
}
