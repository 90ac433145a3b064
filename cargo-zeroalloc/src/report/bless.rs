//! The budgets that entries' measured figures would just keep.

use crate::report::{EntryReport, Status};
use std::collections::BTreeMap;
use zeroalloc_config::{Budget, BudgetEdit, Entry, Limit};

/// The edits that change something. `all` is every entry of the file, and each result is of one of them.
pub fn edits<'a>(all: &'a [Entry], results: &[EntryReport]) -> Vec<BudgetEdit<'a>> {
    let usable = results.iter().filter(|result| matches!(result.status, Status::Pass | Status::Fail));
    let results: BTreeMap<_, _> = usable.map(|result| (&result.name, result)).collect();
    let mut edits = Vec::new();
    for siblings in all.chunk_by(|a, b| a.table == b.table) {
        let device = on_device(&Vec::from_iter(
            siblings.iter().map(|entry| (entry, results.get(&entry.name).copied())),
        ));
        for (entry, result) in siblings.iter().filter_map(|entry| Some((entry, results.get(&entry.name)?))) {
            let budget = on_host(&entry.budget, result);
            if budget != entry.budget || device.is_some() {
                edits.push(BudgetEdit { entry, budget, device: device.clone() });
            }
        }
    }
    edits
}

/// Keeps the kinds of limit that the budget has. An entry that allocates on only some calls gets
/// `total-allocs`, because `allocs` alone would let it allocate on all of them.
fn on_host(budget: &Budget, result: &EntryReport) -> Budget {
    if budget.is_none() {
        return Budget::NONE;
    }
    let mut kinds: Vec<_> = budget.limits().map(|(limit, _)| limit).collect();
    let is_periodic =
        result.host.as_ref().is_some_and(|host| (1..result.iterations).contains(&host.allocating_calls));
    if is_periodic && kinds.contains(&Limit::Allocs) && !kinds.contains(&Limit::TotalAllocs) {
        kinds.retain(|&limit| limit != Limit::Allocs);
        kinds.push(Limit::TotalAllocs);
    }
    Budget::new(
        kinds.into_iter().filter_map(|limit| Some((limit, result.figure(limit).or(budget.get(limit))?))),
    )
}

/// The limits that the combinations of one table share, if they change. One that was not measured keeps its room.
fn on_device(siblings: &[(&Entry, Option<&EntryReport>)]) -> Option<Budget> {
    let old = &siblings.first()?.0.device.as_ref()?.budget;
    let highest = |(limit, value)| {
        let figures = siblings
            .iter()
            .map(|(_, result)| result.and_then(|result| result.figure(limit)).unwrap_or(value));
        (limit, figures.max().unwrap_or(value))
    };
    Some(Budget::for_device(old.limits().map(highest))).filter(|new| new != old)
}
