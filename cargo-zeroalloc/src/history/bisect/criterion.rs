//! What makes a commit bad.

use crate::report::{Change, EntryReport, Spread, Status, compare};
use clap::ValueEnum;
use zeroalloc_config::Limit;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Find {
    /// The commit where a budget broke, or a figure rose
    #[default]
    Worse,
    /// The commit where a figure fell
    Better,
}

/// Where a figure has a total and a worst call, a move in either counts.
#[derive(Clone, Copy, ValueEnum)]
pub enum Metric {
    Allocs,
    TotalAllocs,
    Bytes,
    Frees,
    FirstCallAllocs,
    LeakedBytes,
    #[value(alias = "device.allocs")]
    DeviceAllocs,
    #[value(alias = "device.bytes")]
    DeviceBytes,
    #[value(alias = "device.syncs")]
    DeviceSyncs,
    #[value(alias = "device.copied-bytes")]
    DeviceCopiedBytes,
    #[value(alias = "device.leaked-bytes")]
    DeviceLeakedBytes,
}

impl Metric {
    fn of(self, entry: &EntryReport) -> Option<Spread> {
        let (host, device) = (entry.host.as_ref(), entry.device.as_ref());
        let single = |figure| Spread { total: figure, max: figure };
        match self {
            Self::Allocs => Some(host?.allocs),
            Self::TotalAllocs => Some(single(host?.allocs.total)),
            Self::Bytes => Some(host?.bytes),
            Self::Frees => Some(host?.frees),
            Self::FirstCallAllocs => Some(single(host?.first_call_allocs)),
            Self::LeakedBytes => host?.leaked_bytes.map(single),
            Self::DeviceAllocs => device?.allocs,
            Self::DeviceBytes => device?.bytes,
            Self::DeviceSyncs => device?.syncs,
            Self::DeviceCopiedBytes => device?.copied_bytes,
            Self::DeviceLeakedBytes => device?.leaked_bytes.map(single),
        }
    }
}

/// What the user is looking for.
#[derive(Clone, Copy)]
pub struct Goal {
    pub find: Find,
    pub metric: Option<Metric>,
}

pub enum Criterion {
    BreaksBudget,
    LosesProof,
    Differs { goal: Goal, from: Box<EntryReport> },
}

impl Goal {
    /// Whether the budget is what tells good from bad, given a good end that keeps it.
    pub fn follows_budget(self, bad: &EntryReport) -> bool {
        self.find == Find::Worse && self.metric.is_none() && bad.status == Status::Fail
    }

    /// `earlier` says what the bad end was compared with.
    pub fn nothing_found(self, earlier: &str) -> String {
        let (sought, other) =
            if self.find == Find::Worse { ("worse", "better") } else { ("better", "worse") };
        format!(
            "no change: at the bad end it is no {sought} than {earlier}\n\
             help: try another --good, or `--find {other}`; uncommitted changes are not searched"
        )
    }

    pub fn criterion(self, good: &EntryReport, bad: &EntryReport) -> Criterion {
        match self.follows_budget(bad) && good.status == Status::Pass {
            true if matches!(&bad.violations[..], [only] if only.budget == Limit::Prove) => {
                Criterion::LosesProof
            }
            true => Criterion::BreaksBudget,
            false => Criterion::Differs { goal: self, from: Box::new(good.clone()) },
        }
    }
}

impl Criterion {
    /// Nothing if the entry lacks the figure.
    pub fn is_bad(&self, entry: &EntryReport) -> Option<bool> {
        let Self::Differs { goal, from } = self else { return Some(entry.status == Status::Fail) };
        let change = match goal.metric {
            Some(metric) => {
                let (before, after) = (metric.of(from)?, metric.of(entry)?);
                compare::direction([
                    (Some(before.total), Some(after.total)),
                    (Some(before.max), Some(after.max)),
                ])
            }
            None => compare::change(from, entry),
        };
        Some(change == if goal.find == Find::Worse { Change::Worse } else { Change::Better })
    }

    /// Completes "the first commit that".
    pub fn describe(&self) -> String {
        let goal = match self {
            Self::BreaksBudget => return "breaks the budget".to_owned(),
            Self::LosesProof => return "loses the proof".to_owned(),
            Self::Differs { goal, .. } => goal,
        };
        let metric = goal
            .metric
            .and_then(|metric| metric.to_possible_value())
            .map(|name| format!(" in `{}`", name.get_name()));
        format!(
            "is {} than the good end{}",
            if goal.find == Find::Worse { "worse" } else { "better" },
            metric.unwrap_or_default()
        )
    }
}
