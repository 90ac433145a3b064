//! Everything that the harness asks of the operating system, with one file for each system.
//!
//! A system takes from [`portable`] whatever its own file does not provide.

mod before_main;
pub(crate) mod c_runtime;
#[cfg(target_os = "linux")]
mod linux;
#[allow(dead_code)] // It is compiled everywhere, so that every build checks it.
mod portable;
mod shared_file;
#[cfg(target_os = "linux")]
mod unhooked;
#[cfg(unix)]
mod unix;
pub(crate) mod unwind;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub(crate) use linux::{die_with_parent, loaded_modules, other_threads, preloaded};
#[cfg(not(unix))]
pub(crate) use portable::run_in_forked_children;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{die_with_parent, loaded_modules, other_threads, preloaded, unhooked_libraries};
#[cfg(not(any(unix, windows)))]
use portable::{map_file, unmap_file};
pub(crate) use shared_file::SharedFile;
#[cfg(target_os = "linux")]
pub(crate) use unhooked::unhooked_libraries;
#[cfg(unix)]
pub(crate) use unix::run_in_forked_children;
#[cfg(unix)]
use unix::{map_file, unmap_file};
#[cfg(windows)]
use windows::{map_file, unmap_file};

/// The environment variable that lists the libraries to preload.
pub(crate) const PRELOAD_VARIABLE: &str = "LD_PRELOAD";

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
