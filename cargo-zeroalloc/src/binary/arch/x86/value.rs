//! What is known of a register or stack slot on every path to an instruction.

use crate::binary::{Argument, Binary, Callee, Target};

const MOST_TARGETS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Unknown,
    Number(u64),
    AtMost(u64),
    /// One of these sorted pointers, or null.
    Pointer(Vec<Target>),
    /// The stack pointer at entry, plus this.
    Stack(i64),
    /// Somewhere in this frame, or in that of a caller that was explored.
    Frame,
    FromFrame,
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
        Self::Pointer(vec![Target::Address(address)])
    }

    pub fn one_of(targets: impl IntoIterator<Item = Option<Target>>) -> Self {
        let Some(mut targets) = targets.into_iter().collect::<Option<Vec<_>>>() else { return Self::Unknown };
        targets.sort();
        targets.dedup();
        if targets.len() <= MOST_TARGETS { Self::Pointer(targets) } else { Self::Unknown }
    }

    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::Pointer(a), Self::Pointer(b)) => Self::one_of(a.iter().chain(b).copied().map(Some)),
            (Self::Pointer(targets), Self::Number(0)) | (Self::Number(0), Self::Pointer(targets)) => {
                Self::Pointer(targets.clone())
            }
            _ if self.is_in_frame() && other.is_in_frame() => Self::Frame,
            _ => self.bound().zip(other.bound()).map_or(Self::Unknown, |(a, b)| Self::AtMost(a.max(b))),
        }
    }

    pub fn is_in_frame(&self) -> bool {
        matches!(self, Self::Stack(_) | Self::Frame)
    }

    pub fn bound(&self) -> Option<u64> {
        if let Self::Number(most) | Self::AtMost(most) = self { Some(*most) } else { None }
    }

    pub fn address(&self) -> Option<u64> {
        let Self::Pointer(targets) = self else { return None };
        if let [Target::Address(address)] = targets[..] { Some(address) } else { None }
    }

    pub fn offset(&self, by: i64) -> Self {
        let moved = |target: &Target| match *target {
            Target::Address(address) => Some(Target::Address(address.wrapping_add_signed(by))),
            Target::Import(_) => None,
        };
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

    pub fn as_callee(&self, binary: &Binary) -> Callee {
        let targets = match *self {
            Self::Pointer(ref targets) => Some(targets.clone()),
            Self::Element { start, end } => {
                let words = (start..end).step_by(8).filter(|&word| !binary.is_plain_data(word));
                words.map(|word| binary.pointer(word)).collect()
            }
            Self::FromFrame => return Callee::FromFrame,
            _ => None,
        };
        targets.filter(|targets| !targets.is_empty()).map_or(Callee::Unknown, Callee::OneOf)
    }
}

impl From<Argument> for Value {
    fn from(argument: Argument) -> Self {
        match argument {
            Argument::Unknown => Self::Unknown,
            Argument::Number(number) => Self::Number(number),
            Argument::Pointer(target) => Self::Pointer(vec![target]),
            Argument::Frame => Self::Frame,
        }
    }
}
