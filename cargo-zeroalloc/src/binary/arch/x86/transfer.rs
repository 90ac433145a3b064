//! The transfer function: what each instruction does to the state. One that is not modelled here makes
//! whatever it writes unknown.

use super::state::{Comparison, RETURN_SLOT, State};
use super::value::Value;
use crate::binary::{Executable, Target};
use iced_x86::Register::{self, RBP, RSP};
use iced_x86::{
    Code, ConditionCode, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
};

/// The most entries that a table of functions is taken to have.
const LONGEST_TABLE: u64 = 4096;

impl State {
    /// Applies an instruction that goes on to the next.
    pub fn step(
        &mut self,
        instruction: &Instruction,
        executable: &Executable,
        info: &mut InstructionInfoFactory,
    ) {
        let (destination, source) = (register_operand(instruction, 0), register_operand(instruction, 1));
        if instruction.rflags_modified() != 0 {
            self.compared = self.comparison(instruction);
        }
        let (mnemonic, increment) = (instruction.mnemonic(), instruction.stack_pointer_increment());
        let is_on_memory = instruction.op0_kind() == OpKind::Memory;
        if is_on_memory && is_fence(instruction) {
            // It writes back what it read.
        } else if is_on_memory && mnemonic == Mnemonic::Mov && instruction.memory_size().size() == 8 {
            let (base, value) =
                (self.base(instruction, executable), self.operand(instruction, 1, executable));
            match instruction.memory_index() {
                Register::None => self.store(&base, 8, value),
                index => self.store_from(&base, index, value),
            }
        } else if matches!(mnemonic, Mnemonic::Push | Mnemonic::Pushfq) && increment == -8 {
            let is_flags = mnemonic == Mnemonic::Pushfq;
            let value = if is_flags { Value::Unknown } else { self.operand(instruction, 0, executable) };
            self.set(RSP, self.get(RSP).offset(-8));
            self.store(&self.get(RSP), 8, value);
        } else if mnemonic == Mnemonic::Pop && destination.is_gpr64() {
            self.pop(destination);
        } else if instruction.code() == Code::Leaveq {
            self.set(RSP, self.get(RBP));
            self.pop(RBP);
        } else if mnemonic == Mnemonic::Xchg && destination.is_gpr64() && source.is_gpr64() {
            let (first, second) = (self.get(destination), self.get(source));
            self.set(destination, second);
            self.set(source, first);
        } else if mnemonic == Mnemonic::And && destination == RSP && immediate_source(instruction).is_some() {
            self.realign();
        } else if let Some(result) = self.result(instruction, executable) {
            // A computed pointer into this frame could lead anywhere in it.
            if result == Value::Frame
                && instruction.mnemonic() != Mnemonic::Mov
                && self.uses_own_frame(instruction)
            {
                self.escape_whole_frame();
            }
            self.set(destination.full_register(), result);
        } else {
            self.forget_what_is_written(instruction, info.info(instruction));
        }
        self.track_arithmetic(instruction, destination, source);
    }

    fn track_arithmetic(&mut self, instruction: &Instruction, destination: Register, source: Register) {
        if !destination.is_gpr() {
            return;
        }
        let either = self.is_computed(destination) || self.is_computed(source);
        match instruction.mnemonic() {
            Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push => {}
            Mnemonic::Mov | Mnemonic::Pop => self.set_computed(destination, self.is_computed(source)),
            Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => self.set_computed(destination, false),
            Mnemonic::Xor if source == destination => self.set_computed(destination, false),
            Mnemonic::Xchg if source.is_gpr() => {
                self.set_computed(destination, either);
                self.set_computed(source, either);
            }
            _ if instruction.condition_code() != ConditionCode::None => {
                self.set_computed(destination, either)
            }
            _ => self.set_computed(destination, true),
        }
    }

    /// The value of a 64-bit operand.
    pub fn operand(&self, instruction: &Instruction, index: u32, executable: &Executable) -> Value {
        match instruction.op_kind(index) {
            OpKind::Register => self.get(instruction.op_register(index)),
            OpKind::Memory if instruction.memory_size().size() == 8 => self.load(instruction, executable),
            OpKind::NearBranch64 => Value::at(instruction.near_branch_target()),
            _ => match instruction.try_immediate(index) {
                Ok(number) if executable.as_address(number).is_some() => Value::at(number),
                Ok(number) => Value::Number(number),
                Err(_) => Value::Unknown,
            },
        }
    }

    /// What the flags say after an instruction that sets them.
    fn comparison(&self, instruction: &Instruction) -> Option<Comparison> {
        let (left, right) = (register_operand(instruction, 0), register_operand(instruction, 1));
        if instruction.mnemonic() != Mnemonic::Cmp || !left.is_gpr64() {
            return None;
        }
        match (left, right) {
            (RSP, limit) | (limit, RSP) => match self.get(limit) {
                Value::Stack(offset) => Some(Comparison::StackLimit(offset)),
                _ => None,
            },
            _ => Some(Comparison::Bound(left, immediate_source(instruction)?)),
        }
    }

    fn pop(&mut self, register: Register) {
        let top = self.get(RSP);
        let value = if let Value::Stack(offset) = top { self.slot(offset) } else { Value::Unknown };
        self.set(RSP, top.offset(8));
        self.set(register, value);
    }

    /// Writes at some distance from `base`: by an index, or by a repeated string instruction.
    fn store_from(&mut self, base: &Value, index: Register, value: Value) {
        // In a function without a frame, no array ends there.
        if *base == Value::Stack(RETURN_SLOT) && self.get(RSP) == *base {
            self.store(base, 8, Value::Unknown);
        }
        self.store(&base.plus(&self.get(index)), 8, value);
    }

    /// What an instruction that is modelled leaves in its destination register.
    fn result(&self, instruction: &Instruction, executable: &Executable) -> Option<Value> {
        let destination = register_operand(instruction, 0);
        // A write of 32 bits clears the upper half, so it sets the whole register too.
        if !destination.is_gpr64() && !destination.is_gpr32() {
            return None;
        }
        let before = || self.get(destination);
        let source = || self.operand(instruction, 1, executable);
        let is_conditional_move =
            instruction.op_count() == 2 && instruction.condition_code() != ConditionCode::None;
        Some(match (instruction.mnemonic(), immediate_source(instruction)) {
            (Mnemonic::Mov, Some(_)) => source(),
            (Mnemonic::Xor, None) if register_operand(instruction, 1) == destination => Value::Number(0),
            (Mnemonic::And, Some(mask)) if mask < LONGEST_TABLE => Value::AtMost(mask),
            _ if destination.is_gpr32() => return None,
            (Mnemonic::Mov, None) => source(),
            (Mnemonic::Lea, _) => self.address(instruction, executable),
            (Mnemonic::Add, Some(by)) => before().offset(by as i64),
            (Mnemonic::Sub, Some(by)) => before().offset((by as i64).wrapping_neg()),
            (Mnemonic::Add, None) => before().plus(&source()),
            (Mnemonic::Movsxd, _) => self.case_offset(instruction),
            _ if is_conditional_move => before().join(&source()),
            _ => return None,
        })
    }

    /// Whether some register that the instruction names points into this function's own frame.
    fn uses_own_frame(&self, instruction: &Instruction) -> bool {
        let (first, second) = (register_operand(instruction, 0), register_operand(instruction, 1));
        let registers = [first, second, instruction.memory_base(), instruction.memory_index()];
        registers.into_iter().any(|register| register == RSP || matches!(self.get(register), Value::Stack(_)))
    }

    fn forget_what_is_written(&mut self, instruction: &Instruction, info: &InstructionInfo) {
        let copies_frame_pointer = (0..instruction.op_count()).any(|index| {
            let register = register_operand(instruction, index);
            matches!(register, RSP | RBP)
                && self.get(register).is_in_frame()
                && info.op_access(index) != OpAccess::Write
        });
        if copies_frame_pointer && !matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test) {
            self.escape_whole_frame();
        }
        for memory in info.used_memory().iter().filter(|memory| is_write(memory.access())) {
            let base = self.get(memory.base()).offset(memory.displacement() as i64);
            // A repeated string instruction has no size.
            match (memory.index(), memory.memory_size().size()) {
                (Register::None, size @ 1..) => self.store(&base, size as i64, Value::Unknown),
                (index, _) => self.store_from(&base, index, Value::Unknown),
            }
        }
        let is_pop = matches!(instruction.mnemonic(), Mnemonic::Pop | Mnemonic::Popfq)
            && instruction.stack_pointer_increment() == 8;
        let top = if is_pop { self.get(RSP).offset(8) } else { Value::Frame };
        for used in info.used_registers() {
            if is_write(used.access()) && used.register().is_gpr() {
                let register = used.register().full_register();
                self.set(register, if register == RSP { top.clone() } else { Value::Unknown });
            }
        }
    }

    /// The address of the memory operand, leaving out its index.
    fn base(&self, instruction: &Instruction, executable: &Executable) -> Value {
        let displacement = instruction.memory_displacement64();
        match instruction.memory_base() {
            _ if matches!(instruction.memory_segment(), Register::FS | Register::GS) => Value::Unknown,
            Register::RIP => Value::at(displacement),
            Register::None => Value::one_of([executable.as_address(displacement)]),
            base => self.get(base).offset(displacement as i64),
        }
    }

    /// The address of the memory operand.
    fn address(&self, instruction: &Instruction, executable: &Executable) -> Value {
        let base = self.base(instruction, executable);
        match instruction.memory_index() {
            Register::None => base,
            index => base.plus(&self.get(index)),
        }
    }

    /// The word that the memory operand holds.
    fn load(&self, instruction: &Instruction, executable: &Executable) -> Value {
        let is_variable = |word: &Target| word.address().is_some_and(|word| !executable.is_constant(word));
        match self.address(instruction, executable) {
            Value::Pointer(words) if words.iter().all(is_variable) => Value::Variable,
            Value::Pointer(words) => {
                Value::one_of(words.iter().map(|word| executable.pointer(word.address()?)))
            }
            Value::Stack(offset) => self.slot(offset),
            Value::Frame => Value::FromFrame,
            _ => self.element(instruction, executable).unwrap_or_else(|| self.field(instruction)),
        }
    }

    /// The word that the memory operand holds, where its address is not known.
    fn field(&self, instruction: &Instruction) -> Value {
        let base = instruction.memory_base();
        let is_field =
            base.is_gpr64() && !self.is_computed(base) && instruction.memory_index() == Register::None;
        let offset = u64::try_from(instruction.memory_displacement64().cast_signed());
        offset.ok().filter(|_| is_field).map_or(Value::Unknown, Value::Field)
    }

    /// The word that the memory operand holds, where it indexes a table of words.
    ///
    /// Only the index's bound says where a table ends. A symbol does not: the compiler may fold an
    /// offset into the table's address, which then lies in its neighbour.
    fn element(&self, instruction: &Instruction, executable: &Executable) -> Option<Value> {
        let start = self.base(instruction, executable).address()?;
        let last = self.get(instruction.memory_index()).bound()?;
        if last >= LONGEST_TABLE || instruction.memory_index_scale() != 8 {
            return None;
        }
        Some(Value::Element { start, end: start.checked_add((last + 1) * 8)? })
    }

    /// The result of a `movsxd`, which is how an entry of a jump table is loaded.
    fn case_offset(&self, instruction: &Instruction) -> Value {
        let indexes_table = instruction.op1_kind() == OpKind::Memory
            && instruction.memory_index_scale() == 4
            && instruction.memory_displacement64() == 0;
        match self.get(instruction.memory_base()).address() {
            Some(table) if indexes_table => Value::CaseOffset(table),
            _ => Value::Unknown,
        }
    }
}

/// The register that an operand names, or `Register::None` for any other operand.
fn register_operand(instruction: &Instruction, index: u32) -> Register {
    if instruction.op_kind(index) == OpKind::Register {
        instruction.op_register(index)
    } else {
        Register::None
    }
}

/// The second of two operands, if it is a number.
fn immediate_source(instruction: &Instruction) -> Option<u64> {
    if instruction.op_count() == 2 { instruction.try_immediate(1).ok() } else { None }
}

/// Whether this is an operation with 0, such as `lock or [rsp], 0`, by which compilers order memory.
fn is_fence(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Or | Mnemonic::Add) && immediate_source(instruction) == Some(0)
}

fn is_write(access: OpAccess) -> bool {
    !matches!(access, OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess)
}
