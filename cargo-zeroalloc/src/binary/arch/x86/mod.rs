//! Recovers a function's control-flow graph from x86-64 code.
//!
//! The targets of indirect calls and jumps come from a forward dataflow analysis, which runs with the
//! decoding until it reaches a fixpoint. `value` is its lattice, `state` what it knows at one
//! instruction, and `transfer` what each instruction does to that.

mod jump_table;
mod plumbing;
mod state;
#[cfg(test)]
mod tests;
mod transfer;
mod value;

pub use plumbing::{DirectCall, plumbing};

use crate::binary::{Arguments, Block, CallSite, Callee, ControlFlowGraph, Executable, Target, Terminator};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register,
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

/// Follows every path from `entry` within its function. `returns` says whether a call can come back.
pub fn explore(
    executable: &Executable,
    entry: u64,
    arguments: &Arguments,
    returns: &mut dyn FnMut(&CallSite) -> bool,
) -> ControlFlowGraph {
    let extent = executable.function_at(entry).unwrap_or(entry..entry.saturating_add(UNNAMED_BYTES));
    let mut explorer = Explorer {
        executable,
        jump_tables: JumpTables::new(executable, extent.clone()),
        extent,
        returns,
        states: BTreeMap::from([(entry, State::at_entry(arguments))]),
        worklist: BTreeSet::from([entry]),
        blocks: ControlFlowGraph::new(),
        info: InstructionInfoFactory::new(),
    };
    while let Some(start) = explorer.worklist.pop_first() {
        let block = explorer.block(start);
        explorer.blocks.insert(start, block);
    }
    explorer.blocks
}

struct Explorer<'a> {
    executable: &'a Executable,
    extent: Range<u64>,
    returns: &'a mut dyn FnMut(&CallSite) -> bool,
    /// What holds at the start of each block, on all the paths to it so far.
    states: BTreeMap<u64, State>,
    /// The blocks whose state has changed since they were last read.
    worklist: BTreeSet<u64>,
    blocks: ControlFlowGraph,
    jump_tables: JumpTables<'a>,
    info: InstructionInfoFactory,
}

/// A block's terminator and its successors.
type Exit = (Terminator, Vec<u64>);

fn decoder(executable: &Executable, address: u64) -> Decoder<'_> {
    let bytes = if executable.is_code(address) { executable.bytes(address) } else { &[] };
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

impl Explorer<'_> {
    fn block(&mut self, start: u64) -> Block {
        let mut state = self.states[&start].clone();
        let mut addresses_taken = Vec::new();
        let mut decoder = decoder(self.executable, start);
        let (terminator, next) = loop {
            let instruction = decoder.decode();
            if instruction.flow_control() != FlowControl::Next {
                break self.exit(&instruction, state);
            }
            addresses_taken.extend(self.address_taken(&instruction));
            state.step(&instruction, self.executable, &mut self.info);
            if instruction.next_ip() >= self.extent.end {
                break (Terminator::Branch, vec![self.jump(&instruction, instruction.next_ip(), state)]);
            }
        };
        Block { terminator, next, addresses_taken }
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
            (_, Mnemonic::Ret) => (Terminator::Return, Vec::new()),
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
        let next = self.jump(instruction, instruction.next_ip(), state.after_call());
        (Terminator::SystemCall { address: instruction.ip(), number }, vec![next])
    }

    fn call(&mut self, instruction: &Instruction, state: State) -> Exit {
        let (address, after) = (instruction.ip(), instruction.next_ip());
        let call = CallSite {
            address,
            return_address: Some(after),
            callee: self.callee(&state.operand(instruction, 0, self.executable)),
            arguments: state.arguments(),
            landing_pad: self.executable.landing_pad_for(address),
        };
        let state = state.after_call();
        if let Some(pad) = call.landing_pad {
            self.reach(pad, state.clone());
        }
        let mut next = Vec::new();
        if after < self.extent.end && (self.returns)(&call) {
            next.push(self.reach(after, state));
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
        if let Value::Case(table) = destination
            && let Some(cases) = self.jump_tables.cases(table)
        {
            let next = cases.into_iter().map(|case| self.jump(instruction, case, state.clone()));
            return (Terminator::Branch, next.collect());
        }
        (self.tail_call(instruction, &destination, state), Vec::new())
    }

    /// The block that a jump leads to. One that leaves the function is a tail call.
    fn jump(&mut self, from: &Instruction, to: u64, state: State) -> u64 {
        if self.extent.contains(&to) {
            return self.reach(to, state);
        }
        let terminator = self.tail_call(from, &Value::at(to), &state);
        let after_last = self.blocks.last_key_value().map_or(0, |(last, _)| last + 1);
        let key = after_last.max(FIRST_TAIL_CALL);
        self.blocks.insert(key, Block { terminator, next: Vec::new(), addresses_taken: Vec::new() });
        key
    }

    /// Joins one more path's state into that of a block, which is read again if that changes it.
    fn reach(&mut self, address: u64, state: State) -> u64 {
        match self.states.entry(address) {
            Entry::Occupied(mut before) => {
                let joined = before.get().join(&state);
                if joined == *before.get() {
                    return address;
                }
                before.insert(joined);
            }
            Entry::Vacant(unreached) => {
                unreached.insert(state);
            }
        }
        self.worklist.insert(address);
        address
    }

    fn tail_call(&self, from: &Instruction, to: &Value, state: &State) -> Terminator {
        Terminator::Call(CallSite {
            address: from.ip(),
            return_address: None,
            callee: self.callee(to),
            arguments: state.arguments(),
            landing_pad: None,
        })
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
    /// global offset table (GOT). See "Procedure Linkage Table" in <https://gitlab.com/x86-psABIs/x86-64-ABI>.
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
