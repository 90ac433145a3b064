//! Finds the function that a hook stands in front of: glibc's, or another preloaded allocator's.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use zeroalloc_harness::recorder::{Busy, Counter};

/// Calls the next definition of a function. Expands to an unsafe call.
macro_rules! call_next {
    ($name:ident($($argument:ident: $kind:ty),*) -> $result:ty) => {{
        use std::{ffi::c_void, sync::atomic::AtomicPtr};
        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        let address = $crate::next::address(&ADDRESS, concat!(stringify!($name), "\0"));
        let next = std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($kind),*) -> $result>(address);
        next($($argument),*)
    }};
}

#[inline(always)]
pub fn address(cache: &AtomicPtr<c_void>, name: &'static str) -> *mut c_void {
    match cache.load(Relaxed) {
        address if address.is_null() => look_up(cache, name),
        address => address,
    }
}

#[cold]
fn look_up(cache: &AtomicPtr<c_void>, name: &'static str) -> *mut c_void {
    const NEXT: *mut c_void = -1isize as *mut c_void;
    extern "C" {
        fn dlsym(from: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    extern "C" fn refuse() -> *mut c_void {
        std::ptr::null_mut()
    }
    // Before glibc 2.34, `dlsym` asks `calloc` for an error buffer, and does without when refused.
    if name == "calloc\0" && cache.swap(refuse as *mut c_void, Relaxed) == refuse as *mut c_void {
        return refuse as *mut c_void;
    }
    let address = crate::Libc::with_thread(|thread| {
        // SAFETY: the name ends in a NUL.
        thread.while_busy(Busy::Recording, || unsafe { dlsym(NEXT, name.as_ptr().cast()) })
    });
    if address.is_null() {
        std::process::abort();
    }
    cache.store(address, Relaxed);
    address
}
