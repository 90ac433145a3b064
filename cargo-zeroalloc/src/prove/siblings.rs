//! Groups a binary's vtables by trait, so that a proof covers the implementations that `setup` did not choose.
//!
//! This goes by the names of methods, which merging can change. It only ever adds to what is covered.

use super::analysis::Analysis;
use crate::binary::Objects;
use crate::sites;
use std::collections::HashMap;

/// A method as its trait names it, such as `m::Effect::process`, and its offset in the vtable.
type Method = (String, u64);

#[derive(Default)]
pub struct Siblings {
    methods_in: HashMap<u64, Vec<Method>>,
    vtables_with: HashMap<Method, Vec<u64>>,
}

impl Siblings {
    pub fn new(objects: &Objects, analysis: &Analysis) -> Self {
        let mut siblings = Self::default();
        for vtable in objects.vtables() {
            for (offset, function) in objects.vtable(vtable).unwrap_or_default() {
                // Merged code is named after several traits, and would join them all.
                let names = analysis.names_of(function);
                let mut methods = Vec::from_iter(names.iter().map(|name| trait_method(name)));
                methods.dedup();
                let [Some(method)] = &methods[..] else { continue };
                siblings.methods_in.entry(vtable).or_default().push((method.to_owned(), offset));
                siblings.vtables_with.entry((method.to_owned(), offset)).or_default().push(vtable);
            }
        }
        siblings
    }

    /// The vtables that implement a method of the same trait as this one does.
    pub fn of(&self, vtable: u64) -> impl Iterator<Item = u64> {
        let methods = self.methods_in.get(&vtable).into_iter().flatten();
        methods.flat_map(|method| &self.vtables_with[method]).copied()
    }
}

/// The standard library's traits are left out: its runtime and the harness implement them all over.
fn trait_method(function: &str) -> Option<String> {
    let method = sites::path_by_trait(function)?;
    (!["core::", "alloc::", "std::"].iter().any(|start| method.starts_with(start))).then_some(method)
}

#[test]
fn a_method_is_named_by_its_trait_unless_that_is_a_standard_one() {
    for function in ["<m::Gain as m::Effect>::process", "m::apart::<impl m::Effect for m::Gain<u8>>::process"]
    {
        assert_eq!(trait_method(function).as_deref(), Some("m::Effect::process"));
    }
    assert_eq!(trait_method("<m::Gain as core::fmt::Debug>::fmt"), None);
    assert_eq!(trait_method("m::Gain::new"), None);
}
