//! The `malloc` family. Each hook has its namesake's contract, and hands its arguments on unchanged.

use crate::next::{self, Hooked};
use crate::Libc;
use std::ffi::c_int;
use zeroalloc_harness::recorder::{observe, only_count, Event, Origin};

#[inline(always)]
fn allocation(size: usize) -> Event {
    Event::Allocate { size, origin: Origin::Heap }
}

/// The event for a `realloc`, which also serves to allocate and to free.
#[inline(always)]
fn resizing(block: *mut u8, size: usize) -> Event {
    match (block as usize, size) {
        (0, _) => allocation(size),
        (address, 0) => Event::Free { address },
        (address, _) => Event::Resize { address, size, origin: Origin::Heap },
    }
}

macro_rules! hooks {
    ($($name:ident($($argument:ident: $kind:ty),*) => $event:expr;)*) => {$(
        #[no_mangle]
        unsafe extern "C" fn $name($($argument: $kind),*) -> *mut u8 {
            if let Some(leaf) = next::leaf(Hooked::$name).filter(|_| only_count::<Libc>($event)) {
                // SAFETY: the signature is the namesake's, and the caller's promises carry over.
                return unsafe { call_at!(leaf, ($($argument: $kind),*) -> *mut u8) };
            }
            observe::<Libc>(
                $event,
                #[inline(always)]
                // SAFETY: the signature is the namesake's, and the caller's promises carry over.
                |_| unsafe { call_next!($name($($argument: $kind),*) -> *mut u8) },
            )
        }
    )*};
}

hooks! {
    malloc(size: usize) => allocation(size);
    calloc(count: usize, size: usize) => allocation(count.saturating_mul(size));
    realloc(block: *mut u8, size: usize) => resizing(block, size);
    reallocarray(block: *mut u8, count: usize, size: usize) => resizing(block, count.saturating_mul(size));
    aligned_alloc(alignment: usize, size: usize) => allocation(size);
    memalign(alignment: usize, size: usize) => allocation(size);
    valloc(size: usize) => allocation(size);
    pvalloc(size: usize) => allocation(size);
}

#[no_mangle]
unsafe extern "C" fn posix_memalign(block: *mut *mut u8, alignment: usize, size: usize) -> c_int {
    let mut status = 0;
    // SAFETY: the signature is the namesake's, which has written to `block` when it returns 0.
    observe::<Libc>(allocation(size), |_| unsafe {
        status = call_next!(posix_memalign(block: *mut *mut u8, alignment: usize, size: usize) -> c_int);
        if status == 0 {
            *block
        } else {
            std::ptr::null_mut()
        }
    });
    status
}

#[no_mangle]
unsafe extern "C" fn free(block: *mut u8) {
    if block.is_null() {
        return;
    }
    let event = Event::Free { address: block as usize };
    if let Some(leaf) = next::leaf(Hooked::free).filter(|_| only_count::<Libc>(event)) {
        // SAFETY: the signature is the namesake's, and the caller's promises carry over.
        return unsafe { call_at!(leaf, (block: *mut u8) -> ()) };
    }
    observe::<Libc>(
        event,
        #[inline(always)]
        |_| {
            // SAFETY: as above.
            unsafe { call_next!(free(block: *mut u8) -> ()) };
            block
        },
    );
}
