//! The budgets that entries' measured figures would just keep.

use crate::report::EntryReport;
use std::collections::BTreeMap;
use zeroalloc_config::{Budget, BudgetEdit, Entry, Limit};

/// By the entry's name.
type Results<'a> = BTreeMap<&'a String, &'a EntryReport>;

/// The edits that change something. `all` is every entry of the file, and each result is of one of them.
pub fn edits<'a>(all: &'a [Entry], results: &[EntryReport]) -> Vec<BudgetEdit<'a>> {
    let judged = results.iter().filter(|result| result.is_judged());
    let results: Results<'_> = judged.map(|result| (&result.name, result)).collect();
    let mut edits = Vec::new();
    for siblings in all.chunk_by(|a, b| a.table == b.table) {
        let device = on_device(siblings, &results);
        for entry in siblings {
            let Some(result) = results.get(&entry.name) else { continue };
            let budget = on_host(&entry.budget, result);
            if budget != entry.budget || device.is_some() {
                edits.push(BudgetEdit { entry, budget, device: device.clone() });
            }
        }
    }
    edits
}

/// The budget with each of its limits at the measured figure.
///
/// Where calls differ, a limit on the number of allocations becomes two. `allocs` alone would let every call
/// be the worst, and `total-allocs` alone would let one call make them all. An entry with `run`
/// gains no `total-allocs`, which the next test that is added would break.
fn on_host(budget: &Budget, result: &EntryReport) -> Budget {
    const COUNTS: [Limit; 2] = [Limit::Allocs, Limit::TotalAllocs];
    if budget.is_none() {
        return Budget::NONE;
    }
    let mut limits: Vec<_> = budget.limits().map(|(limit, _)| limit).collect();
    if calls_differ(result) && limits.iter().any(|limit| COUNTS.contains(limit)) {
        limits.push(Limit::Allocs);
        if result.settings.run.is_none() {
            limits.push(Limit::TotalAllocs);
        }
    }
    let at_figure = |limit| Some((limit, result.figure(limit).or(budget.get(limit))?));
    Budget::new(limits.into_iter().filter_map(at_figure))
}

/// Whether some call allocated less often than the worst.
fn calls_differ(result: &EntryReport) -> bool {
    let Some(host) = &result.host else { return false };
    host.allocs.total < host.allocs.max.saturating_mul(result.measured_calls())
}

/// The device limits that the combinations of one table share, if they change.
///
/// A combination that was not measured keeps the room that it had.
fn on_device(siblings: &[Entry], results: &Results<'_>) -> Option<Budget> {
    let old = &siblings.first()?.device.as_ref()?.budget;
    let highest = |(limit, value)| {
        let figure = |entry: &Entry| results.get(&entry.name).and_then(|result| result.figure(limit));
        let needed = siblings.iter().map(|entry| figure(entry).unwrap_or(value));
        (limit, needed.max().unwrap_or(value))
    };
    let new = Budget::for_device(old.limits().map(highest));
    (new != *old).then_some(new)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Status;
    use crate::testing::watched::watched;
    use Limit::{Allocs, TotalAllocs};

    #[test]
    fn a_blessed_run_keeps_its_budget_when_a_test_is_added() {
        let result = watched(Budget::default(), &[("a", &[2, 0, 1])]);
        let blessed = on_host(&Budget::default(), &result);
        assert_eq!(Vec::from_iter(blessed.limits()), [(Allocs, 2)]);
        assert_eq!(watched(blessed, &[("a", &[2, 0, 1]), ("b", &[2])]).status, Status::Pass);
    }

    #[test]
    fn a_total_is_blessed_where_it_is_written_or_a_snippet_makes_the_calls() {
        let mut result = watched(Budget::default(), &[("a", &[2, 0, 1])]);
        let both = Budget::new([(Allocs, 2), (TotalAllocs, 3)]);
        assert_eq!(on_host(&Budget::new([(TotalAllocs, 0)]), &result), both);
        // One iteration of the snippet made all three calls.
        (result.settings.run, result.iterations) = (None, 1);
        assert_eq!(on_host(&Budget::default(), &result), both);
    }
}
