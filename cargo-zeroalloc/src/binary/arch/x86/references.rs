//! Finds the addresses that position-independent code refers to.

use super::decoder;
use super::state::{ARGUMENT_REGISTERS, is_preserved};
use crate::binary::{Block, ControlFlowGraph, Executable, Reference, Referent, Target, Terminator};
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use std::collections::BTreeSet;

/// Every address that an operand of any function names.
pub fn addresses_in_code(executable: &Executable) -> impl Iterator<Item = u64> {
    let instructions = executable.functions.iter().flat_map(|function| {
        decoder(executable, function.start).into_iter().take_while(|it| it.ip() < function.end)
    });
    instructions.filter(Instruction::is_ip_rel_memory_operand).map(|it| it.ip_rel_memory_address())
}

/// The data that one block uses, and the functions to which it makes a pointer.
pub fn references(executable: &Executable, blocks: &ControlFlowGraph, start: u64) -> Vec<Reference> {
    let mut references = Vec::new();
    for instruction in instructions(executable, start, &blocks[&start]) {
        if !instruction.is_ip_rel_memory_operand() {
            continue;
        }
        let (address, mnemonic) = (instruction.ip_rel_memory_address(), instruction.mnemonic());
        let mut add = |to| references.push(Reference { from: instruction.ip(), to });
        let target = match mnemonic {
            Mnemonic::Lea => Some(Target::Address(address)),
            _ if !executable.is_offset_table(address) => {
                add(Referent::Contents(address));
                continue;
            }
            Mnemonic::Call | Mnemonic::Jmp | Mnemonic::Cmp => continue,
            _ => executable.pointer(address),
        };
        match target {
            Some(Target::Address(address)) if !executable.is_code(address) => add(Referent::Data(address)),
            Some(function) if escapes(executable, blocks, start, &instruction) => {
                add(Referent::Function(function));
            }
            Some(_) => {}
            None => add(Referent::Contents(address)),
        }
    }
    references
}

/// A block that stands for a tail call has no instructions of its own.
fn instructions(executable: &Executable, start: u64, block: &Block) -> impl Iterator<Item = Instruction> {
    decoder(executable, start).into_iter().take_while(move |it| !it.is_invalid() && it.ip() <= block.last)
}

/// Whether the function's address that `load` puts into a register is used for more than the calls that are
/// resolved. Compilers keep a function that they call often in a register, and that makes no pointer.
fn escapes(executable: &Executable, blocks: &ControlFlowGraph, start: u64, load: &Instruction) -> bool {
    if !matches!(load.mnemonic(), Mnemonic::Mov | Mnemonic::Lea) || !load.op0_register().is_gpr64() {
        return true;
    }
    let mut info = InstructionInfoFactory::new();
    let mut worklist = vec![(start, load.next_ip(), Holders::from([load.op0_register()]))];
    let mut seen = BTreeSet::new();
    while let Some((start, from, mut holders)) = worklist.pop() {
        let block = &blocks[&start];
        let is_resolved = block.call().is_some_and(|call| !call.targets().is_empty());
        for instruction in instructions(executable, from, block) {
            let is_call =
                matches!(instruction.flow_control(), FlowControl::IndirectCall | FlowControl::IndirectBranch);
            if is_call && is_resolved {
                continue;
            }
            if !follow(&instruction, &mut holders, &mut info) {
                return true;
            }
        }
        // Assembly may leave a result in any register.
        let is_handed_over = |register: &Register| match &block.terminator {
            Terminator::Call(call) if call.is_tail_call() && is_preserved(*register) => true,
            Terminator::Call(_) | Terminator::SystemCall { .. } => ARGUMENT_REGISTERS.contains(register),
            Terminator::Return | Terminator::Unreadable(_) => true,
            Terminator::Branch | Terminator::Trap => false,
        };
        if holders.iter().any(is_handed_over) {
            return true;
        }
        if block.call().is_some() {
            holders.retain(|&register| is_preserved(register));
        }
        for &next in block.next.iter().chain(block.call().and_then(|call| call.landing_pad.as_ref())) {
            if !holders.is_empty() && seen.insert((next, holders.clone())) {
                worklist.push((next, next, holders.clone()));
            }
        }
    }
    false
}

/// The registers that hold an address.
type Holders = BTreeSet<Register>;

/// Follows an address through one instruction. Returns false if it may go anywhere but into a register.
fn follow(instruction: &Instruction, holders: &mut Holders, info: &mut InstructionInfoFactory) -> bool {
    let operands =
        (0..instruction.op_count()).filter(|&index| instruction.op_kind(index) == OpKind::Register);
    let operands = Vec::from_iter(operands.map(|index| instruction.op_register(index).full_register()));
    match (instruction.mnemonic(), &operands[..]) {
        (Mnemonic::Cmp | Mnemonic::Test, _) => return true,
        (Mnemonic::Mov, &[to, from]) if holders.contains(&from) => {
            holders.insert(to);
            return true;
        }
        _ => {}
    }
    let used = info.info(instruction).used_registers();
    if used
        .iter()
        .any(|it| it.access() != OpAccess::Write && holders.contains(&it.register().full_register()))
    {
        return false;
    }
    for used in used.iter().filter(|used| used.access() == OpAccess::Write) {
        holders.remove(&used.register().full_register());
    }
    true
}
