//! Warnings about what an entry's figures may not cover.

use super::entry::Measuring;
use crate::prove;
use zeroalloc_harness::protocol::Measurement;

const BUSY_THREAD: &str = "another thread was still busy when the wait for it ended, so what it allocates \
                           later is not counted; wait for the work in `call`, or set `threads = \"caller\"` \
                           if that thread is unrelated";
const DELETED_CALL: &str = "the optimiser deleted this call whole, so nothing was measured; return its \
                            result, or pass it to `std::hint::black_box`";

/// The warning for a library that the preloaded counter does not see.
pub(super) fn unhooked(library: &str) -> String {
    format!(
        "`{library}` bypasses the counter, so what it allocates is not counted; load it with plain `dlopen`, \
         without `RTLD_DEEPBIND` or `dlmopen`"
    )
}

impl Measuring<'_> {
    /// Adds the warnings that the process itself gave cause for.
    pub(super) fn warn_of_run(&mut self, measurement: &Measurement) {
        self.report.warnings.extend(self.runner.undone_warnings(measurement));
        let Some(uncounted) = &measurement.uncounted else { return };
        // A thread that still allocates is an error instead, unless it turns out to be the CUDA driver's.
        if uncounted.has_busy_thread && (measurement.settled || self.runner.entry.device.is_some()) {
            self.warn(BUSY_THREAD);
        }
        for library in &uncounted.unhooked_libraries {
            self.warn(unhooked(library));
        }
    }

    /// Adds the warnings that come from reading the machine code.
    pub(super) fn warn_of_code(&mut self) {
        // A result that was never run explains an empty call better.
        if self.report.warnings.is_empty() && prove::is_call_deleted(self.measured, self.images) {
            self.warn(DELETED_CALL);
        }
        let functions = self.prover.linked_allocator_calls(self.measured, self.images);
        if !functions.is_empty() {
            self.warn(format!(
                "the call can reach `{}` directly, and no counter sees what that allocates; allocate \
                 through Rust's global allocator instead",
                functions.join("`, `")
            ));
        }
    }

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        self.report.warnings.push(warning.into());
    }
}
