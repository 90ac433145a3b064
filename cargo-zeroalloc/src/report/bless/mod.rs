//! The budgets that entries' measured figures would keep.

mod headroom;
mod measurements;
#[cfg(test)]
mod tests;

pub use headroom::Headroom;
pub use measurements::{Measurements, Range};

use crate::report::{Fixed, Settings};
use std::collections::BTreeMap;
use zeroalloc_config::{Budget, BudgetEdit, Entry, Limit};

const COUNTS: [Limit; 2] = [Limit::Allocs, Limit::TotalAllocs];

/// By the entry's name.
type Results<'a> = BTreeMap<&'a String, &'a Measurements>;

#[derive(Default)]
pub struct Plan<'a> {
    /// Those that change something.
    pub edits: Vec<BudgetEdit<'a>>,
    pub remarks: Vec<Remark<'a>>,
}

/// A figure that varies, or that breaks a limit which stays.
pub struct Remark<'a> {
    pub entry: &'a Entry,
    pub limit: Limit,
    pub range: Range,
    pub measurements: usize,
    /// The limit after the edits. There is none where the entry would have gained it, had the figure been steady.
    pub value: Option<u64>,
    pub fixed: Option<Fixed>,
}

impl Remark<'_> {
    /// Whether a measurement broke the limit that the file is left with.
    pub fn is_broken(&self) -> bool {
        self.value.is_some_and(|value| self.range.high > value)
    }
}

/// `all` is every entry of the file, and each result is of one of them.
pub fn plan<'a>(all: &'a [Entry], results: &[Measurements], headroom: Headroom) -> Plan<'a> {
    let judged = results.iter().filter(|result| result.report().is_judged());
    let results: Results<'_> = judged.map(|result| (&result.report().name, result)).collect();
    let mut plan = Plan::default();
    for siblings in all.chunk_by(|a, b| a.table == b.table) {
        let shared = on_device(siblings, &results, headroom);
        for entry in siblings {
            let Some(result) = results.get(&entry.name) else { continue };
            let blessing = Blessing { entry, result, headroom };
            let mut limits = blessing.on_host();
            let budget = match entry.budget.is_none() {
                true => Budget::NONE,
                false => Budget::new(limits.iter().filter_map(|&(limit, value)| Some((limit, value?)))),
            };
            let device = entry.device.as_ref().and_then(|old| {
                let value = |(limit, old)| (limit, shared.get(&limit).copied().unwrap_or(old));
                let new = Budget::for_device(old.budget.limits().map(value));
                limits.extend(new.limits().map(|(limit, value)| (limit, Some(value))));
                (new != old.budget).then_some(new)
            });
            plan.remarks
                .extend(limits.into_iter().filter_map(|(limit, value)| blessing.remark(limit, value)));
            if budget != entry.budget || device.is_some() {
                plan.edits.push(BudgetEdit { entry, budget, device });
            }
        }
    }
    plan
}

/// One entry, with what decides its new limits.
struct Blessing<'a, 'b> {
    entry: &'a Entry,
    result: &'b Measurements,
    headroom: Headroom,
}

impl<'a> Blessing<'a, '_> {
    fn settings(&self) -> &Settings {
        &self.result.report().settings
    }

    /// The value to write, unless the limit is fixed or would flake.
    fn new_value(&self, limit: Limit) -> Option<u64> {
        let range = self.result.range(limit).filter(|_| self.settings().fixed(limit).is_none())?;
        Some(self.headroom.above(range.high)).filter(|&value| value >= range.safe_limit())
    }

    /// The limits that the entry should have, each with its value if it can have one.
    ///
    /// Where calls differ, a limit on the number of allocations becomes two. `allocs` alone would let every call
    /// be the worst, and `total-allocs` alone would let one call make them all. An entry with `run`
    /// gains no `total-allocs`, which the next test that is added would break.
    fn on_host(&self) -> Vec<(Limit, Option<u64>)> {
        let old = &self.entry.budget;
        let mut limits = Vec::from_iter(old.limits().map(|(limit, _)| limit));
        let sets_a_count =
            limits.iter().any(|limit| COUNTS.contains(limit) && self.new_value(*limit).is_some());
        if sets_a_count && self.result.calls_differ() {
            let suits = |&limit: &Limit| limit == Limit::Allocs || self.settings().run.is_none();
            limits.extend(COUNTS.into_iter().filter(|&limit| old.get(limit).is_none()).filter(suits));
        }
        limits.into_iter().map(|limit| (limit, self.new_value(limit).or(old.get(limit)))).collect()
    }

    fn remark(&self, limit: Limit, value: Option<u64>) -> Option<Remark<'a>> {
        let (range, fixed) = (self.result.range(limit)?, self.settings().fixed(limit));
        let remark =
            Remark { entry: self.entry, limit, range, measurements: self.result.count(), value, fixed };
        (range.varies() || remark.is_broken()).then_some(remark)
    }
}

/// New values for the device limits that the combinations of one table share.
///
/// A combination that gives no value keeps the room that it had. If that is too little, the limit stays:
/// another combination's figure could put it where this one flakes.
fn on_device(siblings: &[Entry], results: &Results<'_>, headroom: Headroom) -> BTreeMap<Limit, u64> {
    let first = &siblings[0];
    let highest = |(limit, old): (Limit, u64)| {
        let needed = |entry: &Entry| {
            let Some(result) = results.get(&entry.name) else { return Some(old) };
            let keeps_old = result.range(limit).is_none_or(|range| range.high <= old);
            Blessing { entry, result, headroom }.new_value(limit).or(keeps_old.then_some(old))
        };
        let all_needed: Option<Vec<_>> = siblings.iter().map(needed).collect();
        Some((limit, all_needed?.into_iter().max()?))
    };
    let limits = first.device.iter().flat_map(|device| device.budget.limits());
    limits.filter(|(limit, _)| !first.formulas.contains_key(limit)).filter_map(highest).collect()
}
