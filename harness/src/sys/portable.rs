//! Stand-ins for what a system cannot do. Counts stay right with them, and explanations lose detail.

use super::OtherThreads;
use crate::protocol::Module;
use std::ffi::CStr;
use std::fs::File;

/// Nothing is preloaded.
///
/// # Safety
/// There is no requirement. It is `unsafe` because the function that it stands in for is.
pub(crate) unsafe fn preloaded<T: ?Sized>(_name: &CStr) -> Option<&'static T> {
    None
}

/// The process outlives a tool that is killed outright.
pub(crate) fn die_with_parent() {}

/// There is no way to ask, so only the tallies tell whether other threads are at work.
pub(crate) fn other_threads() -> OtherThreads {
    OtherThreads::Blocked
}

/// No module is known, so sites have no names.
pub(crate) fn loaded_modules() -> Vec<Module> {
    Vec::new()
}

/// Nothing is preloaded, so nothing can bypass it.
pub(crate) fn unhooked_libraries() -> Vec<String> {
    Vec::new()
}

/// There is no `fork`.
pub(crate) fn run_in_forked_children(_handler: extern "C" fn()) {}

/// No file is mapped, so the tool cannot say in which call a process died, and nothing can be watched.
pub(crate) fn map_file(_file: &File, _length: usize) -> std::io::Result<*mut u8> {
    Err(std::io::ErrorKind::Unsupported.into())
}

/// # Safety
/// There is no requirement. It is `unsafe` because the function that it stands in for is.
pub(crate) unsafe fn unmap_file(_start: *mut u8, _length: usize) {}
