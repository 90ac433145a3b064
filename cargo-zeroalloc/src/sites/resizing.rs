//! Follows a buffer through the sites that resize it. Its earlier blocks share the fate of its last.

use super::trace::SymbolisedTrace;
use zeroalloc_harness::protocol::{History, Resized, TracedSite};

/// The sites that one site's buffers pass through within a call, from that site on.
pub(super) struct Course<'a> {
    /// Each with its index in the trace.
    sites: Vec<(u64, &'a TracedSite)>,
}

impl SymbolisedTrace<'_> {
    pub(super) fn course_from(&self, first: u64) -> Course<'_> {
        let (mut sites, mut next) = (Vec::new(), Some(first));
        while let Some(index) = next.filter(|index| sites.iter().all(|(seen, _)| seen != index)) {
            let Some(site) = self.sites.get(index as usize) else { break };
            sites.push((index, site.traced));
            next = resized(site.traced).successor;
        }
        Course { sites }
    }
}

impl Course<'_> {
    pub fn indices(&self) -> impl Iterator<Item = u64> {
        self.sites.iter().map(|&(index, _)| index)
    }

    /// The first site's history, with what became of its buffers after the later ones had resized them.
    pub fn history(&self) -> Option<History> {
        let mut history = self.sites.first()?.1.history?;
        for later in self.sites[1..].iter().filter_map(|(_, site)| site.history) {
            history.handed_over += later.handed_over;
            history.freed_by_later_call += later.freed_by_later_call;
        }
        Some(history)
    }

    /// How many of the first site's blocks were part of a buffer that was freed in their own call.
    pub fn temporary(&self) -> u64 {
        let last_blocks = |figure: fn(&TracedSite) -> u64| -> u64 {
            self.sites.iter().map(|(_, site)| figure(site).saturating_sub(resized(site).blocks)).sum()
        };
        let Some(&(_, first)) = self.sites.first() else { return 0 };
        let is_freed_in_call =
            2 * last_blocks(|site| site.temporary) > last_blocks(|site| site.measured.allocs);
        if is_freed_in_call { first.temporary } else { first.temporary.saturating_sub(resized(first).blocks) }
    }
}

fn resized(site: &TracedSite) -> Resized {
    site.history.and_then(|history| history.resized).unwrap_or(Resized { blocks: 0, successor: None })
}
