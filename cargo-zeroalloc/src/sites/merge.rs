//! Joins sites that a reader would take for one.

use crate::report::Site;
use std::cmp::Reverse;
use std::collections::HashMap;

/// How many places of allocation a site that frees keeps.
const MOST_BIRTHS: usize = 5;

/// Makes one site of those that differ only below their library call, or in the program that reached them.
/// The largest come first.
pub fn merged(sites: impl IntoIterator<Item = Site>) -> Vec<Site> {
    let mut merged: Vec<Site> = Vec::new();
    let mut index_of = HashMap::new();
    let sum = |one: Option<u64>, other: Option<u64>| Some(one? + other?);
    for site in sites {
        let frames = site.stack.get(site.frame.saturating_sub(1)..).unwrap_or_default().to_vec();
        let index = *index_of
            .entry((frames, site.cause.clone(), site.syscall.clone(), site.thread, site.kind))
            .or_insert(merged.len());
        let Some(known) = merged.get_mut(index) else {
            merged.push(site);
            continue;
        };
        known.allocs += site.allocs;
        known.bytes = known.bytes.saturating_add(site.bytes);
        known.smallest = known.smallest.min(site.smallest);
        known.largest = known.largest.max(site.largest);
        known.temporary += site.temporary;
        known.live_allocs = sum(known.live_allocs, site.live_allocs);
        known.leaked_bytes = sum(known.leaked_bytes, site.leaked_bytes);
        known.keeps_growing = known.keeps_growing.max(site.keeps_growing);
        known.last_call = known.last_call.max(site.last_call);
        known.count = sum(known.count, site.count);
        for birth in site.allocated_at {
            let is_new = known.allocated_at.iter().all(|listed| listed.place() != birth.place());
            if is_new && known.allocated_at.len() < MOST_BIRTHS {
                known.allocated_at.push(birth);
            }
        }
    }
    merged.sort_by_key(|site| Reverse((site.events(), site.bytes)));
    merged
}
