//! Which instructions return to the caller, and which only look as if they did.

use crate::binary::listing::{ENTRY, executable};
use crate::binary::{Arguments, RegisterSet, Terminator, conventional_clobbers, explore};

/// Functions that go back to their callers, with every callee-saved register restored.
const RETURNS: [(&str, &str); 11] = [
    (
        "saved registers and an escaped array",
        "
        41 57          ; push r15
        53             ; push rbx
        48 83 ec 18    ; sub rsp, 24
        48 89 fb       ; mov rbx, rdi
        49 89 f7       ; mov r15, rsi
        48 89 e7       ; mov rdi, rsp
        48 89 0c d4    ; mov [rsp + 8 * rdx], rcx
        e8 e7 00 00 00 ; call FIRST
        48 83 c4 18    ; add rsp, 24
        5b             ; pop rbx
        41 5f          ; pop r15
        c3             ; ret
        ",
    ),
    (
        "an array that ends at the return address",
        "
        48 83 ec 18    ; sub rsp, 24
        48 8d 74 24 18 ; lea rsi, [rsp + 24]
        48 89 e7       ; mov rdi, rsp
        e8 ef 00 00 00 ; call FIRST
        88 4c 04 18    ; mov [rsp + rax + 24], cl
        48 83 c4 18    ; add rsp, 24
        c3             ; ret
        ",
    ),
    (
        "leave, after alloca",
        "
        55             ; push rbp
        48 89 e5       ; mov rbp, rsp
        48 29 fc       ; sub rsp, rdi
        48 89 e7       ; mov rdi, rsp
        e8 f1 00 00 00 ; call FIRST
        c9             ; leave
        c3             ; ret
        ",
    ),
    (
        "a realigned frame",
        "
        55             ; push rbp
        48 89 e5       ; mov rbp, rsp
        53             ; push rbx
        48 83 e4 e0    ; and rsp, -32
        48 83 ec 40    ; sub rsp, 64
        48 89 e3       ; mov rbx, rsp
        0f 29 04 24    ; movaps [rsp], xmm0
        e8 e7 00 00 00 ; call FIRST
        48 8d 65 f8    ; lea rsp, [rbp - 8]
        5b             ; pop rbx
        5d             ; pop rbp
        c3             ; ret
        ",
    ),
    (
        "GCC's realigned frame",
        "
        4c 8d 54 24 08 ; lea r10, [rsp + 8]
        48 83 e4 e0    ; and rsp, -32
        41 ff 72 f8    ; push qword ptr [r10 - 8]
        55             ; push rbp
        48 89 e5       ; mov rbp, rsp
        41 52          ; push r10
        e8 e8 00 00 00 ; call FIRST
        4c 8b 55 f8    ; mov r10, [rbp - 8]
        c9             ; leave
        49 8d 62 f8    ; lea rsp, [r10 - 8]
        c3             ; ret
        ",
    ),
    (
        "a stack pointer that is kept in the realigned frame",
        "
        48 89 e0       ; mov rax, rsp
        53             ; push rbx
        48 83 ec 60    ; sub rsp, 96
        48 83 e4 c0    ; and rsp, -64
        48 89 44 24 58 ; mov [rsp + 88], rax
        48 89 fb       ; mov rbx, rdi
        48 89 17       ; mov [rdi], rdx
        48 8b 74 24 58 ; mov rsi, [rsp + 88]
        48 8b 5e f8    ; mov rbx, [rsi - 8]
        48 8d 26       ; lea rsp, [rsi]
        c3             ; ret
        ",
    ),
    (
        "a loop of stack probes",
        "
        49 89 e3                ; mov r11, rsp
        49 81 eb 00 00 01 00    ; sub r11, 0x10000
        48 81 ec 00 10 00 00    ; probe: sub rsp, 0x1000
        48 c7 04 24 00 00 00 00 ; mov qword ptr [rsp], 0
        4c 39 dc                ; cmp rsp, r11
        75 ec                   ; jne probe
        48 83 ec 08             ; sub rsp, 8
        e8 d9 00 00 00          ; call FIRST
        48 81 c4 08 00 01 00    ; add rsp, 0x10008
        c3                      ; ret
        ",
    ),
    (
        "a call on another stack",
        "
        55             ; push rbp
        48 89 e5       ; mov rbp, rsp
        48 89 fc       ; mov rsp, rdi
        e8 f4 00 00 00 ; call FIRST
        48 89 ec       ; mov rsp, rbp
        5d             ; pop rbp
        c3             ; ret
        ",
    ),
    (
        "a fence, the flags and cpuid",
        "
        f0 83 0c 24 00 ; lock or dword ptr [rsp], 0
        9c             ; pushfq
        9d             ; popfq
        48 89 de       ; mov rsi, rbx
        0f a2          ; cpuid
        48 87 de       ; xchg rsi, rbx
        c3             ; ret
        ",
    ),
    (
        "setjmp",
        "
        48 8b 04 24    ; mov rax, [rsp]
        48 89 07       ; mov [rdi], rax
        48 8d 44 24 08 ; lea rax, [rsp + 8]
        48 89 47 08    ; mov [rdi + 8], rax
        48 89 5f 10    ; mov [rdi + 16], rbx
        c3             ; ret
        ",
    ),
    (
        "a return address that is popped and pushed",
        "
        5a ; pop rdx
        52 ; push rdx
        c3 ; ret
        ",
    ),
];

/// Functions whose last instruction goes somewhere else.
const JUMPS: [(&str, &str); 22] = [
    (
        "a retpoline",
        "
        48 89 04 24 ; mov [rsp], rax
        c3          ; ret
        ",
    ),
    (
        "a pushed address",
        "
        57 ; push rdi
        c3 ; ret
        ",
    ),
    (
        "an exchanged address",
        "
        48 87 3c 24 ; xchg [rsp], rdi
        c3          ; ret
        ",
    ),
    (
        "an adjusted address",
        "
        48 83 04 24 05 ; add qword ptr [rsp], 5
        c3             ; ret
        ",
    ),
    (
        "a byte of the address",
        "
        c6 44 24 01 00 ; mov byte ptr [rsp + 1], 0
        c3             ; ret
        ",
    ),
    (
        "a vector over the address",
        "
        0f 11 44 24 f8 ; movups [rsp - 8], xmm0
        c3             ; ret
        ",
    ),
    (
        "a write through the frame pointer",
        "
        55          ; push rbp
        48 89 e5    ; mov rbp, rsp
        48 89 7d 08 ; mov [rbp + 8], rdi
        5d          ; pop rbp
        c3          ; ret
        ",
    ),
    (
        "a write through a copy of the stack pointer",
        "
        50          ; push rax
        48 89 e0    ; mov rax, rsp
        48 83 c0 08 ; add rax, 8
        48 89 38    ; mov [rax], rdi
        58          ; pop rax
        c3          ; ret
        ",
    ),
    (
        "an indexed write",
        "
        48 89 3c f4 ; mov [rsp + 8 * rsi], rdi
        c3          ; ret
        ",
    ),
    (
        "a repeated write",
        "
        48 89 e7 ; mov rdi, rsp
        f3 48 ab ; rep stosq
        c3       ; ret
        ",
    ),
    (
        "a write by a callee",
        "
        50             ; push rax
        48 8d 7c 24 08 ; lea rdi, [rsp + 8]
        e8 f5 00 00 00 ; call FIRST
        58             ; pop rax
        c3             ; ret
        ",
    ),
    (
        "a write on one path",
        "
        85 ff       ; test edi, edi
        74 06       ; je done
        48 89 34 24 ; mov [rsp], rsi
        eb 00       ; jmp done
        c3          ; done: ret
        ",
    ),
    (
        "a call over the address",
        "
        58             ; pop rax
        e8 fa 00 00 00 ; call FIRST
        48 83 ec 08    ; sub rsp, 8
        c3             ; ret
        ",
    ),
    (
        "a return past the caller",
        "
        48 83 c4 08 ; add rsp, 8
        c3          ; ret
        ",
    ),
    (
        "a return that pops arguments",
        "
        c2 08 00 ; ret 8
        ",
    ),
    (
        "a context switch",
        "
        53       ; push rbx
        48 89 27 ; mov [rdi], rsp
        48 89 f4 ; mov rsp, rsi
        5b       ; pop rbx
        c3       ; ret
        ",
    ),
    (
        "a context switch by exchange",
        "
        48 87 fc ; xchg rsp, rdi
        c3       ; ret
        ",
    ),
    (
        "a context switch by leave",
        "
        48 89 fd ; mov rbp, rdi
        c9       ; leave
        c3       ; ret
        ",
    ),
    (
        "a context switch by pop",
        "
        57 ; push rdi
        5c ; pop rsp
        c3 ; ret
        ",
    ),
    (
        "longjmp",
        "
        48 8b 67 08 ; mov rsp, [rdi + 8]
        ff 27       ; jmp [rdi]
        ",
    ),
    (
        "a tail call that returns elsewhere",
        "
        57             ; push rdi
        e9 fa 00 00 00 ; jmp FIRST
        ",
    ),
    (
        "the same of an import",
        "
        48 89 3c 24    ; mov [rsp], rdi
        e9 17 01 00 00 ; jmp STUB
        ",
    ),
];

/// For each block that ends the function, what it leaves unrestored, or nothing if it is unreadable.
fn exits(listing: &str) -> Vec<Option<RegisterSet>> {
    let blocks = explore(&executable(listing), ENTRY, &Arguments::default(), &mut |_| true);
    let exits = blocks.values().filter_map(|block| match &block.terminator {
        Terminator::Return => Some(Some(block.clobbered)),
        Terminator::Call(call) if call.is_tail_call() => Some(Some(block.clobbered)),
        Terminator::Unreadable(_) => Some(None),
        _ => None,
    });
    exits.collect()
}

#[test]
fn every_usual_frame_is_undone() {
    for (name, listing) in RETURNS {
        let [Some(clobbered)] = exits(listing)[..] else { panic!("{name}") };
        assert_eq!(clobbered.union(conventional_clobbers()), conventional_clobbers(), "{name}");
    }
}

#[test]
fn a_return_that_is_a_jump_is_unreadable() {
    for (name, listing) in JUMPS {
        assert_eq!(exits(listing), [None], "{name}");
    }
}
