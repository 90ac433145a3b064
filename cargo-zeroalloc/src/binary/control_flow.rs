//! A function's control-flow graph, in terms that fit any instruction set.

use std::collections::BTreeMap;

/// The blocks that a function's entry leads to, by address.
pub type ControlFlowGraph = BTreeMap<u64, Block>;

/// A run of instructions, up to the first that transfers control.
///
/// Unlike basic blocks, these may overlap: a jump into the middle of one starts another.
#[derive(Clone, Debug)]
pub struct Block {
    pub terminator: Terminator,
    /// The address of the last instruction.
    pub last: u64,
    /// The block's successors. A landing pad is not among them.
    pub next: Vec<u64>,
    /// The constant pointers that the block puts into a register or memory.
    pub addresses_taken: Vec<Target>,
    /// In a block that leaves the function, the registers that may differ from their values at entry. Those
    /// that pass arguments and results always may, and are not listed.
    pub clobbered: RegisterSet,
}

/// Registers, by the numbers that their instruction set gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RegisterSet(u32);

/// Which slots of a stack frame other code may write, once it has the address of one.
#[derive(Clone, Copy, PartialEq)]
pub enum EscapeReach {
    /// Any. From the address of a field, `container_of` leads back to the fields before it, and machine
    /// code does not say where an object starts.
    WholeFrame,
    /// That slot and those above it. This holds for code that is known to do no such thing.
    Upwards,
}

/// How a block ends.
#[derive(Clone, Debug)]
pub enum Terminator {
    Branch,
    /// A return to the caller. A `ret` that may go anywhere else is unreadable.
    Return,
    Trap,
    Call(CallSite),
    SystemCall {
        address: u64,
        number: Option<u64>,
    },
    /// An instruction, by its address, whose effect on control is not understood.
    Unreadable(u64),
}

/// A call, or a jump out of the function.
#[derive(Clone, Debug)]
pub struct CallSite {
    pub address: u64,
    /// Where the callee returns to. A tail call has no such place in this function.
    pub return_address: Option<u64>,
    pub callee: Callee,
    pub origin: Origin,
    pub arguments: Arguments,
    /// The block that would catch a panic in the callee.
    pub landing_pad: Option<u64>,
}

/// Where a call leads.
#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    OneOf(Vec<Target>),
    /// A pointer that was read from an array in the function's own stack frame, or in one that
    /// [`Argument::Frame`] vouches for.
    FromFrame,
    Unknown,
}

/// Where a call got the pointer to a callee that is not known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// From this offset behind another pointer, as a method is from a vtable.
    Field(u64),
    /// From a static variable.
    Variable,
    Unknown,
    /// It may be no ordinary call: a `switch` whose table was not found, or assembly with its own convention.
    Irregular,
}

/// An instruction's use of an address.
#[derive(Clone, Copy)]
pub struct Reference {
    pub from: u64,
    pub to: Referent,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Referent {
    Function(Target),
    /// Data whose address is taken.
    Data(u64),
    /// Data that is read or written in place.
    Contents(u64),
}

/// Where a constant pointer leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Address(u64),
    /// An index for [`Executable::import`](super::Executable::import).
    Import(usize),
}

/// What is known of the registers that pass a call's first integer arguments.
pub type Arguments = [Argument; 6];

/// What is known of one argument register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Argument {
    #[default]
    Unknown,
    Number(u64),
    Pointer(Target),
    /// A pointer into the stack frame of a function that was explored.
    Frame,
}

impl Block {
    /// The address of the last instruction, if that may lead to code outside the function.
    pub fn terminator_address(&self) -> Option<u64> {
        match self.terminator {
            Terminator::Call(CallSite { address, .. })
            | Terminator::SystemCall { address, .. }
            | Terminator::Unreadable(address) => Some(address),
            Terminator::Branch | Terminator::Return | Terminator::Trap => None,
        }
    }
    pub fn call(&self) -> Option<&CallSite> {
        match &self.terminator {
            Terminator::Call(call) => Some(call),
            _ => None,
        }
    }
}

impl CallSite {
    pub fn is_tail_call(&self) -> bool {
        self.return_address.is_none()
    }

    /// The functions that the call can reach, or none if they are not known.
    pub fn targets(&self) -> &[Target] {
        match &self.callee {
            Callee::OneOf(targets) => targets,
            Callee::FromFrame | Callee::Unknown => &[],
        }
    }
}

impl RegisterSet {
    pub fn contains(self, number: usize) -> bool {
        self.0 & 1 << number != 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<usize> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        Self(numbers.into_iter().fold(0, |bits, number| bits | 1 << number))
    }
}

impl Target {
    pub fn address(self) -> Option<u64> {
        match self {
            Self::Address(address) => Some(address),
            Self::Import(_) => None,
        }
    }
}
