//! What the dataflow analysis knows of the registers and the stack frame at one instruction.
//!
//! Calls follow the System V ABI for x86-64 (<https://gitlab.com/x86-psABIs/x86-64-ABI>).

use super::value::Value;
use crate::binary::Arguments;
use iced_x86::ConditionCode;
use iced_x86::Register::{self, R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI, RSP};
use std::collections::BTreeMap;

const ARGUMENT_REGISTERS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
const CALLER_SAVED: [Register; 9] = [RAX, RDI, RSI, RDX, RCX, R8, R9, R10, R11];
const WHOLE_FRAME: i64 = i64::MIN;

#[derive(Clone, PartialEq)]
pub struct State {
    registers: [Value; 16],
    /// The known words of the stack, by their offset from the stack pointer at entry.
    slots: BTreeMap<i64, Value>,
    /// The lowest offset whose address has escaped. Other code may write anything from there up.
    escaped_from: i64,
    /// The register and the number whose comparison the flags hold.
    pub(super) compared: Option<(Register, u64)>,
}

impl State {
    pub fn at_entry(arguments: &Arguments) -> Self {
        let registers = std::array::from_fn(|_| Value::Unknown);
        let mut state = Self { registers, slots: BTreeMap::new(), escaped_from: 0, compared: None };
        state.set(RSP, Value::Stack(0));
        for (register, &argument) in ARGUMENT_REGISTERS.into_iter().zip(arguments) {
            state.set(register, argument.into());
        }
        state
    }

    /// The lattice join: what holds on both paths.
    pub fn join(&self, other: &Self) -> Self {
        let mut slots = BTreeMap::new();
        for (offset, value) in &self.slots {
            let joined = other.slots.get(offset).map_or(Value::Unknown, |other| value.join(other));
            if joined != Value::Unknown {
                slots.insert(*offset, joined);
            }
        }
        Self {
            registers: std::array::from_fn(|index| self.registers[index].join(&other.registers[index])),
            slots,
            escaped_from: self.escaped_from.min(other.escaped_from),
            compared: if self.compared == other.compared { self.compared } else { None },
        }
    }

    pub fn get(&self, register: Register) -> Value {
        if register.is_gpr64() { self.registers[register.number()].clone() } else { Value::Unknown }
    }

    pub fn arguments(&self) -> Arguments {
        ARGUMENT_REGISTERS.map(|register| self.get(register).as_argument())
    }

    /// The state once a callee has returned.
    pub fn after_call(mut self) -> Self {
        for register in CALLER_SAVED {
            self.set(register, Value::Unknown);
        }
        self.compared = None;
        self.store(&Value::Unknown, 0, Value::Unknown);
        if let Value::Stack(top) = self.get(RSP) {
            self.slots.retain(|&offset, _| offset >= top);
        }
        self
    }

    /// The states where a conditional jump is taken and where it is not. On one, a bounds check may hold.
    pub fn split(self, condition: ConditionCode) -> (Self, Self) {
        let (mut taken, mut not_taken) = (self.clone(), self);
        if let Some((register, number)) = taken.compared
            && taken.get(register) == Value::Unknown
        {
            match condition {
                ConditionCode::be => taken.set(register, Value::AtMost(number)),
                ConditionCode::a => not_taken.set(register, Value::AtMost(number)),
                ConditionCode::b if number > 0 => taken.set(register, Value::AtMost(number - 1)),
                ConditionCode::ae if number > 0 => not_taken.set(register, Value::AtMost(number - 1)),
                _ => {}
            }
        }
        (taken, not_taken)
    }

    pub(super) fn set(&mut self, register: Register, value: Value) {
        if register != RSP {
            self.escape(&value);
        } else if !matches!(value, Value::Stack(_)) {
            self.escape_whole_frame();
        }
        self.compared = self.compared.filter(|(compared, _)| *compared != register);
        self.registers[register.number()] = value;
    }

    /// Writes `size` bytes. An address that is not known may be that of any slot which has escaped.
    pub(super) fn store(&mut self, address: &Value, size: i64, value: Value) {
        self.escape(&value);
        let escaped_from = self.escaped_from;
        match *address {
            Value::Stack(start) => {
                self.slots.retain(|&offset, _| offset + 8 <= start || offset >= start + size);
                if value != Value::Unknown {
                    self.slots.insert(start, value);
                }
            }
            Value::Frame => self.slots.clear(),
            _ => self.slots.retain(|&offset, _| offset + 8 <= escaped_from),
        }
    }

    /// The word in a stack slot. One that has escaped is unknown even before any call, because
    /// `black_box` leaves no instruction but the one that takes the slot's address.
    pub(super) fn slot(&self, offset: i64) -> Value {
        match self.slots.get(&offset) {
            Some(value) if offset + 8 <= self.escaped_from => value.clone(),
            _ => Value::Unknown,
        }
    }

    pub(super) fn escape_whole_frame(&mut self) {
        self.escaped_from = WHOLE_FRAME;
    }

    fn escape(&mut self, pointer: &Value) {
        if let Value::Stack(offset) = pointer {
            self.escaped_from = self.escaped_from.min(*offset);
        }
    }
}
