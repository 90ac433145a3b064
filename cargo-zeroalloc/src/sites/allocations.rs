//! The sites of a trace that allocate, each with its figures, the fate of its blocks and its advice.

use super::advice::{self, Run};
use super::classify::classify;
use super::resizing::{self, Course};
use super::stack::Stack;
use super::trace::{Coverage, MOST_SITES, Period, SMALLER_SITES, Standing, SymbolisedSite, SymbolisedTrace};
use crate::report::{Site, Thread, causes};
use std::cmp::Reverse;
use std::collections::HashMap;
use zeroalloc_harness::protocol::{Birth, History, Origin, Requests, TracedSite};

/// A site, and what else its stacks have shown.
struct Group<'a> {
    site: Site,
    history: Option<History>,
    resized: u64,
    frees: Vec<(&'a Stack, u64)>,
}

impl SymbolisedTrace<'_> {
    /// Makes one site of all the stacks that differ only below the site's library call. One `push`, for
    /// example, has a stack for its first block and another for its growth.
    pub(super) fn group(&self, period: Period, coverage: Coverage, standing: Standing) -> Vec<Site> {
        let tally = |site: &SymbolisedSite<'_>| period.requests(site.traced).tally;
        let mut allocating = Vec::from_iter((0..).zip(&self.sites));
        allocating
            .retain(|(_, site)| self.has_stacks() && site.standing == standing && tally(site).allocs > 0);
        allocating.sort_by_key(|(_, site)| Reverse((tally(site).allocs, tally(site).bytes)));

        let (sources, frees) = (&self.symboliser.sources, self.frees_by_birth());
        let (mut groups, mut index_of, mut smaller) = (Vec::new(), HashMap::new(), None);
        for (index, SymbolisedSite { traced, stack, .. }) in allocating {
            let thread = if traced.on_caller { Thread::Caller } else { Thread::Other };
            let cause = classify(stack, sources);
            let course = Course::new(index, traced, |index| Some(self.sites.get(index as usize)?.traced));
            let without_figures = |site: Site| Site { thread, kind: stack.kind, smallest: u64::MAX, ..site };
            let key = (&stack.frames[stack.site_frame().saturating_sub(1)..], cause.id, thread, stack.kind);
            if groups.len() < MOST_SITES && !index_of.contains_key(&key) {
                index_of.insert(key, groups.len());
                let site = without_figures(stack.to_site(sources).with_cause(cause));
                groups.push(Group { site, history: None, resized: 0, frees: Vec::new() });
            }
            let Some(group) = index_of.get(&key).map(|&index| &mut groups[index]) else {
                let blank = || Site { function: SMALLER_SITES.to_owned(), ..Site::default() };
                let site = smaller.get_or_insert_with(|| without_figures(blank().with_cause(&causes::OTHER)));
                add_figures(site, traced, &course, period, coverage);
                continue;
            };
            add_figures(&mut group.site, traced, &course, period, coverage);
            group.history = group.history.into_iter().chain(course.history()).reduce(History::and);
            group.resized += resizing::resized(traced);
            group.frees.extend(course.usual_end().and_then(|end| frees.get(&end)).into_iter().flatten());
        }
        let advised = groups.into_iter().map(|Group { site, history, resized, frees }| {
            let history = history.filter(|_| period == Period::Measured);
            advice::advised(site, history.map(|history| Run { history, resized, frees }), sources)
        });
        let mut sites = Vec::from_iter(advised.chain(smaller));
        sites.sort_by_key(|site| Reverse((site.allocs, site.bytes)));
        sites
    }

    /// The stacks that freed each site's blocks, and how often, by that site's index.
    fn frees_by_birth(&self) -> HashMap<u64, Vec<(&Stack, u64)>> {
        let mut frees = HashMap::<_, Vec<_>>::new();
        for site in &self.sites {
            if let Origin::Free(Birth::InCall(birth)) = site.traced.origin {
                frees.entry(birth).or_default().push((&site.stack, site.traced.witnessed.unwrap_or(0)));
            }
        }
        frees
    }
}

fn add_figures(
    site: &mut Site,
    traced: &TracedSite,
    course: &Course<'_>,
    period: Period,
    coverage: Coverage,
) {
    let Requests { tally, smallest, largest } = period.requests(traced);
    site.allocs += tally.allocs;
    site.bytes = site.bytes.saturating_add(tally.bytes);
    site.smallest = site.smallest.min(smallest);
    site.largest = site.largest.max(largest);
    if period == Period::Measured {
        site.temporary += course.temporary();
        if coverage == Coverage::Whole {
            *site.live_allocs.get_or_insert(0) += traced.live_blocks;
            *site.leaked_bytes.get_or_insert(0) += traced.live_bytes.saturating_sub(traced.released_bytes);
        }
    }
}
