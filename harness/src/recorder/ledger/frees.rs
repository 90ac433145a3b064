//! The ledger's sites for frees: every one where an entry limits them, and otherwise a few that show where each
//! site's blocks go.

use super::{Context, Ledger, Owner, MOST_WHOLE_STACKS};
use crate::protocol::{Birth, Origin, Tally};

/// How many frees of one site's blocks have their stacks taken. A table frees once for each time that it grows.
const WITNESSES_PER_SITE: u32 = 32;
/// How many sites have that done.
const MOST_WITNESSED_SITES: usize = 500;

/// A free whose stack is wanted for [`Ledger::add_witness`].
pub(in crate::recorder) struct Witness(Context);

impl Ledger {
    /// `stack` is empty unless frees are followed.
    pub(in crate::recorder) fn freed(
        &mut self,
        address: usize,
        on_caller: bool,
        stack: &[u64],
    ) -> Option<Witness> {
        let block = self.take(address);
        let owner = block.and_then(|block| block.owner);
        let outside_calls = self.births.as_mut().and_then(|births| births.remove(address));
        let birth = match (owner, outside_calls) {
            (Some(Owner { site, is_input: false, .. }), _) => Birth::InCall(site.into()),
            (Some(Owner { site, .. }), _) | (None, Some(site)) => Birth::OutsideCalls(site.into()),
            (None, None) => Birth::Unknown,
        };
        let counts = self.counts(on_caller);
        if counts {
            self.charge_free(birth, on_caller, stack);
        }
        self.retire(block?, on_caller, None);

        let owner = owner.filter(|owner| owner.measured && !owner.is_input)?;
        if counts && self.call.is_some_and(|call| call as u32 != owner.call) {
            self.holdings[owner.site as usize].freed_by_later_call();
        }
        let context = Context { on_caller, is_input: false, origin: Origin::Free(birth) };
        self.wants_witness(owner.site).then_some(Witness(context))
    }

    pub(in crate::recorder) fn add_witness(&mut self, Witness(context): Witness, stack: &[u64]) {
        let site = self.site(stack, context);
        self.trace.sites[site as usize].add_witnesses(1);
    }

    fn wants_witness(&mut self, site: u32) -> bool {
        if self.witnesses.len() == MOST_WITNESSED_SITES && !self.witnesses.contains_key(&site) {
            return false;
        }
        let taken = self.witnesses.entry(site).or_default();
        *taken = taken.saturating_add(1);
        *taken <= WITNESSES_PER_SITE
    }

    fn charge_free(&mut self, birth: Birth, on_caller: bool, stack: &[u64]) {
        let site = match birth {
            _ if self.births.is_some() && self.measuring => {
                let site =
                    self.site(stack, Context { on_caller, is_input: false, origin: Origin::Free(birth) });
                self.trace.sites[site as usize].add_events(1);
                Some(site)
            }
            Birth::InCall(site) => Some(site as u32),
            Birth::OutsideCalls(_) | Birth::Unknown => None,
        };
        if let Some(log) = &mut self.calls {
            log.add(site, Tally { frees: 1, ..Tally::default() });
        }
    }

    /// Notes where a block that is no call's was allocated. These never take more than half the whole stacks.
    pub(super) fn note_birth(&mut self, address: usize, stack: &[u64], context: Context) {
        let Some(mut births) = self.births.take() else { return };
        let site = if self.trace.sites.len() < MOST_WHOLE_STACKS / 2 {
            Some(self.site(stack, context))
        } else {
            self.known_site(stack, context)
        };
        match site {
            Some(site) => births.insert(address, site),
            None => drop(births.remove(address)),
        }
        self.births = Some(births);
    }
}
