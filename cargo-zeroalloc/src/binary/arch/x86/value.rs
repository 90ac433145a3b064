//! The lattice of the dataflow analysis.

use crate::binary::{Argument, Callee, Executable, Origin, Target};

use iced_x86::Register;
use std::rc::Rc;

/// The most pointers that one value stands for. It bounds the lattice's height, and so the time to a
/// fixpoint.
const MOST_TARGETS: usize = 8;

/// What is known of a register or stack slot on every path to an instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Anything: the top of the lattice.
    Unknown,
    Number(u64),
    /// An unsigned number that a mask or a comparison has bounded.
    AtMost(u64),
    /// One of these sorted pointers, or null.
    Pointer(Rc<[Target]>),
    /// The address that the function's caller expects it to return to.
    ReturnAddress,
    /// What this register held at entry.
    Saved(Register),
    /// The stack pointer at entry, plus this.
    Stack(i64),
    /// A pointer to somewhere in this stack frame, or in that of a caller that was explored.
    Frame,
    /// A word that was read through such a pointer.
    FromFrame,
    /// Any word that was read from this offset behind a pointer which is not known.
    Field(u64),
    /// Any word that was read from a static variable.
    Variable,
    /// Any word of constant data, from `start` up to `end`.
    Element {
        start: u64,
        end: u64,
    },
    /// Any entry of the table of 32-bit offsets at this address.
    CaseOffset(u64),
    /// The same, with the table's address added.
    Case(u64),
}

impl Value {
    pub fn at(address: u64) -> Self {
        Self::Pointer(Rc::new([Target::Address(address)]))
    }

    /// One of these pointers, if each is known and they are few.
    pub fn one_of(targets: impl IntoIterator<Item = Option<Target>>) -> Self {
        let Some(mut targets) = targets.into_iter().collect::<Option<Vec<_>>>() else { return Self::Unknown };
        targets.sort();
        targets.dedup();
        if targets.len() <= MOST_TARGETS { Self::Pointer(targets.into()) } else { Self::Unknown }
    }

    /// The lattice join: the most that can be said of a value that is either of these.
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::Pointer(a), Self::Pointer(b)) => Self::one_of(a.iter().chain(b.iter()).copied().map(Some)),
            (Self::Pointer(targets), Self::Number(0)) | (Self::Number(0), Self::Pointer(targets)) => {
                Self::Pointer(targets.clone())
            }
            _ if self.is_in_frame() && other.is_in_frame() => Self::Frame,
            _ => match (self.bound(), other.bound()) {
                (Some(a), Some(b)) => Self::AtMost(a.max(b)),
                _ => Self::Unknown,
            },
        }
    }

    /// The sum of two values.
    pub fn plus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::CaseOffset(table), base) | (base, Self::CaseOffset(table))
                if base.address() == Some(*table) =>
            {
                Self::Case(*table)
            }
            _ if self.is_in_frame() || other.is_in_frame() => Self::Frame,
            _ => Self::Unknown,
        }
    }

    pub fn number(&self) -> Option<u64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// Whether this can be any word, wherever it came from.
    pub fn is_opaque(&self) -> bool {
        matches!(self, Self::Unknown | Self::Field(_) | Self::Variable)
    }

    pub fn origin(&self) -> Origin {
        match *self {
            Self::Field(offset) => Origin::Field(offset),
            Self::Variable => Origin::Variable,
            Self::Saved(_) | Self::ReturnAddress => Origin::Irregular,
            _ => Origin::Unknown,
        }
    }

    pub fn is_in_frame(&self) -> bool {
        matches!(self, Self::Stack(_) | Self::Frame)
    }

    /// The highest number that this can be.
    pub fn bound(&self) -> Option<u64> {
        if let Self::Number(most) | Self::AtMost(most) = self { Some(*most) } else { None }
    }

    /// The one address that this is.
    pub fn address(&self) -> Option<u64> {
        let Self::Pointer(targets) = self else { return None };
        if let [Target::Address(address)] = targets[..] { Some(address) } else { None }
    }

    /// The sum of this and a constant.
    pub fn offset(&self, by: i64) -> Self {
        let moved = |target: &Target| Some(Target::Address(target.address()?.wrapping_add_signed(by)));
        match self {
            _ if by == 0 => self.clone(),
            Self::Pointer(targets) => Self::one_of(targets.iter().map(moved)),
            Self::Stack(offset) => Self::Stack(offset.wrapping_add(by)),
            Self::Frame => Self::Frame,
            _ => Self::Unknown,
        }
    }

    pub fn as_argument(&self) -> Argument {
        match self {
            Self::Number(number) => Argument::Number(*number),
            Self::Pointer(targets) if targets.len() == 1 => Argument::Pointer(targets[0]),
            _ if self.is_in_frame() => Argument::Frame,
            _ => Argument::Unknown,
        }
    }

    pub fn as_callee(&self, executable: &Executable) -> Callee {
        let targets = match *self {
            Self::Pointer(ref targets) => Some(targets.to_vec()),
            Self::Element { start, end } => {
                let words = (start..end).step_by(8).filter(|&word| !executable.is_plain_data(word));
                words.map(|word| executable.pointer(word)).collect()
            }
            Self::FromFrame => return Callee::FromFrame,
            _ => None,
        };
        match targets {
            Some(targets) if !targets.is_empty() => Callee::OneOf(targets),
            _ => Callee::Unknown,
        }
    }
}

impl From<Argument> for Value {
    fn from(argument: Argument) -> Self {
        match argument {
            Argument::Unknown => Self::Unknown,
            Argument::Number(number) => Self::Number(number),
            Argument::Pointer(target) => Self::Pointer(Rc::new([target])),
            Argument::Frame => Self::Frame,
        }
    }
}
