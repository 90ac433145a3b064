//! Stands in front of `getrandom`, and gives the standard library's hashers their fixed keys.
//!
//! Each counter has this module. The standard library asks for 16 bytes with `GRND_INSECURE`, which nothing
//! that needs a secret does. Every other request is passed on as it is.

use crate::RECORDER;
use std::ffi::{c_char, c_long, c_uint, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use zeroalloc_harness::recorder::seeds;

type Getrandom = unsafe extern "C" fn(*mut u8, usize, c_uint) -> isize;

const KEY_BYTES: usize = 16;
const GRND_INSECURE: c_uint = 4;

extern "C" {
    fn dlsym(from: *mut c_void, name: *const c_char) -> *mut c_void;
    fn syscall(number: c_long, ...) -> c_long;
}

#[no_mangle]
unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, flags: c_uint) -> isize {
    // The real request is made in any case, so that the count of system calls stays true.
    // SAFETY: the caller's promises carry over.
    let filled = unsafe { next()(buffer, length, flags) };
    if (length, flags) != (KEY_BYTES, GRND_INSECURE) {
        return filled;
    }
    let Some(keys) = RECORDER.uncounted(seeds::draw) else { return filled };
    // SAFETY: the caller's buffer has room for both keys.
    unsafe { buffer.cast::<[u64; 2]>().write_unaligned(keys) };
    KEY_BYTES as isize
}

/// The C library's function. A static binary has no way to find that, and asks the kernel itself.
fn next() -> Getrandom {
    const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if NEXT.load(Relaxed).is_null() {
        // SAFETY: the name is a C string.
        let found = RECORDER.uncounted(|| unsafe { dlsym(RTLD_NEXT, c"getrandom".as_ptr()) });
        NEXT.store(if found.is_null() { from_kernel as *mut c_void } else { found }, Relaxed);
    }
    // SAFETY: both functions have this signature.
    unsafe { std::mem::transmute::<*mut c_void, Getrandom>(NEXT.load(Relaxed)) }
}

unsafe extern "C" fn from_kernel(buffer: *mut u8, length: usize, flags: c_uint) -> isize {
    const GETRANDOM: c_long = if cfg!(target_arch = "x86_64") { 318 } else { 278 };
    // SAFETY: the caller's promises carry over.
    unsafe { syscall(GETRANDOM, buffer, length, flags) as isize }
}
