//! Recognises a function that only hands values to `black_box`, and does no work of its own.
//!
//! `black_box` compiles to a store into the stack frame, and a `lea` of that slot. Code that uses the
//! value afterwards has to load it again, so any such load is work.

use iced_x86::Register::{self, R8, R9, RBP, RCX, RDI, RDX, RIP, RSI, RSP};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

const MOVES: [Mnemonic; 11] = {
    use Mnemonic::*;
    [Mov, Movzx, Movss, Movsd, Movaps, Movups, Vmovss, Vmovsd, Vmovaps, Vmovups, Movq]
};
/// The instructions that clear a register when both operands are that register.
const CLEARS: [Mnemonic; 3] = [Mnemonic::Xor, Mnemonic::Xorps, Mnemonic::Vxorps];

/// All that such a function does, beyond copying its arguments into its frame.
#[derive(Debug, Default, PartialEq)]
pub struct Plumbing {
    /// How many stores into the frame there are, of any value.
    pub stores: usize,
    /// How many instructions make a constant.
    pub constants: usize,
    pub calls: Vec<DirectCall>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DirectCall {
    To(u64),
    /// A call through the slot of the global offset table at this address.
    Through(u64),
}

/// What the code at `address` does, if it is straight-line code that does nothing but plumbing and calls.
pub fn plumbing(code: &[u8], address: u64) -> Option<Plumbing> {
    let mut found = Plumbing::default();
    // The registers that still hold the function's own arguments, which may point to larger ones.
    let mut incoming = vec![RDI, RSI, RDX, RCX, R8, R9];
    let mut frame = vec![RSP];
    for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        let (destination, source) = (instruction.op0_register(), instruction.op1_register());
        let base = instruction.memory_base();
        let is_in = |registers: &[Register]| {
            registers.contains(&base)
                && instruction.memory_index() == Register::None
                && instruction.segment_prefix() == Register::None
        };
        match instruction.mnemonic() {
            Mnemonic::Ret => return Some(found),
            Mnemonic::Endbr64 | Mnemonic::Nop | Mnemonic::Vzeroupper => {}
            Mnemonic::Push | Mnemonic::Pop if instruction.op0_kind() == OpKind::Register => {}
            Mnemonic::Add | Mnemonic::Sub if destination == RSP => {}
            Mnemonic::Mov if (destination, source) == (RBP, RSP) => frame.push(RBP),
            Mnemonic::Lea if is_in(&frame) => {}
            Mnemonic::Lea if base == RIP => found.constants += 1,
            Mnemonic::Call => found.calls.push(direct_call(&instruction)?),
            mnemonic if CLEARS.contains(&mnemonic) && destination == source => found.constants += 1,
            mnemonic if MOVES.contains(&mnemonic) => {
                let reads_argument = instruction.op1_kind() != OpKind::Memory || is_in(&incoming);
                let is_store = instruction.op0_kind() == OpKind::Memory;
                if !reads_argument || is_store && !is_in(&frame) {
                    return None;
                }
                found.stores += usize::from(is_store);
                found.constants += usize::from(instruction.try_immediate(1).is_ok());
            }
            _ => return None,
        }
        if instruction.mnemonic() != Mnemonic::Push {
            incoming.retain(|&register| register != destination.full_register());
        }
    }
    None
}

fn direct_call(call: &Instruction) -> Option<DirectCall> {
    if call.op0_kind() == OpKind::NearBranch64 {
        return Some(DirectCall::To(call.near_branch_target()));
    }
    call.is_ip_rel_memory_operand().then(|| DirectCall::Through(call.ip_rel_memory_address()))
}
