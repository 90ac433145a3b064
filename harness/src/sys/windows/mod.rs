//! What Windows provides.

#[cfg_attr(not(target_env = "gnu"), allow(dead_code))] // Every Windows build checks it.
pub(crate) mod local_key;
mod mapping;
mod modules;

pub(super) use mapping::{map_file, unmap_file};
pub(crate) use modules::loaded_modules;

use super::busy_time::ProcessorTimes;
use std::ffi::c_void;
use std::time::Duration;

/// `FILETIME`s, in units of 100 ns: of creation, of exit, in the kernel, and in the program.
type Times = [u64; 4];
type TimesOf = unsafe extern "system" fn(*mut c_void, *mut u64, *mut u64, *mut u64, *mut u64) -> i32;

#[link(name = "kernel32")]
extern "system" {
    fn GetCurrentProcess() -> *mut c_void;
    fn GetCurrentThread() -> *mut c_void;
    fn GetProcessTimes(process: *mut c_void, _: *mut u64, _: *mut u64, _: *mut u64, _: *mut u64) -> i32;
    fn GetThreadTimes(thread: *mut c_void, _: *mut u64, _: *mut u64, _: *mut u64, _: *mut u64) -> i32;
}

pub(super) fn processor_times() -> Option<ProcessorTimes> {
    let used = |times_of: TimesOf, own_handle: unsafe extern "system" fn() -> *mut c_void| {
        let [mut created, mut exited, mut kernel, mut user] = Times::default();
        // SAFETY: the handle stands for the caller, and each pointer has room for a `FILETIME`.
        let is_read = unsafe { times_of(own_handle(), &mut created, &mut exited, &mut kernel, &mut user) };
        (is_read != 0).then(|| Duration::from_nanos((kernel + user) * 100))
    };
    let process = used(GetProcessTimes, GetCurrentProcess)?;
    Some(ProcessorTimes { process, thread: used(GetThreadTimes, GetCurrentThread)? })
}

/// Whether two paths name one file. The tool may spell it otherwise, as one on Linux does for Wine.
pub(crate) fn is_same_file(first: &str, second: &str) -> bool {
    let real = |path| std::fs::canonicalize(path).ok();
    first == second || real(first).is_some_and(|first| Some(first) == real(second))
}
