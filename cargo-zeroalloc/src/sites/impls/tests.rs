//! The expected names are the symbols that rustc gives the same code on Linux.

use super::*;
use crate::report::causes::{CAUSES, Sign};
use crate::sites::Globs;

const SOURCE: &str = "\
use std::fmt::{self, Write as Text};
use crate::{Cell, Log};
#[derive(Clone, Debug, serde::Serialize)]
pub struct Grid<T>(Vec<T>);
impl<T> Grid<T> { fn step(&self) {} }
impl<T> fmt::Display for Grid<T> { fn fmt(&self) {} }
impl Text for Cell { fn write_str(&self) {} }
impl<'a, T> From<&'a [T]> for Grid<T> { fn from() {} }
impl<T> Log for &mut Grid<T> { fn log(&self) {} }
mod inner { use super::*; struct Own; impl Iterator for Own { fn next() {} } }
type Short = Grid<u8>; impl Log for Short { fn log(&self) {} }
impl Drop for Elsewhere { fn drop(&mut self) {} }
impl Log for u8 { fn log(&self) {} } impl Log for u16 { fn log(&self) {} }
implement!(Log for u32);
impl Cell { fn show(&self) {} }
";

struct Files;

impl CrateFiles for Files {
    fn own_modules(&self) -> Vec<String> {
        vec!["grid".to_owned()]
    }

    fn modules_of(&self, name: &str) -> Option<Vec<String>> {
        match name {
            "Cell" => Some(vec!["cells".to_owned()]),
            "Log" => Some(Vec::new()),
            _ => None,
        }
    }
}

fn named(function: &str, line: u32) -> String {
    let method = Method::parse(function).unwrap();
    method.name(Implementations::of(SOURCE).owner(&method, line, &Files))
}

#[test]
fn a_block_is_named_by_its_heading() {
    for (function, line, expected) in [
        ("sim::grid::impl$7::clone", 4, "<sim::grid::Grid<T> as core::clone::Clone>::clone"),
        ("sim::grid::impl$8::fmt", 3, "<sim::grid::Grid<T> as core::fmt::Debug>::fmt"),
        ("sim::grid::impl$0::step::{{closure}}", 5, "sim::grid::Grid<T>::step::{{closure}}"),
        ("sim::grid::Grid::step", 5, "sim::grid::Grid<T>::step"),
        ("sim::cells::Cell::show", 15, "sim::grid::<impl sim::cells::Cell>::show"),
        ("sim::Log::provided", 1, "sim::Log::provided"),
        ("alloc::vec::Vec::push", 0, "alloc::vec::Vec<T,A>::push"),
        ("sim::grid::impl$1::fmt", 6, "<sim::grid::Grid<T> as core::fmt::Display>::fmt"),
        (
            "sim::grid::impl$2::write_str",
            7,
            "sim::grid::<impl core::fmt::Write for sim::cells::Cell>::write_str",
        ),
        ("sim::grid::impl$3::from", 8, "<sim::grid::Grid<T> as core::convert::From<&[T]>>::from"),
        ("sim::grid::impl$4::log", 9, "<&mut sim::grid::Grid<T> as sim::Log>::log"),
        (
            "sim::grid::inner::impl$0::next",
            10,
            "<sim::grid::inner::Own as core::iter::traits::iterator::Iterator>::next",
        ),
    ] {
        assert_eq!(named(function, line), expected);
    }
}

#[test]
fn what_the_source_does_not_show_is_not_guessed() {
    for (function, line, expected) in [
        ("sim::grid::_::impl$0::serialize", 3, "sim::grid::_::<impl _ for sim::grid::Grid<T>>::serialize"),
        ("sim::grid::impl$5::log", 11, "sim::grid::<impl sim::Log for _>::log"),
        ("sim::grid::impl$6::drop", 12, "sim::grid::<impl core::ops::drop::Drop for _::Elsewhere>::drop"),
        ("sim::grid::impl$9::log", 13, "sim::grid::_::log"),
        ("sim::grid::impl$9::log", 14, "sim::grid::_::log"),
        ("sim::grid::impl$9::other", 5, "sim::grid::_::other"),
        ("sim::grid::impl$0::step::impl$0::visit", 5, "sim::grid::_::step::_::visit"),
    ] {
        assert_eq!(named(function, line), expected);
    }
}

#[test]
fn methods_of_the_standard_library_show_their_causes() {
    for (function, expected) in [
        ("alloc::vec::impl$11::clone", "clone"),
        ("alloc::collections::vec_deque::impl$0::clone", "clone"),
        ("alloc::slice::impl$0::to_vec", "clone"),
        ("alloc::string::impl$45::to_string", "format"),
        ("alloc::str::impl$5::to_lowercase", "string-method"),
        ("alloc::vec::impl$15::from_iter", "collect"),
        ("alloc::boxed::impl$0::pin", "boxed-future"),
        ("alloc::boxed::impl$0::new", "box-new"),
    ] {
        let name = named(function, 0);
        let holds =
            |sign: &Sign| matches!(sign, Sign::Calls(globs) if Globs::new(globs).matches_function(&name));
        let cause = CAUSES.iter().find(|cause| cause.signs.iter().any(holds));
        assert_eq!(cause.map(|cause| cause.id), Some(expected), "{name}");
    }
}

#[test]
fn a_merged_twins_symbol_is_not_taken_for_the_functions_own() {
    let (left, right) = ("<sim::Left as sim::Run>::run", "<sim::Right as sim::Run>::run");
    let symbol =
        |function, symbols: &[&str]| symbol_of(function, symbols.iter().map(|&it| it.into()).collect());
    assert_eq!(symbol(left, &[left, right]).as_deref(), Some(left));
    assert_eq!(symbol(left, &[right]), None);
    assert_eq!(symbol("sim::_::run", &[left]).as_deref(), Some(left));
    assert_eq!(symbol("sim::_::run", &[left, right]), None);
    assert_eq!(symbol("sim::Left::new", &["sim::Right::new"]), None);
    let in_module = "sim::io::<impl sim::Left>::new";
    assert_eq!(symbol("sim::Left::new", &[in_module]).as_deref(), Some(in_module));
}
