//! What an entry asked for, as far as it bears on the figures and the verdict.

use super::Combination;
use serde::{Deserialize, Serialize};
use zeroalloc_config::{Budget, Counter, Formulas, Limit, Threads};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Where the entry is written.
    pub file: String,
    pub line: u32,
    pub package: Option<String>,
    pub profile: String,
    /// Whether the profile optimises the package. Known once it is built.
    pub optimised: Option<bool>,
    pub target: Option<String>,
    /// The watched function, as the entry names it.
    pub watch: Option<String>,
    /// The full paths that `watch` resolved to. Known once it is built.
    pub functions: Vec<String>,
    /// The words after `cargo` of the command that calls the watched function.
    pub run: Option<String>,
    pub warmup: u64,
    pub threads: Threads,
    pub realtime: bool,
    /// How many seeds of the hashers to measure under. A report from before seeds were fixed has none.
    pub seeds: Option<u64>,
    /// Set only if the entry names one.
    pub counter: Option<Counter>,
    pub allow: Vec<String>,
    pub allow_sites: Vec<String>,
    pub budget: Budget,
    pub device: Option<zeroalloc_config::Device>,
    /// The text of each limit that is written as arithmetic.
    #[serde(skip_serializing_if = "Formulas::is_empty")]
    pub formulas: Formulas,
    pub prove: bool,
    pub trust: Vec<String>,
    pub matrix: Option<Combination>,
}

/// Why a limit does not follow its figure under `bless`.
#[derive(Clone, Copy, PartialEq)]
pub enum Fixed {
    Formula,
    /// It is one of the zeros that `realtime` stands for.
    Realtime,
}

impl Settings {
    /// The settings that the entry alone decides. The rest come from its build.
    pub fn of(entry: &zeroalloc_config::Entry) -> Self {
        Self {
            watch: entry.watch.as_ref().map(|watch| watch.value.clone()),
            run: entry.run().map(ToString::to_string),
            warmup: entry.warmup,
            threads: entry.threads,
            realtime: entry.realtime,
            seeds: Some(entry.seed_count()),
            counter: entry.build.counter,
            allow: entry.allow.clone(),
            allow_sites: entry.allow_sites.clone(),
            budget: entry.budget.clone(),
            device: entry.device.clone(),
            formulas: entry.formulas.clone(),
            prove: entry.prove,
            trust: entry.trust.clone(),
            matrix: Combination::of(entry),
            ..Self::default()
        }
    }

    /// Every limit in force, with its value. `prove` and `expect` each imply one of 0.
    pub fn limits(&self) -> impl Iterator<Item = (Limit, u64)> + use<> {
        let mut limits: Vec<_> = self.budget.limits().collect();
        if self.prove {
            limits.push((Limit::Prove, 0));
        }
        if let Some(device) = &self.device {
            limits.extend(device.budget.limits());
            if device.expect.is_some() {
                limits.push((Limit::DeviceExpect, 0));
            }
        }
        limits.into_iter()
    }

    pub fn fixed(&self, limit: Limit) -> Option<Fixed> {
        if self.formulas.contains_key(&limit) {
            return Some(Fixed::Formula);
        }
        let is_zero = Limit::REALTIME.contains(&limit) && self.budget.get(limit) == Some(0);
        (self.realtime && is_zero).then_some(Fixed::Realtime)
    }

    /// Whether `bless` sets this limit to its figure.
    pub fn can_bless(&self, limit: Limit) -> bool {
        limit.is_in_a_budget() && self.fixed(limit).is_none()
    }

    pub fn has_limit(&self, limit: Limit) -> bool {
        self.limits().any(|(set, _)| set == limit)
    }
}
