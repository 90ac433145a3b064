//! What a process records of the functions that it watches.
//!
//! A test may end in any way, and cannot be run twice. So its results are in mapped files from the start:
//! a row of counters for each watch, and a journal of what the calls asked of the allocator.

use super::{Module, Origin, SeenCall, Tally};

/// Names the folder with the request, for a program that is not a harness binary. Each such process makes
/// a folder of its own in there.
pub const WATCH_VARIABLE: &str = "ZEROALLOC_WATCH";
/// The value of [`WATCH_VARIABLE`] with which a program runs unwatched on purpose.
pub const WATCH_OFF: &str = "off";
/// A program that lacks the variable appends to the file with its own path and this suffix, if there is one.
pub const MISSED_SUFFIX: &str = ".unwatched";
/// One row of words for each watch, in the machine's byte order and indexed by [`Count`].
pub const COUNTERS_FILE: &str = "counters";
/// How many of a request's watches may take stacks. They come first.
pub const MOST_TRACED_WATCHES: usize = 64;

/// One part of the journal. Its first word is the length of the [`Record`]s that follow.
pub fn journal_file(part: usize) -> String {
    format!("journal-{part}")
}

/// A word in a watch's row.
#[derive(Clone, Copy)]
pub enum Count {
    Begun,
    /// How many of the calls are warm-up.
    Warmup,
    /// The measured calls that have ended. A plain watch counts only the first.
    Ended,
    /// Not 0 once a record could not be written.
    Lost,
    /// This and the rest cover the calls that have no record in the journal.
    WarmupAllocs,
    AllocatingCalls,
    /// The first of four words, in the order of a [`Tally`].
    Total,
    Max = Self::Total as isize + 4,
    /// Driver calls that a child of `fork` made in a call, which no journal has.
    ForkedDriverCalls = Self::Max as isize + 4,
    /// Not 0 once a call has begun inside the program's own allocator, where no request counts.
    InAllocator,
    /// Four words again, for requests that no record or other count has yet, because their call is open.
    Pending,
}

impl Count {
    /// The length of a row, which fills whole cache lines.
    pub const WORDS: usize = 24;
}

wire! {
    pub struct Watching {
        pub watches: Vec<Watch>,
        /// Whether the libc counter is meant to be in the process.
        pub is_preloaded: bool,
        /// Keeps the sizes of blocks from before the first measured call, which leaks are set against.
        pub follows_setup: bool,
        /// Whether stacks decide what counts, so that none may lose a frame.
        pub needs_every_frame: bool,
        /// The executable whose `main` is libtest's. Its main thread is never one of a call's other threads.
        pub libtest_executable: Option<String>,
        /// Takes the stack of every allocation in the process, since a call may free any block.
        pub follows_births: Option<bool>,
    }

    /// The functions of one entry. No function is in two.
    pub struct Watch {
        pub functions: Vec<u64>,
        pub warmup: u64,
        /// Ends the process after so many measured calls.
        pub iterations: Option<u64>,
        pub all_threads: bool,
        /// How many allocations, and how many frees, to put in the journal, if not all.
        /// The later ones are only counted.
        pub sample: Option<u64>,
        /// Takes the stack of each free that goes in the journal.
        pub follows_frees: Option<bool>,
    }

    /// How a watched program ended, if it had the chance to say.
    pub struct WatchOutcome {
        /// Whether `iterations` ended it.
        pub was_stopped: bool,
        /// Whether other threads that count had stopped allocating.
        pub settled: bool,
        pub unhooked_libraries: Vec<String>,
    }

    pub enum Record {
        Started(process: Process),
        /// What is loaded, for the stacks that follow.
        Modules(modules: Vec<Module>),
        /// Return addresses, innermost first. Stacks are numbered as they appear.
        Stack(addresses: Vec<u64>),
        Acquired(acquired: Acquired),
        Released(released: Released),
        /// Only a call that made other records itself, or that panicked, has this one.
        Ended(ended: Ended),
        Nested(nested: Nested),
        /// The name that device events refer to. Names are numbered as they appear.
        DriverFunction(name: String),
        DriverCalled(called: DriverCalled),
    }

    /// A call of the CUDA driver, in a watched call.
    pub struct DriverCalled {
        pub watch: u64,
        pub call: u64,
        pub seen: SeenCall,
    }

    pub struct Process {
        pub executable: String,
        /// Whether a wrapped allocator of the program's own reports its requests.
        pub own_allocator: bool,
    }

    /// The call that a request counts for.
    #[derive(Copy)]
    pub struct Charge {
        /// Counted from 0, warm-up included.
        pub call: u64,
        pub on_caller: bool,
    }

    /// An allocation, or the resizing of a block.
    pub struct Acquired {
        pub watch: u64,
        pub charge: Charge,
        pub stack: u64,
        pub origin: Origin,
        pub size: u64,
        /// The block's number, unless the request failed.
        pub block: Option<u64>,
        pub resized: Option<Former>,
    }

    /// A free in one of the watch's calls, or of one of its blocks.
    pub struct Released {
        pub watch: u64,
        pub former: Former,
        /// How many calls had begun.
        pub begun: u64,
        pub charge: Option<Charge>,
        /// The stack of the free, where frees are followed, and for the first few of the calls' own blocks.
        pub stack: Option<u64>,
        /// The stack that allocated the block, where births are followed.
        pub birth: Option<u64>,
    }

    /// What a block was to a watch, before it was freed or resized.
    #[derive(Copy)]
    pub enum Former {
        /// One of its calls allocated the block with this number.
        Owned(block: u64),
        /// It had this size, and is from before the first measured call.
        Setup(bytes: u64),
        Unknown,
    }

    pub struct Ended {
        pub watch: u64,
        pub call: u64,
        pub ending: Ending,
        /// What the call did past the sample.
        pub untraced: Tally,
    }

    /// How a call, or one poll of it, ended.
    #[derive(Copy)]
    pub enum Ending {
        /// Its result owns nothing, or its future was dropped unfinished.
        Returned,
        /// Its result has drop glue, and may own what the call allocated.
        ReturnedOwner,
        Panicked,
        /// The future is pending, and the call goes on at its next poll.
        Suspended,
    }

    /// A function was called with this one's call as the innermost on its thread.
    #[derive(Copy, Hash)]
    pub struct Nested {
        pub inner: u64,
        pub outer: Option<u64>,
    }
}
