//! Control flow in x86-64 code.

mod state;
mod value;

use crate::binary::{Arguments, Binary, Block, Body, Call, Callee, End, Target};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register,
};
use state::State;
use std::cell::OnceCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use value::Value;

/// Blocks that stand for tail calls are numbered from here.
const TAIL_CALL: u64 = 1 << 63;
/// How far code without a symbol is followed before the rest counts as another function.
const UNNAMED_BYTES: u64 = 4096;

/// Follows every path from `entry` within its function. `returns` says whether a call can come back.
pub fn explore(
    binary: &Binary,
    entry: u64,
    arguments: &Arguments,
    returns: &mut dyn FnMut(&Call) -> bool,
) -> Body {
    let mut explorer = Explorer {
        binary,
        extent: binary.function_at(entry).unwrap_or(entry..entry.saturating_add(UNNAMED_BYTES)),
        returns,
        states: BTreeMap::from([(entry, State::at_entry(arguments))]),
        pending: BTreeSet::from([entry]),
        body: Body::new(),
        effects: InstructionInfoFactory::new(),
        instructions: OnceCell::new(),
    };
    while let Some(start) = explorer.pending.pop_first() {
        let block = explorer.block(start);
        explorer.body.insert(start, block);
    }
    explorer.body
}

struct Explorer<'a> {
    binary: &'a Binary,
    extent: Range<u64>,
    returns: &'a mut dyn FnMut(&Call) -> bool,
    states: BTreeMap<u64, State>,
    pending: BTreeSet<u64>,
    body: Body,
    effects: InstructionInfoFactory,
    /// The whole function in address order, once a jump table needs it.
    instructions: OnceCell<Vec<Instruction>>,
}

fn decoder(binary: &Binary, address: u64) -> Decoder<'_> {
    let bytes = if binary.is_code(address) { binary.bytes(address) } else { &[] };
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

impl Explorer<'_> {
    fn block(&mut self, start: u64) -> Block {
        let (mut state, mut taken) = (self.states[&start].clone(), Vec::new());
        let mut decoder = decoder(self.binary, start);
        let (end, next) = loop {
            let instruction = decoder.decode();
            if instruction.flow_control() != FlowControl::Next {
                break self.transfer(&instruction, state);
            }
            taken.extend(self.pointer_taken(&instruction));
            state.step(&instruction, self.binary, &mut self.effects);
            if instruction.next_ip() >= self.extent.end {
                break (End::Branch, vec![self.jump(&instruction, instruction.next_ip(), state)]);
            }
        };
        Block { end, next, taken }
    }

    fn pointer_taken(&self, instruction: &Instruction) -> Option<Target> {
        if !instruction.is_ip_rel_memory_operand() {
            let mut numbers =
                (0..instruction.op_count()).filter_map(|index| instruction.try_immediate(index).ok());
            return numbers.find_map(|number| self.binary.as_address(number));
        }
        let address = instruction.ip_rel_memory_address();
        if instruction.mnemonic() == Mnemonic::Lea {
            Some(Target::Address(address))
        } else {
            self.binary.pointer(address)
        }
    }

    fn transfer(&mut self, instruction: &Instruction, mut state: State) -> (End, Vec<u64>) {
        let (address, after) = (instruction.ip(), instruction.next_ip());
        let destination = |state: &State| state.operand(instruction, 0, self.binary);
        match (instruction.flow_control(), instruction.mnemonic()) {
            (_, Mnemonic::Ret) => (End::Return, Vec::new()),
            (_, Mnemonic::Ud2 | Mnemonic::Int3) => (End::Trap, Vec::new()),
            (_, Mnemonic::Syscall) => {
                let number =
                    if let Value::Number(number) = state.get(Register::RAX) { Some(number) } else { None };
                (End::SystemCall { address, number }, vec![self.jump(instruction, after, state.after_call())])
            }
            (_, Mnemonic::Call) => {
                let callee = self.callee(&destination(&state));
                let catch = self.binary.catch_for(address);
                let call = Call {
                    address,
                    return_address: Some(after),
                    callee,
                    arguments: state.arguments(),
                    catch,
                };
                let state = state.after_call();
                if let Some(pad) = catch {
                    self.reach(pad, state.clone());
                }
                let comes_back = after < self.extent.end && (self.returns)(&call);
                (End::Call(call), Vec::from_iter(comes_back.then(|| self.reach(after, state))))
            }
            (FlowControl::UnconditionalBranch, _) if instruction.op0_kind() == OpKind::NearBranch64 => {
                (End::Branch, vec![self.jump(instruction, instruction.near_branch_target(), state)])
            }
            (FlowControl::ConditionalBranch, _) => {
                // `loop` counts down as it jumps.
                state.step(instruction, self.binary, &mut self.effects);
                let sides = [(instruction.near_branch_target(), true), (after, false)];
                let side = |(to, is_taken)| {
                    self.jump(
                        instruction,
                        to,
                        state.clone().after_branch(instruction.condition_code(), is_taken),
                    )
                };
                (End::Branch, sides.map(side).to_vec())
            }
            (FlowControl::IndirectBranch, _) => {
                let destination = destination(&state);
                match self.cases(&destination) {
                    Some(cases) => (
                        End::Branch,
                        cases.into_iter().map(|case| self.jump(instruction, case, state.clone())).collect(),
                    ),
                    None => (self.tail_call(instruction, &destination, &state), Vec::new()),
                }
            }
            _ => (End::Unreadable(address), Vec::new()),
        }
    }

    /// The block that a jump leads to. One that leaves the function is a tail call.
    fn jump(&mut self, from: &Instruction, to: u64, state: State) -> u64 {
        if self.extent.contains(&to) {
            return self.reach(to, state);
        }
        let end = self.tail_call(from, &Value::at(to), &state);
        let key = self.body.last_key_value().map_or(TAIL_CALL, |(last, _)| TAIL_CALL.max(last + 1));
        self.body.insert(key, Block { end, next: Vec::new(), taken: Vec::new() });
        key
    }

    fn reach(&mut self, address: u64, state: State) -> u64 {
        let is_news = match self.states.entry(address) {
            Entry::Occupied(mut known) => known.get_mut().merge(&state),
            Entry::Vacant(unknown) => {
                unknown.insert(state);
                true
            }
        };
        if is_news {
            self.pending.insert(address);
        }
        address
    }

    fn tail_call(&self, from: &Instruction, to: &Value, state: &State) -> End {
        let callee = self.callee(to);
        End::Call(Call {
            address: from.ip(),
            return_address: None,
            callee,
            arguments: state.arguments(),
            catch: None,
        })
    }

    fn callee(&self, destination: &Value) -> Callee {
        match destination.as_callee(self.binary) {
            Callee::OneOf(targets) => Callee::OneOf(
                targets.into_iter().map(|target| self.behind_stub(target).unwrap_or(target)).collect(),
            ),
            other => other,
        }
    }

    /// Where an entry of the procedure linkage table leads.
    fn behind_stub(&self, target: Target) -> Option<Target> {
        let Target::Address(address) = target else { return None };
        self.binary.function_at(address).is_none().then_some(())?;
        let jump = decoder(self.binary, address)
            .into_iter()
            .find(|instruction| instruction.mnemonic() != Mnemonic::Endbr64)?;
        let is_stub = jump.mnemonic() == Mnemonic::Jmp && jump.is_ip_rel_memory_operand();
        self.binary.pointer(jump.ip_rel_memory_address()).filter(|_| is_stub)
    }

    /// Every case of a jump table. An enum's has no bounds check, so the table is read until the
    /// next one starts or an entry leads nowhere in the function: too many cases do no harm.
    fn cases(&self, destination: &Value) -> Option<BTreeSet<u64>> {
        let &Value::Case(table) = destination else { return None };
        self.binary.is_constant(table).then_some(())?;
        let instructions = self.instructions.get_or_init(|| {
            let all = decoder(self.binary, self.extent.start).into_iter();
            all.take_while(|instruction| instruction.ip() < self.extent.end).collect()
        });
        let tables = instructions.iter().filter(|instruction| instruction.is_ip_rel_memory_operand());
        let next_table = tables.map(Instruction::ip_rel_memory_address).filter(|&other| other > table).min();
        let entries = self
            .binary
            .bytes(table)
            .as_chunks()
            .0
            .iter()
            .zip((table..next_table.unwrap_or(u64::MAX)).step_by(4));
        let is_case = |to: &u64| {
            *to == self.extent.end
                || instructions.binary_search_by_key(to, Instruction::ip).is_ok()
                || self.binary.is_cold_part(*to)
        };
        let cases = entries
            .map(|(offset, _)| table.wrapping_add_signed(i32::from_le_bytes(*offset).into()))
            .take_while(is_case);
        // A case that cannot happen may point just past the function.
        let cases: BTreeSet<_> = cases.filter(|&to| to != self.extent.end).collect();
        (!cases.is_empty()).then_some(cases)
    }
}
