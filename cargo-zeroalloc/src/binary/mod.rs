//! Reads executables and libraries: their symbols, their debug information and their machine code.
//!
//! Only `format` knows a file format, and only `arch` knows an instruction set.

mod arch;
mod control_flow;
mod deleted_call;
mod executable;
mod format;
mod image;
#[cfg(test)]
mod listing;
mod symbols;
mod tail_calls;

pub use arch::explore;
pub use control_flow::{Argument, Arguments, Block, CallSite, Callee, ControlFlowGraph, Target, Terminator};
pub use executable::Executable;
#[cfg(test)]
pub use executable::Executable as Binary;
pub use image::{DebugFrame, Image, Images};
pub use symbols::demangle;
