//! Finds the libraries whose allocations never reach a preloaded counter.
//!
//! It reads what the loader has done. A hook on `dlopen` would become that function's caller, and so
//! change where it searches. The layouts are those of
//! [ELF](https://man7.org/linux/man-pages/man5/elf.5.html).

use super::linux::{for_each_object, loaded_modules, LoadedObject};
use crate::protocol::Module;
use std::ffi::{c_char, CStr};

const ALLOCATORS: [&str; 11] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "memalign",
    "posix_memalign",
    "valloc",
    "pvalloc",
    "mmap",
    "mmap64",
];

/// `Elf64_Dyn`.
#[repr(C)]
struct DynamicEntry {
    tag: u64,
    value: u64,
}

/// `Elf64_Rela`.
#[repr(C)]
struct Relocation {
    offset: u64,
    info: u64,
    _addend: i64,
}

/// `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    name: u32,
    _rest: [u32; 5],
}

/// The file names of the libraries that are bound straight to the C library's allocator, as by
/// `RTLD_DEEPBIND`, or that `dlmopen` gave a C library of their own.
pub(crate) fn unhooked_libraries() -> Vec<String> {
    let modules = loaded_modules();
    let Some(libc) = modules.iter().find(|module| is_libc(&module.path)) else { return Vec::new() };
    let mut names = in_other_namespaces(&modules);
    for_each_object(&mut |object| {
        let path = object.path();
        if !path.is_empty() && !is_libc(&path) && is_bound_to_allocator(object, libc) {
            names.push(file_name(&path).to_owned());
        }
    });
    names.sort();
    names.dedup();
    names
}

/// The libraries that are mapped and that the loader does not list, if a second C library is among them.
fn in_other_namespaces(listed: &[Module]) -> Vec<String> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let mut names = Vec::new();
    for line in String::from_utf8_lossy(&maps).lines() {
        let start = line.split('-').next().and_then(|start| u64::from_str_radix(start, 16).ok());
        let is_code = line.split(' ').nth(1).is_some_and(|permissions| permissions.contains('x'));
        let is_listed = listed.iter().any(|module| (module.start..module.end).contains(&start.unwrap_or(0)));
        if is_code && !is_listed && line.contains('/') {
            names.push(file_name(line).to_owned());
        }
    }
    if !names.iter().any(|name| is_libc(name)) {
        return Vec::new();
    }
    if !names.iter().all(|name| is_libc(name)) {
        names.retain(|name| !is_libc(name));
    }
    names
}

/// Whether the loader has filled one of the object's imports with an allocator in `libc`.
fn is_bound_to_allocator(object: &LoadedObject, libc: &Module) -> bool {
    const DT_PLTRELSZ: u64 = 2;
    const DT_STRTAB: u64 = 5;
    const DT_SYMTAB: u64 = 6;
    const DT_RELA: u64 = 7;
    const DT_RELASZ: u64 = 8;
    const DT_JMPREL: u64 = 23;

    let Some(section) = object.dynamic_section() else { return false };
    // SAFETY: the section is mapped for as long as the loader lists the object.
    let entries = unsafe { table::<DynamicEntry>(section.start, section.end - section.start) };
    let value = |tag| {
        let mut used = entries.iter().take_while(|entry| entry.tag != 0);
        used.find(|entry| entry.tag == tag).map(|entry| entry.value)
    };
    // The loader adds the bias to these in place, unless the section is read-only.
    let address = |tag| value(tag).map(|at| if at < object.bias { at + object.bias } else { at });
    let (Some(strings), Some(symbols)) = (address(DT_STRTAB), address(DT_SYMTAB)) else { return false };

    for (start, size) in [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)] {
        let (Some(start), Some(size)) = (address(start), value(size)) else { continue };
        // SAFETY: the loader has followed these same tables, and they stay mapped.
        for relocation in unsafe { table::<Relocation>(start, size) } {
            let symbol = (relocation.info >> 32) as usize;
            if symbol == 0 {
                continue;
            }
            // SAFETY: a relocation names a symbol of the table, whose name is a C string.
            let name = unsafe {
                let offset = (*(symbols as *const Symbol).add(symbol)).name;
                CStr::from_ptr((strings + u64::from(offset)) as *const c_char)
            };
            let name = name.to_str().unwrap_or_default();
            if ALLOCATORS.contains(&name.trim_start_matches("__libc_")) {
                // SAFETY: a relocation for a function is of one word in the object.
                let target = unsafe { ((object.bias + relocation.offset) as *const u64).read_unaligned() };
                if (libc.start..libc.end).contains(&target) {
                    return true;
                }
            }
        }
    }
    false
}

/// # Safety
/// These bytes hold values of `T`, for as long as the result is used.
unsafe fn table<'a, T>(start: u64, bytes: u64) -> &'a [T] {
    // SAFETY: the caller vouches for the memory.
    unsafe { std::slice::from_raw_parts(start as *const T, bytes as usize / std::mem::size_of::<T>()) }
}

fn is_libc(path: &str) -> bool {
    file_name(path).starts_with("libc.so") || file_name(path).starts_with("libc-2.")
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
