//! The `rust` counter: a global allocator that counts with stats_alloc.
//!
//! It is a crate of its own because an allocator declared beside the measured call stops the
//! optimiser from removing allocations that it otherwise would. Its methods must also stay too
//! large for LTO to inline, which has the same effect; the `unchanged_code` tests notice.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod getrandom;

use stats_alloc::StatsAlloc;
use std::alloc::{GlobalAlloc, Layout, System};
use zeroalloc_harness::protocol::Tally;
use zeroalloc_harness::recorder::{self, observe, Event, Origin, Recorder, Recording, Slot, SLOTS};

pub const RECORDER: &dyn Recorder = Recording::<Counting>::RECORDER;

// A watched program has no generated `main` to hand the recorder over.
zeroalloc_harness::before_main!(|| zeroalloc_harness::watch::start_with(RECORDER));

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[repr(align(128))]
struct Padded(StatsAlloc<System>);

#[allow(clippy::declare_interior_mutable_const)] // Only copied into the array.
const UNUSED: Padded = Padded(StatsAlloc::system());

/// One instance per thread tells threads apart, and keeps them off each other's cache lines.
static INSTANCES: [Padded; SLOTS] = [UNUSED; SLOTS];

struct Counting;

impl recorder::Counter for Counting {
    const FIXES_SEEDS: bool =
        cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")));

    /// stats_alloc counts the event as it serves it.
    #[inline(always)]
    fn add(_: Slot, _: Event) {}

    fn read(slot: Slot) -> Tally {
        let stats = INSTANCES[slot.index()].0.stats();
        Tally {
            allocs: (stats.allocations + stats.reallocations) as u64,
            reallocs: stats.reallocations as u64,
            bytes: (stats.bytes_allocated as u64).wrapping_add(slot.read().bytes),
            frees: stats.deallocations as u64,
        }
    }
}

/// Serves a request through the thread's instance when it counts, and directly when it does not.
macro_rules! serve {
    ($event:expr, |$allocator:ident, $slot:pat_param| $request:expr) => {
        observe::<Counting>(
            $event,
            #[inline(always)]
            |slot| match slot {
                Some(counted) => {
                    let ($allocator, $slot) = (&INSTANCES[counted.index()].0, slot);
                    $request
                }
                None => {
                    let ($allocator, $slot) = (&System, slot);
                    $request
                }
            },
        )
    };
}

// SAFETY: every request reaches `System` unchanged, whichever instance it passes through.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let event = Event::Allocate { size: layout.size(), origin: Origin::Heap };
        // SAFETY: the caller's promises carry over.
        unsafe { serve!(event, |allocator, _| allocator.alloc(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let event = Event::Allocate { size: layout.size(), origin: Origin::Heap };
        // SAFETY: the caller's promises carry over.
        unsafe { serve!(event, |allocator, _| allocator.alloc_zeroed(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        serve!(Event::Resize { address: block as usize, size, origin: Origin::Heap }, |allocator, slot| {
            // stats_alloc tallies only the growth, and a reallocation's bytes are its whole new size.
            if let Some(slot) = slot {
                slot.add_bytes(size.min(layout.size()));
            }
            // SAFETY: the caller's promises carry over.
            unsafe { allocator.realloc(block, layout, size) }
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        serve!(Event::Free { address: block as usize }, |allocator, _| {
            // SAFETY: the caller's promises carry over.
            unsafe { allocator.dealloc(block, layout) };
            block
        });
    }
}
