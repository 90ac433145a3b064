//! Stacks and lifetimes, as raw addresses. The tool turns them into names.

use super::{DeviceEvent, Tally};

wire! {
    /// Which allocations to take stacks from.
    #[derive(Copy)]
    pub enum Tracing {
        /// Every allocation, and every block's lifetime.
        Whole,
        /// The same, with each call's share of each site written to the calls file.
        PerCall,
        /// Ends the process after this many allocations. Leaks are then unknown.
        Sample(allocations: u64),
    }

    /// Where a block's memory came from.
    #[derive(Copy, Hash, Default)]
    pub enum Origin {
        #[default]
        Heap,
        Mapping,
        Device(event: DeviceEvent),
    }

    /// What a traced process found.
    #[derive(Default)]
    pub struct Trace {
        pub modules: Vec<Module>,
        pub sites: Vec<TracedSite>,
        /// Bytes from before the first call that the measured calls freed.
        pub released_bytes: u64,
        /// The most bytes that one measured call held at once, of those that it allocated.
        pub peak_live_bytes: u64,
        /// `released_bytes` divided up, and indexed by the base-2 logarithm of each block's size.
        pub released_by_size: Option<Vec<u64>>,
    }

    /// An executable or shared library in the process.
    pub struct Module {
        /// Empty for the executable.
        pub path: String,
        /// What to subtract from an address in the process to get the one in the file.
        pub bias: u64,
        pub start: u64,
        pub end: u64,
    }

    /// All allocations with one stack.
    #[derive(Default)]
    pub struct TracedSite {
        /// Return addresses, innermost first.
        pub stack: Vec<u64>,
        pub on_caller: bool,
        pub origin: Origin,
        pub first_call: Tally,
        pub measured: Tally,
        pub smallest: u64,
        pub largest: u64,
        /// Measured allocations that were freed or resized before their call returned.
        pub temporary: u64,
        /// Measured allocations that were still live at the end, and their bytes.
        pub live_blocks: u64,
        pub live_bytes: u64,
        /// Bytes from before the measured calls that are now free, and that this site had taken or
        /// has since replaced.
        pub released_bytes: u64,
        /// The number of blocks in `released_bytes`.
        pub released_blocks: Option<u64>,
        pub retention: Option<Retention>,
        /// Its allocations in the warm-up calls after the first, if it has any.
        pub later_warmup: Option<Requests>,
        /// Set for a site in `each` or `args`. It is in no call's figures, and only its blocks' fate matters.
        pub inputs: Option<Requests>,
    }

    /// Some allocations, and the range of their sizes.
    #[derive(Copy)]
    pub struct Requests {
        pub tally: Tally,
        pub smallest: u64,
        pub largest: u64,
    }

    /// How a site's blocks built up.
    #[derive(Copy)]
    pub enum Retention {
        /// It held more than ever in several calls, and in one of the second half.
        Rising,
        /// It holds only blocks that are newer than all that it freed, as a queue does.
        Latest,
        Other,
    }

    /// What one call did, site by site.
    pub struct CallRecord {
        /// Counted from 0, warm-up included.
        pub call: u64,
        pub shares: Vec<SiteShare>,
    }

    pub struct SiteShare {
        /// An index into [`Trace::sites`]. Frees of blocks from outside any call have none.
        pub site: Option<u64>,
        pub tally: Tally,
    }
}

impl Requests {
    /// Adds the tally of one allocation.
    pub fn add(requests: &mut Option<Self>, one: Tally) {
        let none = Self { tally: Tally::default(), smallest: u64::MAX, largest: 0 };
        let Self { tally, smallest, largest } = requests.unwrap_or(none);
        *requests = Some(Self {
            tally: tally + one,
            smallest: smallest.min(one.bytes),
            largest: largest.max(one.bytes),
        });
    }
}
