//! What the dataflow analysis knows of the registers and the stack frame at one instruction.
//!
//! Calls follow the System V ABI for x86-64 (<https://gitlab.com/x86-psABIs/x86-64-ABI>).

use super::value::Value;
use crate::binary::{Arguments, EscapeReach, RegisterSet};
use iced_x86::ConditionCode;
use iced_x86::Register::{
    self, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP,
};

pub const ARGUMENT_REGISTERS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
/// The registers that a callee may leave as they were. It must restore the first six. The last two are its
/// own, but assembly keeps the stack pointer in them across calls of its own subroutines.
const PRESERVABLE: [Register; 8] = [RBX, RBP, R12, R13, R14, R15, R10, R11];

/// The offset of the return address, and of the stack pointer at entry.
pub const RETURN_SLOT: i64 = 0;
/// How far a realignment is taken to move the stack pointer. The true distance is not known, so this one
/// keeps the slots below it apart from those above.
const REALIGNMENT: i64 = -(1 << 40);
const WHOLE_FRAME: i64 = i64::MIN;
const NOTHING: i64 = i64::MAX;

/// The preservable registers that the calling convention lets a callee change.
pub fn conventional_clobbers() -> RegisterSet {
    [R10, R11].into_iter().map(Register::number).collect()
}

/// Whether a register may keep its value across a call.
pub fn is_preserved(register: Register) -> bool {
    PRESERVABLE.contains(&register)
}

#[derive(Clone, PartialEq)]
pub struct State {
    registers: [Value; 16],
    /// Which registers may hold the result of arithmetic, and so may point into the middle of a vtable.
    computed: [bool; 16],
    /// The known words of the stack, by their offset from the stack pointer at entry, in that order.
    /// They are few, and copied at every branch.
    slots: Vec<(i64, Value)>,
    /// The lowest offset whose address has escaped.
    lowest_escaped: i64,
    escape_reach: EscapeReach,
    /// The comparison that the flags hold.
    pub(super) compared: Option<Comparison>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    /// Of a register with a number, as in a bounds check.
    Bound(Register, u64),
    /// Of the stack pointer with this offset, as in the loop that probes a large frame.
    StackLimit(i64),
}

impl State {
    pub fn at_entry(arguments: &Arguments, escape_reach: EscapeReach) -> Self {
        let mut state = Self {
            registers: std::array::from_fn(|_| Value::Unknown),
            computed: [false; 16],
            slots: vec![(RETURN_SLOT, Value::ReturnAddress)],
            lowest_escaped: NOTHING,
            escape_reach,
            compared: None,
        };
        state.set(RSP, Value::Stack(RETURN_SLOT));
        for register in PRESERVABLE {
            state.set(register, Value::Saved(register));
        }
        for (register, &argument) in ARGUMENT_REGISTERS.into_iter().zip(arguments) {
            state.set(register, argument.into());
        }
        state
    }

    /// The lattice join: keeps what holds on the other path too. It says whether that is less than before.
    pub fn join(&mut self, other: &Self) -> bool {
        fn update<T: PartialEq>(known: &mut T, joined: T) -> bool {
            std::mem::replace(known, joined) != *known
        }
        let mut has_changed = false;
        self.slots.retain_mut(|(offset, value)| {
            has_changed |= update(value, other.stored(*offset).map_or(Value::Unknown, |it| value.join(it)));
            *value != Value::Unknown
        });
        for (value, other) in self.registers.iter_mut().zip(&other.registers) {
            has_changed |= value != other && update(value, value.join(other));
        }
        let computed = std::array::from_fn(|index| self.computed[index] || other.computed[index]);
        let lowest_escaped = self.lowest_escaped.min(other.lowest_escaped);
        let compared = self.compared.filter(|_| self.compared == other.compared);
        has_changed |= update(&mut self.computed, computed);
        has_changed |= update(&mut self.lowest_escaped, lowest_escaped);
        has_changed | update(&mut self.compared, compared)
    }

    pub fn get(&self, register: Register) -> Value {
        if register.is_gpr64() { self.registers[register.number()].clone() } else { Value::Unknown }
    }

    pub fn is_computed(&self, register: Register) -> bool {
        register.is_gpr() && self.computed[register.full_register().number()]
    }

    pub(super) fn set_computed(&mut self, register: Register, is_computed: bool) {
        self.computed[register.full_register().number()] = is_computed;
    }

    pub fn arguments(&self) -> Arguments {
        ARGUMENT_REGISTERS.map(|register| self.get(register).as_argument())
    }

    /// Whether a `ret` here would go back to the caller, with the stack as the caller left it.
    pub fn can_return(&self) -> bool {
        self.get(RSP) == Value::Stack(RETURN_SLOT) && self.slot(RETURN_SLOT) == Value::ReturnAddress
    }

    /// The preservable registers that may not hold what the caller left in them.
    pub fn clobbered(&self) -> RegisterSet {
        let changed =
            PRESERVABLE.into_iter().filter(|&register| self.get(register) != Value::Saved(register));
        changed.map(Register::number).collect()
    }

    /// The state once a callee has returned, which may have changed the `clobbered` registers.
    pub fn after_call(mut self, clobbered: RegisterSet) -> Self {
        let unrestored = PRESERVABLE.into_iter().filter(|register| clobbered.contains(register.number()));
        for register in ARGUMENT_REGISTERS.into_iter().chain([RAX]).chain(unrestored) {
            self.set(register, Value::Unknown);
            self.set_computed(register, false);
        }
        self.compared = None;
        self.forget_escaped_slots();
        if let Value::Stack(top) = self.get(RSP) {
            self.slots.retain(|&(offset, _)| offset >= top);
        }
        self
    }

    /// The states where a conditional jump is taken and where it is not. On one, a comparison may say more.
    pub fn split(self, condition: ConditionCode) -> (Self, Self) {
        let (mut taken, mut not_taken) = (self.clone(), self);
        match taken.compared {
            Some(Comparison::Bound(register, number)) if taken.get(register).is_opaque() => match condition {
                ConditionCode::be => taken.set(register, Value::AtMost(number)),
                ConditionCode::a => not_taken.set(register, Value::AtMost(number)),
                ConditionCode::b if number > 0 => taken.set(register, Value::AtMost(number - 1)),
                ConditionCode::ae if number > 0 => not_taken.set(register, Value::AtMost(number - 1)),
                _ => {}
            },
            Some(Comparison::StackLimit(limit)) => match condition {
                ConditionCode::e => taken.set(RSP, Value::Stack(limit)),
                ConditionCode::ne => not_taken.set(RSP, Value::Stack(limit)),
                _ => {}
            },
            _ => {}
        }
        (taken, not_taken)
    }

    pub(super) fn set(&mut self, register: Register, value: Value) {
        match (register, &value) {
            (RSP, Value::Stack(_)) => {}
            (RSP, _) => self.escape_whole_frame(),
            // The frame pointer, which points to its own saved value, is no object's address.
            (RBP, &Value::Stack(offset)) if self.slot(offset) == Value::Saved(RBP) => {}
            _ => self.escape(&value),
        }
        self.compared = self.compared.filter(|comparison| comparison.register() != register);
        self.registers[register.number()] = value;
    }

    /// Rounds the stack pointer down, as `and rsp, -32` does.
    pub(super) fn realign(&mut self) {
        self.escape_whole_frame();
        self.set(RSP, self.get(RSP).offset(REALIGNMENT));
    }

    /// Writes `size` bytes.
    ///
    /// A write whose address is not known exactly is taken to stay within some object, as it must in any
    /// program without undefined behaviour. So it spares the slots that are no part of one.
    pub(super) fn store(&mut self, address: &Value, size: i64, value: Value) {
        self.escape(&value);
        match *address {
            Value::Stack(start) => {
                self.slots.retain(|&(offset, _)| offset + 8 <= start || offset >= start + size);
                if value != Value::Unknown {
                    self.slots
                        .insert(self.slots.partition_point(|&(offset, _)| offset < start), (start, value));
                }
            }
            Value::Frame => self.forget_slots_from(WHOLE_FRAME),
            _ => self.forget_escaped_slots(),
        }
    }

    /// The word in a stack slot. One that has escaped is unknown even before any call, because
    /// `black_box` leaves no instruction but the one that takes the slot's address.
    pub(super) fn slot(&self, offset: i64) -> Value {
        match self.stored(offset) {
            Some(value) if is_linkage(offset, value) => value.clone(),
            // These say only where the word came from, which `black_box` does not change.
            Some(value) if value.is_opaque() => value.clone(),
            Some(value) if offset + 8 <= self.lowest_escaped.min(RETURN_SLOT) => value.clone(),
            _ => Value::Unknown,
        }
    }

    fn stored(&self, offset: i64) -> Option<&Value> {
        let index = self.slots.binary_search_by_key(&offset, |&(offset, _)| offset).ok()?;
        Some(&self.slots[index].1)
    }

    pub(super) fn escape_whole_frame(&mut self) {
        self.lowest_escaped = WHOLE_FRAME;
    }

    fn escape(&mut self, pointer: &Value) {
        if let Value::Stack(offset) = pointer {
            self.lowest_escaped = self.lowest_escaped.min(*offset);
        }
    }

    /// Forgets whatever other code could write through the addresses that have escaped.
    fn forget_escaped_slots(&mut self) {
        // Beside a lower address, that of the return address is only the end of an array.
        if (RETURN_SLOT..RETURN_SLOT + 8).contains(&self.lowest_escaped) {
            self.slots.retain(|&(offset, _)| offset != RETURN_SLOT);
        }
        match self.escape_reach {
            EscapeReach::WholeFrame if self.lowest_escaped < RETURN_SLOT => {
                self.forget_slots_from(WHOLE_FRAME)
            }
            _ => self.forget_slots_from(self.lowest_escaped),
        }
    }

    fn forget_slots_from(&mut self, lowest: i64) {
        self.slots.retain(|(offset, value)| offset + 8 <= lowest || is_linkage(*offset, value));
    }
}

impl Comparison {
    fn register(self) -> Register {
        match self {
            Self::Bound(register, _) => register,
            Self::StackLimit(_) => RSP,
        }
    }
}

/// Whether a slot holds what the function keeps only in order to return, and so is no part of an object.
fn is_linkage(offset: i64, value: &Value) -> bool {
    let is_realigned = |offset| offset < REALIGNMENT / 2;
    match *value {
        Value::ReturnAddress | Value::Saved(_) => true,
        // The stack pointer from before a realignment.
        Value::Stack(saved) => is_realigned(offset) && !is_realigned(saved),
        _ => false,
    }
}
