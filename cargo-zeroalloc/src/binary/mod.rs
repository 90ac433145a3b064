//! Reads executables and libraries: their symbols, their debug information and their machine code.
//!
//! Only `format` knows a file format, and only `arch` knows an instruction set.

mod arch;
mod control_flow;
mod debug_info;
mod deleted_call;
mod demangle;
mod executable;
mod format;
mod image;
#[cfg(test)]
mod listing;
mod msvc_names;
mod objects;
mod reach;
mod symbols;
mod tail_calls;

pub use arch::{conventional_clobbers, explore_in_context, is_legacy_system_call, references};
pub use control_flow::{
    Argument, Arguments, Block, CallSite, Callee, ControlFlowGraph, EscapeReach, Origin, Reference, Referent,
    RegisterSet, Target, Terminator,
};
pub use debug_info::DebugFrame;
pub use demangle::demangle;
pub use executable::Executable;
pub use format::Format;
pub use image::{Image, Images};
pub use msvc_names::NUMBERED_IMPL;
pub use objects::{FIRST_METHOD, Objects};
pub use reach::Interest;

/// Follows every path from `entry`, taking each callee to keep to the calling convention. `returns` says
/// whether a call can come back.
pub fn explore(
    executable: &Executable,
    entry: u64,
    arguments: &Arguments,
    returns: &mut dyn FnMut(&CallSite) -> bool,
) -> ControlFlowGraph {
    let mut after_call = |call: &CallSite| returns(call).then(conventional_clobbers);
    explore_in_context(executable, entry, arguments, EscapeReach::Upwards, &mut after_call)
}
