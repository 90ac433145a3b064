//! Recovers a function's control-flow graph from x86-64 code.
//!
//! The targets of indirect calls and jumps come from a forward dataflow analysis, which runs with the
//! decoding until it reaches a fixpoint. `value` is its lattice, `state` what it knows at one
//! instruction, and `transfer` what each instruction does to that.

mod jump_table;
mod plumbing;
mod references;
#[cfg(test)]
mod return_tests;
mod state;
#[cfg(test)]
mod tests;
mod transfer;
mod value;

pub use plumbing::{DirectCall, plumbing};
pub use references::{addresses_in_code, references};
pub use state::conventional_clobbers;

use crate::binary::{
    Arguments, Block, CallSite, Callee, ControlFlowGraph, EscapeReach, Executable, Origin, RegisterSet,
    Target, Terminator,
};
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind,
    Register,
};
use jump_table::JumpTables;
use state::State;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use value::Value;

/// The first key of the blocks that stand for tail calls, which have no address of their own.
const FIRST_TAIL_CALL: u64 = 1 << 63;
/// How far code without a symbol is followed before the rest counts as another function.
const UNNAMED_BYTES: u64 = 4096;

/// Follows every path from `entry`, until it returns or makes a tail call.
///
/// `after_call` says whether a call can come back, and if so which registers it may change.
pub fn explore_in_context(
    executable: &Executable,
    entry: u64,
    arguments: &Arguments,
    escape_reach: EscapeReach,
    after_call: &mut dyn FnMut(&CallSite) -> Option<RegisterSet>,
) -> ControlFlowGraph {
    let mut explorer = Explorer {
        executable,
        function: extent_at(executable, entry),
        extent: 0..0,
        after_call,
        states: BTreeMap::from([(entry, State::at_entry(arguments, escape_reach))]),
        worklist: BTreeSet::from([entry]),
        blocks: ControlFlowGraph::new(),
        jump_tables: BTreeMap::new(),
        info: InstructionInfoFactory::new(),
    };
    while let Some(start) = explorer.worklist.pop_first() {
        let block = explorer.block(start);
        explorer.blocks.insert(start, block);
    }
    explorer.blocks
}

/// Whether the instruction at an address enters the kernel as 32-bit code does, with `int 0x80` or `sysenter`.
pub fn is_legacy_system_call(executable: &Executable, address: u64) -> bool {
    let instruction = Decoder::new(64, executable.bytes(address), DecoderOptions::NONE).decode();
    instruction.code() == Code::Sysenter
        || instruction.code() == Code::Int_imm8 && instruction.immediate8() == 0x80
}

struct Explorer<'a> {
    executable: &'a Executable,
    /// The extent of the function that is explored.
    function: Range<u64>,
    /// The extent around the block that is being read. It is another only where the function jumps out
    /// with its frame still in place, as to the cold part that GCC splits off.
    extent: Range<u64>,
    after_call: &'a mut dyn FnMut(&CallSite) -> Option<RegisterSet>,
    /// What holds at the start of each block, on all the paths to it so far.
    states: BTreeMap<u64, State>,
    /// The blocks whose state has changed since they were last read.
    worklist: BTreeSet<u64>,
    blocks: ControlFlowGraph,
    /// The tables of each extent, by its start.
    jump_tables: BTreeMap<u64, JumpTables<'a>>,
    info: InstructionInfoFactory,
}

/// A block's terminator and its successors.
type Exit = (Terminator, Vec<u64>);

fn extent_at(executable: &Executable, address: u64) -> Range<u64> {
    executable.function_at(address).unwrap_or(address..address.saturating_add(UNNAMED_BYTES))
}

fn decoder(executable: &Executable, address: u64) -> Decoder<'_> {
    let bytes = if executable.is_code(address) { executable.bytes(address) } else { &[] };
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

impl Explorer<'_> {
    fn block(&mut self, start: u64) -> Block {
        let mut state = self.states[&start].clone();
        let is_inside = self.function.contains(&start);
        self.extent = if is_inside { self.function.clone() } else { extent_at(self.executable, start) };
        let (mut addresses_taken, mut clobbered) = (Vec::new(), RegisterSet::default());
        let mut decoder = decoder(self.executable, start);
        let (last, (terminator, next)) = loop {
            let instruction = decoder.decode();
            if instruction.flow_control() != FlowControl::Next {
                let may_leave =
                    matches!(instruction.flow_control(), FlowControl::Return | FlowControl::IndirectBranch);
                if may_leave && state.can_return() {
                    clobbered = state.clobbered();
                }
                break (instruction.ip(), self.exit(&instruction, state));
            }
            addresses_taken.extend(self.address_taken(&instruction));
            state.step(&instruction, self.executable, &mut self.info);
            if instruction.next_ip() >= self.extent.end {
                let next = self.jump(&instruction, instruction.next_ip(), state);
                break (instruction.ip(), (Terminator::Branch, vec![next]));
            }
        };
        if !next.is_empty() {
            clobbered = RegisterSet::default();
        }
        Block { terminator, last, next, addresses_taken, clobbered }
    }

    /// The constant pointer that an instruction makes or loads.
    fn address_taken(&self, instruction: &Instruction) -> Option<Target> {
        if !instruction.is_ip_rel_memory_operand() {
            let mut immediates =
                (0..instruction.op_count()).filter_map(|index| instruction.try_immediate(index).ok());
            return immediates.find_map(|number| self.executable.as_address(number));
        }
        let address = instruction.ip_rel_memory_address();
        if instruction.mnemonic() == Mnemonic::Lea {
            Some(Target::Address(address))
        } else {
            self.executable.pointer(address)
        }
    }

    /// Follows an instruction that transfers control.
    fn exit(&mut self, instruction: &Instruction, state: State) -> Exit {
        match (instruction.flow_control(), instruction.mnemonic()) {
            // Any other `ret` is a jump in disguise, as in a retpoline or a context switch.
            _ if instruction.code() == Code::Retnq && state.can_return() => (Terminator::Return, Vec::new()),
            (_, Mnemonic::Ud2 | Mnemonic::Int3) => (Terminator::Trap, Vec::new()),
            (_, Mnemonic::Syscall) => self.system_call(instruction, state),
            (_, Mnemonic::Call) => self.call(instruction, state),
            (FlowControl::UnconditionalBranch, _) if instruction.op0_kind() == OpKind::NearBranch64 => {
                (Terminator::Branch, vec![self.jump(instruction, instruction.near_branch_target(), state)])
            }
            (FlowControl::ConditionalBranch, _) => self.conditional_branch(instruction, state),
            (FlowControl::IndirectBranch, _) => self.indirect_branch(instruction, &state),
            _ => (Terminator::Unreadable(instruction.ip()), Vec::new()),
        }
    }

    fn system_call(&mut self, instruction: &Instruction, state: State) -> Exit {
        let number = state.get(Register::RAX).number();
        let next = self.jump(instruction, instruction.next_ip(), state.after_call(conventional_clobbers()));
        (Terminator::SystemCall { address: instruction.ip(), number }, vec![next])
    }

    fn call(&mut self, instruction: &Instruction, state: State) -> Exit {
        let (address, after) = (instruction.ip(), instruction.next_ip());
        let destination = state.operand(instruction, 0, self.executable);
        let call = CallSite {
            address,
            return_address: Some(after),
            callee: self.callee(&destination),
            origin: destination.origin(),
            arguments: state.arguments(),
            landing_pad: self.executable.landing_pad_for(address),
        };
        if let Some(pad) = call.landing_pad {
            self.reach(pad, state.clone().after_call(conventional_clobbers()));
        }
        let mut next = Vec::new();
        if after < self.extent.end
            && let Some(clobbered) = (self.after_call)(&call)
        {
            next.push(self.reach(after, state.after_call(clobbered)));
        }
        (Terminator::Call(call), next)
    }

    fn conditional_branch(&mut self, instruction: &Instruction, mut state: State) -> Exit {
        // `loop` counts down as it jumps.
        state.step(instruction, self.executable, &mut self.info);
        let (if_taken, if_not) = state.split(instruction.condition_code());
        let taken = self.jump(instruction, instruction.near_branch_target(), if_taken);
        let not_taken = self.jump(instruction, instruction.next_ip(), if_not);
        (Terminator::Branch, vec![taken, not_taken])
    }

    fn indirect_branch(&mut self, instruction: &Instruction, state: &State) -> Exit {
        let destination = state.operand(instruction, 0, self.executable);
        if let Some(cases) = self.cases(&destination) {
            let next = cases.into_iter().map(|case| self.jump(instruction, case, state.clone()));
            return (Terminator::Branch, next.collect());
        }
        let call = self.tail_call(instruction, &destination, state);
        // An unresolved jump on the function's own stack may be a `switch`. On another, it is a `longjmp`.
        let may_be_switch = call.targets().is_empty() && state.get(Register::RSP).is_in_frame();
        if state.can_return() || may_be_switch {
            (Terminator::Call(call), Vec::new())
        } else {
            (Terminator::Unreadable(instruction.ip()), Vec::new())
        }
    }

    /// Where an indirect jump can lead, if it is a `switch` whose table can be read.
    fn cases(&mut self, destination: &Value) -> Option<BTreeSet<u64>> {
        if let Value::Case(table) = *destination {
            let new = || JumpTables::new(self.executable, self.extent.clone());
            return self.jump_tables.entry(self.extent.start).or_insert_with(new).cases(table);
        }
        // In an executable with fixed addresses, a table holds the cases' own.
        let Callee::OneOf(targets) = destination.as_callee(self.executable) else { return None };
        let cases: BTreeSet<_> = targets.into_iter().map(Target::address).collect::<Option<_>>()?;
        let is_in_body = |case: &u64| self.extent.start < *case && *case < self.extent.end;
        cases.iter().any(is_in_body).then_some(cases)
    }

    /// The block that a jump leads to. One that leaves the function is a tail call if the frame is gone.
    /// Otherwise the code there is not entered as a function, and is read as part of this one.
    fn jump(&mut self, from: &Instruction, to: u64, state: State) -> u64 {
        if self.function.contains(&to) || !state.can_return() {
            return self.reach(to, state);
        }
        let block = Block {
            terminator: Terminator::Call(self.tail_call(from, &Value::at(to), &state)),
            last: from.ip(),
            next: Vec::new(),
            addresses_taken: Vec::new(),
            clobbered: state.clobbered(),
        };
        let after_last = self.blocks.last_key_value().map_or(0, |(last, _)| last + 1);
        let key = after_last.max(FIRST_TAIL_CALL);
        self.blocks.insert(key, block);
        key
    }

    /// Joins one more path's state into that of a block, which is read again if that changes it.
    fn reach(&mut self, address: u64, state: State) -> u64 {
        match self.states.entry(address) {
            Entry::Occupied(mut before) => {
                if !before.get_mut().join(&state) {
                    return address;
                }
            }
            Entry::Vacant(unreached) => {
                unreached.insert(state);
            }
        }
        self.worklist.insert(address);
        address
    }

    fn tail_call(&self, from: &Instruction, to: &Value, state: &State) -> CallSite {
        let is_computed = from.op0_kind() == OpKind::Register && state.is_computed(from.op0_register());
        CallSite {
            address: from.ip(),
            return_address: None,
            callee: self.callee(to),
            origin: if is_computed || !state.can_return() { Origin::Irregular } else { to.origin() },
            arguments: state.arguments(),
            landing_pad: None,
        }
    }

    fn callee(&self, destination: &Value) -> Callee {
        let mut callee = destination.as_callee(self.executable);
        if let Callee::OneOf(targets) = &mut callee {
            for target in targets {
                *target = self.behind_stub(*target).unwrap_or(*target);
            }
        }
        callee
    }

    /// Where a stub in the procedure linkage table (PLT) leads: it has no symbol, and jumps through the
    /// global offset table (GOT). See "Procedure Linkage Table" in
    /// <https://gitlab.com/x86-psABIs/x86-64-ABI>.
    fn behind_stub(&self, target: Target) -> Option<Target> {
        let address = target.address()?;
        if self.executable.function_at(address).is_some() {
            return None;
        }
        let mut instructions = decoder(self.executable, address).into_iter();
        let first = instructions.find(|instruction| instruction.mnemonic() != Mnemonic::Endbr64)?;
        if first.mnemonic() != Mnemonic::Jmp || !first.is_ip_rel_memory_operand() {
            return None;
        }
        self.executable.pointer(first.ip_rel_memory_address())
    }
}
