//! What is known of the standard library without its source.

use super::UNKNOWN;

/// The real paths of its items that an `impl` is likely to name. Programs reach most by other paths.
const ITEMS: [&str; 43] = [
    "alloc::borrow::Cow",
    "alloc::borrow::ToOwned",
    "alloc::boxed::Box",
    "alloc::rc::Rc",
    "alloc::string::String",
    "alloc::string::ToString",
    "alloc::sync::Arc",
    "alloc::task::Wake",
    "alloc::vec::Vec",
    "core::alloc::global::GlobalAlloc",
    "core::borrow::Borrow",
    "core::clone::Clone",
    "core::cmp::Ord",
    "core::cmp::PartialEq",
    "core::cmp::PartialOrd",
    "core::convert::AsRef",
    "core::convert::From",
    "core::convert::Into",
    "core::convert::TryFrom",
    "core::default::Default",
    "core::future::future::Future",
    "core::hash::Hash",
    "core::iter::traits::accum::Sum",
    "core::iter::traits::collect::Extend",
    "core::iter::traits::collect::FromIterator",
    "core::iter::traits::collect::IntoIterator",
    "core::iter::traits::double_ended::DoubleEndedIterator",
    "core::iter::traits::iterator::Iterator",
    "core::ops::arith::Add",
    "core::ops::arith::AddAssign",
    "core::ops::arith::Div",
    "core::ops::arith::Mul",
    "core::ops::arith::MulAssign",
    "core::ops::arith::Neg",
    "core::ops::arith::Sub",
    "core::ops::deref::Deref",
    "core::ops::deref::DerefMut",
    "core::ops::drop::Drop",
    "core::ops::index::Index",
    "core::ops::index::IndexMut",
    "core::option::Option",
    "core::result::Result",
    "core::str::traits::FromStr",
];

/// The trait that a derived method, or one of the library's own with this name, belongs to.
const TRAITS: [(&[&str], &str); 19] = [
    (&["clone", "clone_from"], "core::clone::Clone"),
    (&["default"], "core::default::Default"),
    (&["eq", "ne"], "core::cmp::PartialEq"),
    (&["cmp"], "core::cmp::Ord"),
    (&["partial_cmp"], "core::cmp::PartialOrd"),
    (&["hash"], "core::hash::Hash"),
    (&["drop"], "core::ops::drop::Drop"),
    (&["deref"], "core::ops::deref::Deref"),
    (&["from"], "core::convert::From<T>"),
    (&["from_iter"], "core::iter::traits::collect::FromIterator<T>"),
    (&["extend"], "core::iter::traits::collect::Extend<T>"),
    (&["into_iter"], "core::iter::traits::collect::IntoIterator"),
    (&["next", "fold", "try_fold", "for_each"], "core::iter::traits::iterator::Iterator"),
    (&["to_owned", "clone_into"], "alloc::borrow::ToOwned"),
    (&["spec_to_string"], "alloc::string::SpecToString"),
    (&["from_residual"], "core::ops::try_trait::FromResidual<R>"),
    (&["call_once"], "core::ops::function::FnOnce<A>"),
    (&["call_mut"], "core::ops::function::FnMut<A>"),
    (&["call"], "core::ops::function::Fn<A>"),
];

/// Methods that every version has in blocks of one kind. An empty list stands for all that have no trait above.
struct Block {
    module: &'static str,
    methods: &'static [&'static str],
    owner: &'static str,
}

const fn block(module: &'static str, methods: &'static [&'static str], owner: &'static str) -> Block {
    Block { module, methods, owner }
}

const BLOCKS: &[Block] = &[
    block(
        "alloc::alloc",
        &["allocate", "allocate_zeroed", "deallocate", "grow", "grow_zeroed", "shrink"],
        "<alloc::alloc::Global as core::alloc::Allocator>",
    ),
    block("alloc::boxed", &["clone"], "<alloc::boxed::Box<T,A> as core::clone::Clone>"),
    block("alloc::boxed", &["default"], "<alloc::boxed::Box<T> as core::default::Default>"),
    block("alloc::boxed", &["drop"], "<alloc::boxed::Box<T,A> as core::ops::drop::Drop>"),
    block(
        "alloc::boxed",
        &["new", "new_uninit", "new_zeroed", "new_uninit_slice", "new_zeroed_slice", "pin"],
        "alloc::boxed::Box<T>",
    ),
    block(
        "alloc::boxed",
        &["new_in", "new_uninit_in", "try_new_uninit_in", "clone_from_ref", "clone_from_ref_in"],
        "alloc::boxed::Box<T,A>",
    ),
    block(
        "alloc::boxed::convert",
        &["from"],
        "alloc::boxed::convert::<impl core::convert::From<T> for alloc::boxed::Box<T>>",
    ),
    block("alloc::raw_vec", &["drop"], "<alloc::raw_vec::RawVec<T,A> as core::ops::drop::Drop>"),
    block("alloc::slice", &["to_owned"], "alloc::slice::<impl alloc::borrow::ToOwned for [T]>"),
    block("alloc::slice", &[], "alloc::slice::<impl [T]>"),
    block("alloc::str", &["to_owned"], "alloc::str::<impl alloc::borrow::ToOwned for str>"),
    block("alloc::str", &["join", "concat"], "alloc::str::<impl alloc::slice::Join<&str> for [S]>"),
    block("alloc::str", &[], "alloc::str::<impl str>"),
    block("alloc::string", &["to_string"], "<T as alloc::string::ToString>"),
    block("alloc::string", &["clone", "clone_from"], "<alloc::string::String as core::clone::Clone>"),
    block("alloc::string", &["write_str", "write_char"], "<alloc::string::String as core::fmt::Write>"),
    block("alloc::vec", &["clone", "clone_from"], "<alloc::vec::Vec<T,A> as core::clone::Clone>"),
    block("alloc::vec", &["drop"], "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>"),
    block("alloc::vec", &["extend"], "<alloc::vec::Vec<T,A> as core::iter::traits::collect::Extend<T>>"),
    block(
        "alloc::vec",
        &["from_iter"],
        "<alloc::vec::Vec<T> as core::iter::traits::collect::FromIterator<T>>",
    ),
    block(
        "alloc::vec::spec_extend",
        &[],
        "<alloc::vec::Vec<T,A> as alloc::vec::spec_extend::SpecExtend<T,I>>",
    ),
    block("alloc::vec::spec_from_elem", &[], "<T as alloc::vec::spec_from_elem::SpecFromElem>"),
    block(
        "alloc::vec::spec_from_iter",
        &["from_iter"],
        "<alloc::vec::Vec<T> as alloc::vec::spec_from_iter::SpecFromIter<T,I>>",
    ),
    block(
        "alloc::vec::spec_from_iter_nested",
        &["from_iter"],
        "<alloc::vec::Vec<T> as alloc::vec::spec_from_iter_nested::SpecFromIterNested<T,I>>",
    ),
    block("core::convert", &["into"], "<T as core::convert::Into<U>>"),
    block("core::slice", &[], "core::slice::<impl [T]>"),
];

/// The parameters that follow a type in the symbol of one of its own methods.
pub fn parameters(own_type: &str, method: &str) -> &'static str {
    let has_default_allocator = ["new", "with_capacity"].contains(&method);
    match own_type {
        "alloc::vec::Vec"
        | "alloc::raw_vec::RawVec"
        | "alloc::collections::vec_deque::VecDeque"
        | "alloc::rc::Rc"
        | "alloc::sync::Arc" => {
            if has_default_allocator {
                "<T>"
            } else {
                "<T,A>"
            }
        }
        "alloc::raw_vec::RawVecInner" => "<A>",
        "core::option::Option" => "<T>",
        "core::result::Result" => "<T,E>",
        _ => "",
    }
}

pub fn is_its_crate(name: &str) -> bool {
    ["alloc", "core", "std"].contains(&name)
}

/// The real path of the item with this name.
pub fn item(name: &str) -> Option<&'static str> {
    ITEMS.into_iter().find(|path| path.rsplit("::").next() == Some(name))
}

pub fn trait_of(method: &str) -> Option<&'static str> {
    TRAITS.iter().find(|(methods, _)| methods.contains(&method)).map(|&(_, path)| path)
}

/// The part of a symbol that stands for a block of the library's in this module.
pub fn owner(module: &str, method: &str) -> Option<String> {
    module.split("::").next().filter(|name| is_its_crate(name))?;
    let in_module = || BLOCKS.iter().filter(|block| block.module == module);
    if let Some(block) = in_module().find(|block| block.methods.contains(&method)) {
        return Some(block.owner.to_owned());
    }
    match trait_of(method) {
        Some(path) => Some(format!("<{module}::{UNKNOWN} as {path}>")),
        None => in_module().find(|block| block.methods.is_empty()).map(|block| block.owner.to_owned()),
    }
}
