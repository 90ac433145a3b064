//! What makes a commit bad.

use crate::report::metric::{METRICS, Metric};
use crate::report::movement::{self, Movement};
use crate::report::{Base, Change, EntryReport, Status, compare};
use crate::support::text::counted;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use std::sync::LazyLock;
use zeroalloc_config::Limit;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Find {
    /// The commit where a budget broke, or a figure rose
    #[default]
    Worse,
    /// The commit where a figure fell
    Better,
}

/// The value of `--metric`: a limit whose figure is followed. If that has a total, a move in either counts.
#[derive(Clone, Copy)]
pub struct Followed {
    limit: Limit,
    /// `device-allocs`
    name: &'static str,
    /// `device.allocs`
    name_in_reports: &'static str,
}

impl ValueEnum for Followed {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Followed>> = LazyLock::new(|| {
            let followed = |&limit: &Limit| {
                let name = limit.to_string();
                Followed { limit, name: name.replace('.', "-").leak(), name_in_reports: name.leak() }
            };
            Limit::ALL.iter().filter(|limit| limit.is_in_a_budget()).map(followed).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).alias(self.name_in_reports))
    }
}

impl Followed {
    /// The followed figures that cover the same calls on both sides.
    fn comparable(self, before: &EntryReport, after: &EntryReport) -> Vec<&'static Metric> {
        let base = Base::of(before);
        Metric::with_total(self.limit)
            .filter(|metric| movement::is_comparable(metric, &base, after))
            .collect()
    }

    /// The followed figures that both sides have, and that can be compared.
    pub fn movements(self, before: &EntryReport, after: &EntryReport) -> Vec<Movement> {
        let on_both_sides = |metric| Movement::new(metric, before.measured(), after.measured());
        self.comparable(before, after).into_iter().filter_map(on_both_sides).collect()
    }
}

/// What the user is looking for.
#[derive(Clone, Copy)]
pub struct Goal {
    pub find: Find,
    pub metric: Option<Followed>,
}

pub enum Criterion {
    BreaksBudget,
    LosesProof,
    Differs { goal: Goal, from: Box<EntryReport> },
}

impl Find {
    fn word(self) -> &'static str {
        match self {
            Self::Worse => "worse",
            Self::Better => "better",
        }
    }
}

impl Goal {
    /// Whether the user asks for a move in a figure, which no failure at the bad end need show.
    pub fn seeks_movement(self) -> bool {
        self.find == Find::Better || self.metric.is_some()
    }

    /// Whether the budget is what tells good from bad, given a good end that keeps it.
    pub fn follows_budget(self, bad: &EntryReport) -> bool {
        !self.seeks_movement() && bad.status == Status::Fail
    }

    /// Whether the entry has the figure that `--metric` names, if it names one.
    pub fn can_follow(self, entry: &EntryReport) -> bool {
        self.metric.is_none_or(|followed| entry.figure(followed.limit).is_some())
    }

    /// Whether the goal means anything between these two. A total that `--metric` names needs the same calls.
    pub fn can_compare(self, one: &EntryReport, other: &EntryReport) -> bool {
        self.metric.is_none_or(|followed| !followed.comparable(one, other).is_empty())
    }

    /// Whether there is something to search for between these two.
    pub fn separates(self, good: &EntryReport, bad: &EntryReport) -> bool {
        self.criterion(good, bad).is_bad(bad) == Some(true)
    }

    /// The message for ends that do not differ. `earlier` says what the bad end was compared with.
    pub fn nothing_found(self, earlier: &str) -> String {
        let other = if self.find == Find::Worse { Find::Better } else { Find::Worse };
        format!(
            "no change: at the bad end it is no {} than {earlier}\n\
             help: try another --good, or `--find {}`; uncommitted changes are not searched",
            self.find.word(),
            other.word()
        )
    }

    pub fn criterion(self, good: &EntryReport, bad: &EntryReport) -> Criterion {
        if !self.follows_budget(bad) || good.status != Status::Pass {
            return Criterion::Differs { goal: self, from: Box::new(good.clone()) };
        }
        match &bad.violations[..] {
            [only] if only.budget == Limit::Prove => Criterion::LosesProof,
            _ => Criterion::BreaksBudget,
        }
    }

    /// The figures that the search follows, as they are at one commit: `allocations 6, worst call 1`.
    pub fn figures(self, entry: &EntryReport, at_bad: &EntryReport) -> String {
        let metrics: Vec<_> = match self.metric {
            Some(followed) => followed.comparable(entry, at_bad),
            None => telling_metrics(entry, at_bad),
        };
        let describe = |metric: &Metric| match (metric.read(entry.measured()), &entry.proof) {
            (_, Some(proof)) if metric.limit() == Some(Limit::Prove) => proof.verdict.name().to_owned(),
            (Some(figure), _) => format!("{} {}", metric.name, metric.unit.format(figure)),
            (None, _) => format!("{} not measured", metric.name),
        };
        let mut figures: Vec<_> = metrics.into_iter().map(describe).collect();
        figures.extend(entry.calls.map(|calls| counted(calls, "call")));
        figures.join(", ")
    }
}

/// The figures that can make an entry bad, without those that are 0 both here and at the bad end.
fn telling_metrics(entry: &EntryReport, at_bad: &EntryReport) -> Vec<&'static Metric> {
    let mut deciding = movement::deciding(&Base::of(entry), at_bad);
    deciding.retain(|figure| figure.before > 0 || figure.after > 0);
    if deciding.is_empty() {
        return METRICS.iter().filter(|metric| metric.total_of == Some(Limit::Allocs)).collect();
    }
    deciding.iter().map(|figure| figure.metric).collect()
}

impl Criterion {
    /// Whether a commit with these results is bad. Nothing if it has no figure to compare.
    pub fn is_bad(&self, entry: &EntryReport) -> Option<bool> {
        let Self::Differs { goal, from } = self else { return Some(entry.status == Status::Fail) };
        let change = match goal.metric {
            Some(followed) => movement::overall(&followed.movements(from, entry)),
            None => compare::change(from, entry),
        };
        match (change, goal.find) {
            (Change::Unavailable, _) => None,
            (change, Find::Worse) => Some(change == Change::Worse),
            (change, Find::Better) => Some(change == Change::Better),
        }
    }

    /// The words that complete "the first commit that".
    pub fn describe(&self) -> String {
        match self {
            Self::BreaksBudget => "breaks the budget".to_owned(),
            Self::LosesProof => "loses the proof".to_owned(),
            Self::Differs { goal, .. } => {
                let metric = goal.metric.map(|followed| format!(" in `{}`", followed.name));
                format!("is {} than the good end{}", goal.find.word(), metric.unwrap_or_default())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::watched::{Calls, watched};
    use zeroalloc_config::Budget;

    fn following(metric: Option<&str>) -> Goal {
        Goal { find: Find::Worse, metric: metric.map(|name| Followed::from_str(name, false).unwrap()) }
    }

    fn tracked(tests: &[Calls<'_>]) -> EntryReport {
        watched(Budget::NONE, tests)
    }

    #[test]
    fn a_commit_that_only_changes_the_tests_is_never_bad() {
        let good = tracked(&[("a", &[1, 0])]);
        let commits = [
            tracked(&[("a", &[1, 0]), ("added", &[1])]),
            tracked(&[("replaced", &[1, 1])]),
            tracked(&[("a", &[1, 1])]),
            tracked(&[("a", &[2, 0]), ("added", &[1])]),
        ];
        let marks = |metric| commits.each_ref().map(|at| following(metric).criterion(&good, at).is_bad(at));
        for metric in [None, Some("allocs"), Some("bytes"), Some("frees")] {
            assert_eq!(marks(metric), [false, false, true, true].map(Some), "{metric:?}");
        }
        assert_eq!(marks(Some("total-allocs")), [None, None, Some(true), None]);
        let can_compare = |metric| commits.each_ref().map(|at| following(metric).can_compare(&good, at));
        assert_eq!(can_compare(Some("leaked-bytes")), [false, false, true, false]);
        assert_eq!([can_compare(None), can_compare(Some("allocs"))], [[true; 4]; 2]);
    }

    #[test]
    fn a_step_shows_no_total_that_covers_other_calls_than_the_bad_ends() {
        let (step, goal) = (tracked(&[("a", &[1, 1])]), following(Some("allocs")));
        assert_eq!(goal.figures(&step, &tracked(&[("a", &[3, 1])])), "allocations 2, worst call 1, 2 calls");
        assert_eq!(goal.figures(&step, &tracked(&[("b", &[3, 1])])), "worst call 1, 2 calls");
    }
}
