//! What a call graph looks for.

use zeroalloc_config::{Entry, Limit};

/// What a proof does with the paths that can only end in a panic or an abort.
#[derive(Clone, Copy, PartialEq)]
pub enum PanicPaths {
    LeftOut,
    Followed,
}

/// Allocations are always looked for. These are the rest.
#[derive(Clone, Copy)]
pub struct Scope {
    pub panic_paths: PanicPaths,
    pub frees: bool,
    /// System calls, and the locks that make them when they are contended.
    pub syscalls: bool,
}

impl Scope {
    pub const ALLOCATIONS: Self = Self { panic_paths: PanicPaths::LeftOut, frees: false, syscalls: false };

    /// A proof shows that something never happens, so it covers only what the entry limits to 0.
    pub fn of(entry: &Entry, panic_paths: PanicPaths) -> Self {
        let is_banned = |limit| entry.budget.get(limit) == Some(0);
        Self { panic_paths, frees: is_banned(Limit::Frees), syscalls: is_banned(Limit::Syscalls) }
    }
}
