//! Gathers the sites of one line, which the report keeps apart by caller, cause and system call.

use crate::render::wording;
use crate::report::{Kind, Site, Thread};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

/// The most lines that a sum names as those that allocated what it frees. A site has as many.
const MOST_BIRTHS: usize = 5;

/// The sites of one line that count the same thing, the largest first. There is at least one.
pub type Block<'a> = Vec<&'a Site>;

/// Where a site is, as exactly as that is known.
#[derive(PartialEq, Eq, Hash)]
pub enum Line<'a> {
    Numbered { file: &'a str, number: u32 },
    InFunction { file: Option<&'a str>, function: &'a str },
}

impl<'a> Line<'a> {
    pub fn of(site: &'a Site) -> Self {
        match (site.file.as_deref(), site.line) {
            (Some(file), Some(number)) => Self::Numbered { file, number },
            (file, _) => Self::InFunction { file, function: &site.function },
        }
    }
}

/// A block for each line, the largest first. A line that allocates and frees has one for each.
pub fn by_line<'a>(sites: impl IntoIterator<Item = &'a Site>) -> Vec<Block<'a>> {
    let counts = |site: &Site| if site.kind.is_on_host() { Kind::Rust } else { site.kind };
    grouped(sites, |site| (Line::of(site), counts(site)))
}

/// The sites with equal keys. The largest groups and sites come first, and equal ones keep their order.
pub fn grouped<'a, Key: Eq + Hash>(
    sites: impl IntoIterator<Item = &'a Site>,
    key: impl Fn(&'a Site) -> Key,
) -> Vec<Vec<&'a Site>> {
    let (mut groups, mut positions) = (Vec::<Vec<_>>::new(), HashMap::new());
    for site in sites {
        let position = *positions.entry(key(site)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[position].push(site);
    }
    for group in &mut groups {
        group.sort_by_key(|site| Reverse((site.events(), site.bytes)));
    }
    groups.sort_by_cached_key(|group| Reverse((events(group), total(group, |site| site.bytes))));
    groups
}

pub fn events(sites: &[&Site]) -> u64 {
    total(sites, Site::events)
}

fn total(sites: &[&Site], figure: impl Fn(&Site) -> u64) -> u64 {
    sites.iter().map(|site| figure(site)).fold(0, u64::saturating_add)
}

/// The first of these sites, with the figures of them all.
pub fn sum(sites: &[&Site]) -> Site {
    let first = sites[0];
    let where_known = |figure: fn(&Site) -> Option<u64>| {
        sites.iter().try_fold(0, |sum: u64, site| Some(sum.saturating_add(figure(site)?)))
    };
    let mut allocated_at = wording::distinct(sites.iter().flat_map(|site| site.allocated_at.iter().cloned()));
    allocated_at.truncate(MOST_BIRTHS);
    Site {
        allocs: total(sites, |site| site.allocs),
        bytes: total(sites, |site| site.bytes),
        temporary: total(sites, |site| site.temporary),
        smallest: sites.iter().map(|site| site.smallest).min().unwrap_or(0),
        largest: sites.iter().map(|site| site.largest).max().unwrap_or(0),
        live_allocs: where_known(|site| site.live_allocs),
        leaked_bytes: where_known(|site| site.leaked_bytes),
        count: where_known(|site| site.count),
        // Only the host's kinds share a block, and Rust's noun is true of them all.
        kind: if sites.iter().all(|site| site.kind == first.kind) { first.kind } else { Kind::Rust },
        thread: if sites.iter().all(|site| site.thread == Thread::Other) {
            Thread::Other
        } else {
            Thread::Caller
        },
        allocated_at,
        ..first.clone()
    }
}
