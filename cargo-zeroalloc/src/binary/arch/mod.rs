//! One module for each instruction set.

pub mod aarch64;
mod x86;

pub use x86::{
    DirectCall, addresses_in_code, conventional_clobbers, explore_in_context, is_legacy_system_call,
    plumbing, references,
};
