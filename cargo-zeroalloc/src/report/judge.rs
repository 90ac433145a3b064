//! Holds figures against budgets. Every verdict is decided here.

use super::{EntryReport, Excess, Host, Status};
use zeroalloc_config::Budget;

/// Sets the verdict of a measured entry. `settled` is whether other threads had stopped allocating.
pub fn judge(entry: &mut EntryReport, host: Host, settled: bool) {
    let budget = &entry.settings.budget;
    entry.violations =
        measured_limits(budget, &host).filter(|figure| figure.measured > figure.limit).collect();
    entry.slack = measured_limits(budget, &host).filter(|figure| figure.measured < figure.limit).collect();
    entry.message = match budget.limits().find(|&(limit, _)| host.figure(limit).is_none()) {
        Some((limit, _)) => Some(format!("`{limit}` has a limit, but could not be measured: {}", entry.notes.join("; "))),
        None if !settled && entry.violations.is_empty() && !budget.is_none() => Some(
            "other threads were still allocating when the wait for them ended, so the figures are incomplete\n\
             help: wait for the work in `call`, or set `threads = \"caller\"` if those threads are unrelated"
                .to_owned(),
        ),
        None => None,
    };
    entry.status = match (&entry.message, &entry.violations[..]) {
        (Some(_), _) => Status::Error,
        (None, []) => Status::Pass,
        (None, _) => Status::Fail,
    };
    entry.host = Some(host);
}

/// Makes room in a budget a failure.
pub fn deny_slack(entry: &mut EntryReport) {
    if entry.status == Status::Pass && !entry.slack.is_empty() {
        entry.status = Status::Fail;
    }
}

fn measured_limits<'a>(budget: &'a Budget, host: &'a Host) -> impl Iterator<Item = Excess> + 'a {
    budget
        .limits()
        .filter_map(|(budget, limit)| Some(Excess { budget, limit, measured: host.figure(budget)? }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Spread;
    use zeroalloc_config::Limit;

    fn host() -> Host {
        Host {
            allocs: Spread { total: 20, max: 2 },
            bytes: Spread { total: 300, max: 30 },
            frees: Spread { total: 40, max: 4 },
            first_call_allocs: 5,
            leaked_bytes: Some(60),
            ..Host::default()
        }
    }

    fn judged(budget: Budget, host: Host, settled: bool) -> EntryReport {
        let mut entry = EntryReport::default();
        entry.settings.budget = budget;
        judge(&mut entry, host, settled);
        entry
    }

    #[test]
    fn each_limit_holds_at_its_figure_and_breaks_one_below() {
        let figures = [
            (Limit::Allocs, 2),
            (Limit::TotalAllocs, 20),
            (Limit::Bytes, 30),
            (Limit::Frees, 4),
            (Limit::FirstCallAllocs, 5),
            (Limit::LeakedBytes, 60),
        ];
        let exact = judged(Budget::new(figures), host(), true);
        assert_eq!((exact.status, exact.slack.len()), (Status::Pass, 0));
        for (budget, measured) in figures {
            let with =
                |limit| judged(Budget::new(figures.into_iter().chain([(budget, limit)])), host(), true);
            let (tight, mut loose) = (with(measured - 1), with(measured + 1));
            assert_eq!(
                (tight.status, tight.violations),
                (Status::Fail, vec![Excess { budget, limit: measured - 1, measured }])
            );
            assert_eq!(
                (loose.status, &loose.slack),
                (Status::Pass, &vec![Excess { budget, limit: measured + 1, measured }])
            );
            deny_slack(&mut loose);
            assert_eq!(loose.status, Status::Fail);
        }
    }

    #[test]
    fn a_limit_on_an_unmeasured_figure_is_an_error() {
        let budget = Budget::new([(Limit::Allocs, 3), (Limit::LeakedBytes, 1000)]);
        let mut entry = judged(budget, Host { leaked_bytes: None, ..host() }, true);
        deny_slack(&mut entry);
        assert_eq!(entry.status, Status::Error);
    }

    #[test]
    fn threads_that_never_settle_cannot_pass_a_budget() {
        assert_eq!(judged(Budget::new([(Limit::Allocs, 2)]), host(), false).status, Status::Error);
        assert_eq!(judged(Budget::default(), host(), false).status, Status::Fail);
        assert_eq!(judged(Budget::NONE, host(), false).status, Status::Pass);
    }
}
