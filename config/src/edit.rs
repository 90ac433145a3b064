//! Writes budgets into the file, and leaves everything else as it was.

use crate::{Budget, Entry, Problem, Source};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// A new budget for one entry.
pub struct BudgetEdit<'a> {
    pub entry: &'a Entry,
    pub budget: Budget,
}

/// The edited text. It is read back before it is returned: each entry has the budget that it should.
pub fn with_budgets(source: &Source, edits: &[BudgetEdit<'_>]) -> Result<String, Problem> {
    let before = crate::read(source)?;
    let unwritable = || {
        Problem::new(format!("could not write the budgets into {}", source.name()))
            .help("the file is unchanged; edit the budgets by hand")
    };
    let mut document: DocumentMut = source.text().parse().map_err(|_| unwritable())?;
    let inherits_budgets = document.get("defaults").is_some_and(|defaults| defaults.get("budgets").is_some());
    for BudgetEdit { entry, budget } in edits {
        let item = document.get_mut("entry").and_then(|entries| entries.get_mut(entry.table));
        let table = item.and_then(Item::as_table_like_mut).ok_or_else(unwritable)?;
        let Some(combination) = &entry.combination else {
            write_budget(table, "budget", budget, &entry.budget);
            continue;
        };
        let is_first = !table.contains_key("budgets");
        let budgets =
            table.entry("budgets").or_insert_with(dotted_table).as_table_like_mut().ok_or_else(unwritable)?;
        // The entry's own `budgets` replaces the default one whole, so its siblings need theirs written out.
        for sibling in
            before.iter().filter(|sibling| is_first && inherits_budgets && sibling.table == entry.table)
        {
            write_budget(
                budgets,
                sibling.combination.as_deref().unwrap_or_default(),
                &sibling.budget,
                &sibling.budget,
            );
        }
        let respelt = budgets.iter().map(|(key, _)| key).find(|key| same_pairs(key, combination));
        let key = respelt.unwrap_or(combination).to_owned();
        write_budget(budgets, &key, budget, &entry.budget);
    }
    let mut edited = document.to_string();
    if !source.text().ends_with('\n') && edited.ends_with('\n') {
        edited.pop();
    }
    let after = crate::read(&Source::from_text(source.name(), &edited)).map_err(|_| unwritable())?;
    let wanted = |entry: &Entry| {
        edits
            .iter()
            .find(|edit| edit.entry.name == entry.name)
            .map_or(entry.budget.clone(), |edit| edit.budget.clone())
    };
    if before.iter().map(wanted).eq(after.into_iter().map(|entry| entry.budget)) {
        Ok(edited)
    } else {
        Err(unwritable())
    }
}

/// The TOML string that holds this text.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn dotted_table() -> Item {
    let mut table = Table::new();
    table.set_dotted(true);
    Item::Table(table)
}

fn same_pairs(a: &str, b: &str) -> bool {
    let pairs = |key: &str| {
        key.split(',').map(|pair| pair.replace(' ', "")).collect::<std::collections::BTreeSet<_>>()
    };
    pairs(a) == pairs(b)
}

/// Changes a written table of limits in place, so that its comments and spellings stay.
fn write_budget(parent: &mut dyn TableLike, key: &str, budget: &Budget, old: &Budget) {
    let number = |value: u64| Value::from(i64::try_from(value).unwrap_or(i64::MAX));
    let Some(item) = parent.get_mut(key).filter(|item| item.is_table_like() && !budget.is_none()) else {
        let limits: InlineTable =
            budget.limits().map(|(limit, value)| (limit.key(), number(value))).collect();
        return set_value(parent, key, if budget.is_none() { "none".into() } else { limits.into() });
    };
    let Some(limits) = item.as_table_like_mut() else { return };
    let keys_before = limits.len();
    let spelling = |limits: &dyn TableLike, key: &str| {
        [key.replace('-', "_")].into_iter().find(|key| limits.contains_key(key)).unwrap_or(key.to_owned())
    };
    let mut dropped = old.limits().map(|(limit, _)| limit).filter(|&limit| budget.get(limit).is_none());
    for (limit, value) in budget.limits() {
        let key = spelling(limits, limit.key());
        if limits.contains_key(&key) {
            if old.get(limit) != Some(value) {
                set_value(limits, &key, number(value));
            }
        } else if let Some(replaced) =
            dropped.by_ref().find(|dropped| limits.contains_key(&spelling(limits, dropped.key())))
        {
            let replaced = spelling(limits, replaced.key());
            rename_key(limits, &replaced, &key);
            set_value(limits, &key, number(value));
        } else if old.get(limit) != Some(value)
            || budget.limits().any(|(other, _)| other != limit && other.bounds_allocations())
        {
            set_value(limits, &key, number(value));
        }
    }
    for limit in dropped {
        limits.remove(&spelling(limits, limit.key()));
    }
    let resized = limits.len() != keys_before;
    if let Some(inline) =
        item.as_inline_table_mut().filter(|inline| resized && !inline.to_string().contains('\n'))
    {
        inline.fmt();
    }
}

fn set_value(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}

/// Keeps the key's place among its neighbours, and the comments around it.
fn rename_key(table: &mut dyn TableLike, old: &str, new: &str) {
    let keys: Vec<_> = table.iter().filter_map(|(key, _)| table.key(key).cloned()).collect();
    for key in keys {
        let Some(item) = table.remove(key.get()) else { continue };
        let key = match key.get() == old {
            true => toml_edit::Key::new(new).with_leaf_decor(key.leaf_decor().clone()),
            false => key,
        };
        table.entry_format(&key).or_insert(item);
    }
}
