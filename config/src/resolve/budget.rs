//! The limits of one entry: those that are written for it, and those that its keys imply.

use super::layers::Layers;
use crate::file::WrittenBudget;
use crate::matrix::Combination;
use crate::{Budget, Limit, Problem};

/// The limits on the host.
pub(super) fn on_host(layers: &Layers<'_>, combination: &Combination<'_>) -> Result<Budget, Problem> {
    let is_realtime = layers.is_realtime();
    let (given, may_loosen) = match written(layers, combination)? {
        Some((layer, budget)) => (budget.0.as_deref(), layers.may_loosen(layer)),
        None => (Some(&[][..]), true),
    };
    if given.is_none() && may_loosen {
        return Ok(Budget::NONE);
    }
    let implied = Limit::REALTIME.iter().filter(|_| is_realtime).map(|&limit| (limit, 0));
    let given = given.unwrap_or_default().iter().copied();
    Ok(Budget::new(implied.chain(given.filter(|(limit, _)| may_loosen || !Limit::REALTIME.contains(limit)))))
}

/// The table of limits that applies to a combination, and the layer that has it.
fn written<'a>(
    layers: &Layers<'a>,
    combination: &Combination<'_>,
) -> Result<Option<(usize, &'a WrittenBudget)>, Problem> {
    if let Some(budgets) = layers.find(|table| &table.budgets)
        && let Some(budget) = combination.budget(budgets.value)?
    {
        return Ok(Some((budgets.layer, budget)));
    }
    Ok(layers.find(|table| &table.budget).map(|budget| (budget.layer, budget.value)))
}
