//! What only Linux provides.

use super::OtherThreads;
use crate::protocol::Module;
use std::ffi::{c_char, c_int, c_ulong, c_void, CStr};
use std::path::Path;

extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn prctl(option: c_int, ...) -> c_int;
    fn dl_iterate_phdr(
        visit: extern "C" fn(&LoadedObject, usize, &mut Vec<Module>) -> c_int,
        modules: *mut c_void,
    ) -> c_int;
}

/// The value of a static that a preloaded library exports.
///
/// # Safety
/// A symbol of this name is a `&'static T`. The libraries that export one are built from the same
/// compiled copy of this crate, so a trait's layout is the same on both sides.
pub(crate) unsafe fn preloaded<T: ?Sized>(name: &CStr) -> Option<&'static T> {
    const RTLD_DEFAULT: *mut c_void = std::ptr::null_mut();
    // SAFETY: the name is a C string, and the caller vouches for the type.
    unsafe { dlsym(RTLD_DEFAULT, name.as_ptr()).cast::<&'static T>().as_ref() }.copied()
}

/// Has the kernel kill this process when the tool dies, which may leave it no chance to do so itself.
pub(crate) fn die_with_parent() {
    const PR_SET_PDEATHSIG: c_int = 1;
    const SIGKILL: c_ulong = 9;
    // SAFETY: this option takes one number, and touches no memory.
    unsafe { prctl(PR_SET_PDEATHSIG, SIGKILL) };
}

/// Asks [`/proc`](https://man7.org/linux/man-pages/man5/proc.5.html) about every thread but the main one.
pub(crate) fn other_threads() -> OtherThreads {
    let Ok(tasks) = std::fs::read_dir("/proc/self/task") else { return OtherThreads::Blocked };
    // The main thread's number is the process's.
    let main = std::process::id().to_string();
    let mut found = OtherThreads::None;
    for task in tasks.flatten().filter(|task| task.file_name() != *main) {
        if is_active(&task.path()) {
            return OtherThreads::Active;
        }
        found = OtherThreads::Blocked;
    }
    found
}

/// Whether a thread is running (`R`), waiting for a disk (`D`), or in a timed sleep.
fn is_active(task: &Path) -> bool {
    let read = |file| std::fs::read(task.join(file)).unwrap_or_default();
    let stat = read("stat");
    // The state follows the thread's name, which is in parentheses and may contain more of them.
    let name_end = stat.iter().rposition(|&byte| byte == b')');
    let state = name_end.and_then(|name_end| stat.get(name_end + 2));
    matches!(state, Some(b'R' | b'D')) || String::from_utf8_lossy(&read("wchan")).contains("nanosleep")
}

/// The start of `dl_phdr_info`, on a 64-bit system.
#[repr(C)]
struct LoadedObject {
    bias: u64,
    path: *const c_char,
    headers: *const ProgramHeader,
    header_count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
struct ProgramHeader {
    kind: u32,
    _flags: u32,
    _offset: u64,
    address: u64,
    _physical_address: u64,
    _file_size: u64,
    size: u64,
    _alignment: u64,
}

/// The executable and then each shared library, from
/// [`dl_iterate_phdr`](https://man7.org/linux/man-pages/man3/dl_iterate_phdr.3.html).
pub(crate) fn loaded_modules() -> Vec<Module> {
    let mut modules: Vec<Module> = Vec::new();
    if cfg!(target_pointer_width = "64") {
        // SAFETY: the pointer goes only to `add_module`, as the reference that it expects.
        unsafe { dl_iterate_phdr(add_module, std::ptr::from_mut(&mut modules).cast()) };
    }
    modules
}

extern "C" fn add_module(object: &LoadedObject, _size: usize, modules: &mut Vec<Module>) -> c_int {
    const PT_LOAD: u32 = 1;
    // SAFETY: the loader passes that many headers, valid during this call.
    let headers = unsafe { std::slice::from_raw_parts(object.headers, object.header_count.into()) };
    let segments = || headers.iter().filter(|header| header.kind == PT_LOAD);
    let is_executable = modules.is_empty();
    let path = if is_executable || object.path.is_null() {
        String::new()
    } else {
        // SAFETY: a name that is not null is a C string, valid during this call.
        unsafe { CStr::from_ptr(object.path) }.to_string_lossy().into_owned()
    };
    modules.push(Module {
        path,
        bias: object.bias,
        start: object.bias + segments().map(|segment| segment.address).min().unwrap_or(0),
        end: object.bias + segments().map(|segment| segment.address + segment.size).max().unwrap_or(0),
    });
    0
}
