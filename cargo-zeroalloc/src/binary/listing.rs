//! An executable in memory, for tests of hand-written machine code.

use super::executable::Segment;
use super::{Executable, Target};
use std::collections::HashMap;

/// The function under test.
pub const ENTRY: u64 = 0x1000;
/// Two other functions, which only return.
pub const FIRST: u64 = 0x1100;
pub const SECOND: u64 = 0x1110;
/// A PLT stub for `malloc`.
const STUB: u64 = 0x1120;
const MALLOC_SLOT: u64 = 0x2000;
/// A constant table that holds `FIRST`, `SECOND`, and then a word that only the loader knows.
const FUNCTIONS: u64 = 0x2008;
/// Constant room for a jump table.
pub const CASES: u64 = 0x2100;
/// A writable word that starts as `FIRST`.
const VARIABLE: u64 = 0x3000;

pub const MALLOC: Target = Target::Import(0);

/// An executable whose function at `ENTRY` is this listing. Each line is bytes in hexadecimal, then a
/// semicolon and the same in Intel's syntax, with the constants above for symbols.
pub fn executable(listing: &str) -> Executable {
    let hex = listing.lines().flat_map(|line| line.split(';').next().unwrap().split_whitespace());
    let code: Vec<u8> = hex.map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
    let segment =
        |start, is_code| Segment { addresses: start..start + 0x200, bytes: vec![0; 0x200], is_code };
    let mut executable = Executable {
        segments: vec![segment(ENTRY, true), segment(MALLOC_SLOT, false), segment(VARIABLE, false)],
        constant: vec![ENTRY..MALLOC_SLOT, MALLOC_SLOT..VARIABLE],
        relocated: HashMap::from([
            (MALLOC_SLOT, Some(MALLOC)),
            (FUNCTIONS, Some(Target::Address(FIRST))),
            (FUNCTIONS + 8, Some(Target::Address(SECOND))),
            (FUNCTIONS + 16, None),
            (VARIABLE, Some(Target::Address(FIRST))),
        ]),
        imports: vec!["malloc".to_owned()],
        functions: vec![ENTRY..ENTRY + code.len() as u64, FIRST..FIRST + 1, SECOND..SECOND + 1],
        ..Executable::default()
    };
    write(&mut executable, ENTRY, &code);
    write(&mut executable, FIRST, &[0xc3]);
    write(&mut executable, SECOND, &[0xc3]);
    // endbr64; jmp [rip + MALLOC_SLOT]
    write(&mut executable, STUB, &[0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0x25, 0xd6, 0x0e, 0x00, 0x00]);
    executable
}

pub fn write(executable: &mut Executable, address: u64, bytes: &[u8]) {
    let segment =
        executable.segments.iter_mut().find(|segment| segment.addresses.contains(&address)).unwrap();
    let offset = (address - segment.addresses.start) as usize;
    segment.bytes[offset..offset + bytes.len()].copy_from_slice(bytes);
}
