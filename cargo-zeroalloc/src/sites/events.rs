//! The sites of a trace that free or enter the kernel.

use super::merge::merged;
use super::realtime::{cause_of_syscall, dropped_type};
use super::stack::Stack;
use super::trace::{MOST_SITES, SMALLER_SITES, Standing, SymbolisedSite, SymbolisedTrace};
use crate::report::causes::realtime::{C_FREE, DROP};
use crate::report::{Code, Frame, Kind, Site, Thread, causes};
use std::cmp::Reverse;
use syscalls::x86_64::Sysno;
use zeroalloc_harness::protocol::{Birth, Origin};

impl SymbolisedTrace<'_> {
    /// Those that count, with the busiest first. A trace has frees or system calls, and never both.
    pub fn event_sites(&self) -> Vec<Site> {
        self.group_events(Standing::Counted)
    }

    pub(super) fn group_events(&self, standing: Standing) -> Vec<Site> {
        let mut busiest_first = Vec::from_iter(self.with_standing(standing));
        busiest_first.retain(|_| self.has_stacks());
        busiest_first.sort_by_key(|site| Reverse(site.traced.events));
        let mut sites = merged(busiest_first.into_iter().filter_map(|site| self.event_site(site)));
        if let Some(first) = sites.get(MOST_SITES) {
            let (kind, cause) = (first.kind, causes::by_id(&first.cause));
            let count = Some(sites.drain(MOST_SITES..).map(|site| site.events()).sum());
            sites.push(
                Site { function: SMALLER_SITES.to_owned(), kind, count, ..Site::default() }.with_cause(cause),
            );
        }
        sites
    }

    fn event_site(&self, SymbolisedSite { traced, stack, .. }: &SymbolisedSite<'_>) -> Option<Site> {
        let site = Site {
            count: Some(traced.events?),
            thread: if traced.on_caller { Thread::Caller } else { Thread::Other },
            ..stack.to_site(&self.symboliser.sources)
        };
        match traced.origin {
            Origin::Free(birth) => Some(Site {
                kind: Kind::Free,
                dropped: dropped_type(stack),
                allocated_at: Vec::from_iter(self.place_of(birth)),
                ..site.with_cause(if is_rusts(stack) { &DROP } else { &C_FREE })
            }),
            Origin::Syscall(number) => {
                let name = Sysno::new(number as usize).map(|known| known.name());
                Some(Site {
                    kind: Kind::Syscall,
                    syscall: Some(name.map_or_else(|| format!("syscall_{number}"), str::to_owned)),
                    ..site.with_cause(cause_of_syscall(name, stack))
                })
            }
            Origin::Heap | Origin::Mapping | Origin::Device(_) => None,
        }
    }

    fn place_of(&self, birth: Birth) -> Option<Frame> {
        let (Birth::InCall(index) | Birth::OutsideCalls(index)) = birth else { return None };
        let stack = &self.sites.get(index as usize)?.stack;
        stack.frames.get(stack.site_frame()).map(|frame| Frame::clone(frame))
    }
}

/// Whether a Rust value's drop frees. Drop glue often ends in a jump to `free`, which hides Rust's allocator.
fn is_rusts(stack: &Stack) -> bool {
    stack.kind == Kind::Rust
        || stack.calls_through_pointer()
        || stack.frames[..stack.site_frame()].iter().any(|frame| frame.code == Code::Std)
}
