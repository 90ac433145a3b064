//! The tables that give an entry its keys: its own, those that it extends, and `[defaults]`.

use crate::file::{File, Table};
use crate::{Located, Problem};
use std::collections::BTreeMap;

/// The most entries that one entry extends, directly or through others.
const MAX_ANCESTORS: usize = 32;

/// An entry's table, then its ancestors from the nearest, then `[defaults]`. The first with a key decides it.
pub(crate) struct Layers<'a>(Vec<&'a Table>);

/// A key's value, and the layer that has it. The entry's own table is layer 0.
pub(super) struct Found<'a, T> {
    pub layer: usize,
    pub value: &'a T,
}

impl<'a> Layers<'a> {
    pub(super) fn get<T>(&self, key: fn(&Table) -> &Option<T>) -> Option<&'a T> {
        self.find(key).map(|found| found.value)
    }

    pub(super) fn find<T>(&self, key: fn(&Table) -> &Option<T>) -> Option<Found<'a, T>> {
        self.0
            .iter()
            .enumerate()
            .find_map(|(layer, table)| Some(Found { layer, value: key(table).as_ref()? }))
    }

    pub(super) fn is_realtime(&self) -> bool {
        self.get(|table| &table.realtime).copied().unwrap_or(false)
    }

    /// Whether a value of this layer may ask for less than `realtime` does. `[defaults]` that were written
    /// for other entries may not: the entry would say `realtime = true`, and pass with an allocation.
    pub(super) fn may_loosen(&self, layer: usize) -> bool {
        !self.is_realtime() || layer < self.entries().len() || self.0[layer].realtime == Some(true)
    }

    /// The entry's table and its ancestors, without `[defaults]`.
    pub(super) fn entries(&self) -> &[&'a Table] {
        &self.0[..self.0.len() - 1]
    }

    /// How many entries this one extends, directly or through others.
    pub(crate) fn ancestors(&self) -> usize {
        self.entries().len() - 1
    }

    /// Whether a table other than the entry's own has `budgets`.
    pub(crate) fn inherits_budgets(&self) -> bool {
        self.0[1..].iter().any(|table| table.budgets.is_some())
    }
}

/// The layers of each `[[entry]]` table, in the file's order.
pub(crate) fn layers(file: &File) -> Result<Vec<Layers<'_>>, Problem> {
    let tables: Vec<_> = file.entry.iter().map(|table| &table.value).collect();
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for (index, table) in tables.iter().enumerate() {
        if let Some(name) = &table.name {
            by_name.entry(name.value.as_str()).or_default().push((index, name));
        }
    }
    let layers_of = |start: usize| {
        let (mut chain, mut links) = (vec![start], Vec::new());
        while let Some(extends) = &tables[chain[links.len()]].extends {
            let parent = parent(chain[links.len()], extends, &by_name)?;
            links.push(extends);
            if let Some(first) = chain.iter().position(|&index| index == parent) {
                return Err(cycle(&links[first..]));
            }
            if links.len() > MAX_ANCESTORS {
                let message = format!("this chain of `extends` is longer than the limit of {MAX_ANCESTORS}");
                return Err(Problem::at(&links[0].span, message).help("extend an entry nearer to its start"));
            }
            chain.push(parent);
        }
        Ok(Layers(chain.iter().map(|&index| tables[index]).chain([&file.defaults]).collect()))
    };
    (0..tables.len()).map(layers_of).collect()
}

/// The tables of each written name, by index. Tables with different matrices can share a name.
type TablesByName<'a> = BTreeMap<&'a str, Vec<(usize, &'a Located<String>)>>;

/// The index of the table that the child's `extends` names.
fn parent(child: usize, extends: &Located<String>, by_name: &TablesByName<'_>) -> Result<usize, Problem> {
    let name = extends.value.as_str();
    let Some(named) = by_name.get(name) else {
        let problem = Problem::at(&extends.span, format!("there is no entry `{name}` to extend"));
        if let Some((written, _)) = name.split_once('[')
            && by_name.contains_key(written)
        {
            return Err(problem.help(format!(
                "`extends` takes the name as it is written, `{written}`; an own `matrix` narrows the values"
            )));
        }
        let others = by_name.iter().filter(|(_, tables)| tables.iter().any(|&(index, _)| index != child));
        return Err(problem.suggest(name, "other entries", &Vec::from_iter(others.map(|(&name, _)| name))));
    };
    let mut others = named.iter().filter(|&&(index, _)| index != child);
    match (others.next(), others.next()) {
        (None, _) => Ok(child),
        (Some(&(only, _)), None) => Ok(only),
        (Some((_, first)), Some((_, second))) => {
            Err(Problem::at(&extends.span, format!("several entries are named `{name}`"))
                .label(&first.span, "this one")
                .label(&second.span, "and this one")
                .help("give the one to extend a name of its own"))
        }
    }
}

/// `links` are the values of `extends` that lead round, so the last names the entry that has the first.
fn cycle(links: &[&Located<String>]) -> Problem {
    let start = &links[links.len() - 1].value;
    let names: Vec<_> = links.iter().map(|link| link.value.as_str()).collect();
    let message = match names[..] {
        [_] => format!("`{start}` extends itself"),
        _ => format!("`extends` goes in a circle: `{start}` extends `{}`", names.join("`, which extends `")),
    };
    Problem::at(&links[0].span, message).help("one of the entries has to stand without `extends`")
}
