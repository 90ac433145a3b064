//! Runs the real binary on real git repositories, against a local stand-in for GitHub.
#![cfg(unix)]

mod bases;
mod checkouts;
mod commenting;
mod git_host;
mod install;
mod job;
mod news;
mod proxy;
mod pull_request;
mod sccache;
mod server;
#[path = "../../../cargo-zeroalloc/tests/cli/support/mod.rs"]
mod support;
mod under_act;

/// Given `zeroalloc` as its first argument, it is the tool itself.
pub const TOOL: &str = env!("CARGO_BIN_EXE_zeroalloc-action");
