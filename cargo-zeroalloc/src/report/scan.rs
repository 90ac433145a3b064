//! What `scan` found. Like a report's, its JSON form only ever gains fields.

use super::Provenance;
use serde::Serialize;

#[derive(Serialize)]
pub struct ScanReport {
    pub schema: u32,
    /// The version of this tool.
    pub tool: String,
    #[serde(flatten)]
    pub provenance: Provenance,
    pub package: String,
    /// The words after `cargo`.
    pub run: String,
    /// How many tests, benchmarks or programs ran.
    pub tests_run: u64,
    /// What one of those is called.
    #[serde(skip)]
    pub noun: &'static str,
    /// In the order of [`Finding`], and with the worst first.
    pub functions: Vec<ScannedFunction>,
    pub unwatched: Vec<UnwatchedFunction>,
    pub failures: Vec<FailedTest>,
    /// What the figures may not cover.
    pub warnings: Vec<String>,
    /// The entries that `--write` added.
    pub written: Vec<WrittenEntry>,
}

#[derive(Serialize)]
pub struct ScannedFunction {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub finding: Finding,
    #[serde(flatten)]
    pub figures: CallFigures,
    /// What its window may not cover.
    pub warnings: Vec<String>,
}

/// The calls of one function in all processes. Allocations include those of its callees.
#[derive(Clone, Copy, Default, Serialize)]
pub struct CallFigures {
    /// Those that returned. The other figures cover only these.
    pub calls: u64,
    pub allocating_calls: u64,
    pub allocs: u64,
    /// In the worst call.
    pub max_allocs: u64,
    pub bytes: u64,
    pub panicked_calls: u64,
    /// Those that were still going when their process ended.
    pub unfinished_calls: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finding {
    Allocates,
    Clean,
    /// No call that returned allocated, but one never ended, or all panicked.
    Unknown,
    NeverRan,
}

impl CallFigures {
    pub fn finding(&self) -> Finding {
        match self {
            Self { allocs: 1.., .. } => Finding::Allocates,
            Self { calls: 1.., unfinished_calls: 0, .. } => Finding::Clean,
            Self { unfinished_calls: 0, panicked_calls: 0, .. } => Finding::NeverRan,
            _ => Finding::Unknown,
        }
    }
}

#[derive(Serialize)]
pub struct UnwatchedFunction {
    pub function: String,
    pub file: String,
    pub line: u32,
    /// A clause that can follow "because".
    pub reason: String,
    /// What rustc said, if the function did not compile inside a window.
    pub errors: Option<String>,
}

/// A test, benchmark or program that did not end well.
#[derive(Serialize)]
pub struct FailedTest {
    pub name: String,
    /// Cargo's flag for its target.
    pub target: String,
    /// How it ended.
    pub message: String,
    /// The end of what it printed.
    pub output: String,
    /// Whether `--skip` can leave it out.
    #[serde(skip)]
    pub can_be_skipped: bool,
}

#[derive(Serialize)]
pub struct WrittenEntry {
    pub name: String,
    pub watch: String,
}

impl ScanReport {
    pub fn with_finding(&self, finding: Finding) -> Vec<&ScannedFunction> {
        self.functions.iter().filter(|function| function.finding == finding).collect()
    }
}
