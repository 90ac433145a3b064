//! The code that runs inside a measured process.
//!
//! The [`driver`] warms an entry up and opens a window around each call, and [`mod@watch`] opens one
//! around each call of a function in a program of the user's own. A counter (one of the
//! crates under `counters/`, or [`Wrapped`]) hands every allocation to the [`recorder`]. What the
//! tool and the process tell each other is in [`protocol`], and what differs between systems is in `sys`.
//!
//! This crate is internal to `cargo-zeroalloc`, which pins its exact version. It has no
//! dependencies, because the tool compiles it with a bare `rustc` for each measured project.
#![doc(hidden)]

pub mod driver;
mod own_allocator;
pub mod protocol;
pub mod recorder;
#[cfg(feature = "sources")]
pub mod sources;
mod sys;
pub mod watch;

pub use own_allocator::Wrapped;
