//! Takes the return addresses of the current thread.
//!
//! Frame pointers would change the measured code, so both unwinders read the unwind tables that the
//! binary has anyway. `cached` is fast and knows ordinary x86-64 frames. `libgcc` knows every frame.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod cached;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod eh_frame;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod libgcc;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;

use std::mem::MaybeUninit;

const MOST_FRAMES: usize = 256;

/// The return addresses of a stack's innermost frames, innermost first.
pub(crate) struct Frames {
    addresses: [MaybeUninit<u64>; MOST_FRAMES],
    length: usize,
}

impl Frames {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { addresses: [MaybeUninit::uninit(); MOST_FRAMES], length: 0 }
    }

    /// Adds an address, and returns whether there is room for another.
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    fn push(&mut self, address: usize) -> bool {
        self.addresses[self.length].write(address as u64);
        self.length += 1;
        self.length < MOST_FRAMES
    }

    pub(crate) fn as_slice(&self) -> &[u64] {
        // SAFETY: `push` has written the first `length` addresses.
        unsafe { std::slice::from_raw_parts(self.addresses.as_ptr().cast(), self.length) }
    }
}

/// Fills empty `frames` with the current stack. They stay empty on a system without an unwinder.
pub(crate) fn capture(frames: &mut Frames) {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if cached::walk(frames) {
        return;
    }
    frames.length = 0;
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    libgcc::walk(frames);
}
