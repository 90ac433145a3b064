//! An x86-64 stack walk that reads each address's unwind rule once. The system's unwinder parses
//! the tables anew for every frame, which is most of the cost of tracing.

use super::eh_frame::{self, Rule};
use super::Frames;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const INDEX_BITS: u32 = 16;
/// A bound on a frame's size. A step past it means a switched stack or a stale rule.
const LARGEST_FRAME: usize = 1 << 24;

#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const EMPTY: AtomicU64 = AtomicU64::new(0);

/// A direct-mapped cache of rules. An address's low bits choose the word, which holds the address's
/// high bits as a tag, and then the packed rule.
static RULES: [AtomicU64; 1 << INDEX_BITS] = [EMPTY; 1 << INDEX_BITS];

/// What a walk needs to know of a frame.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    /// The address after the instruction that the frame is at.
    pub address: usize,
    pub rsp: usize,
    pub rbp: usize,
}

/// Walks the current stack, and returns false if some frame needs the system's unwinder.
#[inline(never)]
pub(super) fn walk(frames: &mut Frames) -> bool {
    let (address, rsp, rbp): (usize, usize, usize);
    // SAFETY: copies three registers and touches nothing else.
    unsafe {
        std::arch::asm!(
            "mov rdx, rbp",
            "mov rcx, rsp",
            "lea rax, [rip]",
            out("rax") address,
            out("rcx") rsp,
            out("rdx") rbp,
            options(nomem, nostack),
        );
    }
    walk_from(frames, Registers { address, rsp, rbp })
}

/// The same from a live frame of this thread, whose own address is not added.
#[inline(always)]
pub(super) fn walk_from(frames: &mut Frames, Registers { mut address, mut rsp, mut rbp }: Registers) -> bool {
    loop {
        // A return address follows its call, which may be the last instruction of the function.
        let (cfa_from_rbp, cfa_offset, rbp_slot) = match rule_at(address - 1) {
            Rule::Step { cfa_from_rbp, cfa_offset, rbp_slot } => (cfa_from_rbp, cfa_offset, rbp_slot),
            Rule::Outermost => return true,
            Rule::Unusual => return false,
        };
        let base = if cfa_from_rbp { rbp } else { rsp };
        let cfa = base.wrapping_add(cfa_offset as usize);
        if !(8..LARGEST_FRAME).contains(&cfa.wrapping_sub(rsp)) {
            return false;
        }
        // SAFETY: the unwind table places these words in a live frame of this thread.
        let word_below_cfa = |words: usize| unsafe { (cfa as *const usize).sub(words).read_unaligned() };
        address = word_below_cfa(1);
        if rbp_slot != 0 {
            rbp = word_below_cfa(rbp_slot.into());
        }
        rsp = cfa;
        if address == 0 || !frames.push(address) {
            return true;
        }
    }
}

#[inline(always)]
fn rule_at(address: usize) -> Rule {
    let cell = &RULES[address % RULES.len()];
    let tag = (address >> INDEX_BITS) as u64;
    let word = cell.load(Relaxed);
    if word >> 32 == tag {
        return Rule::unpack(word as u32);
    }
    let rule = eh_frame::find(address);
    cell.store(tag << 32 | u64::from(rule.pack()), Relaxed);
    rule
}
