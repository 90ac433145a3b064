//! Runs the real binary on real workspaces. Every expected figure comes from reasoning about the
//! fixture, or from an independent counter.

mod adoption;
mod archives;
mod counting;
mod device;
mod explaining;
mod fidelity;
mod history;
mod portable;
mod proving;
mod reach;
mod realtime;
mod released;
mod stress;
mod support;
mod undone;
mod watching;

pub const TOOL: &str = env!("CARGO_BIN_EXE_cargo-zeroalloc");
