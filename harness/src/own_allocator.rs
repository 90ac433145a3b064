//! Counts the requests that a program's own `#[global_allocator]` serves.

use crate::recorder::{Busy, Event, Origin, Recorder};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::OnceLock;

/// Where requests are reported. It is unset in a build script that happens to link the allocator,
/// and requests there just pass through.
static RECORDER: OnceLock<&'static dyn Recorder> = OnceLock::new();
static IN_USE: AtomicBool = AtomicBool::new(false);

/// Whether a [`Wrapped`] allocator has served this process.
pub(crate) fn in_use() -> bool {
    IN_USE.load(Relaxed)
}

pub(crate) fn report_to(recorder: &'static dyn Recorder) {
    RECORDER.get_or_init(|| recorder);
}

/// Takes over the `#[global_allocator]` attribute, in a copy of the file that declares one.
///
/// Its methods are never inlined, so the compiler's `__rust_alloc` shim around them always can be.
/// A shim that stayed a call would let the optimiser remove allocations that a small allocator keeps.
pub struct Wrapped<A: 'static>(&'static A);

impl<A> Wrapped<A> {
    pub const fn new(allocator: &'static A) -> Self {
        Self(allocator)
    }
}

/// Serves a request from the program's `own` allocator, and reports it. The recorder's tables come
/// from the `system` instead, because they could fill a small arena.
#[inline(always)]
fn serve(event: Event, mut own: impl FnMut() -> *mut u8, system: impl FnOnce() -> *mut u8) -> *mut u8 {
    match RECORDER.get() {
        Some(recorder) if recorder.busy() == Busy::Recording => system(),
        Some(recorder) => recorder.observe(event, &mut own),
        None => {
            IN_USE.store(true, Relaxed);
            own()
        }
    }
}

// SAFETY: each request goes unchanged to one of two allocators. Memory that is taken while the
// recorder is at work is the recorder's, and is only resized or freed while it is at work.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Wrapped<A> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let event = Event::Allocate { size: layout.size(), origin: Origin::Heap };
        // SAFETY: the caller's promises about the layout carry over.
        unsafe { serve(event, || self.0.alloc(layout), || System.alloc(layout)) }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let event = Event::Allocate { size: layout.size(), origin: Origin::Heap };
        // SAFETY: the caller's promises about the layout carry over.
        unsafe { serve(event, || self.0.alloc_zeroed(layout), || System.alloc_zeroed(layout)) }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let event = Event::Resize { address: block as usize, size, origin: Origin::Heap };
        // SAFETY: the block goes back to the allocator that gave it.
        unsafe {
            serve(event, || self.0.realloc(block, layout, size), || System.realloc(block, layout, size))
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let free = |allocator: &dyn GlobalAlloc| {
            // SAFETY: the block goes back to the allocator that gave it.
            unsafe { allocator.dealloc(block, layout) };
            block
        };
        serve(Event::Free { address: block as usize }, || free(self.0), || free(&System));
    }
}
