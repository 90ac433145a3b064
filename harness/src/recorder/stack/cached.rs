//! An x86-64 stack walk that reads each address's unwind rule once. The system's unwinder parses
//! the tables anew for every frame, which is most of the cost of tracing.

use super::frame_rule::{self, Rule};
use super::Frames;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const INDEX_BITS: u32 = 16;
/// No frame is this large. A step past it means a switched stack or a stale rule.
const LARGEST_FRAME: usize = 1 << 24;

#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const EMPTY: AtomicU64 = AtomicU64::new(0);

/// The address's low bits choose the word. It holds the high bits, then the packed rule.
static RULES: [AtomicU64; 1 << INDEX_BITS] = [EMPTY; 1 << INDEX_BITS];

/// False if some frame needs the system's unwinder.
#[inline(never)]
pub(super) fn walk(frames: &mut Frames) -> bool {
    let (mut address, mut rsp, mut rbp): (usize, usize, usize);
    // SAFETY: copies three registers and touches nothing else.
    unsafe {
        std::arch::asm!("mov rdx, rbp", "mov rcx, rsp", "lea rax, [rip]", out("rax") address, out("rcx") rsp, out("rdx") rbp, options(nomem, nostack));
    }
    loop {
        let (from_rbp, offset, rbp_below) = match rule_at(address - 1) {
            Rule::Step { from_rbp, offset, rbp_below } => (from_rbp, offset, rbp_below),
            Rule::Outermost => return true,
            Rule::Unusual => return false,
        };
        let frame_top = if from_rbp { rbp } else { rsp }.wrapping_add(offset as usize);
        if !(8..LARGEST_FRAME).contains(&frame_top.wrapping_sub(rsp)) {
            return false;
        }
        // SAFETY: the unwind table places these words in a live frame of this thread.
        let word_below = |words: usize| unsafe { (frame_top as *const usize).sub(words).read_unaligned() };
        address = word_below(1);
        if rbp_below != 0 {
            rbp = word_below(rbp_below.into());
        }
        rsp = frame_top;
        if address == 0 || !frames.push(address) {
            return true;
        }
    }
}

#[inline(always)]
fn rule_at(address: usize) -> Rule {
    let (cell, tag) = (&RULES[address % RULES.len()], (address >> INDEX_BITS) as u64);
    let word = cell.load(Relaxed);
    if word >> 32 == tag {
        return Rule::unpack(word as u32);
    }
    let rule = frame_rule::find(address);
    cell.store(tag << 32 | u64::from(rule.pack()), Relaxed);
    rule
}
