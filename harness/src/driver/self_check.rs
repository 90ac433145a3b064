//! Makes allocations of known number and size, which the counter must report exactly.
//!
//! One would not do: an allocator that maps its first arena looks like one counted allocation.

use super::fail;
use crate::own_allocator;
use crate::protocol::{Failure, SelfCheck, Tally};
use crate::recorder::Recorder;
use crate::sys::c_runtime::{calloc, free, malloc, realloc};
use std::alloc::{self, Layout};
use std::hint::black_box;

const ROUNDS: usize = 3;
const SIZES: [usize; 5] = [1, 24, 200, 3000, 70_000];
/// How many of the sizes to ask of a program's own allocator, which may be a small arena that never frees.
const SMALL_SIZES: usize = 3;

/// Checks the counter through Rust's global allocator.
pub(super) fn rust(recorder: &dyn Recorder) {
    let sizes = if own_allocator::in_use() { &SIZES[..SMALL_SIZES] } else { &SIZES };
    let layout = |size| Layout::array::<u8>(size).unwrap_or(Layout::new::<u8>());
    let present = |block: *mut u8| {
        if block.is_null() {
            fail(Failure::Harness("the allocator is out of memory".into()))
        } else {
            black_box(block)
        }
    };
    check(recorder, false, sizes, |size| {
        // SAFETY: no size is 0, no block is null, and each is freed once, with its latest layout.
        unsafe {
            let block = present(alloc::alloc(layout(size)));
            alloc::dealloc(present(alloc::realloc(block, layout(size), 2 * size)), layout(2 * size));
            alloc::dealloc(present(alloc::alloc_zeroed(layout(size))), layout(size));
        }
    });
}

/// Checks the counter through the C library's allocator.
pub(super) fn c(recorder: &dyn Recorder) {
    check(recorder, true, &SIZES, |size| {
        // SAFETY: each block is freed once, and these functions accept null.
        unsafe {
            free(black_box(realloc(black_box(malloc(size)), 2 * size)));
            free(black_box(calloc(1, size)));
        }
    });
}

/// Fails unless the counter sees exactly what `exercise` does, which
/// allocates a size, doubles the block and frees it, then allocates and frees a zeroed one.
fn check(recorder: &dyn Recorder, through_c: bool, sizes: &[usize], exercise: impl Fn(usize)) {
    let before = recorder.caller();
    let mut made = Tally::default();
    for &size in sizes.iter().cycle().take(ROUNDS * sizes.len()) {
        exercise(black_box(size));
        made = made + Tally { allocs: 3, reallocs: 1, bytes: 4 * size as u64, frees: 2 };
    }
    let counted = recorder.caller() - before;
    if counted != made {
        fail(Failure::CounterBlind(SelfCheck { through_c, made, counted }));
    }
}
