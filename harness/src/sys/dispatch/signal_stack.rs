//! Gives each alternate signal stack room for a trap.
//!
//! Rust gives every thread one of about 8 KiB. A handler that runs there traps at least when it returns, and two
//! signal frames do not fit. So a small stack is replaced with a larger one.

use super::exempt::syscall;
use super::masks::{read, write};
use super::Context;

const MMAP: u64 = 9;
const MUNMAP: u64 = 11;
const SIGALTSTACK: u64 = 131;
const SS_DISABLE: u64 = 2;

/// A stack of this size has room enough.
const ENOUGH_BYTES: u64 = 64 << 10;
/// The size of a replacement, which no program would choose.
const OWN_BYTES: u64 = 2 * ENOUGH_BYTES - 48;

/// The kernel's `stack_t`, with its flags and their padding as one word.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct SignalStack {
    start: u64,
    flags: u64,
    size: u64,
}

impl SignalStack {
    fn is_enabled(self) -> bool {
        self.flags & SS_DISABLE == 0 && self.size != 0
    }

    /// Itself, or a new one in its place. A program may hand back a replacement that it has saved, and that is gone.
    fn with_room(self) -> Self {
        const PROT_READ_WRITE: u64 = 3;
        const MAP_PRIVATE_AND_ANONYMOUS: u64 = 0x22;
        if !self.is_enabled() || self.size >= ENOUGH_BYTES && self.size != OWN_BYTES {
            return self;
        }
        // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
        let start =
            unsafe { syscall(MMAP, &[0, OWN_BYTES, PROT_READ_WRITE, MAP_PRIVATE_AND_ANONYMOUS, u64::MAX]) };
        u64::try_from(start).map_or(self, |start| Self { start, size: OWN_BYTES, ..self })
    }
}

/// Corrects a stack that was set before anything was trapped.
pub(super) fn enlarge_on_this_thread() {
    let mut stack = SignalStack::default();
    // SAFETY: the kernel writes one `stack_t` there, and then reads one whose memory stays mapped.
    unsafe {
        syscall(SIGALTSTACK, &[0, std::ptr::from_mut(&mut stack) as u64]);
        if stack.is_enabled() && stack.size < ENOUGH_BYTES {
            syscall(SIGALTSTACK, &[std::ptr::from_ref(&stack.with_room()) as u64]);
        }
    }
}

/// Serves a trapped call that sets the stack, and returns its result. The kernel takes the new one from the
/// context when the handler returns.
///
/// # Safety
/// The context is that of a trap. Pointers that the program gave the kernel for this call are valid or null.
pub(super) unsafe fn serve(context: &mut Context) -> Option<i64> {
    let old = context.signal_stack;
    let is_in_use = (old.start..old.start + old.size).contains(&context.rsp);
    if context.rax != SIGALTSTACK || is_in_use {
        return None;
    }
    // SAFETY: the pointers are used as the system call would. Nothing runs on the old stack, and no signal can
    // arrive before the new one is in place.
    unsafe {
        context.signal_stack = read::<SignalStack>(context.rdi)?.with_room();
        write(context.rsi, if old.is_enabled() { old } else { SignalStack { flags: SS_DISABLE, ..old } });
        if old.is_enabled() && old.size == OWN_BYTES {
            syscall(MUNMAP, &[old.start, OWN_BYTES]);
        }
    }
    Some(0)
}
