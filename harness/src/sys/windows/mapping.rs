//! Maps files into memory.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

#[link(name = "kernel32")]
extern "system" {
    fn CreateFileMappingW(
        file: *mut c_void,
        attributes: *const c_void,
        protection: u32,
        size_high: u32,
        size_low: u32,
        name: *const u16,
    ) -> *mut c_void;
    fn MapViewOfFile(
        mapping: *mut c_void,
        access: u32,
        offset_high: u32,
        offset_low: u32,
        length: usize,
    ) -> *mut u8;
    fn UnmapViewOfFile(start: *const u8) -> i32;
}

/// Maps the first bytes of a file for reading and writing.
pub(crate) fn map_file(file: &File, length: usize) -> io::Result<*mut u8> {
    const PAGE_READWRITE: u32 = 4;
    const FILE_MAP_WRITE: u32 = 2;
    let (file, no_attributes, no_name) = (file.as_raw_handle(), std::ptr::null(), std::ptr::null());
    // SAFETY: the file is open, and a size of 0 means all of it.
    let mapping = unsafe { CreateFileMappingW(file, no_attributes, PAGE_READWRITE, 0, 0, no_name) };
    if mapping.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is new, and a view outlives it.
    let mapping = unsafe { OwnedHandle::from_raw_handle(mapping) };
    // SAFETY: a new view at an address of the system's choice disturbs no memory.
    let start = unsafe { MapViewOfFile(mapping.as_raw_handle(), FILE_MAP_WRITE, 0, 0, length) };
    if start.is_null() {
        return Err(io::Error::last_os_error());
    }
    Ok(start)
}

/// # Safety
/// [`map_file`] gave this range, and nothing uses it any more.
pub(crate) unsafe fn unmap_file(start: *mut u8, _length: usize) {
    // SAFETY: the caller vouches for the view.
    unsafe { UnmapViewOfFile(start) };
}
