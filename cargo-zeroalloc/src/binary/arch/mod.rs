//! One module for each instruction set. [`explore`] is the whole interface to them.

mod x86;

pub use x86::explore;
