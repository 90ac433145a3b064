//! The limits that an entry must keep.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// Declares [`Limit`] from one row for each: its description, its name, its scope and its unit.
macro_rules! limits {
    ($(#[doc = $about:literal] $variant:ident = $name:literal, $scope:ident, $unit:ident;)*) => {
        /// A figure that an entry can limit.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Limit {
            $(#[doc = $about] #[serde(rename = $name)] $variant,)*
        }

        impl Limit {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn row(self) -> Row {
                match self {
                    $(Self::$variant => {
                        Row { name: $name, about: $about, scope: Scope::$scope, unit: Unit::$unit }
                    })*
                }
            }
        }
    };
}

// A row makes a key of the file, with its errors and its JSON Schema. Reports store the names.
limits! {
    /// Allocations in the worst single call.
    Allocs = "allocs", Host, Count;
    /// Allocations over all measured calls.
    TotalAllocs = "total-allocs", Host, Count;
    /// Bytes requested in the worst single call.
    Bytes = "bytes", Host, Bytes;
    /// Frees in the worst single call.
    Frees = "frees", Host, Count;
    /// System calls in the worst single call.
    Syscalls = "syscalls", Host, Count;
    /// The most bytes that one call holds at once, of those that it allocated.
    PeakBytes = "peak-bytes", Host, Bytes;
    /// The largest single request.
    LargestBytes = "largest-bytes", Host, Bytes;
    /// Allocations in the very first call, before any warm-up.
    FirstCallAllocs = "first-call-allocs", Host, Count;
    /// Allocations over all warm-up calls, the first included.
    WarmupAllocs = "warmup-allocs", Host, Count;
    /// Growth of the live heap over the measured calls, with their results dropped.
    LeakedBytes = "leaked-bytes", Host, Bytes;
    /// Allocations and obstacles that `prove` reaches.
    Prove = "prove", Host, Implied;
    /// Device allocations in the worst single call.
    DeviceAllocs = "device.allocs", Device, Count;
    /// Device bytes requested in the worst single call.
    DeviceBytes = "device.bytes", Device, Bytes;
    /// Synchronisations in the worst single call.
    DeviceSyncs = "device.syncs", Device, Count;
    /// Bytes copied, in any direction, in the worst single call.
    DeviceCopiedBytes = "device.copied-bytes", Device, Bytes;
    /// Growth of live device memory over the measured calls.
    DeviceLeakedBytes = "device.leaked-bytes", Device, Bytes;
    /// Calls whose sequence of driver calls is not the expected one.
    DeviceExpect = "device.expect", Device, Implied;
}

struct Row {
    name: &'static str,
    about: &'static str,
    scope: Scope,
    unit: Unit,
}

/// The table of an entry that holds a limit: `budget` or `device`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    Host,
    Device,
}

/// How the file writes a limit's value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Count,
    /// A number, or a size such as `"4 KiB"`.
    Bytes,
    /// No number is written. A key such as `prove = true` implies the limit 0.
    Implied,
}

impl Limit {
    /// What `realtime = true` holds at 0, unless it is given.
    pub const REALTIME: [Self; 3] = [Self::Allocs, Self::Frees, Self::Syscalls];

    /// The limit's key in its table of the file.
    pub fn key(self) -> &'static str {
        self.row().name.trim_start_matches("device.")
    }

    /// Whether the file gives it a number, which `bless` can raise.
    pub fn is_in_a_budget(self) -> bool {
        self.unit() != Unit::Implied
    }

    pub fn is_device(self) -> bool {
        self.row().scope == Scope::Device
    }

    /// Whether giving this limit lifts the implied `allocs = 0`.
    pub fn bounds_allocations(self) -> bool {
        matches!(self, Self::Allocs | Self::TotalAllocs | Self::Bytes)
    }

    /// The limits that take a number in one table of the file.
    pub(crate) fn written_in(scope: Scope) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |limit| limit.row().scope == scope && limit.is_in_a_budget())
    }

    pub(crate) fn unit(self) -> Unit {
        self.row().unit
    }

    pub(crate) fn description(self) -> &'static str {
        self.row().about.trim()
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.row().name)
    }
}

/// The limits that are written as arithmetic, each with its text.
pub type Formulas = BTreeMap<Limit, String>;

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
        if self.is_none() {
            return out.write_str("none");
        }
        let limits: Vec<_> =
            self.limits().map(|(limit, value)| format!("{} = {value}", limit.key())).collect();
        out.write_str(&limits.join(", "))
    }
}
