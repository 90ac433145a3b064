//! Resolves the two kinds of indirect call inside `core::fmt`, and no other.
//!
//! A `Formatter` exists only during a formatting call, and the standard library makes each from a
//! writer of a known type. So its writer is one whose vtable the entry's own code takes. Likewise,
//! an array of arguments in one of the entry's frames was made there by `format_args!`, from functions
//! whose addresses that code takes. Arguments from `setup` are in no such frame, and stay unknown.

use super::analysis::{Analysis, InlineFrame};
use super::call_graph::Instruction;
use super::summaries;
use crate::binary::{Callee, Target};
use crate::report::Code;
use std::collections::BTreeSet;

/// The offsets in the vtable of a `dyn fmt::Write`, which starts with the destructor.
const SIZE: u64 = 8;
const ALIGNMENT: u64 = 16;
const WRITE_STR: u64 = 24;
const WRITE_CHAR: u64 = 32;
const WRITE_FMT: u64 = 40;

/// One entry's indirect calls inside `core::fmt`.
#[derive(Default)]
pub struct FormattingCalls {
    /// The calls of a writer's methods.
    writers: Dispatch,
    /// The calls of the function that formats one argument.
    formatters: Dispatch,
}

/// Calls that can each reach any of the targets.
#[derive(Default)]
pub struct Dispatch {
    calls: BTreeSet<Instruction>,
    targets: BTreeSet<Target>,
    linked: BTreeSet<(Instruction, Target)>,
}

impl Dispatch {
    pub fn add_call(&mut self, call: Instruction) {
        self.calls.insert(call);
    }
}

impl FormattingCalls {
    /// The kind to which an unresolved call belongs, by its innermost frame.
    pub fn dispatch_for(&mut self, frame: &InlineFrame, callee: &Callee) -> Option<&mut Dispatch> {
        if frame.code != Code::Std {
            None
        } else if summaries::calls_the_writer(&frame.paths) {
            Some(&mut self.writers)
        } else if summaries::calls_a_formatter(&frame.paths) && *callee == Callee::FromFrame {
            Some(&mut self.formatters)
        } else {
            None
        }
    }

    /// Adds the targets among one function's constant pointers. `called` are those that it calls itself.
    pub fn add_targets(
        &mut self,
        addresses_taken: &[Target],
        called: &BTreeSet<Target>,
        analysis: &Analysis,
    ) {
        for &target in addresses_taken {
            let Target::Address(address) = target else { continue };
            if !analysis.executable.is_code(address) {
                self.writers.targets.extend(writer_methods(address, analysis).into_iter().flatten());
                continue;
            }
            // A folded function may have any name, so only one that is plainly called is left out.
            if !called.contains(&target) || has_name(target, &[">::fmt"], analysis) {
                self.formatters.targets.insert(target);
            }
        }
    }

    /// Each pair of a call and a target that has not been handed out before.
    pub fn take_new_edges(&mut self) -> Vec<(Instruction, Target)> {
        let mut edges = Vec::new();
        for Dispatch { calls, targets, linked } in [&mut self.writers, &mut self.formatters] {
            for &call in &*calls {
                for &target in &*targets {
                    if linked.insert((call, target)) {
                        edges.push((call, target));
                    }
                }
            }
        }
        edges
    }

    /// Whether the entry's own code makes a writer, without which it has no `Formatter`.
    pub fn has_writer(&self) -> bool {
        !self.writers.targets.is_empty()
    }

    /// The calls of a writer, if none was found: it must have come from somewhere. Formatters differ,
    /// because a message with no arguments calls none.
    pub fn calls_without_a_writer(&self) -> BTreeSet<Instruction> {
        if self.writers.targets.is_empty() { self.writers.calls.clone() } else { BTreeSet::new() }
    }
}

/// `write_str` and `write_char`, if the data at this address is the vtable of a writer.
pub fn writer_methods(vtable: u64, analysis: &Analysis) -> Option<[Target; 2]> {
    let slot = |offset| analysis.executable.pointer(vtable.wrapping_add(offset));
    let methods @ [write_str, write_char, _] = [slot(WRITE_STR)?, slot(WRITE_CHAR)?, slot(WRITE_FMT)?];
    let is_writing = |method| has_name(method, &["::write_str", "::write_char", "::write_fmt"], analysis);
    let is_writer = slot(SIZE).is_none() && slot(ALIGNMENT).is_none() && methods.into_iter().any(is_writing);
    is_writer.then_some([write_str, write_char])
}

/// Whether one of a function's names holds one of these parts.
fn has_name(function: Target, parts: &[&str], analysis: &Analysis) -> bool {
    analysis.names_of(function).iter().any(|name| parts.iter().any(|part| name.contains(part)))
}
