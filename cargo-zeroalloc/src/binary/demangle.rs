//! Turns a symbol into a function's name, with the same path under both of Rust's manglings.
//!
//! The [v0 mangling](https://doc.rust-lang.org/rustc/symbol-mangling/v0.html) names a method by its type and
//! trait alone. The legacy one names it by where it is written, and users' patterns rely on that. A v0 symbol
//! knows the place too, so its name is given the legacy path here. It keeps its generic arguments and the
//! numbers of its closures, which tell instances apart. `report::function_name` takes those out.

use ast_demangle::rust_v0::{DisplayStyle, GenericArg, Path, Symbol, Type};
use std::fmt::{Result, Write};

/// A longer name is left as it is. Types that repeat themselves can make one of megabytes.
const MOST_BYTES: usize = 20_000;
const STYLE: DisplayStyle = DisplayStyle::Normal;

/// A Rust or C++ symbol as its source would spell it. Any other is unchanged.
pub fn demangle(symbol: &str) -> String {
    let name = addr2line::demangle_auto(symbol.into(), None).into_owned();
    if let Some(dropped) = name.strip_prefix("core::ptr::drop_glue") {
        return format!("core::ptr::drop_in_place{dropped}");
    }
    let is_method = name.starts_with('<') && name.len() <= MOST_BYTES;
    let parsed = if is_method { Symbol::parse_from_str(symbol).ok() } else { None };
    let mut placed = String::new();
    match parsed.map(|(parsed, _)| write_path(&parsed.path, Position::Value, &mut placed)) {
        Some(Ok(())) => placed,
        _ => name,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    Value,
    Type,
}

fn write_path(path: &Path<'_>, position: Position, out: &mut String) -> Result {
    match path {
        Path::CrateRoot(name) => write!(out, "{}", name.name),
        Path::Nested { namespace, path: parent, identifier } => {
            write_path(parent, position, out)?;
            let (name, number) = (&identifier.name, identifier.disambiguator);
            match namespace {
                b'C' => write!(out, "::{{closure#{number}}}"),
                b'S' => write!(out, "::{{shim:{name}#{number}}}"),
                _ if name.is_empty() => Ok(()),
                _ => write!(out, "::{name}"),
            }
        }
        Path::Generic { path, generic_args } => {
            write_path(path, position, out)?;
            write_arguments(generic_args, position, out)
        }
        // A method that the trait provides is written in the trait.
        Path::TraitDefinition { trait_, .. } => write_path(without_arguments(trait_), position, out),
        Path::InherentImpl { impl_path, type_ } if !is_declared_in(&impl_path.path, home_of(type_)) => {
            write_path(&impl_path.path, position, out)?;
            write!(out, "::<impl {}>", type_name(type_)?)
        }
        Path::InherentImpl { type_, .. } if matches!(**type_, Type::Named(_)) => {
            out.write_str(&type_name(type_)?)
        }
        Path::InherentImpl { type_, .. } => write!(out, "<{}>", type_name(type_)?),
        Path::TraitImpl { impl_path, type_, trait_ } => {
            let (module, mut trait_name) = (&impl_path.path, String::new());
            write_path(trait_, Position::Type, &mut trait_name)?;
            if is_declared_in(module, home_of(type_)) || is_declared_in(module, Some(trait_)) {
                return write!(out, "<{} as {trait_name}>", type_name(type_)?);
            }
            write_path(module, position, out)?;
            write!(out, "::<impl {trait_name} for {}>", type_name(type_)?)
        }
    }
}

fn write_arguments(arguments: &[GenericArg<'_>], position: Position, out: &mut String) -> Result {
    let mut names = Vec::new();
    for argument in arguments.iter().filter(|argument| !matches!(argument, GenericArg::Lifetime(_))) {
        let mut name = String::new();
        write!(name, "{}", argument.display(STYLE))?;
        names.push(name);
    }
    match position {
        _ if names.is_empty() => Ok(()),
        Position::Value => write!(out, "::<{}>", names.join(", ")),
        Position::Type => write!(out, "<{}>", names.join(", ")),
    }
}

fn type_name(type_: &Type<'_>) -> std::result::Result<String, std::fmt::Error> {
    let mut name = String::new();
    match type_ {
        Type::Named(path) => write_path(path, Position::Type, &mut name)?,
        _ => write!(name, "{}", type_.display(STYLE))?,
    }
    Ok(name)
}

/// The item by which rustc decides whether an `impl` stands beside its type.
fn home_of<'a>(type_: &'a Type<'a>) -> Option<&'a Path<'a>> {
    match type_ {
        Type::Named(path) => Some(path),
        Type::DynTrait { dyn_bounds, .. } => dyn_bounds.dyn_traits.first().map(|first| &*first.path),
        Type::Array(inner, _) | Type::Slice(inner) | Type::PtrConst(inner) | Type::PtrMut(inner) => {
            home_of(inner)
        }
        Type::Ref { type_: inner, .. } | Type::RefMut { type_: inner, .. } => home_of(inner),
        Type::Tuple(parts) => parts.iter().find_map(|part| home_of(part)),
        Type::Basic(_) | Type::Fn(_) => None,
    }
}

fn is_declared_in(module: &Path<'_>, item: Option<&Path<'_>>) -> bool {
    let parent = match item.map(without_arguments) {
        Some(Path::Nested { path: parent, .. }) => parent,
        _ => return false,
    };
    without_arguments(parent) == without_arguments(module)
}

fn without_arguments<'a, 'b>(path: &'a Path<'b>) -> &'a Path<'b> {
    match path {
        Path::Generic { path, .. } => path,
        plain => plain,
    }
}
