//! Tells whether the optimiser deleted the whole of the call that a window function was to make.
//!
//! This runs for every entry that passes, so it reads only the symbol table and the window's own bytes.

use super::Image;
use super::arch::{self, DirectCall};
use super::format::Excerpts;

/// An empty function that every allocation calls, and that stays when the allocation is removed.
const ALLOCATION_MARKER: &str = "__rust_no_alloc_shim_is_unstable";

impl Image {
    /// Whether the function named `window` holds nothing of its callee, to which it passes so many
    /// `arguments`. In any doubt, as with another format or instruction set, the answer is no.
    pub fn is_call_deleted(&self, window: &str, arguments: usize) -> bool {
        let [extent] = &self.symbols().functions_named(window)[..] else { return false };
        let Some(file) = Excerpts::open(self.path()) else { return false };
        let Some(found) = file.code(extent).and_then(|code| arch::plumbing(code, extent.start)) else {
            return false;
        };
        let is_marker = |call: &DirectCall| {
            let target = match *call {
                DirectCall::To(address) => Some(address),
                DirectCall::Through(slot) => file.relocated_address(slot),
            };
            let names = target.map(|address| self.symbols().names_at(address)).unwrap_or_default();
            names.iter().any(|name| name.contains(ALLOCATION_MARKER))
        };
        if !found.calls.is_empty() {
            return found.calls.iter().all(is_marker);
        }
        // The first constant and the first store are the entry's number. Another constant is an argument,
        // or else the result of a real function that returns one.
        found.constants <= 1 || found.stores <= 1 + arguments
    }
}
