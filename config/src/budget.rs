//! The limits that an entry must keep.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// A figure that a budget can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Allocs,
    TotalAllocs,
    Bytes,
    Frees,
    FirstCallAllocs,
    LeakedBytes,
}

impl Limit {
    /// The limit's key in the file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Allocs => "allocs",
            Self::TotalAllocs => "total-allocs",
            Self::Bytes => "bytes",
            Self::Frees => "frees",
            Self::FirstCallAllocs => "first-call-allocs",
            Self::LeakedBytes => "leaked-bytes",
        }
    }

    /// Whether giving this limit lifts the implied `allocs = 0`.
    pub fn bounds_allocations(self) -> bool {
        matches!(self, Self::Allocs | Self::TotalAllocs | Self::Bytes)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.key())
    }
}

/// Every limit in force, the implied one included. With none, the entry is only tracked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget(BTreeMap<Limit, u64>);

impl Budget {
    pub const NONE: Self = Self(BTreeMap::new());

    pub fn new(given: impl IntoIterator<Item = (Limit, u64)>) -> Self {
        let mut limits: BTreeMap<_, _> = given.into_iter().collect();
        if !limits.keys().any(|limit| limit.bounds_allocations()) {
            limits.insert(Limit::Allocs, 0);
        }
        Self(limits)
    }

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, limit: Limit) -> Option<u64> {
        self.0.get(&limit).copied()
    }

    pub fn limits(&self) -> impl Iterator<Item = (Limit, u64)> + '_ {
        self.0.iter().map(|(&limit, &value)| (limit, value))
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::new([])
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits: Vec<_> = self.limits().map(|(limit, value)| format!("{limit} = {value}")).collect();
        out.write_str(&if self.is_none() { "none".to_owned() } else { limits.join(", ") })
    }
}
