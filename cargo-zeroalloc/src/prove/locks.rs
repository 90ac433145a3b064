//! Knows locks by the functions that hold their slow paths. The fast path is one atomic instruction, which
//! looks like any other, but it always has a call of the slow path beside it.
//!
//! A lock that is not known here is still never proved: its slow path is a system call.

use super::analysis::{Analysis, InlineFrame};
use crate::binary::ControlFlowGraph;
use crate::report::Code;
use crate::sites::{self, Globs};
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// What code does with a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockUse {
    /// Takes it, or waits on a condition variable.
    Take,
    /// Gives it up, and wakes a thread that waits for it.
    Release,
    /// Wakes the threads that wait on a condition variable.
    Notify,
    /// Runs the initialiser of a `Once`, or waits for the thread that does.
    Initialise,
}

/// The standard library's modules below `std::sys` have moved between releases.
const RUST: [(LockUse, &str); 4] = [
    (
        LockUse::Take,
        "std::sys*::Mutex::lock* std::sys*::RwLock::read std::sys*::RwLock::write std::sys*::RwLock::*_contended \
         std::sys*::Condvar::wait* parking_lot::raw_*::lock* parking_lot::raw_*::upgrade* \
         parking_lot::raw_*::bump* parking_lot::raw_*::wait_for_readers parking_lot::raw_*::try_*_for \
         parking_lot::raw_*::try_*_until parking_lot::condvar::Condvar::wait*",
    ),
    (
        LockUse::Release,
        "std::sys*::Mutex::unlock std::sys*::Mutex::wake std::sys*::RwLock::*_unlock std::sys*::RwLock::wake* \
         std::sys*::RwLock::downgrade parking_lot::raw_*::unlock* parking_lot::raw_*::downgrade*",
    ),
    (LockUse::Notify, "std::sys*::Condvar::notify* parking_lot::condvar::Condvar::notify*"),
    (
        LockUse::Initialise,
        "std::sys*::Once::call std::sys*::Once::wait parking_lot::once::Once::call_once_slow \
         once_cell::imp::initialize_or_wait",
    ),
];

/// POSIX's and C11's functions, and C++'s guard of a local static. A `trylock` enters the kernel for a mutex
/// that inherits priority.
const C: [(LockUse, &str); 4] = [
    (
        LockUse::Take,
        "pthread_mutex_*lock pthread_rwlock_*rdlock pthread_rwlock_*wrlock pthread_spin_lock pthread_cond_*wait \
         mtx_lock mtx_timedlock cnd_*wait",
    ),
    (LockUse::Release, "pthread_mutex_unlock pthread_rwlock_unlock mtx_unlock __cxa_guard_release"),
    (LockUse::Notify, "pthread_cond_signal pthread_cond_broadcast cnd_signal cnd_broadcast"),
    (LockUse::Initialise, "pthread_once call_once __cxa_guard_acquire"),
];

type Table = [(LockUse, Globs); 4];

fn compiled(table: [(LockUse, &str); 4]) -> Table {
    table.map(|(usage, patterns)| (usage, Globs::new(&Vec::from_iter(patterns.split(' ')))))
}

/// The last row that fits decides, because `pthread_mutex_*lock` also fits the function that unlocks.
fn look_up(table: &Table, paths: &[String]) -> Option<LockUse> {
    table.iter().rev().find(|(_, functions)| functions.matches_any(paths)).map(|(usage, _)| *usage)
}

/// What a function of a C library does with a lock.
pub fn c_function(name: &str) -> Option<LockUse> {
    static TABLE: LazyLock<Table> = LazyLock::new(|| compiled(C));
    look_up(&TABLE, &[name.to_owned()])
}

/// What a Rust function does with a lock, by its demangled name.
pub fn rust_function(name: &str) -> Option<LockUse> {
    static TABLE: LazyLock<Table> = LazyLock::new(|| compiled(RUST));
    // This is asked of every call, and few pass here.
    if !["std::sys", "parking_lot::", "once_cell::"].iter().any(|start| name.contains(start)) {
        return None;
    }
    look_up(&TABLE, &sites::plain_spellings(name))
}

/// The lock that is inlined around an instruction. The code that a `Once` runs is no part of it.
pub fn inlined(frames: &[InlineFrame]) -> Option<LockUse> {
    let is_of_library =
        |frame: &&InlineFrame| frame.code == Code::Std || frame.function.contains("parking_lot");
    // The last frame is the function itself, which was looked at where it was called.
    let inlined = &frames[..frames.len() - 1];
    inlined.iter().take_while(is_of_library).filter_map(|frame| rust_function(&frame.function)).last()
}

/// The instructions that stand for the call of a slow path which has no line. The compiler merges equal ends
/// of several uses into one, and only the code of each lock or guard before that still has its line.
pub fn merged_uses(call: u64, blocks: &ControlFlowGraph, analysis: &mut Analysis) -> Vec<u64> {
    if has_lines(&analysis.frames(call)) {
        return Vec::new();
    }
    let starts = blocks.iter().filter(|(_, block)| block.last == call).map(|(&start, _)| start);
    let mut seen: BTreeSet<_> = starts.collect();
    let (mut worklist, mut found) = (Vec::from_iter(seen.iter().copied()), Vec::new());
    while let Some(start) = worklist.pop() {
        for (&before, block) in blocks.iter().filter(|(_, block)| block.next.contains(&start)) {
            let frames = analysis.frames(block.last);
            if !has_lines(&frames) {
                worklist.extend(seen.insert(before).then_some(before));
            } else if frames.iter().any(|frame| sites::is_of_lock(&frame.function)) {
                found.push(block.last);
            }
        }
    }
    found
}

fn has_lines(frames: &[InlineFrame]) -> bool {
    frames.iter().all(|frame| frame.line.is_some())
}

#[test]
fn a_lock_is_known_by_the_functions_that_can_wait_or_wake() {
    use LockUse::{Initialise, Notify, Release, Take};
    for (name, usage) in [
        ("std::sys::sync::mutex::futex::Mutex::lock_contended", Some(Take)),
        ("<std::sys::sync::rwlock::futex::RwLock>::read_unlock", Some(Release)),
        ("std::sys::pal::unix::locks::futex_condvar::Condvar::notify_all", Some(Notify)),
        ("std::sys_common::once::futex::Once::call", Some(Initialise)),
        ("<parking_lot::raw_mutex::RawMutex as lock_api::mutex::RawMutex>::unlock", Some(Release)),
        ("parking_lot::raw_rwlock::RawRwLock::lock_shared_slow", Some(Take)),
        ("parking_lot::raw_rwlock::RawRwLock::try_lock_shared_slow", None),
        ("std::sys::sync::mutex::futex::Mutex::try_lock", None),
        ("std::sys::sync::once::futex::Once::is_completed", None),
        ("std::sys::backtrace::short::<std::sys::sync::Mutex::lock>", None),
        ("sim::Mutex::lock", None),
    ] {
        assert_eq!(rust_function(name), usage, "{name}");
    }
    for (name, usage) in [
        ("pthread_mutex_timedlock", Some(Take)),
        ("pthread_mutex_unlock", Some(Release)),
        ("pthread_mutex_init", None),
    ] {
        assert_eq!(c_function(name), usage, "{name}");
    }
}
