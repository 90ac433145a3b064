//! Keeps Rust hot paths free of allocations. The command line is the supported interface.
//!
//! Each module uses only the layers below it. `docs/architecture.md` has the map.
#![deny(unsafe_code)]

mod archive;
mod binary;
mod cli;
mod compile;
mod history;
mod measure;
mod project;
mod prove;
mod render;
mod report;
mod runner;
mod sites;
mod suite;
mod support;
#[cfg(test)]
mod testing;

use compile::wrapper;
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
    pub use crate::render::{annotations, markdown};
    pub use crate::report::bisection::{Bisection, Outcome};
    pub use crate::report::judge::{self, Verdict};
    pub use crate::report::{Change, EntryReport, Report, SCHEMA, Status, merge, stored};
    pub use crate::support::text::printable;
    pub use crate::support::{git, lfs};

    /// Whether this process was started as the tool, or as its rustc wrapper.
    pub fn is_requested() -> bool {
        crate::compile::wrapper::is_requested()
            || std::env::args_os().nth(1).is_some_and(|first| first == "zeroalloc")
    }
}
