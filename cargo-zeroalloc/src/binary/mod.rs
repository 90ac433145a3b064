//! Reads a function's machine code into blocks and calls. Only `arch` knows an instruction set,
//! and [`explore`] is the whole interface to it.

mod arch;
mod elf;
mod landing_pads;

pub use arch::explore;
pub use elf::Binary;

use std::collections::BTreeMap;

/// Where a constant pointer leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Address(u64),
    /// An index for [`Binary::import`].
    Import(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    OneOf(Vec<Target>),
    /// Read out of an array in a frame that [`Argument::Frame`] vouches for, or in the function's own.
    FromFrame,
    Unknown,
}

/// What is known of an argument register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Argument {
    #[default]
    Unknown,
    Number(u64),
    Pointer(Target),
    /// A pointer into the frame of a function that was explored.
    Frame,
}

pub type Arguments = [Argument; 6];

#[derive(Clone, Debug)]
pub struct Call {
    pub address: u64,
    /// Unset for a tail call.
    pub return_address: Option<u64>,
    pub callee: Callee,
    pub arguments: Arguments,
    /// The block where an unwinding panic would stop.
    pub catch: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum End {
    Branch,
    Return,
    Trap,
    Call(Call),
    SystemCall { address: u64, number: Option<u64> },
    Unreadable(u64),
}

/// Instructions up to the first that transfers control. Blocks may overlap.
#[derive(Clone, Debug)]
pub struct Block {
    pub end: End,
    /// A catch is not among these.
    pub next: Vec<u64>,
    /// The constant pointers that it puts into a register or memory.
    pub taken: Vec<Target>,
}

/// The blocks that a function's entry leads to, by address.
pub type Body = BTreeMap<u64, Block>;

pub fn calls(body: &Body) -> impl Iterator<Item = &Call> {
    body.values().filter_map(|block| if let End::Call(call) = &block.end { Some(call) } else { None })
}
