//! What the tool tells the wrapper to compile, and what the wrapper tells it back.

use crate::project::Unit;
use crate::suite::Binary;
use cargo_metadata::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use zeroalloc_config::Counter;

/// Holds the path of a [`Job`]. Its presence is what makes this program act as a wrapper.
pub const PLAN_VARIABLE: &str = "ZEROALLOC_PLAN";
/// Holds [`Plan::stamp`]. Cargo watches it, and so rebuilds exactly when the plan changes.
pub const STAMP_VARIABLE: &str = "ZEROALLOC_STAMP";
/// Holds the counter's name. Cargo watches it for the few crates whose compilation depends on it.
pub const COUNTER_VARIABLE: &str = "ZEROALLOC_COUNTER";
/// Cargo sets this for build scripts, and never for rustc.
pub const BUILD_SCRIPT_VARIABLE: &str = "CARGO_CFG_TARGET_ARCH";

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Makes harness binaries in place of the measured crate.
    Harnesses(Plan),
    /// Makes what Cargo asks for, with the watched functions in it.
    Programs(Wrapping),
}

impl Job {
    pub fn wrapping(&self) -> &Wrapping {
        match self {
            Self::Harnesses(plan) => &plan.wrapping,
            Self::Programs(wrapping) => wrapping,
        }
    }
}

/// What every crate of a build is compiled with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wrapping {
    /// The `RUSTC_WRAPPER` that this one displaced.
    pub own_wrapper: Option<PathBuf>,
    /// The folder with the compiled harness.
    pub harness: PathBuf,
    pub counter: Counter,
    /// For the `rust` counter, the folder with its compiled crate, or why there is none. Only a
    /// program without an allocator of its own needs that, which the wrapper finds out.
    pub rust_counter: Option<Result<PathBuf, String>>,
    /// Where temporary copies of sources may be made.
    pub mirrors: PathBuf,
    /// Where the notes on compiled crates go.
    pub notes: PathBuf,
    /// With `--target`, crates that are compiled without it run only at build time.
    pub has_triple: bool,
    /// Whether rustc has `--remap-path-scope`.
    pub has_remap_scope: bool,
    pub watched: Vec<PlannedFunction>,
}

/// A watched function, and the edits that put it in a window.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedFunction {
    pub id: u64,
    /// Normalised.
    pub file: PathBuf,
    /// Of the file that the edits were made for.
    pub checksum: u32,
    pub lines: RangeInclusive<u32>,
    pub edits: Vec<(Range<usize>, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// Changes with any part of the plan that decides what is in a binary.
    pub stamp: String,
    /// Differs between builds of one run, even those that Cargo takes for the same.
    pub key: String,
    pub wrapping: Wrapping,
    /// Where the package's binaries will be, for a target that Cargo tells of them.
    pub executables: PathBuf,
    pub unit: Unit,
    pub executable_suffix: String,
    pub entries: Vec<PlannedEntry>,
    /// The entries that this run measures. Another is built only if it shares a binary with one of them.
    pub wanted: BTreeSet<usize>,
    /// How many compilers may run at once.
    pub jobs: usize,
}

impl Plan {
    /// The `--cfg` that marks the measured crate among all that Cargo compiles. `cargo test` cannot pass one.
    pub fn mark(&self) -> String {
        format!("zeroalloc_subject_{}", self.key)
    }

    pub fn wants(&self, entry: &PlannedEntry) -> bool {
        self.wanted.contains(&entry.number)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedEntry {
    pub number: usize,
    /// The path from the crate root, for an entry that is compiled inside the crate.
    pub module: Option<Vec<String>>,
    pub text: String,
}

/// For each entry that was built, by its number, its binary or why it has none.
pub type Outcomes = BTreeMap<usize, Result<Binary, Rejection>>;

/// Stands where Cargo expects the binary. Cargo keeps one for each set of flags, features and
/// toolchain, so a fresh receipt can only name binaries that were built with the current ones.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub stamp: String,
    pub outcomes: Outcomes,
    /// Where the binaries' shared libraries may be.
    pub library_folders: Vec<PathBuf>,
}

/// Why an entry has no binary.
#[derive(Clone, Serialize, Deserialize)]
pub enum Rejection {
    /// The crate does not build into a harness, with any entry or none.
    Crate(String),
    /// The build stopped for a reason outside the code, such as a killed compiler or a full disk.
    Accident(String),
    Diagnostics(Vec<Diagnostic>),
    /// A failure with no place in the entry's code, such as the linker's.
    Unplaced(String),
    UnknownModule {
        known: Vec<String>,
    },
    /// The module exists, but `cfg` leaves it out of this build.
    DisabledModule,
    /// The module's file is compiled as another module too.
    SharedFile,
}
