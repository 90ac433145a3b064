//! Throwaway workspaces, and the tool's output as the contract describes it.
#![allow(dead_code, unused_imports, reason = "each test uses a few of these")]

mod git;
mod manual;
mod processes;
mod project;
mod report;
mod shared;

pub use manual::*;
pub use processes::*;
pub use project::*;
pub use report::*;

/// Whether projects are built for another processor, as `tests/aarch64` asks.
pub fn is_emulated() -> bool {
    std::env::var_os("ZEROALLOC_TEST_TARGET").is_some()
}

/// Whether the long checks run whole, as `tests/stress` asks.
pub fn is_full_stress() -> bool {
    std::env::var_os("ZEROALLOC_FULL_STRESS").is_some()
}
