//! Which file each address of the process belongs to.

use crate::protocol::Module;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(super) fn loaded() -> Vec<Module> {
    use std::ffi::{c_char, c_int, CStr};

    /// The start of `dl_phdr_info`.
    #[repr(C)]
    struct Object {
        bias: u64,
        path: *const c_char,
        headers: *const Header,
        header_count: u16,
    }

    /// `Elf64_Phdr`.
    #[repr(C)]
    struct Header {
        kind: u32,
        _flags: u32,
        _offset: u64,
        address: u64,
        _physical_address: u64,
        _file_size: u64,
        size: u64,
        _alignment: u64,
    }

    const LOADED_SEGMENT: u32 = 1;

    extern "C" {
        fn dl_iterate_phdr(
            visit: extern "C" fn(&Object, usize, &mut Vec<Module>) -> c_int,
            modules: *mut std::ffi::c_void,
        ) -> c_int;
    }

    extern "C" fn visit(object: &Object, _: usize, modules: &mut Vec<Module>) -> c_int {
        // SAFETY: the loader passes that many headers, valid during this call.
        let headers = unsafe { std::slice::from_raw_parts(object.headers, object.header_count.into()) };
        let segments = || headers.iter().filter(|header| header.kind == LOADED_SEGMENT);
        let path = if modules.is_empty() || object.path.is_null() {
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

    let mut modules: Vec<Module> = Vec::new();
    // SAFETY: the pointer goes only to `visit`, as the reference that it expects.
    unsafe { dl_iterate_phdr(visit, std::ptr::from_mut(&mut modules).cast()) };
    modules
}

/// Elsewhere the counts stand, and sites have no names.
#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub(super) fn loaded() -> Vec<Module> {
    Vec::new()
}
