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
