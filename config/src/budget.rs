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
    /// Allocations and obstacles that `prove` reaches. No budget holds this: `prove = true` implies 0.
    Prove,
    #[serde(rename = "device.allocs")]
    DeviceAllocs,
    #[serde(rename = "device.bytes")]
    DeviceBytes,
    #[serde(rename = "device.syncs")]
    DeviceSyncs,
    #[serde(rename = "device.copied-bytes")]
    DeviceCopiedBytes,
    #[serde(rename = "device.leaked-bytes")]
    DeviceLeakedBytes,
    /// Calls whose sequence of driver calls is not the expected one. No budget holds this: `expect` implies 0.
    #[serde(rename = "device.expect")]
    DeviceExpect,
}

impl Limit {
    /// The limit's key in its table of the file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Allocs | Self::DeviceAllocs => "allocs",
            Self::TotalAllocs => "total-allocs",
            Self::Bytes | Self::DeviceBytes => "bytes",
            Self::Frees => "frees",
            Self::FirstCallAllocs => "first-call-allocs",
            Self::LeakedBytes | Self::DeviceLeakedBytes => "leaked-bytes",
            Self::Prove => "prove",
            Self::DeviceSyncs => "syncs",
            Self::DeviceCopiedBytes => "copied-bytes",
            Self::DeviceExpect => "expect",
        }
    }

    /// Whether the file gives it a number, which `bless` can raise.
    pub fn is_in_a_budget(self) -> bool {
        !matches!(self, Self::DeviceExpect | Self::Prove)
    }

    pub fn is_device(self) -> bool {
        self >= Self::DeviceAllocs
    }

    /// Whether giving this limit lifts the implied `allocs = 0`.
    pub fn bounds_allocations(self) -> bool {
        matches!(self, Self::Allocs | Self::TotalAllocs | Self::Bytes)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.is_device() { "device." } else { "" }, self.key())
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

    /// On the device, `allocs = 0` holds unless it is given itself.
    pub fn for_device(given: impl IntoIterator<Item = (Limit, u64)>) -> Self {
        Self([(Limit::DeviceAllocs, 0)].into_iter().chain(given).collect())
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
        let limits: Vec<_> =
            self.limits().map(|(limit, value)| format!("{} = {value}", limit.key())).collect();
        out.write_str(&if self.is_none() { "none".to_owned() } else { limits.join(", ") })
    }
}
