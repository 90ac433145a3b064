//! What every Unix provides.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::AtomicU64;

type ForkHandler = Option<extern "C" fn()>;

extern "C" {
    fn mmap(at: *mut u8, length: usize, protection: i32, flags: i32, file: i32, offset: i64) -> *mut u8;
    fn pthread_atfork(before: ForkHandler, in_parent: ForkHandler, in_child: ForkHandler) -> i32;
}

/// Has each child of `fork` start with `handler`, which should do no more than store to an atomic.
pub(crate) fn run_in_forked_children(handler: extern "C" fn()) {
    // SAFETY: registering a handler has no preconditions.
    unsafe { pthread_atfork(None, None, Some(handler)) };
}

/// The first eight bytes of a file, mapped so that each store outlives any kind of death.
pub(crate) fn shared_word(path: &Path) -> Option<&'static AtomicU64> {
    const PROT_READ_WRITE: i32 = 3;
    const MAP_SHARED: i32 = 1;
    const MAP_FAILED: *mut u8 = usize::MAX as *mut u8;

    // On 32-bit systems the width of `mmap`'s offset depends on the C library.
    if cfg!(not(target_pointer_width = "64")) {
        return None;
    }
    let file = File::options().read(true).write(true).open(path).ok()?;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
    let word = unsafe { mmap(std::ptr::null_mut(), 8, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
    if word == MAP_FAILED {
        return None;
    }
    // SAFETY: the tool wrote eight bytes there. The mapping is page-aligned and never removed.
    Some(unsafe { &*word.cast() })
}
