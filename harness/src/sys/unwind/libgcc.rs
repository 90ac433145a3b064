//! A stack walk by the system's unwinder, which is libgcc's or has its interface.

use super::Frames;
use std::ffi::{c_int, c_void};

const URC_NO_REASON: c_int = 0;
const URC_END_OF_STACK: c_int = 5;

extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        frames: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

#[cfg(test)]
thread_local! {
    /// How many walks this thread has made, so that a test can tell which unwinder did the work.
    pub(super) static WALKS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

pub(super) fn walk(frames: &mut Frames) {
    #[cfg(test)]
    WALKS.set(WALKS.get() + 1);
    // SAFETY: `frames` outlives the walk, and only `visit` uses it.
    unsafe { _Unwind_Backtrace(visit, std::ptr::from_mut(frames).cast()) };
}

extern "C" fn visit(context: *mut c_void, frames: *mut c_void) -> c_int {
    // SAFETY: the unwinder passes its own live context, and the pointer that `walk` gave it.
    let (address, frames) = unsafe { (_Unwind_GetIP(context), &mut *frames.cast::<Frames>()) };
    if address != 0 && frames.push(address) {
        URC_NO_REASON
    } else {
        URC_END_OF_STACK
    }
}
