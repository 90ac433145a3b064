//! Plays events to a ledger, and checks the trace that it closes with.

use super::*;
use crate::protocol::{CallRecord, Wire};
use std::path::Path;

/// Stacks, of one frame each.
const A: &[u64] = &[0xA];
const B: &[u64] = &[0xB];
const CALLER: bool = true;
const OTHER: bool = false;
const FAILED: usize = 0;

fn setup(tracing: Tracing, warmup: u64) -> TraceSetup<'static> {
    let on_sampled = |_: &[u8]| panic!("the ledger only hands this function back");
    TraceSetup {
        tracing,
        warmup,
        iterations: 4,
        all_threads: true,
        calls_file: Path::new(""),
        follows_frees: false,
        logs_steps: false,
        on_sampled,
    }
}

/// Each step is what the tracer does for one event.
impl Ledger {
    fn whole(warmup: u64) -> Self {
        Self::new(&setup(Tracing::Whole, warmup))
    }

    fn call(&mut self, number: u64, body: impl FnOnce(&mut Self)) {
        self.mark(Mark::Open(number));
        body(self);
        self.mark(Mark::Close);
    }

    fn alloc_on(&mut self, on_caller: bool, stack: &[u64], address: usize, size: usize) {
        self.allocated(Event::Allocate { size, origin: Origin::Heap }, None, address, on_caller, stack);
    }

    fn alloc(&mut self, stack: &[u64], address: usize, size: usize) {
        self.alloc_on(CALLER, stack, address, size);
    }

    fn resize(&mut self, stack: &[u64], from: usize, to: usize, size: usize) {
        let replaced = self.take(from);
        let event = Event::Resize { address: from, size, origin: Origin::Heap };
        self.allocated(event, replaced, to, CALLER, stack);
    }

    fn free(&mut self, address: usize) {
        self.freed(address, CALLER, &[]);
    }

    /// The sites of the closed trace, of which there must be `N`.
    fn sites<const N: usize>(self) -> [TracedSite; N] {
        self.close().unwrap().sites.try_into().unwrap()
    }
}

/// Allocations, reallocations and bytes.
fn counts(tally: Tally) -> [u64; 3] {
    [tally.allocs, tally.reallocs, tally.bytes]
}

fn live(site: &TracedSite) -> (u64, u64) {
    (site.live_blocks, site.live_bytes)
}

#[test]
fn a_block_is_temporary_only_if_its_own_call_frees_it() {
    let mut ledger = Ledger::whole(0);
    ledger.call(0, |ledger| {
        (1..=4).for_each(|address| ledger.alloc(A, address, 10 * address));
        ledger.free(1);
    });
    // The result is dropped after its call, and the next call frees another block.
    ledger.free(2);
    ledger.call(1, |ledger| ledger.free(3));
    let [site] = ledger.sites();
    assert_eq!(counts(site.measured), [4, 0, 100]);
    assert_eq!((site.smallest, site.largest), (10, 40));
    assert_eq!((site.temporary, live(&site), site.released_bytes), (1, (1, 40), 0));
}

#[test]
fn the_warm_up_gives_only_the_first_calls_figures() {
    let mut ledger = Ledger::whole(2);
    ledger.call(0, |ledger| {
        ledger.alloc(A, 1, 1000);
        ledger.alloc(B, 2, 7);
    });
    ledger.call(1, |ledger| ledger.alloc(B, 3, 500));
    ledger.call(2, |ledger| ledger.alloc(A, 4, 16));
    let trace = ledger.close().unwrap();
    let [a, b] = &trace.sites[..] else { panic!("{trace:?}") };
    assert_eq!((counts(a.first_call), counts(a.measured)), ([1, 0, 1000], [1, 0, 16]));
    assert_eq!((counts(b.first_call), counts(b.measured)), ([1, 0, 7], [0, 0, 0]));
    assert_eq!([a.smallest, a.largest, b.smallest, b.largest], [16, 16, 7, 7]);
    assert_eq!((live(a), live(b), trace.peak_live_bytes), ((1, 16), (0, 0), 16));
}

#[test]
fn the_peak_is_of_one_calls_own_blocks() {
    let mut ledger = Ledger::whole(0);
    ledger.call(0, |ledger| ledger.alloc(A, 1, 100));
    ledger.call(1, |ledger| {
        ledger.alloc(A, 2, 60);
        ledger.free(1);
        ledger.alloc(A, 3, 50);
        ledger.free(2);
        ledger.resize(A, 3, 4, 105);
    });
    assert_eq!(ledger.close().unwrap().peak_live_bytes, 60 + 50);
}

#[test]
fn a_resize_ends_one_block_and_starts_another() {
    let mut ledger = Ledger::whole(0);
    ledger.call(0, |ledger| {
        ledger.alloc(A, 1, 8);
        ledger.resize(B, 1, 1, 16);
        ledger.resize(B, 1, 2, 32);
    });
    let [a, b] = ledger.sites();
    assert_eq!((counts(a.measured), a.temporary, live(&a)), ([1, 0, 8], 1, (0, 0)));
    assert_eq!((counts(b.measured), b.temporary, live(&b)), ([2, 2, 48], 1, (1, 32)));
}

#[test]
fn older_memory_is_released_only_by_the_entry() {
    let mut ledger = Ledger::whole(1);
    for (address, size) in [(1, 100), (2, 20), (3, 3)] {
        ledger.alloc(&[], address, size);
    }
    ledger.call(0, |ledger| ledger.alloc(A, 4, 4000));
    ledger.call(1, |ledger| {
        ledger.resize(B, 1, 5, 150);
        ledger.free(2);
    });
    // Between calls, the setup's block goes unnoticed, and the warm-up's is still its site's.
    ledger.free(3);
    ledger.free(4);
    let trace = ledger.close().unwrap();
    let [a, b] = &trace.sites[..] else { panic!("{trace:?}") };
    assert_eq!((a.released_bytes, b.released_bytes, trace.released_bytes), (4000, 100, 20));
    assert_eq!(live(b), (1, 150));
}

#[test]
fn growth_between_calls_is_not_the_entrys() {
    let mut ledger = Ledger::whole(0);
    ledger.call(0, |ledger| ledger.alloc(A, 1, 10));
    ledger.resize(B, 1, 2, 1000);
    ledger.alloc(B, 3, 500);
    ledger.call(1, |ledger| ledger.free(3));
    let trace = ledger.close().unwrap();
    let [site] = &trace.sites[..] else { panic!("{trace:?}") };
    assert_eq!((counts(site.measured), live(site), trace.released_bytes), ([1, 0, 10], (1, 10), 0));
}

#[test]
fn a_failed_request_counts_and_changes_no_block() {
    let mut ledger = Ledger::whole(0);
    ledger.call(0, |ledger| {
        ledger.alloc(A, 1, 10);
        ledger.alloc(B, FAILED, 2000);
        ledger.resize(B, 1, FAILED, 3000);
    });
    let trace = ledger.close().unwrap();
    let [a, b] = &trace.sites[..] else { panic!("{trace:?}") };
    assert_eq!((a.temporary, live(a), trace.peak_live_bytes), (0, (1, 10), 10));
    assert_eq!((counts(b.measured), live(b)), ([2, 1, 5000], (0, 0)));
}

#[test]
fn unmapping_part_of_a_mapping_leaves_the_rest_live() {
    let cases = [(100..130, (1, 70)), (120..150, (2, 70)), (190..200, (1, 90)), (100..200, (0, 0))];
    for (cut, left) in cases {
        let mut ledger = Ledger::whole(0);
        ledger.call(0, |ledger| {
            ledger.alloc(A, 100, 100);
            ledger.split(100, cut.clone());
            ledger.free(cut.start);
        });
        let [site] = ledger.sites();
        assert_eq!((counts(site.measured), live(&site)), ([1, 0, 100], left), "{cut:?}");
    }
}

#[test]
fn other_threads_count_until_a_rest_and_only_on_request() {
    let play = |all_threads| {
        let mut ledger = Ledger::new(&TraceSetup { all_threads, ..setup(Tracing::Whole, 0) });
        ledger.call(0, |ledger| {
            ledger.alloc_on(CALLER, A, 1, 1);
            ledger.alloc_on(OTHER, A, 2, 10);
        });
        ledger.alloc_on(CALLER, A, 3, 100);
        ledger.alloc_on(OTHER, A, 4, 1000);
        ledger.mark(Mark::Rest);
        ledger.alloc_on(OTHER, A, 5, 10_000);
        let sites = ledger.close().unwrap().sites;
        Vec::from_iter(sites.iter().map(|site| (site.on_caller, site.measured.bytes)))
    };
    assert_eq!(play(true), [(CALLER, 1), (OTHER, 1010)]);
    assert_eq!(play(false), [(CALLER, 1)]);
}

#[test]
fn one_stack_has_a_site_for_each_origin() {
    let mut ledger = Ledger::whole(0);
    ledger.call(0, |ledger| {
        ledger.alloc(A, 1, 8);
        ledger.allocated(Event::Allocate { size: 4096, origin: Origin::Mapping }, None, 2, CALLER, A);
    });
    let sites = ledger.sites().map(|site| (site.origin, site.measured.bytes));
    assert_eq!(sites, [(Origin::Heap, 8), (Origin::Mapping, 4096)]);
}

#[test]
fn a_sample_is_taken_of_the_first_call_and_again_of_the_measured_ones() {
    let mut ledger = Ledger::new(&setup(Tracing::Sample(2), 2));
    ledger.call(0, |ledger| (1..=3).for_each(|address| ledger.alloc(A, address, 1)));
    assert!(!ledger.is_listening() && ledger.completed_sample().is_none());
    ledger.call(1, |ledger| ledger.alloc(B, 4, 1));
    ledger.call(2, |ledger| ledger.alloc(A, 5, 1));
    assert!(ledger.is_listening() && ledger.completed_sample().is_none());
    ledger.call(3, |ledger| (6..=7).for_each(|address| ledger.alloc(A, address, 1)));
    assert!(ledger.completed_sample().is_some());
    let [site] = ledger.sites();
    assert_eq!((site.first_call.allocs, site.measured.allocs), (2, 2));
}

#[test]
fn past_the_limit_new_stacks_are_cut_and_no_allocation_is_lost() {
    let stack = |outermost: usize| [&[7; CUT_STACK_FRAMES][..], &[outermost as u64]].concat();
    let mut ledger = Ledger::whole(0);
    ledger.call(0, |ledger| {
        for outermost in (0..MOST_WHOLE_STACKS + 5).chain([0]) {
            ledger.alloc(&stack(outermost), 1, 8);
            ledger.free(1);
        }
    });
    let sites = ledger.close().unwrap().sites;
    assert_eq!(sites.len(), MOST_WHOLE_STACKS + 1);
    let (first, cut) = (&sites[0], &sites[MOST_WHOLE_STACKS]);
    assert_eq!((&first.stack, first.measured.allocs), (&stack(0), 2));
    assert_eq!((&cut.stack[..], cut.measured.allocs), (&[7; CUT_STACK_FRAMES][..], 5));
}

#[test]
fn each_call_that_did_anything_has_a_record() {
    let path = std::env::temp_dir().join(format!("zeroalloc-calls-{}", std::process::id()));
    let mut ledger = Ledger::new(&TraceSetup { calls_file: &path, ..setup(Tracing::PerCall, 1) });
    ledger.alloc(&[], 9, 1);
    ledger.call(0, |ledger| ledger.alloc(A, 1, 10));
    ledger.call(1, |_| {});
    ledger.call(2, |ledger| {
        ledger.alloc(B, 2, 5);
        ledger.alloc(B, 3, 6);
        ledger.free(1);
        ledger.free(9);
    });
    ledger.free(2);
    ledger.close().unwrap();
    let bytes = std::fs::read(&path).unwrap();
    std::fs::remove_file(&path).unwrap();

    let (mut rest, mut shares) = (&bytes[..], Vec::new());
    while !rest.is_empty() {
        let record = CallRecord::take(&mut rest).unwrap();
        assert!(!record.shares.is_empty());
        for share in record.shares {
            shares.push((record.call, share.site, counts(share.tally), share.tally.frees));
        }
    }
    shares.sort();
    let expected = [
        (0, Some(0), [1, 0, 10], 0),
        (2, None, [0, 0, 0], 1),
        (2, Some(0), [0, 0, 0], 1),
        (2, Some(1), [2, 0, 11], 0),
    ];
    assert_eq!(shares, expected);
}

#[test]
fn a_calls_file_that_cannot_be_written_is_an_error() {
    assert!(Ledger::new(&setup(Tracing::PerCall, 0)).close().is_err());
}
