//! Keeps Rust hot paths free of allocations. The command line is the supported interface.
//!
//! Data flows one way, with a module for each stage:
//! `project` → `generate` → `build` (and `wrapper`) → `run` → `sites` and `prove` → `report` → `render`.
//! `docs/architecture.md` has the whole map.
#![deny(unsafe_code)]

mod archive;
mod bisect;
mod bless;
mod build;
mod cli;
mod files;
mod generate;
mod git;
mod gpu;
mod history;
mod machine;
mod measure;
mod process;
mod project;
mod prove;
mod render;
mod report;
mod run;
mod sites;
mod terminal;
#[cfg(test)]
mod testing;
mod wrapper;

use std::process::ExitCode;

/// Runs the command line, or acts as Cargo's rustc wrapper when a build calls this program back.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let work = || if wrapper::is_requested() { wrapper::main() } else { cli::main() };
    // Where address space is rationed, an ordinary stack still serves ordinary files.
    match std::thread::Builder::new().stack_size(zeroalloc_config::STACK_BYTES).spawn(work) {
        Ok(thread) => thread.join().unwrap_or(cli::Exit::NotMeasured.into()),
        Err(_) => work(),
    }
}

/// For `zeroalloc-action` alone, which pins this crate's exact version. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::bisect::{Bisection, Outcome};
    pub use crate::render::text::printable;
    pub use crate::render::{annotations, markdown};
    pub use crate::report::judge::{self, Verdict};
    pub use crate::report::{Change, EntryReport, Report, SCHEMA, Status, merge, stored};

    /// Whether this process was started as the tool, or as its rustc wrapper.
    pub fn is_requested() -> bool {
        crate::wrapper::is_requested() || std::env::args_os().nth(1).is_some_and(|first| first == "zeroalloc")
    }
}
