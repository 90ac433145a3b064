//! What every Unix provides.

use std::fs::File;
use std::os::fd::AsRawFd;

type ForkHandler = Option<extern "C" fn()>;

extern "C" {
    #[cfg(target_pointer_width = "64")]
    fn mmap(at: *mut u8, length: usize, protection: i32, flags: i32, file: i32, offset: i64) -> *mut u8;
    fn munmap(at: *mut u8, length: usize) -> i32;
    fn pthread_atfork(before: ForkHandler, in_parent: ForkHandler, in_child: ForkHandler) -> i32;
}

/// Has each child of `fork` start with `handler`, which should do no more than store to an atomic.
pub(crate) fn run_in_forked_children(handler: extern "C" fn()) {
    // SAFETY: registering a handler has no preconditions.
    unsafe { pthread_atfork(None, None, Some(handler)) };
}

/// Maps the first bytes of a file for reading and writing.
#[cfg(target_pointer_width = "64")]
pub(crate) fn map_file(file: &File, length: usize) -> std::io::Result<*mut u8> {
    const PROT_READ_WRITE: i32 = 3;
    const MAP_SHARED: i32 = 1;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
    mapped(unsafe { mmap(std::ptr::null_mut(), length, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0) })
}

/// On 32-bit systems the offset's width and alignment depend on the C library. Three zero words are an
/// offset of 0 in each of those forms.
#[cfg(not(target_pointer_width = "64"))]
pub(crate) fn map_file(file: &File, length: usize) -> std::io::Result<*mut u8> {
    const PROT_READ_WRITE: i32 = 3;
    const MAP_SHARED: i32 = 1;
    extern "C" {
        fn mmap(
            at: *mut u8,
            length: usize,
            protection: i32,
            flags: i32,
            file: i32,
            _: u32,
            _: u32,
            _: u32,
        ) -> *mut u8;
    }
    let file = file.as_raw_fd();
    // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
    mapped(unsafe { mmap(std::ptr::null_mut(), length, PROT_READ_WRITE, MAP_SHARED, file, 0, 0, 0) })
}

fn mapped(start: *mut u8) -> std::io::Result<*mut u8> {
    const MAP_FAILED: *mut u8 = usize::MAX as *mut u8;
    if start == MAP_FAILED {
        return Err(std::io::Error::last_os_error());
    }
    Ok(start)
}

/// # Safety
/// [`map_file`] gave this range, and nothing uses it any more.
pub(crate) unsafe fn unmap_file(start: *mut u8, length: usize) {
    // SAFETY: the caller vouches for the range.
    unsafe { munmap(start, length) };
}
