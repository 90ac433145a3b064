//! What only Linux provides.

use super::{Activity, LoadedModule, OtherThreads};
use crate::protocol::Module;
use std::ffi::{c_char, c_int, c_ulong, c_void, CStr};
use std::ops::Range;
use std::path::Path;

type Visitor<'a> = &'a mut dyn FnMut(&LoadedObject);

extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn prctl(option: c_int, ...) -> c_int;
    fn dl_iterate_phdr(
        visit: extern "C" fn(&LoadedObject, usize, *mut c_void) -> c_int,
        visitor: *mut c_void,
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
    let others = Vec::from_iter(tasks.flatten().filter(|task| task.file_name() != *main));
    let active = Vec::from_iter(others.iter().filter_map(|task| activity(&task.path())));
    if others.is_empty() {
        OtherThreads::None
    } else if active.is_empty() {
        OtherThreads::Blocked
    } else {
        OtherThreads::Active(active)
    }
}

/// What a thread does, if it is running (`R`), waiting for a disk (`D`), or in a timed sleep.
fn activity(task: &Path) -> Option<Activity> {
    let read =
        |file| String::from_utf8_lossy(&std::fs::read(task.join(file)).unwrap_or_default()).into_owned();
    // The CUDA driver's own threads wake for as long as the process lives.
    if is_of_cuda_driver(read("comm").trim_end()) {
        return None;
    }
    // The state follows the thread's name, which is in parentheses and may contain more of them.
    if read("stat").rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D'])) {
        return Some(Activity::Running);
    }
    if !read("wchan").contains("nanosleep") {
        return None;
    }
    let status = read("status");
    let switches = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    Some(match switches.and_then(|switches| switches.trim().parse().ok()) {
        Some(switches @ 1..) => Activity::Sleeping { thread: task.file_name()?.to_owned(), switches },
        // Without a count, one long sleep cannot be told from many short ones.
        _ => Activity::Running,
    })
}

/// Whether a thread's name is one that the driver gives, as `cuda00001400006` is.
fn is_of_cuda_driver(name: &str) -> bool {
    let is_numbered = |rest: &str| rest.len() >= 10 && rest.bytes().all(|digit| digit.is_ascii_hexdigit());
    name == "cuda-EvtHandlr" || name.strip_prefix("cuda").is_some_and(is_numbered)
}

/// The start of `dl_phdr_info`, on a 64-bit system.
#[repr(C)]
pub(super) struct LoadedObject {
    pub bias: u64,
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

impl LoadedObject {
    pub(super) fn path(&self) -> String {
        String::from_utf8_lossy(self.path_bytes()).into_owned()
    }

    fn path_bytes(&self) -> &[u8] {
        if self.path.is_null() {
            return &[];
        }
        // SAFETY: a name that is not null is a C string, valid while the loader lends the object.
        unsafe { CStr::from_ptr(self.path) }.to_bytes()
    }

    pub(super) fn dynamic_section(&self) -> Option<Range<u64>> {
        const PT_DYNAMIC: u32 = 2;
        self.segments(PT_DYNAMIC).next()
    }

    /// Where the segments of one kind are in the process.
    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<u64>> + '_ {
        // SAFETY: the loader passes that many headers, valid while it lends the object.
        let headers = unsafe { std::slice::from_raw_parts(self.headers, self.header_count.into()) };
        let wanted = headers.iter().filter(move |header| header.kind == kind);
        wanted.map(|header| self.bias + header.address..self.bias + header.address + header.size)
    }
}

/// Visits the executable and then each shared library, with
/// [`dl_iterate_phdr`](https://man7.org/linux/man-pages/man3/dl_iterate_phdr.3.html).
pub(super) fn for_each_object(mut visitor: Visitor<'_>) {
    extern "C" fn visit(object: &LoadedObject, _size: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: this is the pointer below, and nothing else uses the visitor meanwhile.
        let visitor = unsafe { &mut *visitor.cast::<Visitor<'_>>() };
        visitor(object);
        0
    }
    if cfg!(target_pointer_width = "64") {
        // SAFETY: the pointer goes only to `visit`, during this call.
        unsafe { dl_iterate_phdr(visit, std::ptr::from_mut(&mut visitor).cast()) };
    }
}

/// Visits the executable, whose path is empty, and then each shared library. It allocates nothing.
pub(crate) fn for_each_module(visit: &mut dyn FnMut(LoadedModule<'_>)) {
    const PT_LOAD: u32 = 1;
    let mut is_executable = true;
    for_each_object(&mut |object| {
        let path = if std::mem::take(&mut is_executable) { &[] } else { object.path_bytes() };
        let start = object.segments(PT_LOAD).map(|segment| segment.start).min().unwrap_or(object.bias);
        let end = object.segments(PT_LOAD).map(|segment| segment.end).max().unwrap_or(object.bias);
        visit(LoadedModule { path, bias: object.bias, addresses: start..end });
    });
}

pub(crate) fn loaded_modules() -> Vec<Module> {
    let mut modules = Vec::new();
    for_each_module(&mut |LoadedModule { path, bias, addresses }| {
        let path = String::from_utf8_lossy(path).into_owned();
        modules.push(Module { path, bias, start: addresses.start, end: addresses.end });
    });
    modules
}
