//! Return addresses of the current thread. Frame pointers would change the measured code, so this
//! reads the unwind tables that the binary has anyway.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod cached;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod frame_rule;

use std::mem::MaybeUninit;

const DEEPEST: usize = 256;

/// The innermost frames of a stack.
pub(super) struct Frames {
    addresses: [MaybeUninit<u64>; DEEPEST],
    length: usize,
}

impl Frames {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { addresses: [MaybeUninit::uninit(); DEEPEST], length: 0 }
    }

    /// Whether there is room for another after this one.
    fn push(&mut self, address: usize) -> bool {
        self.addresses[self.length].write(address as u64);
        self.length += 1;
        self.length < DEEPEST
    }

    pub(super) fn as_slice(&self) -> &[u64] {
        // SAFETY: `push` has written the first `length` addresses.
        unsafe { std::slice::from_raw_parts(self.addresses.as_ptr().cast(), self.length) }
    }
}

pub(super) fn capture(frames: &mut Frames) {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if cached::walk(frames) {
        return;
    }
    frames.length = 0;
    with_system_unwinder(frames);
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn with_system_unwinder(frames: &mut Frames) {
    use std::ffi::{c_int, c_void};

    const GO_ON: c_int = 0;
    const STOP: c_int = 5;

    extern "C" {
        fn _Unwind_Backtrace(
            visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            frames: *mut c_void,
        ) -> c_int;
        fn _Unwind_GetIP(context: *mut c_void) -> usize;
    }

    extern "C" fn visit(context: *mut c_void, frames: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its own live context, and the pointer that it was given below.
        let (address, frames) = unsafe { (_Unwind_GetIP(context), &mut *frames.cast::<Frames>()) };
        if address != 0 && frames.push(address) {
            GO_ON
        } else {
            STOP
        }
    }

    // SAFETY: `frames` outlives the walk, and only `visit` uses it.
    unsafe { _Unwind_Backtrace(visit, std::ptr::from_mut(frames).cast()) };
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn with_system_unwinder(_: &mut Frames) {}
