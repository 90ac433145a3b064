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

    /// Where a block's memory came from, or what else a site does.
    #[derive(Copy, Hash, Default)]
    pub enum Origin {
        #[default]
        Heap,
        Mapping,
        Device(event: DeviceEvent),
        /// Without `events`, such a site only shows where another site's blocks go.
        Free(birth: Birth),
        /// The kernel's number for it.
        Syscall(number: u64),
    }

    /// The site that allocated a freed block, by its index.
    #[derive(Copy, Hash)]
    pub enum Birth {
        InCall(site: u64),
        OutsideCalls(site: u64),
        Unknown,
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
        /// How often the measured calls freed or entered the kernel here.
        pub events: Option<u64>,
        pub history: Option<History>,
        /// How many of the frees whose stacks were taken were at this site.
        pub witnessed: Option<u64>,
        /// The sites that resized its temporary blocks, whose buffers then lived on. It may be one itself.
        pub successors: Option<Vec<Successor>>,
    }

    #[derive(Copy)]
    pub struct Successor {
        /// An index into [`Trace::sites`].
        pub site: u64,
        pub blocks: u64,
    }

    /// When a site allocated in the measured calls, and what it did to older blocks.
    #[derive(Copy, Default)]
    pub struct History {
        /// How many calls allocated here, and the last of them, counted from 1.
        pub calls: u64,
        pub last_call: u64,
        /// Whether it had been quiet for long when the calls ended.
        pub has_stopped: bool,
        /// Whether what it holds was still rising then.
        pub keeps_growing: bool,
        /// Its blocks that a later call freed.
        pub freed_by_later_call: u64,
        /// Those that the driver of a watched function freed between calls, or took for a result.
        pub handed_over: u64,
        /// Its requests that made a block smaller, and the largest such block.
        pub shrinks: u64,
        pub shrunk_from: u64,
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
        /// In order, each change to what the call holds of its own blocks.
        pub steps: Option<Vec<HeapStep>>,
    }

    #[derive(Copy)]
    pub struct HeapStep {
        /// The site that allocated the block.
        pub site: u64,
        pub bytes: u64,
        pub is_release: bool,
    }

    pub struct SiteShare {
        /// An index into [`Trace::sites`]. A free has a site of its own where frees are followed. Otherwise it
        /// has its block's, or none if that is from outside any call.
        pub site: Option<u64>,
        pub tally: Tally,
    }
}

impl Trace {
    /// Credits the entry as a whole with a block from before its first call.
    pub fn release(&mut self, size: u64) {
        self.released_bytes += size;
        let by_size = self.released_by_size.get_or_insert_with(Vec::new);
        let class = size.max(1).ilog2() as usize;
        by_size.resize(by_size.len().max(class + 1), 0);
        by_size[class] += size;
    }
}

impl TracedSite {
    /// A site that has no stack, and has not allocated yet.
    pub fn unused() -> Self {
        Self { smallest: u64::MAX, released_blocks: Some(0), ..Self::default() }
    }

    /// Adds one allocation of the call with this number.
    pub fn charge(&mut self, call: u64, is_measured: bool, tally: Tally) {
        if call == 0 {
            self.first_call = self.first_call + tally;
        } else if !is_measured {
            Requests::add(&mut self.later_warmup, tally);
        }
        if is_measured || call == 0 {
            self.add_sizes(Requests { tally, smallest: tally.bytes, largest: tally.bytes }, is_measured);
        }
    }

    /// The first call's sizes stand only until the site has measured ones.
    fn add_sizes(&mut self, requests: Requests, is_measured: bool) {
        match (is_measured, self.measured.allocs) {
            (true, 0) => (self.smallest, self.largest) = (u64::MAX, 0),
            (false, 1..) => return,
            _ => {}
        }
        self.smallest = self.smallest.min(requests.smallest);
        self.largest = self.largest.max(requests.largest);
        if is_measured {
            self.measured = self.measured + requests.tally;
        }
    }

    /// Adds frees or system calls of the measured calls.
    pub fn add_events(&mut self, count: u64) {
        *self.events.get_or_insert(0) += count;
    }

    pub fn add_witnesses(&mut self, count: u64) {
        *self.witnessed.get_or_insert(0) += count;
    }

    /// Notes a block that ended before its call returned. `successor` is the site that resized it, if one did.
    pub fn add_temporary(&mut self, successor: Option<u64>) {
        self.temporary += 1;
        successor.into_iter().for_each(|site| self.add_successor(Successor { site, blocks: 1 }));
    }

    fn add_successor(&mut self, successor: Successor) {
        let successors = self.successors.get_or_insert_with(Vec::new);
        match successors.iter_mut().find(|known| known.site == successor.site) {
            Some(known) => known.blocks += successor.blocks,
            None => successors.push(successor),
        }
    }

    /// Credits the site with a block from before the measured calls.
    pub fn release(&mut self, size: u64) {
        self.released_bytes += size;
        *self.released_blocks.get_or_insert(0) += 1;
    }

    /// Adds what the same site did in another process.
    pub fn absorb(&mut self, other: &Self) {
        self.first_call = self.first_call + other.first_call;
        let requests = Requests { tally: other.measured, smallest: other.smallest, largest: other.largest };
        self.add_sizes(requests, other.measured.allocs > 0);
        self.later_warmup = self.later_warmup.into_iter().chain(other.later_warmup).reduce(Requests::and);
        self.temporary += other.temporary;
        self.live_blocks += other.live_blocks;
        self.live_bytes += other.live_bytes;
        self.released_bytes += other.released_bytes;
        other.events.into_iter().for_each(|count| self.add_events(count));
        other.witnessed.into_iter().for_each(|count| self.add_witnesses(count));
        other.successors.iter().flatten().for_each(|&successor| self.add_successor(successor));
        self.history = self.history.into_iter().chain(other.history).reduce(History::and);
    }
}

impl History {
    /// The history of two sites, or of one in two processes, taken as one.
    pub fn and(self, other: Self) -> Self {
        Self {
            calls: self.calls.max(other.calls),
            last_call: self.last_call.max(other.last_call),
            has_stopped: self.has_stopped && other.has_stopped,
            keeps_growing: self.keeps_growing || other.keeps_growing,
            freed_by_later_call: self.freed_by_later_call + other.freed_by_later_call,
            handed_over: self.handed_over + other.handed_over,
            shrinks: self.shrinks + other.shrinks,
            shrunk_from: self.shrunk_from.max(other.shrunk_from),
        }
    }
}

impl Requests {
    fn and(self, other: Self) -> Self {
        Self {
            tally: self.tally + other.tally,
            smallest: self.smallest.min(other.smallest),
            largest: self.largest.max(other.largest),
        }
    }
    /// Adds the tally of one allocation.
    pub fn add(requests: &mut Option<Self>, one: Tally) {
        let one = Self { tally: one, smallest: one.bytes, largest: one.bytes };
        *requests = Some(requests.map_or(one, |earlier| earlier.and(one)));
    }
}
