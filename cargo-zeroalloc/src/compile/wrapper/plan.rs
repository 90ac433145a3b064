//! What the tool tells the wrapper to compile, and what the wrapper tells it back.

use crate::suite::Binary;
use cargo_metadata::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use zeroalloc_config::Counter;

/// Holds the plan's path. Its presence is what makes this program act as a wrapper.
pub const PLAN_VARIABLE: &str = "ZEROALLOC_PLAN";
/// Holds [`Plan::stamp`]. Cargo watches it, and so rebuilds exactly when the plan changes.
pub const STAMP_VARIABLE: &str = "ZEROALLOC_STAMP";
/// Cargo sets this for build scripts, and never for rustc.
pub const BUILD_SCRIPT_VARIABLE: &str = "CARGO_CFG_TARGET_ARCH";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// Changes with any part of the plan.
    pub stamp: String,
    /// Differs between builds of one run, even those that Cargo takes for the same.
    pub key: String,
    /// The `RUSTC_WRAPPER` that this one displaced.
    pub own_wrapper: Option<PathBuf>,
    /// The folder with the compiled harness.
    pub harness: PathBuf,
    /// The folder with the compiled `rust` counter, or why there is none.
    pub rust_counter: Result<PathBuf, String>,
    /// Where trees of links may be made.
    pub mirrors: PathBuf,
    /// With `--target`, crates that are compiled without it run only at build time.
    pub has_triple: bool,
    /// Whether the measured crate is Cargo's test build of it, which cannot be marked.
    pub as_test: bool,
    /// Whether rustc has `--remap-path-scope`.
    pub has_remap_scope: bool,
    pub executable_suffix: String,
    pub programs: Vec<Program>,
}

impl Plan {
    /// The `--cfg` that marks the measured crate among all that Cargo compiles.
    pub fn mark(&self) -> String {
        format!("zeroalloc_subject_{}", self.key)
    }
}

/// One harness binary.
#[derive(Serialize, Deserialize)]
pub struct Program {
    pub counter: Counter,
    /// Whether its entries are compiled inside the measured crate.
    pub inside: bool,
    pub entries: Vec<PlannedEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedEntry {
    pub number: usize,
    /// The path from the crate root, when inside.
    pub module: Vec<String>,
    pub text: String,
}

/// Stands where Cargo expects the binary. Cargo keeps one for each set of flags, features and
/// toolchain, so a fresh receipt can only name binaries that were built with the current ones.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub stamp: String,
    /// For each program of the plan, its binary or why the crate did not compile.
    pub programs: Vec<Result<Binary, String>>,
    pub rejected: Vec<(usize, Rejection)>,
    /// Where the binaries' shared libraries may be.
    pub library_folders: Vec<PathBuf>,
}

/// Why an entry was left out of its binary.
#[derive(Serialize, Deserialize)]
pub enum Rejection {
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
