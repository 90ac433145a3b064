//! Finds the function that a hook stands in front of: glibc's, or another preloaded allocator's.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use zeroalloc_harness::recorder::{Busy, Counter};

/// Calls the next definition of a function. Expands to an unsafe call.
macro_rules! call_next {
    ($name:ident($($argument:ident: $kind:ty),*) -> $result:ty) => {{
        use std::ffi::c_void;
        let address = $crate::next::address($crate::next::Hooked::$name);
        let next = std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($kind),*) -> $result>(address);
        next($($argument),*)
    }};
}

macro_rules! hooked {
    ($($name:ident)*) => {
        /// A function that has a hook.
        #[allow(non_camel_case_types)] // Each has its function's name.
        #[derive(Clone, Copy)]
        pub enum Hooked { $($name,)* }

        const NAMES: &[&str] = &[$(concat!(stringify!($name), "\0"),)*];
    };
}

hooked! {
    free malloc calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc pvalloc
    mmap mmap64 mremap munmap pthread_create
}

#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const UNKNOWN: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static ADDRESSES: [AtomicPtr<c_void>; NAMES.len()] = [UNKNOWN; NAMES.len()];

#[inline(always)]
pub fn address(function: Hooked) -> *mut c_void {
    match ADDRESSES[function as usize].load(Relaxed) {
        address if address.is_null() => look_up(function),
        address => address,
    }
}

/// Finds every function at the process's first request. Later on, `dlsym` could hold the message of
/// a failed lookup: it would call `free` for that, and take it away from the program's `dlerror`.
#[cold]
fn look_up(function: Hooked) -> *mut c_void {
    const NEXT: *mut c_void = -1isize as *mut c_void;
    extern "C" {
        fn dlsym(from: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    extern "C" fn refuse() -> *mut c_void {
        std::ptr::null_mut()
    }
    crate::Libc::with_thread(|thread| {
        // This is `dlsym`'s own request. Before glibc 2.34 it asks for a buffer, and can do without.
        if thread.busy() == Busy::Recording {
            return refuse as *mut c_void;
        }
        thread.while_busy(Busy::Recording, || {
            for (name, address) in NAMES.iter().zip(&ADDRESSES) {
                // SAFETY: the name ends in a NUL.
                address.store(unsafe { dlsym(NEXT, name.as_ptr().cast()) }, Relaxed);
            }
        });
        let address = ADDRESSES[function as usize].load(Relaxed);
        if address.is_null() {
            std::process::abort();
        }
        address
    })
}
