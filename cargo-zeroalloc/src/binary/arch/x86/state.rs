//! Follows constants through registers and stack slots. An instruction that is not modelled here
//! makes whatever it writes unknown.

use super::value::Value;
use crate::binary::{Arguments, Binary, Target};
use iced_x86::{ConditionCode, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use std::collections::BTreeMap;

use Register::{R8, R9, R10, R11, RAX, RBP, RCX, RDI, RDX, RSI, RSP};

const ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
const SCRATCH: [Register; 9] = [RAX, RDI, RSI, RDX, RCX, R8, R9, R10, R11];
const LONGEST_TABLE: u64 = 4096;
const WHOLE_FRAME: i64 = i64::MIN;

#[derive(Clone, PartialEq)]
pub struct State {
    registers: [Value; 16],
    /// Words of the stack, by their offset from the stack pointer at entry.
    slots: BTreeMap<i64, Value>,
    /// The lowest offset that a pointer was made to. Other code may write anything from there up.
    exposed_from: i64,
    /// The register and number whose comparison the flags hold.
    compared: Option<(Register, u64)>,
}

impl State {
    pub fn at_entry(arguments: &Arguments) -> Self {
        let registers = std::array::from_fn(|_| Value::Unknown);
        let mut state = Self { registers, slots: BTreeMap::new(), exposed_from: 0, compared: None };
        state.set(RSP, Value::Stack(0));
        ARGUMENTS
            .iter()
            .zip(arguments)
            .for_each(|(&register, &argument)| state.set(register, argument.into()));
        state
    }

    /// Keeps what holds in both, and says whether that is less than before.
    pub fn merge(&mut self, other: &Self) -> bool {
        let slots = self.slots.iter().filter_map(|(at, value)| Some((*at, value.join(other.slots.get(at)?))));
        let merged = Self {
            registers: std::array::from_fn(|index| self.registers[index].join(&other.registers[index])),
            slots: slots.filter(|(_, value)| *value != Value::Unknown).collect(),
            exposed_from: self.exposed_from.min(other.exposed_from),
            compared: self.compared.filter(|_| self.compared == other.compared),
        };
        std::mem::replace(self, merged) != *self
    }

    pub fn get(&self, register: Register) -> Value {
        if register.is_gpr64() { self.registers[register.number()].clone() } else { Value::Unknown }
    }

    pub fn arguments(&self) -> Arguments {
        ARGUMENTS.map(|register| self.get(register).as_argument())
    }

    pub fn after_call(mut self) -> Self {
        SCRATCH.into_iter().for_each(|register| self.set(register, Value::Unknown));
        self.compared = None;
        self.store(&Value::Unknown, 0, Value::Unknown);
        if let Value::Stack(top) = self.get(RSP) {
            self.slots.retain(|&at, _| at >= top);
        }
        self
    }

    /// The state on one side of a conditional jump, where a bounds check may have held.
    pub fn after_branch(mut self, condition: ConditionCode, is_taken: bool) -> Self {
        let bound = self.compared.and_then(|(register, number)| match (condition, is_taken) {
            (ConditionCode::be, true) | (ConditionCode::a, false) => Some((register, number)),
            (ConditionCode::b, true) | (ConditionCode::ae, false) => Some((register, number.checked_sub(1)?)),
            _ => None,
        });
        if let Some((register, most)) = bound.filter(|(register, _)| self.get(*register) == Value::Unknown) {
            self.set(register, Value::AtMost(most));
        }
        self
    }

    /// The value of a 64-bit operand.
    pub fn operand(&self, instruction: &Instruction, index: u32, binary: &Binary) -> Value {
        match instruction.op_kind(index) {
            OpKind::Register => self.get(instruction.op_register(index)),
            OpKind::Memory if instruction.memory_size().size() == 8 => self.load(instruction, binary),
            OpKind::NearBranch64 => Value::at(instruction.near_branch_target()),
            _ => match instruction.try_immediate(index) {
                Ok(number) => binary
                    .as_address(number)
                    .map_or(Value::Number(number), |target| Value::Pointer(vec![target])),
                Err(_) => Value::Unknown,
            },
        }
    }

    /// Applies an instruction that goes on to the next.
    pub fn step(&mut self, instruction: &Instruction, binary: &Binary, effects: &mut InstructionInfoFactory) {
        let to = if instruction.op0_kind() == OpKind::Register {
            instruction.op0_register()
        } else {
            Register::None
        };
        let immediate = (instruction.op_count() == 2).then(|| instruction.try_immediate(1).ok()).flatten();
        if instruction.rflags_modified() != 0 {
            let is_bounds_check = instruction.mnemonic() == Mnemonic::Cmp && to.is_gpr64();
            self.compared = immediate.filter(|_| is_bounds_check).map(|number| (to, number));
        }
        let source = || self.operand(instruction, 1, binary);
        let is_whole = to.is_gpr64() || to.is_gpr32();
        let result = match (instruction.mnemonic(), immediate) {
            (Mnemonic::Mov, Some(_)) if is_whole => source(),
            (Mnemonic::Mov, _) if to.is_gpr64() => source(),
            (Mnemonic::Mov, _)
                if instruction.op0_kind() == OpKind::Memory && instruction.memory_size().size() == 8 =>
            {
                return self.store(&self.address(instruction, binary), 8, source());
            }
            (Mnemonic::Lea, _) if to.is_gpr64() => self.address(instruction, binary),
            (Mnemonic::Xor, None)
                if is_whole
                    && instruction.op1_kind() == OpKind::Register
                    && instruction.op1_register() == to =>
            {
                Value::Number(0)
            }
            (Mnemonic::And, Some(mask)) if is_whole && mask < LONGEST_TABLE => Value::AtMost(mask),
            (Mnemonic::Add, Some(by)) if to.is_gpr64() => self.get(to).offset(by as i64),
            (Mnemonic::Sub, Some(by)) if to.is_gpr64() => self.get(to).offset((by as i64).wrapping_neg()),
            (Mnemonic::Add, None) if to.is_gpr64() => sum(self.get(to), source()),
            (Mnemonic::Movsxd, _) if to.is_gpr64() => self.case_offset(instruction),
            _ if to.is_gpr64()
                && instruction.op_count() == 2
                && instruction.condition_code() != ConditionCode::None =>
            {
                self.get(to).join(&source())
            }
            (Mnemonic::Push, _) if instruction.stack_pointer_increment() == -8 => {
                let value = self.operand(instruction, 0, binary);
                self.set(RSP, self.get(RSP).offset(-8));
                return self.store(&self.get(RSP), 8, value);
            }
            _ => return self.forget_what_is_written(instruction, effects),
        };
        // A computed pointer into this frame could lead anywhere in it.
        let inputs = [to, instruction.op1_register(), instruction.memory_base(), instruction.memory_index()];
        let is_own = |register| register == RSP || matches!(self.get(register), Value::Stack(_));
        if result == Value::Frame && instruction.mnemonic() != Mnemonic::Mov && inputs.into_iter().any(is_own)
        {
            self.exposed_from = WHOLE_FRAME;
        }
        self.set(to.full_register(), result);
    }

    fn forget_what_is_written(&mut self, instruction: &Instruction, effects: &mut InstructionInfoFactory) {
        let is_write = |access| {
            !matches!(access, OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess)
        };
        let effects = effects.info(instruction);
        let mut named =
            (0..instruction.op_count()).filter(|&index| instruction.op_kind(index) == OpKind::Register);
        let copies_frame_pointer = named.any(|index| {
            let register = instruction.op_register(index);
            matches!(register, RSP | RBP)
                && self.get(register).is_in_frame()
                && effects.op_access(index) != OpAccess::Write
        });
        if copies_frame_pointer && !matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test) {
            self.exposed_from = WHOLE_FRAME;
        }
        for memory in effects.used_memory().iter().filter(|memory| is_write(memory.access())) {
            let mut address = self.get(memory.base()).offset(memory.displacement() as i64);
            let size = memory.memory_size().size() as i64;
            if memory.index() != Register::None || size == 0 {
                address = sum(address, self.get(memory.index()));
            }
            self.store(&address, size, Value::Unknown);
        }
        let is_pop = instruction.mnemonic() == Mnemonic::Pop && instruction.stack_pointer_increment() == 8;
        let top = if is_pop { self.get(RSP).offset(8) } else { Value::Frame };
        for used in
            effects.used_registers().iter().filter(|used| is_write(used.access()) && used.register().is_gpr())
        {
            let register = used.register().full_register();
            self.set(register, if register == RSP { top.clone() } else { Value::Unknown });
        }
    }

    fn set(&mut self, register: Register, value: Value) {
        if register != RSP {
            self.expose(&value);
        } else if !matches!(value, Value::Stack(_)) {
            self.exposed_from = WHOLE_FRAME;
        }
        self.compared = self.compared.filter(|(compared, _)| *compared != register);
        self.registers[register.number()] = value;
    }

    fn expose(&mut self, pointer: &Value) {
        if let Value::Stack(offset) = pointer {
            self.exposed_from = self.exposed_from.min(*offset);
        }
    }

    fn store(&mut self, address: &Value, size: i64, value: Value) {
        self.expose(&value);
        let exposed_from = self.exposed_from;
        match *address {
            Value::Stack(start) => {
                self.slots.retain(|&at, _| at + 8 <= start || at >= start + size);
                if value != Value::Unknown {
                    self.slots.insert(start, value);
                }
            }
            Value::Frame => self.slots.clear(),
            _ => self.slots.retain(|&at, _| at + 8 <= exposed_from),
        }
    }

    /// The address of the memory operand, leaving out its index.
    fn base(&self, instruction: &Instruction, binary: &Binary) -> Value {
        let displacement = instruction.memory_displacement64();
        match instruction.memory_base() {
            _ if matches!(instruction.memory_segment(), Register::FS | Register::GS) => Value::Unknown,
            Register::RIP => Value::at(displacement),
            Register::None => Value::one_of([binary.as_address(displacement)]),
            base => self.get(base).offset(displacement as i64),
        }
    }

    fn address(&self, instruction: &Instruction, binary: &Binary) -> Value {
        match instruction.memory_index() {
            Register::None => self.base(instruction, binary),
            index => sum(self.base(instruction, binary), self.get(index)),
        }
    }

    fn load(&self, instruction: &Instruction, binary: &Binary) -> Value {
        let read =
            |target: &Target| if let Target::Address(word) = target { binary.pointer(*word) } else { None };
        match self.address(instruction, binary) {
            Value::Pointer(words) => Value::one_of(words.iter().map(read)),
            // `black_box` leaves no instruction but the pointer that it was given, and must hide a value here too.
            Value::Stack(offset) if offset + 8 > self.exposed_from => Value::Unknown,
            Value::Stack(offset) => self.slots.get(&offset).cloned().unwrap_or(Value::Unknown),
            Value::Frame => Value::FromFrame,
            _ => self.element(instruction, binary).unwrap_or(Value::Unknown),
        }
    }

    /// Only the index's bound says where a table ends. A symbol does not: the compiler may fold an
    /// offset into the table's address, which then lies in its neighbour.
    fn element(&self, instruction: &Instruction, binary: &Binary) -> Option<Value> {
        let start = self.base(instruction, binary).address()?;
        let most = self.get(instruction.memory_index()).bound().filter(|&most| most < LONGEST_TABLE)?;
        let step = u64::from(instruction.memory_index_scale());
        (step == 8).then_some(Value::Element { start, end: start.checked_add((most + 1) * step)? })
    }

    fn case_offset(&self, instruction: &Instruction) -> Value {
        let is_table = instruction.op1_kind() == OpKind::Memory
            && (instruction.memory_index_scale(), instruction.memory_displacement64()) == (4, 0);
        self.get(instruction.memory_base())
            .address()
            .filter(|_| is_table)
            .map_or(Value::Unknown, Value::CaseOffset)
    }
}

fn sum(a: Value, b: Value) -> Value {
    match (&a, &b) {
        (Value::CaseOffset(table), base) | (base, Value::CaseOffset(table))
            if base.address() == Some(*table) =>
        {
            Value::Case(*table)
        }
        _ if a.is_in_frame() || b.is_in_frame() => Value::Frame,
        _ => Value::Unknown,
    }
}
