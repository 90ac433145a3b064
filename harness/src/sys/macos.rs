//! What only macOS provides.

use super::busy_time::ProcessorTimes;
use crate::protocol::Module;
use std::ffi::{c_char, c_ulong, CStr};
use std::time::Duration;

/// The start of `mach_header_64`.
#[repr(C)]
struct Header {
    _magic: u32,
    _processor: [u32; 2],
    file_type: u32,
}

extern "C" {
    fn _dyld_image_count() -> u32;
    fn _dyld_get_image_header(index: u32) -> *const Header;
    fn _dyld_get_image_name(index: u32) -> *const c_char;
    fn _dyld_get_image_vmaddr_slide(index: u32) -> isize;
    fn getsegmentdata(header: *const Header, name: *const c_char, size: &mut c_ulong) -> *const u8;
    fn clock_gettime_nsec_np(clock: u32) -> u64;
}

/// The executable and its libraries, as `dyld(3)` lists them. Each bias is the slide by which the loader moved
/// the file.
pub(crate) fn loaded_modules() -> Vec<Module> {
    // SAFETY: it has no preconditions.
    (0..unsafe { _dyld_image_count() }).filter_map(module).collect()
}

fn module(index: u32) -> Option<Module> {
    const MH_EXECUTE: u32 = 2;
    // SAFETY: they accept any index, and give null or 0 for a library that has gone.
    let (header, name, slide) = unsafe {
        (_dyld_get_image_header(index), _dyld_get_image_name(index), _dyld_get_image_vmaddr_slide(index))
    };
    if header.is_null() || name.is_null() {
        return None;
    }
    let mut size = 0;
    // SAFETY: the header and the name are a loaded file's, and last as long as that does.
    let (start, file_type, name) = unsafe {
        (
            getsegmentdata(header, c"__TEXT".as_ptr(), &mut size) as u64,
            (*header).file_type,
            CStr::from_ptr(name),
        )
    };
    let path = if file_type == MH_EXECUTE { String::new() } else { name.to_string_lossy().into_owned() };
    (start != 0).then_some(Module { path, bias: slide as u64, start, end: start + size })
}

pub(super) fn processor_times() -> Option<ProcessorTimes> {
    const CLOCK_PROCESS_CPUTIME_ID: u32 = 12;
    const CLOCK_THREAD_CPUTIME_ID: u32 = 16;
    // SAFETY: it takes any number, and gives 0 for a clock that it lacks.
    let used = |clock| Some(unsafe { clock_gettime_nsec_np(clock) }).filter(|&nanos| nanos > 0);
    let process = Duration::from_nanos(used(CLOCK_PROCESS_CPUTIME_ID)?);
    Some(ProcessorTimes { process, thread: Duration::from_nanos(used(CLOCK_THREAD_CPUTIME_ID)?) })
}
