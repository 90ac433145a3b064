//! Lists the executable and its libraries, with
//! [`EnumProcessModules`](https://learn.microsoft.com/windows/win32/api/psapi/nf-psapi-enumprocessmodules).

use super::GetCurrentProcess;
use crate::protocol::Module;
use std::ffi::c_void;
use std::mem::{size_of, size_of_val};

/// A module's handle, which is the address that it is loaded at.
type Handle = usize;

/// `MODULEINFO`.
#[repr(C)]
#[derive(Default)]
struct Extent {
    base: usize,
    size: u32,
    _entry_point: usize,
}

#[link(name = "kernel32")]
extern "system" {
    fn K32EnumProcessModules(process: *mut c_void, list: *mut Handle, bytes: u32, needed: &mut u32) -> i32;
    fn K32GetModuleInformation(process: *mut c_void, module: Handle, extent: &mut Extent, bytes: u32) -> i32;
    fn GetModuleFileNameW(module: Handle, path: *mut u16, room: u32) -> u32;
    fn GetModuleHandleW(name: *const u16) -> Handle;
}

/// Each bias is the module's base, so the tool gets relative addresses, as a PDB file has them.
pub(crate) fn loaded_modules() -> Vec<Module> {
    // SAFETY: a null name asks for the executable.
    let executable = unsafe { GetModuleHandleW(std::ptr::null()) };
    let describe = |handle| {
        let (start, end) = extent_of(handle)?;
        let path = if handle == executable { String::new() } else { path_of(handle)? };
        Some(Module { path, bias: start, start, end })
    };
    handles().into_iter().filter_map(describe).collect()
}

fn handles() -> Vec<Handle> {
    let mut handles: Vec<Handle> = vec![0; 64];
    loop {
        let (room, mut needed) = (size_of_val(&*handles) as u32, 0);
        // SAFETY: the list has room for that many bytes.
        if unsafe { K32EnumProcessModules(GetCurrentProcess(), handles.as_mut_ptr(), room, &mut needed) } == 0
        {
            return Vec::new();
        }
        handles.resize(needed as usize / size_of::<Handle>(), 0);
        if needed <= room {
            return handles;
        }
    }
}

fn extent_of(module: Handle) -> Option<(u64, u64)> {
    let (mut extent, bytes) = (Extent::default(), size_of::<Extent>() as u32);
    // SAFETY: the structure has that size, and the call fails for a module that has been unloaded.
    let is_read = unsafe { K32GetModuleInformation(GetCurrentProcess(), module, &mut extent, bytes) };
    (is_read != 0).then(|| (extent.base as u64, extent.base as u64 + u64::from(extent.size)))
}

fn path_of(module: Handle) -> Option<String> {
    const LONGEST_PATH: usize = 1 << 15;
    let mut path = Vec::<u16>::with_capacity(LONGEST_PATH);
    // SAFETY: the buffer has that room, and the call returns how much of it is written.
    unsafe {
        let length = GetModuleFileNameW(module, path.as_mut_ptr(), LONGEST_PATH as u32);
        path.set_len(length as usize);
    }
    (!path.is_empty()).then(|| String::from_utf16_lossy(&path))
}
