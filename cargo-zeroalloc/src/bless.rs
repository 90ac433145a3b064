//! The budget that an entry's measured figures would just keep.

use crate::report::Host;
use zeroalloc_config::{Budget, Limit};

/// Keeps the kinds of limit that the budget has. An entry that allocates on only some calls gets
/// `total-allocs`, because `allocs` alone would let it allocate on all of them.
pub fn tightest(budget: &Budget, host: &Host, iterations: u64) -> Budget {
    if budget.is_none() {
        return Budget::NONE;
    }
    let mut kinds: Vec<_> = budget.limits().map(|(limit, _)| limit).collect();
    let is_periodic = (1..iterations).contains(&host.allocating_calls);
    if is_periodic && kinds.contains(&Limit::Allocs) && !kinds.contains(&Limit::TotalAllocs) {
        kinds.retain(|&limit| limit != Limit::Allocs);
        kinds.push(Limit::TotalAllocs);
    }
    Budget::new(
        kinds.into_iter().filter_map(|limit| Some((limit, host.figure(limit).or(budget.get(limit))?))),
    )
}
