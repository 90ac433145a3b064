//! One hot path, as the rest of the tool sees it.

use crate::{Budget, Device, Formulas, Limit, Located, Problem, Run, Snippet, Span};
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
    /// A malformed snippet or `run` is a fault of this entry alone, so that the others still report.
    pub driver: Result<Driver, Problem>,
    /// The function whose calls are counted. Without one, the whole `call` is.
    pub watch: Option<Located<String>>,
    pub build: Build,
    pub env: BTreeMap<String, String>,
    pub warmup: u64,
    /// Measured calls. With `run` this may be 0, which means that no number of calls ends a process.
    pub iterations: u64,
    pub timeout: Duration,
    pub threads: Threads,
    /// Whether the code runs on a real-time thread, where a lock is a fault too.
    pub realtime: bool,
    /// How many seeds of the hashers to measure under, if the entry says.
    pub seeds: Option<u64>,
    pub allow: Vec<String>,
    /// Globs that are held against a site's own function, and not its callers.
    pub allow_sites: Vec<String>,
    pub budget: Budget,
    pub device: Option<Device>,
    /// Which limits of `budget` and `device` were worked out from arithmetic.
    pub formulas: Formulas,
    pub prove: bool,
    pub trust: Vec<String>,
}

impl Entry {
    /// The snippets, if they drive the entry and are well formed.
    pub fn code(&self) -> Option<&Code> {
        match &self.driver {
            Ok(Driver::Snippets(code)) => Some(code),
            _ => None,
        }
    }

    /// The Cargo command, if one drives the entry and is well formed.
    pub fn run(&self) -> Option<&Run> {
        match &self.driver {
            Ok(Driver::Run(run)) => Some(run),
            _ => None,
        }
    }

    /// Whether stacks decide which allocations count.
    pub fn leaves_sites_out(&self) -> bool {
        !self.allow.is_empty() || !self.allow_sites.is_empty()
    }

    /// How many seeds to measure under, where the code draws one.
    pub fn seed_count(&self) -> u64 {
        self.seeds.unwrap_or(if self.run().is_some() { 1 } else { 5 })
    }

    pub fn limits(&self, limit: Limit) -> bool {
        self.budget.get(limit).is_some()
    }

    /// After how many measured calls a process ends, if any number ends it.
    pub fn call_limit(&self) -> Option<u64> {
        (self.iterations > 0).then_some(self.iterations)
    }
}

/// What runs when an entry is measured.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "an entry has one driver, and most are the larger kind")]
pub enum Driver {
    Snippets(Code),
    Run(Run),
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
    /// The test build that holds the snippets.
    pub test: Option<Located<TestBuild>>,
    /// The benchmark target that holds the snippets.
    pub bench: Option<Located<String>>,
    /// The example that holds the snippets.
    pub example: Option<Located<String>>,
    pub features: Vec<Located<String>>,
    pub all_features: bool,
    pub default_features: bool,
    pub profile: String,
    pub target: Option<String>,
    pub dev_dependencies: bool,
    pub counter: Option<Counter>,
}

/// A build with `cfg(test)` on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestBuild {
    /// The unit tests of the library, or of the binary in `bin`.
    Unit,
    /// The integration test of this name.
    Integration(String),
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
