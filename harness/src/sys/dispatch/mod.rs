//! Sees each system call at the kernel's boundary, with
//! [Syscall User Dispatch](https://docs.kernel.org/admin-guide/syscall-user-dispatch.html).
//!
//! The kernel answers each call with `SIGSYS` instead. The handler tells the listener, and then has the call made
//! from [`exempt`] code. That needs no privilege, no second process and no filter, and ends at `exec`.

mod exempt;
mod log_file;
mod masks;
mod signal_stack;

pub(crate) use log_file::LogFile;

use super::unwind::{self, Frames, Registers};
use super::Listener;
use crate::protocol::Interception;
use masks::{Action, SIGSYS, SIGSYS_BIT};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::OnceLock;

const CLONE: u64 = 56;
const PRCTL: u64 = 157;
const CLONE3: u64 = 435;

static LISTENER: OnceLock<Listener> = OnceLock::new();
static HAS_TRAPPED: AtomicBool = AtomicBool::new(false);

/// The start of `siginfo_t`, for `SIGSYS`.
#[repr(C)]
struct SignalInfo {
    _signal_and_error: [i32; 2],
    code: i32,
    _address: u64,
    _number: i32,
    architecture: u32,
}

/// The kernel's `struct ucontext`. A handler's changes take effect when it returns.
#[repr(C)]
struct Context {
    _flags_and_link: [u64; 2],
    signal_stack: signal_stack::SignalStack,
    r8: u64,
    r9: u64,
    r10: u64,
    _r11_to_r15: [u64; 5],
    rdi: u64,
    rsi: u64,
    rbp: u64,
    _rbx: u64,
    rdx: u64,
    rax: u64,
    _rcx: u64,
    rsp: u64,
    rip: u64,
    _rest_of_machine: [u64; 15],
    mask: u64,
}

impl Context {
    fn arguments(&self) -> [u64; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }

    /// Whether the call starts a thread that has storage of its own, as the listener needs.
    fn starts_thread(&self) -> bool {
        const CLONE_THREAD_AND_SETTLS: u64 = 0x1_0000 | 0x8_0000;
        let flags = match self.rax {
            CLONE => Some(self.rdi),
            // SAFETY: the first argument is null, or a struct that starts with the flags.
            CLONE3 => unsafe { masks::read(self.rdi) },
            _ => None,
        };
        flags.is_some_and(|flags| flags & CLONE_THREAD_AND_SETTLS == CLONE_THREAD_AND_SETTLS)
    }
}

/// A system call that is about to be made.
pub(crate) struct Trap<'a>(&'a Context);

impl Trap<'_> {
    pub(crate) fn number(&self) -> u64 {
        self.0.rax
    }

    /// Fills empty `frames` with the stack that makes the call.
    pub(crate) fn capture(&self, frames: &mut Frames) {
        let Context { rip, rsp, rbp, rax, .. } = *self.0;
        let registers = Registers { address: rip as usize, rsp: rsp as usize, rbp: rbp as usize };
        // The C library ends its unwind tables before these calls, for the child's sake.
        unwind::capture_interrupted(frames, registers, matches!(rax, CLONE | CLONE3));
    }
}

/// Tells the listener of each system call of this thread, and of the threads that it starts.
/// Says whether that works.
pub(crate) fn intercept_syscalls(listener: Listener) -> bool {
    const SA_SIGINFO_RESTORER_AND_NODEFER: u64 = 0x4 | 0x0400_0000 | 0x4000_0000;
    LISTENER.get_or_init(|| listener);
    masks::unblock_in_handlers();
    let action = Action {
        handler: on_trap as *const () as u64,
        flags: SA_SIGINFO_RESTORER_AND_NODEFER,
        restorer: exempt::restorer(),
        mask: !SIGSYS_BIT,
    };
    if action.install(SIGSYS) {
        intercept_on_this_thread();
        // A deliberate call, since an emulator may accept the request and ignore it.
        std::hint::black_box(std::os::unix::process::parent_id());
    }
    HAS_TRAPPED.load(Relaxed)
}

/// Adds a thread that is older than the interception, or is what `fork` has left of one.
pub(crate) fn intercept_on_this_thread() {
    let Some(listener) = LISTENER.get() else { return };
    masks::unblock_on_this_thread();
    signal_stack::enlarge_on_this_thread();
    if !exempt::trap_this_thread() {
        (listener.on_failure)(Interception::Unsupported);
    }
}

extern "C" fn on_trap(_signal: i32, about: &SignalInfo, context: &mut Context) {
    const SYS_USER_DISPATCH: i32 = 2;
    const AUDIT_ARCH_X86_64: u32 = 0xC000_003E;
    let Some(Listener { on_syscall, on_failure }) = LISTENER.get() else { return };
    let sets_dispatch = context.rax == PRCTL && context.rdi == exempt::PR_SET_SYSCALL_USER_DISPATCH;
    if about.code != SYS_USER_DISPATCH || sets_dispatch {
        on_failure(Interception::OwnTraps);
    } else if about.architecture != AUDIT_ARCH_X86_64 {
        on_failure(Interception::LegacyCall);
    }
    if !HAS_TRAPPED.load(Relaxed) {
        HAS_TRAPPED.store(true, Relaxed);
    }
    on_syscall(&Trap(context));
    // SAFETY: this is a trap's context. A program that hands these calls a bad pointer crashes here.
    match unsafe { masks::serve(context).or_else(|| signal_stack::serve(context)) } {
        Some(result) => context.rax = result as u64,
        None => {
            let stub = exempt::stub(context.rip, context.starts_thread());
            context.rip = stub.unwrap_or_else(|| on_failure(Interception::TooManyInstructions));
        }
    }
}

/// Ends the process without a trap.
pub(crate) fn exit_untrapped(status: i32) -> ! {
    const EXIT_GROUP: u64 = 231;
    loop {
        // SAFETY: this call touches no memory.
        unsafe { exempt::syscall(EXIT_GROUP, &[status as u64]) };
    }
}
