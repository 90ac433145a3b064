//! Takes the type that it was used with out of the name of a blanket `impl`'s method.
//!
//! The legacy mangling has `<T as sim::Pump>::pump`, and v0 has `<sim::mock::Mock as sim::Pump>::pump`. A pattern
//! for the mock must not hide that code, which is not the mock's.

use super::names::{implementing_type, without_generics};
use super::sources::Sources;
use crate::report::{Code, Frame};
use crate::support::tokens::is_in_name;

const STD_CRATES: [&str; 4] = ["alloc", "core", "hashbrown", "std"];

/// The frame's function with the type as its `impl` has it, if that differs.
pub fn generic_name(frame: &Frame, sources: &Sources<'_>) -> Option<String> {
    let mut name = frame.function.clone();
    let place = implementing_type(&name)?;
    let plain = without_generics(&name[place.clone()]);
    let paths = plain.split(|letter| !is_in_name(letter) && letter != ':');
    let crates = Vec::from_iter(paths.filter_map(|path| Some(path.split_once("::")?.0)));
    let written = match frame.code {
        _ if crates.is_empty() => return None,
        // The standard library knows no other crate's types.
        Code::Std => crates.iter().any(|name| !STD_CRATES.contains(name)).then(|| "T".to_owned())?,
        _ => sources.outline(frame).function_at(frame.line?)?.blanket_type.clone()?,
    };
    name.replace_range(place, &written);
    Some(name)
}
