//! The one stretch of code whose system calls the kernel lets through.
//!
//! A trapped call is made again from a stub here, with the program's own registers, stack and signal mask. So it
//! blocks, is interrupted and starts threads just as it would have. Each `syscall` instruction of the program
//! gets a stub of its own, which jumps back to the address in its cell.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

// The code below repeats these four numbers.
const PLAIN_STUBS: usize = 2048;
const PLAIN_STUB_BYTES: u64 = 8;
const CLONE_STUBS: usize = 16;
const CLONE_STUB_BYTES: u64 = 16;

const PRCTL: u64 = 157;
pub(super) const PR_SET_SYSCALL_USER_DISPATCH: u64 = 59;
const PR_SYS_DISPATCH_ON: u64 = 1;

std::arch::global_asm!(
    r#"
    .macro zeroalloc_label name
        .globl \name
        .hidden \name
        \name:
    .endm

    .pushsection .bss.zeroalloc_cells, "aw", @nobits
    .balign 8
    zeroalloc_label zeroalloc_plain_cells
        .zero 8 * 2048
    zeroalloc_label zeroalloc_clone_cells
        .zero 8 * 16
    .popsection

    .pushsection .text.zeroalloc_exempt, "ax", @progbits
    .balign 16
    zeroalloc_label zeroalloc_plain_stubs
    .set .Lzeroalloc_cell, 0
    .rept 2048
        syscall
        jmp *zeroalloc_plain_cells + .Lzeroalloc_cell(%rip)
        .set .Lzeroalloc_cell, .Lzeroalloc_cell + 8
    .endr

    # A system call destroys rcx and r11, so they are free.
    zeroalloc_label zeroalloc_clone_stubs
    .set .Lzeroalloc_cell, 0
    .rept 16
        syscall
        lea zeroalloc_clone_cells + .Lzeroalloc_cell(%rip), %r11
        jmp .Lzeroalloc_cloned
        .balign 16
        .set .Lzeroalloc_cell, .Lzeroalloc_cell + 8
    .endr
    .Lzeroalloc_cloned:
        mov %rax, %rcx
        jrcxz .Lzeroalloc_in_new_thread
        jmp *(%r11)

    # A new thread inherits no dispatch, so it does what `trap_this_thread` does before anything else.
    .Lzeroalloc_in_new_thread:
        lea -128(%rsp), %rsp
        push %r11
        push %rdi
        push %rsi
        push %rdx
        push %r10
        push %r8
        mov $157, %eax
        mov $59, %edi
        mov $1, %esi
        lea zeroalloc_plain_stubs(%rip), %rdx
        mov $(zeroalloc_exempt_end - zeroalloc_plain_stubs), %r10d
        mov $0, %r8d
        syscall
        pop %r8
        pop %r10
        pop %rdx
        pop %rsi
        pop %rdi
        pop %r11
        lea 128(%rsp), %rsp
        mov $0, %eax
        jmp *(%r11)

    zeroalloc_label zeroalloc_syscall
        mov %rdi, %rax
        mov (%rsi), %rdi
        mov 16(%rsi), %rdx
        mov 24(%rsi), %r10
        mov 32(%rsi), %r8
        mov 40(%rsi), %r9
        mov 8(%rsi), %rsi
        syscall
        ret

    # The system's unwinder knows a signal frame by exactly these two instructions.
    zeroalloc_label zeroalloc_return_from_signal
        movq $15, %rax
        syscall
        ud2
    zeroalloc_label zeroalloc_exempt_end
    .popsection
    .purgem zeroalloc_label
    "#,
    options(att_syntax, raw),
);

extern "C" {
    static zeroalloc_plain_cells: [AtomicU64; PLAIN_STUBS];
    static zeroalloc_clone_cells: [AtomicU64; CLONE_STUBS];
    fn zeroalloc_plain_stubs();
    fn zeroalloc_clone_stubs();
    fn zeroalloc_syscall(number: u64, arguments: &[u64; 6]) -> i64;
    fn zeroalloc_return_from_signal();
    fn zeroalloc_exempt_end();
}

// The symbols are hidden, so no function that names one may be inlined into another library.

#[inline(never)]
fn code() -> Range<u64> {
    zeroalloc_plain_stubs as *const () as u64..zeroalloc_exempt_end as *const () as u64
}

/// The address at which a signal handler's return enters the kernel without a trap.
#[inline(never)]
pub(super) fn restorer() -> u64 {
    zeroalloc_return_from_signal as *const () as u64
}

/// Makes a system call that is not trapped. An error is its negated number.
///
/// # Safety
/// The arguments suit that call. Those that are left out are 0.
#[inline(never)]
pub(super) unsafe fn syscall(number: u64, given: &[u64]) -> i64 {
    let mut arguments = [0; 6];
    arguments[..given.len()].copy_from_slice(given);
    // SAFETY: the caller vouches for the call.
    unsafe { zeroalloc_syscall(number, &arguments) }
}

/// Has the kernel trap this thread's system calls outside the exempt code, and says whether it will.
pub(super) fn trap_this_thread() -> bool {
    let Range { start, end } = code();
    // SAFETY: without a selector, this option touches no memory.
    unsafe { syscall(PRCTL, &[PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, start, end - start]) == 0 }
}

/// The stub that makes a system call and goes on at `resume`, unless all are taken.
#[inline(never)]
pub(super) fn stub(resume: u64, starts_thread: bool) -> Option<u64> {
    // SAFETY: the code above reserves these words, and only reads them.
    let (plain_cells, clone_cells) = unsafe { (&zeroalloc_plain_cells, &zeroalloc_clone_cells) };
    if starts_thread {
        Some(zeroalloc_clone_stubs as *const () as u64 + CLONE_STUB_BYTES * claim(clone_cells, resume)?)
    } else {
        Some(code().start + PLAIN_STUB_BYTES * claim(plain_cells, resume)?)
    }
}

/// The index of the cell that holds the address from now on.
fn claim(cells: &[AtomicU64], address: u64) -> Option<u64> {
    let first = address as usize % cells.len();
    let holds_it = |&index: &usize| match cells[index].compare_exchange(0, address, SeqCst, SeqCst) {
        Ok(_) => true,
        Err(held) => held == address,
    };
    (first..cells.len()).chain(0..first).find(holds_it).map(|index| index as u64)
}
