//! The limits of one entry: those that are written for it, and those that its keys imply.

use super::layers::Layers;
use crate::file::{WrittenBudget, WrittenLimit};
use crate::formula::{self, Context};
use crate::{Budget, Device, Formulas, Limit, Located, Problem};

pub(super) struct Limits {
    pub budget: Budget,
    pub device: Option<Device>,
    pub formulas: Formulas,
}

/// `selected` is the entry's combination's budget in `budgets`, if it has one.
pub(super) fn limits<'a>(
    layers: &Layers<'a>,
    selected: Option<&'a WrittenBudget>,
    context: &Context<'_>,
) -> Result<Limits, Problem> {
    let mut formulas = Formulas::new();
    let mut evaluate = |(limit, written): &(Limit, Located<WrittenLimit>)| match &written.value {
        WrittenLimit::Number(number) => Ok((*limit, *number)),
        WrittenLimit::Formula(text) => {
            formulas.insert(*limit, text.clone());
            let formula = Located { value: text.clone(), span: written.span.clone() };
            Ok((*limit, formula::evaluate(&formula, limit.unit(), context)?))
        }
    };
    let budget = match given_on_host(layers, selected) {
        Some(given) => {
            let implied =
                Limit::REALTIME.into_iter().filter(|_| layers.is_realtime()).map(|limit| (limit, 0));
            let given = given.into_iter().map(&mut evaluate).collect::<Result<Vec<_>, Problem>>()?;
            Budget::new(implied.chain(given))
        }
        None => Budget::NONE,
    };
    let device = match layers.get(|table| &table.device).and_then(|device| device.0.as_ref()) {
        Some(table) => {
            let given = table.limits.iter().map(&mut evaluate).collect::<Result<Vec<_>, Problem>>()?;
            Some(Device { budget: Budget::for_device(given), expect: table.expect.clone() })
        }
        None => None,
    };
    Ok(Limits { budget, device, formulas })
}

type Given<'a> = Vec<&'a (Limit, Located<WrittenLimit>)>;

/// The written limits that hold for a combination. Nothing stands for `"none"`.
fn given_on_host<'a>(layers: &Layers<'a>, selected: Option<&'a WrittenBudget>) -> Option<Given<'a>> {
    let of_combination = layers.find(|table| &table.budgets).map(|budgets| budgets.layer).zip(selected);
    let of_entry = layers.find(|table| &table.budget).map(|budget| (budget.layer, budget.value));
    let Some((layer, WrittenBudget(table))) = of_combination.or(of_entry) else { return Some(Vec::new()) };
    if layers.may_loosen(layer) {
        return table.as_ref().map(Vec::from_iter);
    }
    Some(table.iter().flatten().filter(|(limit, _)| !Limit::REALTIME.contains(limit)).collect())
}
