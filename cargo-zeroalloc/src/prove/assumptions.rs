//! The functions that an entry's `allow` and `trust` cut out of its proof.

use crate::sites::Globs;
use crate::suite::generated;
use std::fmt;

/// An entry's patterns, compiled.
pub struct Assumptions {
    allow: Globs,
    trust: Globs,
}

/// A function that is taken not to allocate, and the key that says so.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assumption {
    key: AssumingKey,
    function: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum AssumingKey {
    Allow,
    Trust,
}

impl Assumptions {
    pub fn new(allow: &[String], trust: &[String]) -> Self {
        Self { allow: Globs::new(allow), trust: Globs::new(trust) }
    }

    /// The assumption that covers a function, by its demangled name.
    pub fn covering(&self, function: &str) -> Option<Assumption> {
        let function = generated::without_generated_paths(function);
        let key = if self.allow.matches_function(&function) {
            AssumingKey::Allow
        } else if self.trust.matches_function(&function) {
            AssumingKey::Trust
        } else {
            return None;
        };
        Some(Assumption { key, function })
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = match self.key {
            AssumingKey::Allow => "allow",
            AssumingKey::Trust => "trust",
        };
        write!(out, "`{key}` covers `{}`", self.function)
    }
}
