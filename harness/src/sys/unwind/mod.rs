//! Takes the return addresses of the current thread.
//!
//! Frame pointers would change the measured code, so both unwinders read the unwind tables that the
//! binary has anyway. `cached` is fast and knows ordinary x86-64 frames. `libgcc` knows every frame,
//! on Linux and macOS. Windows has an unwinder of its own.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod cached;
mod condensed;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod eh_frame;
#[cfg(all(any(target_os = "linux", target_os = "macos"), target_pointer_width = "64"))]
mod libgcc;
mod self_check;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;
#[cfg(all(windows, target_pointer_width = "64"))]
mod windows;

#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    target_arch = "x86_64",
    target_pointer_width = "64"
))]
pub(super) use cached::Registers;
pub(crate) use condensed::Condensed;

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MOST_FRAMES: usize = 256;

static HAS_FAILED_SELF_CHECK: AtomicBool = AtomicBool::new(false);

/// The return addresses of a stack's innermost frames, innermost first.
pub(crate) struct Frames {
    addresses: [MaybeUninit<u64>; MOST_FRAMES],
    length: usize,
    /// Whether the walk goes on past `MOST_FRAMES`.
    is_unlimited: bool,
    /// The whole stack, once it has done so.
    deep: Option<Condensed>,
}

impl Frames {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { addresses: [MaybeUninit::uninit(); MOST_FRAMES], length: 0, is_unlimited: false, deep: None }
    }

    /// Lets the walk reach the outermost frame. It allocates if the stack is deep.
    pub(crate) fn lift_limit(&mut self) {
        self.is_unlimited = true;
    }

    /// Adds an address, and returns whether there is room for another.
    #[allow(dead_code)] // Some systems have no unwinder.
    fn push(&mut self, address: usize) -> bool {
        if self.length == MOST_FRAMES {
            self.push_deep(address as u64);
        } else {
            self.addresses[self.length].write(address as u64);
            self.length += 1;
        }
        self.length < MOST_FRAMES || self.is_unlimited
    }

    #[cold]
    fn push_deep(&mut self, address: u64) {
        let mut deep = self.deep.take().unwrap_or_else(|| Condensed::after(self.as_slice()));
        deep.push(address);
        self.deep = Some(deep);
    }

    pub(crate) fn as_slice(&self) -> &[u64] {
        if let Some(deep) = &self.deep {
            return deep.as_slice();
        }
        // SAFETY: `push` has written the first `length` addresses.
        unsafe { std::slice::from_raw_parts(self.addresses.as_ptr().cast(), self.length) }
    }
}

/// Lets the unwinder prove itself. If it fails, no stack is taken, since a wrong one would blame the wrong line.
pub(crate) fn check() {
    HAS_FAILED_SELF_CHECK.store(!self_check::passes(), Relaxed);
}

/// Fills empty `frames` with the current stack. They stay empty on a system without a working unwinder.
#[inline(always)]
pub(crate) fn capture(frames: &mut Frames) {
    if !HAS_FAILED_SELF_CHECK.load(Relaxed) {
        walk(frames);
    }
}

fn walk(frames: &mut Frames) {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if cached::walk(frames) {
        return;
    }
    (frames.length, frames.deep) = (0, None);
    #[cfg(all(any(target_os = "linux", target_os = "macos"), target_pointer_width = "64"))]
    libgcc::walk(frames);
    #[cfg(all(windows, target_pointer_width = "64"))]
    windows::walk(frames);
}

/// Fills empty `frames` with the stack that the current signal handler has interrupted, starting with the
/// address in the registers. `is_bare_leaf` says that the innermost function has pushed nothing.
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64", target_pointer_width = "64"))]
pub(super) fn capture_interrupted(frames: &mut Frames, mut registers: Registers, is_bare_leaf: bool) {
    let innermost = registers.address;
    frames.push(innermost);
    if is_bare_leaf && !eh_frame::has_entry(innermost - 1) {
        // SAFETY: the top of a live stack can be read.
        registers.address = unsafe { (registers.rsp as *const usize).read_unaligned() };
        registers.rsp += 8;
        frames.push(registers.address);
    }
    if cached::walk_from(frames, registers) {
        return;
    }
    let mut with_handler = Frames::new();
    libgcc::walk(&mut with_handler);
    let interrupted = with_handler.as_slice().iter().skip_while(|&&address| address != innermost as u64);
    if interrupted.clone().count() > frames.length {
        frames.length = 0;
        for &address in interrupted {
            frames.push(address as usize);
        }
    }
}
