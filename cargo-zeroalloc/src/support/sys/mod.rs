//! What differs between operating systems. Each has one module, and all offer the same items.

mod addresses;
pub mod cuda_driver;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use addresses::{can_fix_addresses, with_fixed_addresses};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
