//! Finds the calls and jumps in aarch64 code. That restores the frames of tail calls, and is too little for a proof.
//!
//! The encodings are in Arm's [A64 reference](https://developer.arm.com/documentation/ddi0602/latest).

use crate::binary::{Arguments, CallSite, Callee, Executable, Origin, Target};

const INSTRUCTION_BYTES: u64 = 4;
/// The top six bits of `B` and of `BL`. The others are a signed number of instructions.
const JUMP: u32 = 0b00_0101;
const CALL: u32 = 0b10_0101;
/// `BLR`, and the bits that name its register.
const CALL_OF_REGISTER: u32 = 0xD63F_0000;
const REGISTER: u32 = 0x3E0;

/// Each call in the function that starts here, and each direct jump out of it.
pub fn calls_in(executable: &Executable, function: u64) -> Vec<CallSite> {
    let Some(extent) = executable.function_at(function) else { return Vec::new() };
    let words = executable.bytes(extent.start).as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    let call = |(address, word): (u64, u32)| {
        let target = address.wrapping_add_signed(i64::from((word << 6).cast_signed() >> 4));
        // A stub for another file's function has no symbol.
        let direct = || {
            Callee::OneOf(vec![
                executable.function_at(target).map_or(Target::Import(0), |_| Target::Address(target)),
            ])
        };
        let next = Some(address + INSTRUCTION_BYTES);
        let (callee, return_address) = match word >> 26 {
            CALL => (direct(), next),
            JUMP if !extent.contains(&target) => (direct(), None),
            _ if word & !REGISTER == CALL_OF_REGISTER => (Callee::Unknown, next),
            _ => return None,
        };
        let (origin, arguments) = (Origin::Unknown, Arguments::default());
        Some(CallSite { address, return_address, callee, origin, arguments, landing_pad: None })
    };
    extent.clone().step_by(INSTRUCTION_BYTES as usize).zip(words).filter_map(call).collect()
}

#[test]
fn calls_and_jumps_out_of_the_function_are_found() {
    use crate::binary::listing::{self, ENTRY, FIRST, SECOND};
    let executable = listing::executable(
        "40 00 00 94 ; bl FIRST
         ff ff ff 17 ; b ENTRY
         00 01 3f d6 ; blr x8
         45 00 00 94 ; bl STUB
         40 00 00 14 ; b SECOND",
    );
    let calls = calls_in(&executable, ENTRY);
    let found =
        Vec::from_iter(calls.iter().map(|call| (call.return_address, call.targets().first().copied())));
    let expected = [
        (Some(ENTRY + 4), Some(Target::Address(FIRST))),
        (Some(ENTRY + 12), None),
        (Some(ENTRY + 16), Some(Target::Import(0))),
        (None, Some(Target::Address(SECOND))),
    ];
    assert_eq!(found, expected);
}
