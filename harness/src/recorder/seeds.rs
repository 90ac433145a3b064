//! Makes the keys of the standard library's hashers from a fixed seed.
//!
//! Each thread draws its keys once. They must differ between threads, as real ones do, and must not depend on
//! which thread gets there first. So they follow from the thread's line of descent, where a counter tells it.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::OnceLock;

static SEED: OnceLock<u64> = OnceLock::new();
static IS_DRAWN: AtomicBool = AtomicBool::new(false);
/// How many threads of unknown descent have needed a place.
static STRAYS: AtomicU64 = AtomicU64::new(0);

/// What tells a thread from the others of its process, in every run alike.
#[derive(Clone, Copy)]
pub struct Descent {
    line: u64,
    children: u64,
}

crate::sys::thread_local! {
    static DESCENT: Cell<Option<Descent>> = const { Cell::new(None) };
}

impl Descent {
    const FIRST_THREAD: Self = Self { line: 0, children: 0 };

    fn of_this_thread() -> Self {
        let stray = || Self { line: mixed(u64::MAX, STRAYS.fetch_add(1, Relaxed)), children: 0 };
        let descent = DESCENT.get().unwrap_or_else(stray);
        descent.adopt();
        descent
    }

    /// That of the next thread that this one starts, once the seed is fixed.
    pub fn of_next_child() -> Option<Self> {
        SEED.get()?;
        let Self { line, children } = Self::of_this_thread();
        Self { line, children: children + 1 }.adopt();
        Some(Self { line: mixed(line, children), children: 0 })
    }

    /// Makes it the descent of the thread that asks.
    pub fn adopt(self) {
        DESCENT.set(Some(self));
    }
}

pub(super) fn fix(seed: u64) {
    if SEED.set(seed).is_ok() {
        Descent::FIRST_THREAD.adopt();
    }
}

pub(super) fn is_drawn() -> bool {
    IS_DRAWN.load(Relaxed)
}

/// The two keys for the thread that asks, once the seed is fixed.
pub fn draw() -> Option<[u64; 2]> {
    let own = mixed(*SEED.get()?, Descent::of_this_thread().line);
    IS_DRAWN.store(true, Relaxed);
    Some([mixed(own, 0), mixed(own, 1)])
}

/// One well-spread word from two, with the constants of [SplitMix64](https://prng.di.unimi.it/splitmix64.c).
/// A change here would change every user's figures.
fn mixed(state: u64, step: u64) -> u64 {
    let mut word = state.wrapping_add(step.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    for (shift, factor) in [(30, 0xBF58_476D_1CE4_E5B9), (27, 0x94D0_49BB_1331_11EB), (31, 1)] {
        word = (word ^ word >> shift).wrapping_mul(factor);
    }
    word
}
