//! How much the measured calls leave on the heap, from the fate of each site's blocks.
//!
//! Older memory that the calls free is set against what they keep, because a buffer or a cache replaces its
//! blocks. But a site that keeps rising replaces only blocks of about its own size: to free a large input
//! does not excuse a small leak.

use super::inputs::Input;
use std::ops::RangeInclusive;
use zeroalloc_harness::protocol::{Retention, Trace, TracedSite};

/// How many times larger or smaller than a site's blocks those that it replaces may be.
const LIKE_SIZE: u64 = 2;

/// Bytes in blocks of some sizes.
struct Pile {
    bytes: u64,
    sizes: RangeInclusive<u64>,
}

/// The leaked bytes of the sites that count. Each comes with what it makes, unless it is in the call.
pub fn leaked_bytes<'a>(trace: &Trace, sites: impl Iterator<Item = (&'a TracedSite, Option<Input>)>) -> u64 {
    let mut freed = freed_from_setup(trace);
    let (mut rising, mut bounded) = (Vec::new(), 0u64);
    for (site, input) in sites {
        let kept = kept_bytes(site, input);
        if site.released_bytes > site.live_bytes {
            freed.push(Pile { bytes: site.released_bytes - site.live_bytes, sizes: sizes(site) });
        } else if site.retention == Some(Retention::Rising) {
            rising.push(Pile { bytes: kept, sizes: sizes(site) });
        } else {
            bounded += kept;
        }
    }
    for kept in &mut rising {
        let (least, most) = (kept.sizes.start() / LIKE_SIZE, kept.sizes.end().saturating_mul(LIKE_SIZE));
        for old in freed.iter_mut().filter(|old| *old.sizes.start() <= most && *old.sizes.end() >= least) {
            let replaced = kept.bytes.min(old.bytes);
            kept.bytes -= replaced;
            old.bytes -= replaced;
        }
    }
    let total = |piles: &[Pile]| piles.iter().map(|pile| pile.bytes).sum::<u64>();
    total(&rising) + bounded.saturating_sub(total(&freed))
}

/// By how much a site's own blocks grew the heap, as far as that is the call's doing.
pub fn kept_bytes(site: &TracedSite, input: Option<Input>) -> u64 {
    let is_excused = match (input, site.retention) {
        (None, _) | (Some(Input::Argument), Some(Retention::Rising)) => false,
        // A call that holds only its latest arguments has leaked none, whatever their sizes.
        (Some(Input::Argument), Some(Retention::Latest)) | (Some(Input::State), _) => true,
        (Some(Input::Argument), _) => site.live_blocks <= site.released_blocks.unwrap_or(0),
    };
    if is_excused { 0 } else { site.live_bytes.saturating_sub(site.released_bytes) }
}

/// The blocks without a site that the calls freed.
fn freed_from_setup(trace: &Trace) -> Vec<Pile> {
    let Some(by_size) = &trace.released_by_size else {
        return vec![Pile { bytes: trace.released_bytes, sizes: 0..=u64::MAX }];
    };
    let pile = |(&bytes, class): (&u64, u32)| Pile { bytes, sizes: 1 << class..=u64::MAX >> (63 - class) };
    by_size.iter().zip(0..u64::BITS).map(pile).collect()
}

/// The sizes of all of a site's blocks, the warm-up's included.
fn sizes(site: &TracedSite) -> RangeInclusive<u64> {
    let (mut smallest, mut largest) = (site.smallest, site.largest);
    for requests in site.later_warmup.iter().chain(&site.inputs) {
        (smallest, largest) = (smallest.min(requests.smallest), largest.max(requests.largest));
    }
    smallest..=largest
}
