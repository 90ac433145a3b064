//! Finds the function that a hook stands in front of: glibc's, or another preloaded allocator's.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use zeroalloc_harness::recorder::{Busy, Counter};

/// Calls the next definition of a function. Expands to an unsafe call.
macro_rules! call_next {
    ($name:ident($($argument:ident: $kind:ty),*) -> $result:ty) => {
        call_at!($crate::next::address($crate::next::Hooked::$name), ($($argument: $kind),*) -> $result)
    };
}

/// Calls the function at an address. Expands to an unsafe call.
macro_rules! call_at {
    ($address:expr, ($($argument:ident: $kind:ty),*) -> $result:ty) => {{
        use std::ffi::c_void;
        let function = std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($kind),*) -> $result>($address);
        function($($argument),*)
    }};
}

macro_rules! hooked {
    ($($name:ident)*) => {
        /// A function that has a hook.
        #[allow(non_camel_case_types)] // Each has its function's name.
        #[derive(Clone, Copy)]
        pub enum Hooked { $($name,)* }

        const NAMES: &[&str] = &[$(concat!(stringify!($name), "\0"),)*];
    };
}

hooked! {
    free malloc calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc pvalloc
    mmap mmap64 mremap munmap pthread_create
}

#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const UNKNOWN: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static ADDRESSES: [AtomicPtr<c_void>; NAMES.len()] = [UNKNOWN; NAMES.len()];
static LEAVES: [AtomicPtr<c_void>; NAMES.len()] = [UNKNOWN; NAMES.len()];

#[inline(always)]
pub fn address(function: Hooked) -> *mut c_void {
    match ADDRESSES[function as usize].load(Relaxed) {
        address if address.is_null() => look_up(function),
        address => address,
    }
}

/// The same, if that function is known to call no other hook. A hook can then end in a jump to it.
#[inline(always)]
pub fn leaf(function: Hooked) -> Option<*mut c_void> {
    Some(LEAVES[function as usize].load(Relaxed)).filter(|address| !address.is_null())
}

/// Another allocator may call `mmap`, and glibc's `reallocarray` calls `realloc`.
fn find_leaves() {
    extern "C" {
        fn gnu_get_libc_version() -> *const c_char;
    }
    let glibc = library_at(gnu_get_libc_version as *const c_void);
    for function in [Hooked::malloc, Hooked::calloc, Hooked::realloc, Hooked::free] {
        let address = ADDRESSES[function as usize].load(Relaxed);
        if glibc.is_some() && library_at(address) == glibc {
            LEAVES[function as usize].store(address, Relaxed);
        }
    }
}

/// Where the library that holds an address starts.
fn library_at(address: *const c_void) -> Option<usize> {
    /// `Dl_info`: the library's name and start, and the symbol's.
    type Found = [usize; 4];
    extern "C" {
        fn dladdr(address: *const c_void, found: *mut Found) -> c_int;
    }
    let mut found = Found::default();
    // SAFETY: it only writes those four words, and accepts any address.
    let is_found = unsafe { dladdr(address, &mut found) } != 0;
    is_found.then_some(found[1])
}

/// Finds every function at the process's first request. Later on, `dlsym` could hold the message of
/// a failed lookup: it would call `free` for that, and take it away from the program's `dlerror`.
#[cold]
fn look_up(function: Hooked) -> *mut c_void {
    const NEXT: *mut c_void = -1isize as *mut c_void;
    extern "C" {
        fn dlsym(from: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    extern "C" fn refuse() -> *mut c_void {
        std::ptr::null_mut()
    }
    crate::Libc::with_thread(|thread| {
        // This is `dlsym`'s own request. Before glibc 2.34 it asks for a buffer, and can do without.
        if thread.busy() == Busy::Recording {
            return refuse as *mut c_void;
        }
        thread.while_busy(Busy::Recording, || {
            for (name, address) in NAMES.iter().zip(&ADDRESSES) {
                // SAFETY: the name ends in a NUL.
                address.store(unsafe { dlsym(NEXT, name.as_ptr().cast()) }, Relaxed);
            }
            find_leaves();
        });
        let address = ADDRESSES[function as usize].load(Relaxed);
        if address.is_null() {
            std::process::abort();
        }
        address
    })
}
