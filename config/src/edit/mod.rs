//! Writes budgets into the file, and leaves everything else as it was.

mod append;
mod splice;

pub use append::{Keys, table_text, with_entries};

use crate::resolve::{self, Layers};
use crate::{Budget, Device, Entry, Formulas, Limit, Problem, Source, file};
use splice::{Place, Splices};
use std::collections::{BTreeMap, BTreeSet};
use toml_edit::{Document, Item, Value};

/// A new budget for one entry. It may change limits, add some, and put one in another's place.
///
/// A limit that is arithmetic keeps its text, so `budget` must have it at the value that it had.
pub struct BudgetEdit<'a> {
    pub entry: &'a Entry,
    pub budget: Budget,
    /// New device limits. The combinations of a matrix share theirs.
    pub device: Option<Budget>,
}

/// The edited text. It is read back before it is returned: each entry has the budget that it should.
///
/// An entry that extends an edited one gets limits of its own, unless it should have the same new ones.
pub fn with_budgets(source: &Source, edits: &[BudgetEdit<'_>]) -> Result<String, Problem> {
    let before = crate::read(source)?;
    let new_budgets: BTreeMap<_, _> = edits.iter().map(|edit| (&edit.entry.name, &edit.budget)).collect();
    let new_devices: BTreeMap<_, _> =
        edits.iter().filter_map(|edit| Some((edit.entry.table, edit.device.as_ref()?))).collect();
    let wanted = before.iter().map(|entry| Wanted {
        entry,
        budget: new_budgets.get(&entry.name).unwrap_or(&&entry.budget),
        formulas: &entry.formulas,
        device: entry.device.clone().map(|old| match new_devices.get(&entry.table) {
            Some(shared) => {
                let own = old.budget.limits().filter(|(limit, _)| entry.formulas.contains_key(limit));
                Device { budget: Budget::for_device(shared.limits().chain(own)), ..old }
            }
            None => old,
        }),
    });
    let wanted: Vec<_> = wanted.collect();
    edit_generations(source, &wanted).ok_or_else(|| {
        Problem::new(format!("could not write the budgets into {}", source.name()))
            .help("the file is unchanged; edit the budgets by hand")
    })
}

/// The TOML string that holds this text.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// An entry, with the limits that it should have after the edit.
#[derive(Clone)]
struct Wanted<'a> {
    entry: &'a Entry,
    budget: &'a Budget,
    device: Option<Device>,
    formulas: &'a Formulas,
}

impl Wanted<'_> {
    fn is_change(&self) -> bool {
        spelled(&self.entry.budget, &self.entry.formulas) != spelled(self.budget, self.formulas)
    }

    /// Whether `realtime` says as much, so that a table need not.
    fn is_implied(&self, limit: Limit) -> bool {
        let is_zero = self.budget.get(limit) == Some(0) && !self.formulas.contains_key(&limit);
        self.entry.realtime && Limit::REALTIME.contains(&limit) && is_zero
    }
}

/// Each limit with its value in TOML.
fn spelled(budget: &Budget, formulas: &Formulas) -> Vec<(Limit, String)> {
    let text =
        |limit, value: u64| formulas.get(&limit).map_or_else(|| value.to_string(), |text| quoted(text));
    budget.limits().map(|(limit, value)| (limit, text(limit, value))).collect()
}

fn inline_table(pairs: impl Iterator<Item = (Limit, String)>) -> String {
    let pairs = Vec::from_iter(pairs.map(|(limit, value)| format!("{} = {value}", limit.key())));
    if pairs.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", pairs.join(", ")) }
}

/// Edits the tables that extend none, then those that extend these, and so on. Each generation is compared
/// with what it inherits after the edits so far.
fn edit_generations(source: &Source, wanted: &[Wanted<'_>]) -> Option<String> {
    let mut edited = source.clone();
    let mut ancestors = 0;
    loop {
        let file = file::parse(&edited).ok()?;
        let (entries, layers) = (resolve::entries(&file, &edited).ok()?, resolve::layers(&file).ok()?);
        let mut generation = Vec::new();
        for (entry, wanted) in entries.iter().zip(wanted) {
            if layers[entry.table].ancestors() == ancestors {
                generation.push(Wanted { entry, ..wanted.clone() });
            }
        }
        if generation.is_empty() {
            let read = entries.iter().map(|entry| (&entry.budget, &entry.device, &entry.formulas));
            let reads_back =
                read.eq(wanted.iter().map(|wanted| (wanted.budget, &wanted.device, wanted.formulas)));
            return reads_back.then(|| edited.text().to_owned());
        }
        edited = Source::from_text(source.name(), &edit(edited.text(), &generation, &layers)?);
        ancestors += 1;
    }
}

/// `layers` has one item for each table.
fn edit(text: &str, wanted: &[Wanted<'_>], layers: &[Layers<'_>]) -> Option<String> {
    let document = Document::parse(text).ok()?;
    let mut splices = Splices::default();
    let by_table = wanted.chunk_by(|a, b| a.entry.table == b.entry.table);
    for first in
        by_table.clone().map(|siblings| &siblings[0]).filter(|first| first.device != first.entry.device)
    {
        let table = Place::of(document.get("entry")?.get(first.entry.table)?, text)?;
        write_device(&mut splices, &table, first)?;
    }
    for siblings in by_table.filter(|siblings| siblings.iter().any(Wanted::is_change)) {
        let first = &siblings[0];
        let table = Place::of(document.get("entry")?.get(first.entry.table)?, text)?;
        let has_own_budgets = table.get("budgets").is_some();
        let inherits_budgets = layers[first.entry.table].inherits_budgets();
        let all_agree = siblings.iter().all(|sibling| {
            spelled(sibling.budget, sibling.formulas) == spelled(first.budget, first.formulas)
        });
        if first.entry.combination.is_none() || all_agree && !has_own_budgets && !inherits_budgets {
            write_budget(&mut splices, &table, "budget", first)?;
            continue;
        }
        // An entry's own `budgets` replaces an inherited one whole, so every combination is written out.
        let replaces_inherited = inherits_budgets && !has_own_budgets;
        let budgets = table.child("budgets")?;
        let spellings: BTreeMap<_, _> = budgets.keys().map(|key| (pairs_of(key), key)).collect();
        for sibling in siblings.iter().filter(|sibling| replaces_inherited || sibling.is_change()) {
            let combination = sibling.entry.combination.as_ref()?.label.as_str();
            let key = spellings.get(&pairs_of(combination)).unwrap_or(&combination);
            write_budget(&mut splices, &budgets, key, sibling)?;
        }
    }
    splices.apply(text)
}

/// What two spellings of one combination have in common.
fn pairs_of(selector: &str) -> BTreeSet<String> {
    selector.split(',').map(|pair| pair.replace(' ', "")).collect()
}

/// Changes a written table of limits in place, so that its comments and spellings stay.
fn write_budget(splices: &mut Splices, parent: &Place<'_>, key: &str, wanted: &Wanted<'_>) -> Option<()> {
    let (old, new) = (&wanted.entry.budget, wanted.budget);
    if new.is_none() {
        return splices.set(parent, key, "\"none\"");
    }
    if !parent.get(key).is_some_and(Item::is_table_like) {
        let needed =
            spelled(new, wanted.formulas).into_iter().filter(|&(limit, _)| !wanted.is_implied(limit));
        return splices.set(parent, key, &inline_table(needed));
    }
    let limits = parent.child(key)?;
    let written = |limit: Limit| limits.keys().find(|key| key.replace('_', "-") == limit.key());
    let mut dropped =
        old.limits().filter(|&(limit, _)| new.get(limit).is_none()).filter_map(|(limit, _)| written(limit));
    let implies_no_allocs =
        new.limits().filter(|(limit, _)| limit.bounds_allocations()).eq([(Limit::Allocs, 0)]);
    for (limit, value) in new.limits() {
        let number = value.to_string();
        if let Some(key) = written(limit) {
            if old.get(limit) != Some(value) {
                splices.set(&limits, key, &number)?;
            }
        } else if let Some(key) = dropped.next() {
            splices.rename(&limits, key, limit.key())?;
            splices.set(&limits, key, &number)?;
        } else if !(wanted.is_implied(limit) || limit == Limit::Allocs && implies_no_allocs) {
            splices.set(&limits, limit.key(), &number)?;
        }
    }
    Some(())
}

fn write_device(splices: &mut Splices, table: &Place<'_>, wanted: &Wanted<'_>) -> Option<()> {
    let (old, new) = (wanted.entry.device.as_ref()?, wanted.device.as_ref()?);
    if !table.get("device").is_some_and(Item::is_table_like) {
        // An entry's own value replaces an inherited one whole, so `expect` comes along.
        let calls = new
            .expect
            .as_ref()
            .map(|calls| Vec::from_iter(calls.iter().map(|call| quoted(&call.to_string()))));
        let expect = calls.map(|calls| (Limit::DeviceExpect, format!("[{}]", calls.join(", "))));
        let limits = spelled(&new.budget, wanted.formulas);
        return splices.set(table, "device", &inline_table(limits.into_iter().chain(expect)));
    }
    let limits = table.child("device")?;
    for (limit, value) in new.budget.limits().filter(|&(limit, value)| old.budget.get(limit) != Some(value)) {
        let written = limits.keys().find(|key| key.replace('_', "-") == limit.key());
        splices.set(&limits, written.unwrap_or(limit.key()), &value.to_string())?;
    }
    Some(())
}
