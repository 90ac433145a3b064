//! Everything that the harness asks of the operating system, with one file for each system.
//!
//! A system takes from [`portable`] whatever its own file does not provide.

mod before_main;
#[cfg(any(target_os = "macos", windows))]
mod busy_time;
pub(crate) mod c_runtime;
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64", target_pointer_width = "64"))]
mod dispatch;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[allow(dead_code)] // It is compiled everywhere, so that every build checks it.
mod portable;
mod shared_file;
#[cfg(target_os = "linux")]
mod unhooked;
#[cfg(unix)]
mod unix;
pub(crate) mod unwind;
#[cfg(windows)]
pub(crate) mod windows;

#[cfg(any(target_os = "macos", windows))]
pub(crate) use busy_time::other_threads;
#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    target_arch = "x86_64",
    target_pointer_width = "64"
))]
pub(crate) use dispatch::{exit_untrapped, intercept_on_this_thread, intercept_syscalls, LogFile, Trap};
#[cfg(target_os = "linux")]
pub(crate) use linux::{die_with_parent, for_each_module, loaded_modules, other_threads, preloaded};
#[cfg(target_os = "macos")]
pub(crate) use macos::loaded_modules;
#[cfg(target_os = "macos")]
use macos::processor_times;
#[cfg(not(windows))]
pub(crate) use portable::is_same_file;
#[cfg(not(unix))]
pub(crate) use portable::run_in_forked_children;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{die_with_parent, for_each_module, preloaded, unhooked_libraries};
#[cfg(not(all(
    target_os = "linux",
    target_env = "gnu",
    target_arch = "x86_64",
    target_pointer_width = "64"
)))]
pub(crate) use portable::{exit_untrapped, intercept_on_this_thread, intercept_syscalls, LogFile, Trap};
#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
pub(crate) use portable::{loaded_modules, other_threads};
#[cfg(not(any(unix, windows)))]
use portable::{map_file, unmap_file};
pub(crate) use shared_file::SharedFile;
#[cfg(not(all(windows, target_env = "gnu")))]
pub(crate) use std::thread_local;
#[cfg(target_os = "linux")]
pub(crate) use unhooked::unhooked_libraries;
#[cfg(unix)]
pub(crate) use unix::run_in_forked_children;
#[cfg(unix)]
use unix::{map_file, unmap_file};
#[cfg(all(windows, target_env = "gnu"))]
pub(crate) use windows::local_key::declare as thread_local;
#[cfg(windows)]
pub(crate) use windows::{is_same_file, loaded_modules};
#[cfg(windows)]
use windows::{map_file, processor_times, unmap_file};

/// The environment variable that lists the libraries to preload.
pub(crate) const PRELOAD_VARIABLE: &str = "LD_PRELOAD";

/// Who hears of system calls. Both functions run in a signal handler, so they may not allocate or lock.
#[allow(dead_code)] // Some systems never call it.
pub(crate) struct Listener {
    pub on_syscall: fn(&Trap<'_>),
    pub on_failure: fn(crate::protocol::Interception) -> !,
}

/// A [`crate::protocol::Module`] that borrows its path from the loader.
pub(crate) struct LoadedModule<'a> {
    pub path: &'a [u8],
    pub bias: u64,
    pub addresses: std::ops::Range<u64>,
}

/// What the process's threads, other than the main one, are doing.
#[derive(Debug, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum OtherThreads {
    None,
    Blocked,
    /// Some are running, or in a sleep that will end by itself.
    Active(Vec<Activity>),
}

/// What a thread that is not blocked is doing.
#[derive(Debug, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Activity {
    Running,
    /// The same thread and number of context switches mean the same sleep.
    Sleeping {
        thread: std::ffi::OsString,
        switches: u64,
    },
}
