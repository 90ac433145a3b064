//! Reads, validates and edits `zeroalloc.toml`.
//!
//! This crate is internal to `cargo-zeroalloc`, which pins its exact version. It knows nothing of
//! Cargo and starts no process.
#![doc(hidden)]
#![forbid(unsafe_code)]

mod budget;
mod device;
mod edit;
mod entry;
mod file;
mod formula;
mod matrix;
mod problem;
mod resolve;
mod run;
mod snippet;
mod source;
mod text;

pub use budget::{Budget, Formulas, Limit};
pub use device::{Device, DriverCall};
pub use edit::{BudgetEdit, Keys, quoted, table_text, with_budgets, with_entries};
pub use entry::{
    Build, Call, Code, Counter, Driver, Entry, MatrixCombination, Returns, Runtime, TestBuild, Threads,
};
pub use file::{Located, json_schema};
pub use problem::{Problem, nearest};
pub use run::{Run, Subcommand, Targets, shell_word};
pub use snippet::{Edit, Snippet};
pub use source::{Position, Source, Span};
pub use text::{Decoded, decode};

/// The name under which the file is looked for.
pub const FILE_NAME: &str = "zeroalloc.toml";

/// Stack size for a thread that reads a file: the Rust parser recurses once per operator.
pub const STACK_BYTES: usize = 1 << 30;

/// Every entry of a file, with defaults applied and matrices expanded.
pub fn read(source: &Source) -> Result<Vec<Entry>, Problem> {
    resolve::entries(&file::parse(source)?, source)
}
