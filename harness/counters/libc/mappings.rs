//! Anonymous mappings. Those of files are not allocations, so unmapping one is not a free either.

use crate::Libc;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use zeroalloc_harness::recorder::{observe, tracer, Busy, Counter, Event, Origin, Thread};

const ANONYMOUS: c_int = 0x20;
const FAILED: *mut u8 = usize::MAX as *mut u8;

/// The end of each anonymous mapping, by its start.
static MAPPINGS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
static OWNING_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Runs `work` on the table of mappings. It does nothing inside an allocator, or in a child of
/// `fork`, which may have inherited the lock held.
fn with_mappings<R: Default>(work: impl FnOnce(&mut BTreeMap<usize, usize>, &Thread) -> R) -> R {
    Libc::with_thread(|thread| {
        if thread.busy() != Busy::No {
            return R::default();
        }
        thread.while_busy(Busy::Recording, || {
            let process = std::process::id();
            if OWNING_PROCESS
                .compare_exchange(0, process, Relaxed, Relaxed)
                .is_err_and(|owner| owner != process)
            {
                return R::default();
            }
            work(&mut MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner), thread)
        })
    })
}

/// Records a request that returns a mapping of `length` bytes.
#[inline(always)]
fn observe_mapping(event: Event, length: usize, request: impl FnOnce() -> *mut u8) -> *mut u8 {
    let mut mapping = FAILED;
    observe::<Libc>(event, |_| {
        mapping = request();
        if mapping == FAILED {
            std::ptr::null_mut()
        } else {
            mapping
        }
    });
    if mapping != FAILED {
        with_mappings(|mappings, _| mappings.insert(mapping as usize, mapping as usize + length));
    }
    mapping
}

/// Takes the last anonymous part of `range` off the books, and returns it.
fn cut_out(range: &Range<usize>) -> Option<Range<usize>> {
    with_mappings(|mappings, thread| {
        let (&start, &end) = mappings.range(..range.end).next_back()?;
        if end <= range.start {
            return None;
        }
        let cut = start.max(range.start)..end.min(range.end);
        mappings.remove(&start);
        mappings.extend([(start, cut.start), (cut.end, end)].into_iter().filter(|(start, end)| start < end));
        tracer::split(thread, start, cut.clone());
        Some(cut)
    })
}

macro_rules! mmap_hooks {
    ($($name:ident),*) => {$(
        #[no_mangle]
        unsafe extern "C" fn $name(
            at: *mut u8,
            length: usize,
            protection: c_int,
            flags: c_int,
            file: c_int,
            offset: i64,
        ) -> *mut u8 {
            // SAFETY: the signature is the namesake's, and the caller's promises carry over.
            let request = || unsafe {
                call_next!($name(
                    at: *mut u8, length: usize, protection: c_int, flags: c_int, file: c_int, offset: i64
                ) -> *mut u8)
            };
            if flags & ANONYMOUS == 0 {
                return request();
            }
            observe_mapping(Event::Allocate { size: length, origin: Origin::Mapping }, length, request)
        }
    )*};
}

mmap_hooks!(mmap, mmap64);

/// The namesake is variadic. On 64-bit Linux its last argument travels where a fixed one does.
#[no_mangle]
unsafe extern "C" fn mremap(
    old: *mut u8,
    old_length: usize,
    length: usize,
    flags: c_int,
    at: *mut u8,
) -> *mut u8 {
    // SAFETY: the caller's promises carry over.
    let request = || unsafe {
        call_next!(mremap(
            old: *mut u8, old_length: usize, length: usize, flags: c_int, at: *mut u8
        ) -> *mut u8)
    };
    let Some(cut) = cut_out(&(old as usize..(old as usize).saturating_add(old_length))) else {
        return request();
    };
    let mapping = observe_mapping(
        Event::Resize { address: cut.start, size: length, origin: Origin::Mapping },
        length,
        request,
    );
    if mapping == FAILED {
        with_mappings(|mappings, _| mappings.insert(cut.start, cut.end));
    }
    mapping
}

#[no_mangle]
unsafe extern "C" fn munmap(start: *mut u8, length: usize) -> c_int {
    let range = start as usize..(start as usize).saturating_add(length);
    while let Some(cut) = cut_out(&range).filter(|cut| !cut.is_empty()) {
        observe::<Libc>(Event::Free { address: cut.start }, |_| start);
    }
    // SAFETY: the signature is the namesake's, and the caller's promises carry over.
    unsafe { call_next!(munmap(start: *mut u8, length: usize) -> c_int) }
}
