//! What differs between operating systems. Each has one module, and all offer the same items.

pub mod cuda_driver;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
