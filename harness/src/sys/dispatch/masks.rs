//! Keeps `SIGSYS` deliverable. The kernel kills a process whose trap finds it blocked, and the C library blocks
//! every signal whenever it starts or ends a thread.

use super::exempt::syscall;
use super::Context;

pub(super) const SIGSYS: u64 = 31;
/// Its place in the kernel's set of signals.
pub(super) const SIGSYS_BIT: u64 = 1 << (SIGSYS - 1);
const LAST_SIGNAL: u64 = 64;
const SET_BYTES: u64 = 8;

const SIG_BLOCK: u64 = 0;
const SIG_UNBLOCK: u64 = 1;
const SIG_SETMASK: u64 = 2;

const RT_SIGACTION: u64 = 13;
const RT_SIGPROCMASK: u64 = 14;
const RT_SIGSUSPEND: u64 = 130;
const PSELECT6: u64 = 270;
const PPOLL: u64 = 271;
const EPOLL_PWAIT: u64 = 281;
const EPOLL_PWAIT2: u64 = 441;

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

impl Action {
    pub(super) fn install(&self, signal: u64) -> bool {
        // SAFETY: the kernel only reads the action.
        unsafe { syscall(RT_SIGACTION, &[signal, address_of(self), 0, SET_BYTES]) == 0 }
    }
}

pub(super) fn unblock_on_this_thread() {
    // SAFETY: the kernel only reads the set.
    unsafe { syscall(RT_SIGPROCMASK, &[SIG_UNBLOCK, address_of(&SIGSYS_BIT), 0, SET_BYTES]) };
}

/// Corrects the handlers that were installed before anything was trapped.
pub(super) fn unblock_in_handlers() {
    for signal in 1..=LAST_SIGNAL {
        let mut action = Action::default();
        // SAFETY: the kernel writes one action there.
        unsafe { syscall(RT_SIGACTION, &[signal, 0, std::ptr::from_mut(&mut action) as u64, SET_BYTES]) };
        if action.mask & SIGSYS_BIT != 0 {
            Action { mask: action.mask & !SIGSYS_BIT, ..action }.install(signal);
        }
    }
}

/// Serves a trapped call that would block `SIGSYS` or replace its handler, and returns the result.
/// Any other call is left to its stub.
///
/// # Safety
/// The context is that of a trap. Pointers that the program gave the kernel for these calls are valid or null.
pub(super) unsafe fn serve(context: &mut Context) -> Option<i64> {
    let (number, mut arguments) = (context.rax, context.arguments());
    // SAFETY: each pointer is read or written as its system call would.
    unsafe {
        match (number, arguments) {
            (RT_SIGPROCMASK, [how @ (SIG_BLOCK | SIG_SETMASK), set, old, SET_BYTES, ..]) => {
                let kept = if how == SIG_BLOCK { context.mask } else { 0 };
                let mask = kept | without_sigsys(read(set)?)?;
                write(old, std::mem::replace(&mut context.mask, mask));
                Some(0)
            }
            // Crash reporters claim every signal. A `SIGSYS` that is not a trap ends the measurement anyway.
            (RT_SIGACTION, [SIGSYS, _, old, ..]) => {
                write(old, Action::default());
                Some(0)
            }
            (RT_SIGACTION, [signal, action, old, SET_BYTES, ..]) => {
                let action: Action = read(action)?;
                let action = Action { mask: without_sigsys(action.mask)?, ..action };
                Some(syscall(number, &[signal, address_of(&action), old, SET_BYTES]))
            }
            // These wait under a mask of their own, so the handler's does not matter to them.
            (RT_SIGSUSPEND | PPOLL | EPOLL_PWAIT | EPOLL_PWAIT2, _) => {
                let place = match number {
                    RT_SIGSUSPEND => 0,
                    PPOLL => 3,
                    _ => 4,
                };
                let mask = without_sigsys(read(arguments[place])?)?;
                arguments[place] = address_of(&mask);
                Some(syscall(number, &arguments))
            }
            (PSELECT6, [.., set_and_size]) => {
                let [set, size]: [u64; 2] = read(set_and_size)?;
                let mask = without_sigsys(read(set)?)?;
                let set_and_size = [address_of(&mask), size];
                arguments[5] = address_of(&set_and_size);
                Some(syscall(number, &arguments))
            }
            _ => None,
        }
    }
}

/// The corrected set, if it needs correcting.
fn without_sigsys(set: u64) -> Option<u64> {
    (set & SIGSYS_BIT != 0).then_some(set & !SIGSYS_BIT)
}

fn address_of<T>(value: &T) -> u64 {
    std::ptr::from_ref(value) as u64
}

/// # Safety
/// The address is null, or that of a `T`.
pub(super) unsafe fn read<T>(address: u64) -> Option<T> {
    // SAFETY: the caller vouches for the address.
    (address != 0).then(|| unsafe { (address as *const T).read_unaligned() })
}

/// # Safety
/// The address is null, or has room for a `T`.
pub(super) unsafe fn write<T>(address: u64, value: T) {
    if address != 0 {
        // SAFETY: the caller vouches for the address.
        unsafe { (address as *mut T).write_unaligned(value) };
    }
}
