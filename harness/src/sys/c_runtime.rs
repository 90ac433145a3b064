//! The functions of the C library that every system has.

extern "C" {
    pub(crate) fn malloc(size: usize) -> *mut u8;
    pub(crate) fn calloc(count: usize, size: usize) -> *mut u8;
    pub(crate) fn realloc(block: *mut u8, size: usize) -> *mut u8;
    pub(crate) fn free(block: *mut u8);
    fn _exit(status: i32) -> !;
    // Microsoft's C library has it under this name, and its start-up code only adds an alias.
    #[cfg_attr(target_env = "msvc", link_name = "_crt_atexit")]
    fn atexit(handler: extern "C" fn()) -> i32;
}

/// Has `handler` called when the process exits in the ordinary way.
pub(crate) fn run_at_exit(handler: extern "C" fn()) {
    // SAFETY: registering a handler has no preconditions.
    unsafe { atexit(handler) };
}

/// Ends the process, and runs no destructor or exit handler: one could wait for ever on a thread
/// that is still at work.
pub(crate) fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { _exit(status) }
}
