//! Sequences of instructions, and the control flow that must be read from each.

use super::{conventional_clobbers, explore_in_context};
use crate::binary::executable::LandingPad;
use crate::binary::listing::{CASES, ENTRY, FIRST, MALLOC, SECOND, executable, write};
use crate::binary::{
    Argument, Arguments, Block, CallSite, Callee, ControlFlowGraph, EscapeReach, Executable, RegisterSet,
    Target, Terminator, explore,
};
use iced_x86::Register;
use std::collections::BTreeMap;

fn blocks(executable: &Executable) -> ControlFlowGraph {
    blocks_with(executable, EscapeReach::WholeFrame, conventional_clobbers())
}

/// The blocks, where every callee returns and changes the `clobbered` registers.
fn blocks_with(executable: &Executable, reach: EscapeReach, clobbered: RegisterSet) -> ControlFlowGraph {
    explore_in_context(executable, ENTRY, &Arguments::default(), reach, &mut |_| Some(clobbered))
}

/// The calls in address order. Blocks overlap, so where two hold one call, the less certain is kept.
fn calls(blocks: &ControlFlowGraph) -> Vec<CallSite> {
    let mut by_address = BTreeMap::new();
    for call in blocks.values().filter_map(Block::call) {
        if call.callee == Callee::Unknown || !by_address.contains_key(&call.address) {
            by_address.insert(call.address, call.clone());
        }
    }
    by_address.into_values().collect()
}

fn callees(listing: &str) -> Vec<Callee> {
    calls(&blocks(&executable(listing))).into_iter().map(|call| call.callee).collect()
}

fn one_of(addresses: &[u64]) -> Callee {
    Callee::OneOf(addresses.iter().copied().map(Target::Address).collect())
}

fn malloc() -> Callee {
    Callee::OneOf(vec![MALLOC])
}

fn unreadable(listing: &str) -> Vec<u64> {
    let offset = |block: &Block| match block.terminator {
        Terminator::Unreadable(address) => Some(address - ENTRY),
        _ => None,
    };
    blocks(&executable(listing)).values().filter_map(offset).collect()
}

#[test]
fn a_direct_call_has_its_arguments_and_return_address() {
    let listing = "
        bf 07 00 00 00       ; mov edi, 7
        48 8d 35 04 01 00 00 ; lea rsi, [rip + SECOND]
        48 89 e2             ; mov rdx, rsp
        e8 ec 00 00 00       ; call FIRST
        c3                   ; ret
    ";
    let [call] = &calls(&blocks(&executable(listing)))[..] else { panic!() };
    assert_eq!((call.address, call.return_address), (ENTRY + 15, Some(ENTRY + 20)));
    assert_eq!(call.callee, one_of(&[FIRST]));
    let second = Argument::Pointer(Target::Address(SECOND));
    assert_eq!(call.arguments[..4], [Argument::Number(7), second, Argument::Frame, Argument::Unknown]);
}

#[test]
fn nothing_follows_a_call_that_cannot_return_but_its_landing_pad() {
    let listing = "
        e8 fb 00 00 00 ; call FIRST
        e8 06 01 00 00 ; call SECOND
        e8 11 01 00 00 ; call STUB
        c3             ; ret
    ";
    let mut executable = executable(listing);
    executable.landing_pads.push(LandingPad { calls: ENTRY..ENTRY + 5, address: ENTRY + 10 });
    let calls = calls(&explore(&executable, ENTRY, &Arguments::default(), &mut |_| false));
    let found: Vec<_> = calls.into_iter().map(|call| (call.callee, call.landing_pad)).collect();
    assert_eq!(found, [(one_of(&[FIRST]), Some(ENTRY + 10)), (malloc(), None)]);
}

#[test]
fn an_import_is_found_behind_its_stub_and_its_slot() {
    let listing = "
        e8 1b 01 00 00    ; call STUB
        ff 15 f5 0f 00 00 ; call [rip + MALLOC_SLOT]
        e9 10 01 00 00    ; jmp STUB
    ";
    assert_eq!(callees(listing), [malloc(), malloc(), malloc()]);
}

#[test]
fn only_a_callee_saved_register_survives_a_call() {
    let listing = "
        48 8b 1d f9 0f 00 00 ; mov rbx, [rip + MALLOC_SLOT]
        48 89 d9             ; mov rcx, rbx
        ff d1                ; call rcx
        ff d1                ; call rcx
        ff d3                ; call rbx
        b3 00                ; mov bl, 0
        ff d3                ; call rbx
    ";
    assert_eq!(callees(listing), [malloc(), Callee::Unknown, malloc(), Callee::Unknown]);
}

#[test]
fn a_pointer_in_writable_memory_or_from_the_caller_is_unknown() {
    let listing = "
        48 89 fb          ; mov rbx, rdi
        ff 15 f7 1f 00 00 ; call [rip + VARIABLE]
        ff 53 18          ; call [rbx + 24]
        ff 15 06 10 00 00 ; call [rip + FUNCTIONS + 16]
    ";
    assert_eq!(callees(listing), vec![Callee::Unknown; 3]);
}

#[test]
fn a_constant_argument_resolves_a_call_through_its_vtable() {
    let listing = "
        ff 66 08 ; jmp [rsi + 8]
    ";
    let mut arguments = Arguments::default();
    arguments[1] = Argument::Pointer(Target::Address(0x2008));
    let blocks = explore(&executable(listing), ENTRY, &arguments, &mut |_| true);
    assert_eq!(calls(&blocks)[0].callee, one_of(&[SECOND]));
}

#[test]
fn a_conditional_move_joins_its_targets() {
    let listing = "
        48 8d 05 f9 00 00 00 ; lea rax, [rip + FIRST]
        48 8d 0d 02 01 00 00 ; lea rcx, [rip + SECOND]
        85 ff                ; test edi, edi
        48 0f 44 c1          ; cmove rax, rcx
        ff e0                ; jmp rax
    ";
    assert_eq!(callees(listing), [one_of(&[FIRST, SECOND])]);
}

#[test]
fn a_loop_is_read_again_until_its_targets_stop_growing() {
    let listing = "
        48 8d 1d f9 00 00 00 ; lea rbx, [rip + FIRST]
        eb 00                ; jmp again
        ff d3                ; again: call rbx
        48 8d 1d fe 00 00 00 ; lea rbx, [rip + SECOND]
        85 c0                ; test eax, eax
        75 f3                ; jne again
        c3                   ; ret
    ";
    assert_eq!(callees(listing), [one_of(&[FIRST, SECOND])]);
}

#[test]
fn jumps_out_of_the_function_are_tail_calls() {
    let listing = "
        85 ff             ; test edi, edi
        0f 85 f8 00 00 00 ; jne FIRST
        e9 03 01 00 00    ; jmp SECOND
    ";
    let calls = calls(&blocks(&executable(listing)));
    assert!(calls.iter().all(CallSite::is_tail_call));
    let callees: Vec<_> = calls.into_iter().map(|call| call.callee).collect();
    assert_eq!(callees, [one_of(&[FIRST]), one_of(&[SECOND])]);
}

#[test]
fn a_jump_table_is_read_until_an_entry_leads_to_no_instruction() {
    let listing = "
        48 8d 0d f9 10 00 00 ; lea rcx, [rip + CASES]
        48 63 04 b9          ; movsxd rax, dword ptr [rcx + 4 * rdi]
        48 01 c8             ; add rax, rcx
        ff e0                ; jmp rax
        e9 eb 00 00 00       ; jmp FIRST
        e9 f6 00 00 00       ; jmp SECOND
        e9 01 01 00 00       ; jmp STUB
    ";
    let mut executable = executable(listing);
    // The first two jumps with the function's end between them, then the middle of one, then the third.
    for (index, offset) in [16, 31, 21, 22, 26].into_iter().enumerate() {
        let entry = (ENTRY + offset).wrapping_sub(CASES) as i32;
        write(&mut executable, CASES + 4 * index as u64, &entry.to_le_bytes());
    }
    let callees = |executable: &_| Vec::from_iter(calls(&blocks(executable)).into_iter().map(|it| it.callee));
    assert_eq!(callees(&executable), [one_of(&[FIRST]), one_of(&[SECOND])]);

    executable.constant.clear();
    assert_eq!(callees(&executable), [Callee::Unknown]);
}

#[test]
fn a_table_of_functions_ends_where_its_index_is_masked_or_checked() {
    let masked = "
        83 e7 01             ; and edi, 1
        48 8d 05 fe 0f 00 00 ; lea rax, [rip + FUNCTIONS]
        ff 24 f8             ; jmp [rax + 8 * rdi]
    ";
    assert_eq!(callees(masked), [one_of(&[FIRST, SECOND])]);
    let checked = "
        48 8d 05 01 10 00 00 ; lea rax, [rip + FUNCTIONS]
        48 83 ff 02          ; cmp rdi, 2
        73 03                ; jae beyond
        ff 24 f8             ; jmp [rax + 8 * rdi]
        ff 24 f8             ; beyond: jmp [rax + 8 * rdi]
    ";
    assert_eq!(callees(checked), [one_of(&[FIRST, SECOND]), Callee::Unknown]);
}

#[test]
fn a_bound_that_is_too_wide_or_out_of_date_resolves_nothing() {
    let too_wide = "
        48 8d 05 01 10 00 00 ; lea rax, [rip + FUNCTIONS]
        48 83 ff 02          ; cmp rdi, 2
        77 03                ; ja beyond
        ff 24 f8             ; jmp [rax + 8 * rdi]
        0f 0b                ; beyond: ud2
    ";
    assert_eq!(callees(too_wide), [Callee::Unknown]);
    let replaced = "
        48 8d 05 01 10 00 00 ; lea rax, [rip + FUNCTIONS]
        48 83 ff 02          ; cmp rdi, 2
        48 89 f7             ; mov rdi, rsi
        73 03                ; jae beyond
        ff 24 f8             ; jmp [rax + 8 * rdi]
        0f 0b                ; beyond: ud2
    ";
    assert_eq!(callees(replaced), [Callee::Unknown]);
}

#[test]
fn a_spilled_pointer_is_reloaded_until_part_of_it_is_overwritten() {
    let listing = "
        48 83 ec 18          ; sub rsp, 24
        48 8d 05 f5 00 00 00 ; lea rax, [rip + FIRST]
        48 89 44 24 08       ; mov [rsp + 8], rax
        e8 fb 00 00 00       ; call SECOND
        48 8b 44 24 08       ; mov rax, [rsp + 8]
        ff d0                ; call rax
        c6 44 24 0f 01       ; mov byte ptr [rsp + 15], 1
        ff 54 24 08          ; call [rsp + 8]
    ";
    assert_eq!(callees(listing), [one_of(&[SECOND]), one_of(&[FIRST]), Callee::Unknown]);
}

#[test]
fn a_slot_whose_address_escapes_is_unknown() {
    let listing = "
        48 83 ec 18          ; sub rsp, 24
        48 8d 05 f5 00 00 00 ; lea rax, [rip + FIRST]
        48 89 44 24 08       ; mov [rsp + 8], rax
        48 8d 7c 24 08       ; lea rdi, [rsp + 8]
        e8 f6 00 00 00       ; call SECOND
        ff 54 24 08          ; call [rsp + 8]
    ";
    assert_eq!(callees(listing), [one_of(&[SECOND]), Callee::Unknown]);
}

#[test]
fn an_indexed_store_may_overwrite_any_slot() {
    let listing = "
        48 83 ec 18          ; sub rsp, 24
        48 8d 05 f5 00 00 00 ; lea rax, [rip + FIRST]
        48 89 44 24 08       ; mov [rsp + 8], rax
        48 89 34 fc          ; mov [rsp + 8 * rdi], rsi
        ff 54 24 08          ; call [rsp + 8]
    ";
    assert_eq!(callees(listing), [Callee::Unknown]);
}

#[test]
fn a_system_call_has_its_number_if_that_is_constant() {
    let listing = "
        b8 09 00 00 00 ; mov eax, 9
        0f 05          ; syscall
        0f 05          ; syscall
        c3             ; ret
    ";
    let number = |block: &Block| match block.terminator {
        Terminator::SystemCall { number, .. } => Some(number),
        _ => None,
    };
    let numbers: Vec<_> = blocks(&executable(listing)).values().filter_map(number).collect();
    assert_eq!(numbers, [Some(9), None]);
}

#[test]
fn other_transfers_and_invalid_bytes_are_unreadable() {
    let interrupt = "
        90    ; nop
        cd 80 ; int 0x80
    ";
    assert_eq!(unreadable(interrupt), [1]);
    let transaction = "
        c7 f8 fa 00 00 00 ; xbegin FIRST
    ";
    assert_eq!(unreadable(transaction), [0]);
    let invalid = "
        06 ; .byte 0x06
    ";
    assert_eq!(unreadable(invalid), [0]);

    let data = explore(&executable(""), CASES, &Arguments::default(), &mut |_| true);
    assert!(matches!(data[&CASES].terminator, Terminator::Unreadable(CASES)));
}

#[test]
fn a_slot_below_one_that_escapes_may_be_written_too() {
    let listing = "
        48 83 ec 18          ; sub rsp, 24
        48 8d 05 f5 00 00 00 ; lea rax, [rip + FIRST]
        48 89 04 24          ; mov [rsp], rax
        48 8d 7c 24 08       ; lea rdi, [rsp + 8]
        e8 f7 00 00 00       ; call SECOND
        ff 14 24             ; call [rsp]
    ";
    assert_eq!(callees(listing), [one_of(&[SECOND]), Callee::Unknown]);
    let upwards = blocks_with(&executable(listing), EscapeReach::Upwards, RegisterSet::default());
    assert_eq!(calls(&upwards)[1].callee, one_of(&[FIRST]));
}

#[test]
fn the_frame_pointer_is_no_escape_but_any_other_use_of_its_register_is() {
    let frame_pointer = "
        55                   ; push rbp
        48 89 e5             ; mov rbp, rsp
        48 83 ec 10          ; sub rsp, 16
        48 8d 05 f1 00 00 00 ; lea rax, [rip + FIRST]
        48 89 45 f8          ; mov [rbp - 8], rax
        e8 f8 00 00 00       ; call SECOND
        ff 55 f8             ; call [rbp - 8]
    ";
    assert_eq!(callees(frame_pointer), [one_of(&[SECOND]), one_of(&[FIRST])]);
    let variable = "
        55                   ; push rbp
        48 83 ec 10          ; sub rsp, 16
        48 8d 05 f4 00 00 00 ; lea rax, [rip + FIRST]
        48 89 04 24          ; mov [rsp], rax
        48 89 e5             ; mov rbp, rsp
        ff 14 24             ; call [rsp]
    ";
    assert_eq!(callees(variable), [Callee::Unknown]);
}

#[test]
fn a_register_that_a_callee_does_not_restore_is_unknown_to_its_caller() {
    let callee = "
        53       ; push rbx
        48 89 fb ; mov rbx, rdi
        49 89 fc ; mov r12, rdi
        5b       ; pop rbx
        c3       ; ret
    ";
    let clobbered = blocks(&executable(callee))[&ENTRY].clobbered;
    assert_eq!(clobbered, RegisterSet::from_iter([Register::R12.number()]));
    let caller = "
        48 8d 1d f9 00 00 00 ; lea rbx, [rip + FIRST]
        49 89 dc             ; mov r12, rbx
        ff d3                ; call rbx
        ff d3                ; call rbx
        41 ff d4             ; call r12
    ";
    let calls = calls(&blocks_with(&executable(caller), EscapeReach::WholeFrame, clobbered));
    assert_eq!((&calls[1].callee, &calls[2].callee), (&one_of(&[FIRST]), &Callee::Unknown));
}

#[test]
fn a_scratch_register_survives_only_a_callee_that_is_known_to_leave_it() {
    let listing = "
        49 89 e3       ; mov r11, rsp
        48 83 e4 f0    ; and rsp, -16
        e8 f4 00 00 00 ; call FIRST
        4c 89 dc       ; mov rsp, r11
        c3             ; ret
    ";
    assert_eq!(unreadable(listing), [15]);
    let blocks = blocks_with(&executable(listing), EscapeReach::WholeFrame, RegisterSet::default());
    assert!(matches!(blocks[&(ENTRY + 12)].terminator, Terminator::Return));
}

#[test]
fn a_jump_with_the_frame_in_place_is_followed_as_the_same_function() {
    let listing = "
        53                   ; push rbx
        48 8d 1d 08 01 00 00 ; lea rbx, [rip + SECOND]
        e9 f3 00 00 00       ; jmp FIRST
    ";
    let mut executable = executable(listing);
    // call rbx; pop rbx; ret
    write(&mut executable, FIRST, &[0xff, 0xd3, 0x5b, 0xc3]);
    executable.functions[1].end = FIRST + 4;
    let blocks = blocks(&executable);
    assert_eq!(blocks[&FIRST].call().unwrap().callee, one_of(&[SECOND]));
    assert!(matches!(blocks[&(FIRST + 2)].terminator, Terminator::Return));
}

#[test]
fn a_jump_table_ends_where_that_of_the_next_function_starts() {
    let listing = "
        53                   ; push rbx
        48 8d 0d f8 10 00 00 ; lea rcx, [rip + CASES]
        48 63 04 b9          ; movsxd rax, dword ptr [rcx + 4 * rdi]
        48 01 c8             ; add rax, rcx
        ff e0                ; jmp rax
        5b                   ; pop rbx
        c3                   ; ret
        90                   ; next: nop
        90                   ; nop
        90                   ; nop
        48 8d 0d e7 10 00 00 ; lea rcx, [rip + CASES + 4]
    ";
    let mut executable = executable(listing);
    executable.functions.splice(..1, [ENTRY..ENTRY + 19, ENTRY + 19..ENTRY + 29]);
    // Read as part of the first table, the second's entry would lead past the `pop`.
    for (table, case) in [(CASES, ENTRY + 17), (CASES + 4, ENTRY + 22)] {
        write(&mut executable, table, &(case.wrapping_sub(table) as i32).to_le_bytes());
    }
    assert_eq!(blocks(&executable)[&ENTRY].next, [ENTRY + 17]);
}
