//! Follows a buffer through the sites that resize it. Its earlier blocks share the fate of its last.

use std::collections::BTreeMap;
use zeroalloc_harness::protocol::{History, Successor, TracedSite};

/// The most sites that a buffer is followed through.
const MOST_SITES: usize = 32;
/// The most times that it is followed. A buffer that doubles has filled all memory by then.
const MOST_RESIZES: usize = 64;

/// Where one site's buffers end up within their call. A trace has only how many blocks passed from each site to
/// each other, so where buffers of different fates meet at a site, the shares are an estimate.
pub(super) struct Course<'a> {
    first: &'a TracedSite,
    /// By their indices, the sites that made the buffers' last blocks, and for what share of the buffers.
    endings: BTreeMap<u64, (&'a TracedSite, f64)>,
}

impl<'a> Course<'a> {
    /// `site` gives the trace's site with an index.
    pub fn new(index: u64, first: &'a TracedSite, site: impl Fn(u64) -> Option<&'a TracedSite>) -> Self {
        let (mut endings, mut moving) = (BTreeMap::new(), BTreeMap::from([(index, 1.0)]));
        for _ in 0..MOST_RESIZES {
            for (index, share) in std::mem::take(&mut moving).into_iter().take(MOST_SITES) {
                let Some(here) = site(index) else { continue };
                let onward = successors(here).iter().filter(|successor| successor.site != index);
                let leaving =
                    last_blocks(here) + onward.clone().map(|successor| successor.blocks).sum::<u64>();
                let part = |blocks: u64| share * blocks as f64 / leaving as f64;
                if last_blocks(here) > 0 {
                    endings.entry(index).or_insert((here, 0.0)).1 += part(last_blocks(here));
                }
                for successor in onward {
                    *moving.entry(successor.site).or_default() += part(successor.blocks);
                }
            }
        }
        Self { first, endings }
    }

    /// The index of the site at which most of the buffers got their last block.
    pub fn usual_end(&self) -> Option<u64> {
        let usual = self.endings.iter().max_by(|(_, (_, one)), (_, (_, other))| one.total_cmp(other));
        usual.map(|(&index, _)| index)
    }

    /// The first site's history, with what became of its buffers between calls.
    pub fn history(&self) -> Option<History> {
        let own = self.first.history?;
        let Some(end) = self.usual_end().and_then(|index| self.endings[&index].0.history) else {
            return Some(own);
        };
        Some(History { handed_over: end.handed_over, freed_by_later_call: end.freed_by_later_call, ..own })
    }

    /// How many of the first site's blocks were part of a buffer that was freed in their own call.
    pub fn temporary(&self) -> u64 {
        let freed = |site: &TracedSite| {
            site.temporary.saturating_sub(resized(site)) as f64 / last_blocks(site) as f64
        };
        let all: f64 = self.endings.values().map(|(_, share)| share).sum();
        let temporary: f64 = self.endings.values().map(|(site, share)| share * freed(site)).sum();
        if all > 0.0 { (self.first.measured.allocs as f64 * temporary / all).round() as u64 } else { 0 }
    }
}

fn successors(site: &TracedSite) -> &[Successor] {
    site.successors.as_deref().unwrap_or_default()
}

/// How many of a site's blocks were resized in the call that made them.
pub(super) fn resized(site: &TracedSite) -> u64 {
    successors(site).iter().map(|successor| successor.blocks).sum()
}

fn last_blocks(site: &TracedSite) -> u64 {
    site.measured.allocs.saturating_sub(resized(site))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A site whose blocks were freed in their call, were kept, or were resized by the sites with these indices.
    fn site(freed: u64, kept: u64, resized_by: &[(u64, u64)]) -> TracedSite {
        let mut site = TracedSite { temporary: freed, ..TracedSite::unused() };
        for &(successor, blocks) in resized_by {
            (0..blocks).for_each(|_| site.add_temporary(Some(successor)));
        }
        site.measured.allocs = site.temporary + kept;
        site
    }

    fn temporary(sites: &[TracedSite]) -> Vec<u64> {
        let course = |(index, first)| Course::new(index, first, |index| sites.get(index as usize));
        (0..).zip(sites).map(course).map(|course| course.temporary()).collect()
    }

    #[test]
    fn a_buffer_that_takes_one_of_two_ways_has_each_ones_fate_as_often() {
        let sites = [site(0, 0, &[(1, 992), (2, 8)]), site(992, 0, &[]), site(0, 8, &[])];
        assert_eq!(temporary(&sites), [992, 992, 0]);
    }

    #[test]
    fn every_block_of_a_buffer_shares_its_fate() {
        // 1000 buffers have 5 blocks each, and 600 are freed.
        assert_eq!(temporary(&[site(0, 0, &[(1, 1000)]), site(600, 400, &[(1, 3000)])]), [600, 2400]);
        // Two lines take turns at growing 10 buffers.
        let in_turns = |freed, kept| [site(0, 0, &[(1, 200)]), site(freed, kept, &[(0, 190)])];
        assert_eq!(temporary(&in_turns(10, 0)), [200, 200]);
        assert_eq!(temporary(&in_turns(0, 10)), [0, 0]);
    }
}
