//! The patterns of `trust` that name one call, as `sim::Host::process -> self.plugin.run` does.

use crate::report::proof::WrittenCall;
use crate::sites::{ChainSites, Globs};
use std::collections::BTreeSet;

/// An entry's patterns of this kind, and the calls that they have cut off so far.
pub struct Vouching<'a> {
    patterns: Vec<Pattern>,
    source: ChainSites<'a>,
    pub vouched: BTreeSet<WrittenCall>,
}

struct Pattern {
    function: Globs,
    callee: Globs,
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        // A function's generic arguments may have an arrow too.
        let (function, callee) = text
            .rsplit_once(WrittenCall::ARROW)
            .filter(|(_, callee)| callee.trim().starts_with("drop(") || !callee.contains('>'))?;
        let callee = callee.trim();
        Some(Self {
            function: Globs::new(&[function.trim()]),
            callee: Globs::new(&[callee, &format!("*.{callee}")]),
        })
    }

    fn fits(&self, call: &WrittenCall) -> bool {
        self.function.matches_function(&call.function)
            && self.callee.matches_any(std::slice::from_ref(&call.callee))
    }
}

impl<'a> Vouching<'a> {
    pub fn new(trust: &[String], source: ChainSites<'a>) -> Self {
        let patterns = trust.iter().filter_map(|text| Pattern::parse(text)).collect();
        Self { patterns, source, vouched: BTreeSet::new() }
    }

    /// The outermost call that the instruction is part of, and that a pattern names.
    pub fn call_at(&mut self, address: u64, target: Option<&str>) -> Option<WrittenCall> {
        if self.patterns.is_empty() {
            return None;
        }
        let mut calls = self.source.calls_at(address, target).into_iter();
        calls.rfind(|call| self.patterns.iter().any(|pattern| pattern.fits(call)))
    }

    /// Whether this pattern of `trust` has cut off a call.
    pub fn has_used(&self, pattern: &str) -> bool {
        Pattern::parse(pattern).is_some_and(|pattern| self.vouched.iter().any(|call| pattern.fits(call)))
    }
}
