//! One hot path, as the rest of the tool sees it.

use crate::{Budget, Device, Located, Problem, Snippet, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Entry {
    /// Unique, and ending in the matrix combination if there is one: `encode[n=64]`.
    pub name: String,
    /// Where the name is written.
    pub span: Span,
    /// Which `[[entry]]` table of the file this came from.
    pub table: usize,
    pub combination: Option<MatrixCombination>,
    /// A malformed snippet is a fault of this entry alone, so that the others still report.
    pub code: Result<Code, Problem>,
    pub build: Build,
    pub env: BTreeMap<String, String>,
    pub warmup: u64,
    pub iterations: u64,
    pub timeout: Duration,
    pub threads: Threads,
    pub allow: Vec<String>,
    pub budget: Budget,
    pub device: Option<Device>,
    pub prove: bool,
    pub trust: Vec<String>,
}

/// The values of a `matrix` that one entry stands for.
#[derive(Clone, Debug)]
pub struct MatrixCombination {
    /// The name as it is written, which all combinations of the matrix share.
    pub name: String,
    /// Each key with its value, in the file's order.
    pub pairs: Vec<(String, String)>,
    /// The pairs as a key of `budgets`, and as the entry's name ends: `n=8,T=f32`.
    pub label: String,
}

/// The Rust that an entry runs. Each snippet has balanced brackets and no final semicolon.
#[derive(Clone, Debug)]
pub struct Code {
    pub prelude: Option<Snippet>,
    pub setup: Option<Snippet>,
    pub each: Option<Snippet>,
    pub call: Call,
    pub verify: Option<Snippet>,
    pub returns: Option<Returns>,
    pub runtime: Option<Located<Runtime>>,
}

impl Code {
    pub fn snippets(&self) -> impl Iterator<Item = &Snippet> {
        let (call, args) = match &self.call {
            Call::Expression(expression) => (expression, &[][..]),
            Call::Function { function, args } => (function, &args[..]),
        };
        [&self.prelude, &self.setup, &self.each, &self.verify].into_iter().flatten().chain([call]).chain(args)
    }
}

#[derive(Clone, Debug)]
pub enum Call {
    Expression(Snippet),
    Function { function: Snippet, args: Vec<Snippet> },
}

/// The settings that decide which binary holds an entry.
#[derive(Clone, Debug)]
pub struct Build {
    pub package: Option<Located<String>>,
    pub module: Option<Located<String>>,
    pub bin: Option<Located<String>>,
    pub features: Vec<Located<String>>,
    pub default_features: bool,
    pub profile: String,
    pub target: Option<String>,
    pub dev_dependencies: bool,
    pub counter: Option<Counter>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Threads {
    /// Every thread of the process counts.
    #[default]
    All,
    /// Other threads are left out of the figures and budgets.
    Caller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Counter {
    /// A preloaded library that sees Rust and C alike. It needs Linux with glibc.
    Libc,
    /// A counting global allocator. It sees only Rust.
    Rust,
}

impl Counter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Libc => "libc",
            Self::Rust => "rust",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Returns {
    /// Accept an `Err`, an unpolled future or an undriven iterator as the result.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// Tokio's current-thread runtime, from the package's own `tokio` dependency.
    Tokio,
}
