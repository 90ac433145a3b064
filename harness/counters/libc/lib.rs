//! The `libc` counter: a library that is preloaded, and stands in front of glibc's allocator.
//!
//! The measured binary has no allocator added to it, and Rust and C are seen alike.
#![cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]

#[macro_use]
mod next;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[path = "../getrandom.rs"]
mod getrandom;
mod heap;
mod mappings;
mod threads;

use zeroalloc_harness::recorder::{Counter, Recorder, Recording};

const RECORDER: &dyn Recorder = Recording::<Libc>::RECORDER;

/// The driver looks this name up.
#[no_mangle]
pub static ZEROALLOC_RECORDER: &dyn Recorder = RECORDER;

enum Libc {}

impl Counter for Libc {
    const FIXES_SEEDS: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

    /// Finds the thread's state with the initial-exec TLS model, which a preloaded library may use
    /// but Rust cannot ask for. `thread_local!` would go through `__tls_get_addr`, which is slow and
    /// can itself call `malloc`. See [the TLS ABI](https://www.akkadia.org/drepper/tls.pdf).
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn with_thread<R>(work: impl FnOnce(&zeroalloc_harness::recorder::Thread) -> R) -> R {
        let thread: *const zeroalloc_harness::recorder::Thread;
        // SAFETY: adds the variable's offset to the thread pointer. The variable has a `Thread`'s
        // size, starts as zero bytes, and belongs to this thread for as long as it runs.
        work(unsafe {
            std::arch::asm!(
                "mov {0}, qword ptr fs:[0]",
                "add {0}, qword ptr [rip + zeroalloc_thread@GOTTPOFF]",
                out(reg) thread,
                options(pure, nomem, nostack),
            );
            &*thread
        })
    }
}

#[cfg(target_arch = "x86_64")]
const _: () = assert!(std::mem::size_of::<zeroalloc_harness::recorder::Thread>() <= 16);

#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl zeroalloc_thread",
    ".hidden zeroalloc_thread",
    "zeroalloc_thread: .zero 16",
    ".popsection",
);
