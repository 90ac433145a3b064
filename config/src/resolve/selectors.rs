//! The keys of `budgets`, each of which selects the combinations that have its `key=value` pairs.

use crate::file::{Budgets, Matrix, WrittenBudget};
use crate::matrix::{Combination, MAX_ENTRIES};
use crate::{Located, Problem};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A value for each of some of a matrix's keys.
type Pairs<'a> = BTreeMap<&'a str, &'a str>;
type Selector<'a> = (&'a Located<String>, &'a WrittenBudget);
/// The selectors that name the same keys, by their values for those keys.
type ByValues<'a> = BTreeMap<Vec<&'a str>, Vec<Selector<'a>>>;

/// One table of `budgets`, read against one matrix.
#[derive(Default)]
pub(super) struct Selectors<'a> {
    by_keys: BTreeMap<Vec<&'a str>, ByValues<'a>>,
}

impl<'a> Selectors<'a> {
    pub fn new(budgets: &'a Budgets, matrix: &'a Matrix) -> Result<Self, Problem> {
        if let Some(key) = budgets.keys().nth(MAX_ENTRIES) {
            let message = format!("`budgets` has more than the limit of {MAX_ENTRIES} keys");
            return Err(Problem::at(&key.span, message).help("keep one key for each combination"));
        }
        let mut selectors = Self::default();
        if matrix.is_empty() {
            return Ok(selectors);
        }
        let choices = Choices::of(matrix);
        for selector @ (written, _) in budgets {
            for pairs in choices.readings(&written.value) {
                let (keys, values) = pairs.into_iter().unzip();
                selectors.by_keys.entry(keys).or_default().entry(values).or_default().push(selector);
            }
        }
        Ok(selectors)
    }

    /// The keys, as they are written, that select any combination.
    pub fn used(&self) -> impl Iterator<Item = &'a str> {
        let selectors = self.by_keys.values().flat_map(BTreeMap::values).flatten();
        selectors.map(|(written, _)| written.value.as_str())
    }

    /// The budget whose key names the most of this combination's values.
    pub fn budget(&self, combination: &Combination<'a>) -> Result<Option<&'a WrittenBudget>, Problem> {
        let mut matching = Vec::new();
        for (keys, by_values) in &self.by_keys {
            let values =
                Vec::from_iter(keys.iter().filter_map(|key| combination.value_of(key)).map(str::trim));
            matching.extend(by_values.get(&values).into_iter().flatten().map(|&found| (keys.len(), found)));
        }
        matching.sort_by_key(|&(named, (written, _))| (Reverse(named), written.span.start));
        match matching[..] {
            [(most, (first, _)), (next, (second, _)), ..] if most == next => {
                let label = combination.label().unwrap_or_default();
                Err(Problem::at(&second.span, format!("two budgets apply equally to `{label}`"))
                    .label(&first.span, "this one too")
                    .help(format!("give that combination one of its own: budgets.\"{label}\"")))
            }
            _ => Ok(matching.first().map(|&(_, (_, budget))| budget)),
        }
    }
}

/// Refuses a key of `budgets` that selects nothing, which would leave its limits unchecked.
pub(super) fn check_all_used(
    budgets: &Budgets,
    used: &BTreeSet<&str>,
    combinations: &[Combination<'_>],
) -> Result<(), Problem> {
    let Some(key) = budgets.keys().find(|key| !used.contains(key.value.as_str())) else { return Ok(()) };
    let labels: BTreeSet<_> = combinations.iter().filter_map(Combination::label).collect();
    let labels: Vec<_> = labels.iter().map(String::as_str).collect();
    let problem = Problem::at(&key.span, format!("`{}` is no combination of the matrix", key.value));
    Err(match labels[..] {
        [] => problem.help("`budgets` needs a `matrix`; the limits of a single entry go in `budget`"),
        _ => problem.suggest(&key.value, "combinations", &labels),
    })
}

/// The values of each of a matrix's keys, without the spaces around them.
struct Choices<'a> {
    values: BTreeMap<&'a str, BTreeSet<&'a str>>,
    most_commas: usize,
}

impl<'a> Choices<'a> {
    fn of(matrix: &'a Matrix) -> Self {
        let mut values = BTreeMap::new();
        for (key, written) in matrix {
            values
                .insert(key.value.as_str(), BTreeSet::from_iter(written.iter().map(|it| it.value.0.trim())));
        }
        let most_commas = values.values().flatten().map(|value| value.matches(',').count()).max();
        Self { values, most_commas: most_commas.unwrap_or(0) }
    }

    /// Each way to read a selector as pairs of the matrix. Values may hold commas, so there may be several.
    fn readings(&self, selector: &str) -> Vec<Pairs<'a>> {
        let mut readings = Vec::new();
        let mut unfinished = vec![(Pairs::new(), selector)];
        while let Some((pairs, text)) = unfinished.pop() {
            let Some((key, after_sign)) = text.split_once('=') else { continue };
            let Some((&key, values)) = self.values.get_key_value(key.trim()) else { continue };
            if pairs.contains_key(key) {
                continue;
            }
            let ends = after_sign.match_indices(',').map(|(end, _)| end).chain([after_sign.len()]);
            for end in ends.take(self.most_commas + 1) {
                let Some(&value) = values.get(after_sign[..end].trim()) else { continue };
                let mut pairs = pairs.clone();
                pairs.insert(key, value);
                match after_sign.get(end + 1..).unwrap_or_default().trim() {
                    "" => readings.push(pairs),
                    rest => unfinished.push((pairs, rest)),
                }
            }
        }
        readings
    }
}
