//! What the tool asks of a measured process, and what the process answers.
//!
//! Both travel in files of their own, so the measured code may print anything.
//!
//! # Changing the protocol
//!
//! Archives hold binaries from earlier releases, so the two ends can differ. These changes need no
//! new [`VERSION`]:
//!
//! - Append a field of type `Option<T>` to a struct. In an earlier binary's answer it is `None`,
//!   which means "not measured", and in a request an earlier binary ignores it.
//! - Append a variant to an enum. An earlier release that meets it refuses the message, and says why.
//!
//! Fields and variants are known by position, so never remove, reorder or retype one.

#[macro_use]
mod codec;
mod device;
mod figures;
mod progress;
mod syscalls;
#[cfg(test)]
mod tests;
mod trace;
mod undone;
mod watch;

pub use codec::{is_intact, take_frame, FrameWriter, Wire};
pub use device::*;
pub use figures::{Figures, FreeingCalls, Tally, WarmupFigures};
pub use progress::{Progress, Step};
pub use syscalls::*;
pub use trace::*;
pub use undone::*;
pub use watch::*;

/// The version of this protocol. Archives record it, because their binaries go on speaking it.
pub const VERSION: u32 = 2;

/// Names the folder that holds the files below.
pub const FOLDER_VARIABLE: &str = "ZEROALLOC_EXCHANGE";
/// The tool fills the environment up to a fixed size with these, and a harness binary removes them.
pub const PADDING_VARIABLES: [&str; 2] = ["ZEROALLOC_PADDING", "ZEROALLOC_PARITY"];
/// One message that holds a [`Request`].
pub const REQUEST_FILE: &str = "request";
/// One message that holds an [`Outcome`].
pub const OUTCOME_FILE: &str = "outcome";
/// The word of a [`Progress`], in the machine's byte order.
pub const PROGRESS_FILE: &str = "progress";
/// A stream of [`CallRecord`]s, each as [`Wire::put`] writes it.
pub const CALLS_FILE: &str = "calls";

wire! {
    /// What one process is to do.
    pub struct Request {
        /// Identifies the generated code, so that a binary from another build refuses to run.
        pub stamp: String,
        pub entry: u64,
        pub warmup: u64,
        pub iterations: u64,
        pub all_threads: bool,
        /// The longest wait for other threads to go quiet.
        pub settle_millis: u64,
        /// The entry demands the libc counter, even under an allocator of the program's own.
        pub libc_only: bool,
        /// Whether some crate declares a global allocator, which must then be a wrapped one.
        pub own_allocator: bool,
        /// What `LD_PRELOAD` is for the entry and its children.
        pub own_preload: Option<String>,
        pub tracing: Option<Tracing>,
        /// Time the calls instead of counting.
        pub timer: Option<Timer>,
        pub device: Option<DeviceRequest>,
        pub watching: Option<Watching>,
        pub seed: Option<Seed>,
        pub counts_syscalls: Option<bool>,
        /// Has a trace take the stack of each free, and of each block that a call might free.
        pub follows_frees: Option<bool>,
        /// Has each [`CallRecord`] list its steps.
        pub logs_steps: Option<bool>,
    }

    /// What the keys of the standard library's hashers are made from.
    #[derive(Copy)]
    pub struct Seed {
        pub value: u64,
        /// Whether a process that cannot fix them must fail.
        pub is_required: bool,
    }

    /// How to time the calls.
    #[derive(Copy)]
    pub struct Timer {
        /// Calls in one sample.
        pub batch: u64,
        /// Leaves what runs between calls out of the time.
        pub clock_per_call: bool,
    }

    /// What a timed process found.
    pub struct Times {
        pub batches: Vec<Batch>,
        /// What one reading of the clock adds, in picoseconds.
        pub empty_picos: u64,
        pub result_needs_drop: bool,
    }

    pub struct Batch {
        pub calls: u64,
        pub nanos: u64,
    }

    /// How a process ended.
    #[allow(clippy::large_enum_variant)] // A process has one.
    pub enum Outcome {
        Measured(measurement: Measurement),
        /// Tracing reached its limit, and ended the process.
        Sampled(trace: Trace),
        Timed(times: Times),
        ProbeWorks,
        Failed(failure: Failure),
        Watched(outcome: WatchOutcome),
    }

    /// What a counted process found.
    pub struct Measurement {
        pub figures: Figures,
        /// Whether a wrapped allocator of the program's own reported its requests.
        pub own_allocator: bool,
        /// Whether other threads had stopped allocating by the end.
        pub settled: bool,
        pub trace: Option<Trace>,
        pub device: Option<DeviceFindings>,
        /// What suggests that some of the work never ran.
        pub undone: Option<Vec<Undone>>,
        pub uncounted: Option<Uncounted>,
        /// Whether a hasher took its keys from the request's seed.
        pub drew_seed: Option<bool>,
    }

    /// What a process saw that its figures do not cover.
    pub struct Uncounted {
        /// Allocations by `each` and `args` for the measured calls, which those calls could leak.
        pub input_allocs: u64,
        /// Whether a thread that counts was still at work when the last wait ended.
        pub has_busy_thread: bool,
        /// The file names of libraries that bypass the preloaded counter.
        pub unhooked_libraries: Vec<String>,
    }

    /// Why a process measured nothing.
    pub enum Failure {
        Panic(panic: Panic),
        /// A `?` in a snippet met an error.
        Propagated(error: Propagated),
        /// The result is an `Err` with this value.
        ErrorResult(value: String),
        UnpolledFuture(kind: String),
        UndrivenIterator(kind: String),
        VerifyFailed,
        /// A snippet left the loop or skipped the call, with `break` or `continue`.
        CallSkipped,
        PreloadMissing,
        AllocatorNotWrapped,
        CounterBlind(check: SelfCheck),
        NoDevice(reason: String),
        Cuda(message: String),
        /// This CUPTI library is of no use, and another may be.
        CuptiBlind(reason: String),
        /// A profiler has CUPTI's one subscription.
        CuptiTaken,
        /// Anything else that stops the harness itself.
        Harness(message: String),
        /// The request holds a variant that is newer than the binary.
        UnknownRequest,
        Undone(undone: Undone),
        SeedsNotFixed,
    }

    pub struct Place {
        pub file: String,
        pub line: u64,
    }

    pub struct Panic {
        pub message: String,
        pub place: Option<Place>,
        /// The thread's name, unless it is the calling thread.
        pub other_thread: Option<String>,
    }

    pub struct Propagated {
        pub value: String,
        pub place: Place,
    }

    /// Deliberate allocations that the counter got wrong.
    pub struct SelfCheck {
        pub through_c: bool,
        pub made: Tally,
        pub counted: Tally,
    }
}
