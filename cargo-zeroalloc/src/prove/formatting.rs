//! Settles the two kinds of indirect call inside `core::fmt`, and no other.
//!
//! A `Formatter` exists only during a formatting call, and the standard library makes each from a
//! writer of a known type. So its writer is one whose vtable the entry's own code takes. Likewise,
//! an array of arguments in one of the entry's frames was made there by `format_args!`, from functions
//! whose addresses that code takes. Arguments from `setup` are in no such frame, and stay unknown.

use super::graph::{Finding, Obstacle, Walk};
use super::known;
use super::program::Frame;
use crate::binary::{Arguments, Callee, Target};
use crate::report::Code;
use std::collections::BTreeSet;

/// After the destructor, the size and the alignment.
const WRITE_STR: u64 = 24;
const WRITE_CHAR: u64 = 32;
const WRITE_FMT: u64 = 40;

#[derive(Default)]
pub struct Formatting {
    writers: Dispatch,
    formatters: Dispatch,
}

/// Calls that can each reach any of the targets.
#[derive(Default)]
struct Dispatch {
    calls: BTreeSet<(usize, u64)>,
    targets: BTreeSet<Target>,
    linked: BTreeSet<((usize, u64), Target)>,
}

impl Dispatch {
    fn take_unlinked(&mut self) -> Vec<((usize, u64), Target)> {
        let pairs =
            self.calls.iter().flat_map(|&call| self.targets.iter().map(move |&target| (call, target)));
        pairs.filter(|&pair| self.linked.insert(pair)).collect()
    }
}

impl Walk<'_> {
    /// Says whether the call is one of the two kinds.
    pub(super) fn defer_to_formatting(
        &mut self,
        node: usize,
        address: u64,
        callee: &Callee,
        frames: &[Frame],
    ) -> bool {
        let dispatch = match &frames[0] {
            Frame { code: Code::Std, paths, .. } if known::calls_the_writer(paths) => {
                &mut self.formatting.writers
            }
            Frame { code: Code::Std, paths, .. }
                if known::calls_a_formatter(paths) && *callee == Callee::FromFrame =>
            {
                &mut self.formatting.formatters
            }
            _ => return false,
        };
        dispatch.calls.insert((node, address));
        true
    }

    /// `taken` are the constant pointers of one function, and `called` those of them that it calls.
    pub(super) fn note_taken(&mut self, taken: &[Target], called: &BTreeSet<Target>) {
        let (binary, image) = (&self.program.binary, &self.program.image);
        let is_named = |target: &Target, parts: &[&str]| matches!(*target, Target::Address(address) if image.names_at(address).iter().any(|name| parts.iter().any(|part| name.contains(part))));
        for &target in taken {
            let Target::Address(address) = target else { continue };
            if binary.is_code(address) {
                // A function that was merged with another may have any name, so only one that is plainly called is left out.
                self.formatting
                    .formatters
                    .targets
                    .extend((!called.contains(&target) || is_named(&target, &[">::fmt"])).then_some(target));
            } else if let [Some(write_str), Some(write_char), Some(write_fmt)] =
                [WRITE_STR, WRITE_CHAR, WRITE_FMT].map(|slot| binary.pointer(address + slot))
                && [write_str, write_char, write_fmt]
                    .iter()
                    .any(|method| is_named(method, &["::write_str", "::write_char", "::write_fmt"]))
                && binary.pointer(address + 8).is_none()
                && binary.pointer(address + 16).is_none()
            {
                self.formatting.writers.targets.extend([write_str, write_char]);
            }
        }
    }

    /// Links each call with each target that is new to it, and says whether there was one.
    pub(super) fn link_formatting(&mut self) -> bool {
        let pairs =
            [self.formatting.writers.take_unlinked(), self.formatting.formatters.take_unlinked()].concat();
        for &((node, address), target) in &pairs {
            self.link(node, address, target, &Arguments::default());
        }
        !pairs.is_empty()
    }

    /// A writer must have come from somewhere. With no arguments, no formatter is called.
    pub(super) fn refuse_unlinked_formatting(&mut self) {
        if self.formatting.writers.targets.is_empty() {
            for (node, address) in std::mem::take(&mut self.formatting.writers.calls) {
                self.find(node, address, Finding::Obstacle(Obstacle::DynamicCall));
            }
        }
    }
}
