//! Stand-ins for what a system cannot do. Counts stay right with them, and explanations lose detail.

use super::unwind::Frames;
use super::{Listener, LoadedModule, OtherThreads};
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

/// No module is known, so no stack is taken.
pub(crate) fn loaded_modules() -> Vec<Module> {
    Vec::new()
}

pub(crate) fn for_each_module(_visit: &mut dyn FnMut(LoadedModule<'_>)) {}

/// System calls cannot be seen, so a limit on them is an error, and nothing below is ever trapped.
pub(crate) fn intercept_syscalls(_listener: Listener) -> bool {
    false
}

pub(crate) fn intercept_on_this_thread() {}

pub(crate) fn exit_untrapped(status: i32) -> ! {
    super::c_runtime::exit_at_once(status)
}

pub(crate) struct Trap<'a>(&'a std::convert::Infallible);

impl Trap<'_> {
    pub(crate) fn number(&self) -> u64 {
        match *self.0 {}
    }

    pub(crate) fn capture(&self, _frames: &mut Frames) {
        match *self.0 {}
    }
}

pub(crate) struct LogFile;

impl LogFile {
    pub(crate) fn create(_path: &std::path::Path) -> std::io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn append(&self, _parts: &[std::io::IoSlice<'_>]) -> bool {
        false
    }
}

/// Nothing is preloaded, so nothing can bypass it.
pub(crate) fn unhooked_libraries() -> Vec<String> {
    Vec::new()
}

/// The tool and the process spell a real path alike.
pub(crate) fn is_same_file(first: &str, second: &str) -> bool {
    first == second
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
