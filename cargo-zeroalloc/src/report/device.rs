//! What the device probe saw. A figure that it could not measure is unset.

use super::{Site, Spread};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use zeroalloc_config::Limit;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    pub probe: Probe,
    /// The major version of CUDA that the driver has.
    pub cuda_version: Option<u32>,
    pub allocs: Option<Spread>,
    pub bytes: Option<Spread>,
    pub frees: Option<Spread>,
    pub syncs: Option<Spread>,
    pub copied_bytes: Option<Spread>,
    pub leaked_bytes: Option<u64>,
    pub by_kind: BTreeMap<Memory, Amount>,
    /// By the GPU's number.
    pub by_gpu: BTreeMap<String, Amount>,
    pub copied_by_direction: BTreeMap<Direction, Spread>,
    /// Calls whose sequence of driver calls is not `expect`, and how the first of them differs.
    pub unexpected_calls: Option<u64>,
    pub difference: Option<Difference>,
    pub sites: Vec<Site>,
    /// Every driver call of the call that allocated most.
    pub trace: Vec<String>,
    pub pools: Vec<Pool>,
    /// The driver's own requests for host memory, which the host figures leave out.
    pub driver_mallocs: Option<u64>,
    pub driver_malloc_bytes: Option<u64>,
    /// What the coarse probe shows the figures to be at least.
    pub at_least: BTreeMap<Limit, u64>,
}

impl Device {
    /// How to get the CUPTI that fits the driver.
    pub fn cupti_help(&self) -> String {
        let package = match self.cuda_version {
            Some(major @ ..=12) => format!("nvidia-cuda-cupti-cu{major}"),
            Some(major) => format!("'nvidia-cuda-cupti=={major}.*'"),
            None => "nvidia-cuda-cupti".to_owned(),
        };
        format!(
            "help: install the driver's version of the CUDA toolkit or run `pip install --upgrade {package}`, \
             or set ZEROALLOC_CUPTI to the library"
        )
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Probe {
    Cupti,
    /// Samples of free memory, for want of CUPTI. They can fail an entry, and never pass one.
    #[default]
    Coarse,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Amount {
    pub allocs: Spread,
    pub bytes: Spread,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Memory {
    Device,
    StreamOrdered,
    Managed,
    PinnedHost,
    Array,
    Virtual,
    Graph,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
}

/// How one call's driver calls differ from `expect`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Difference {
    /// Counted from 1.
    pub call: u64,
    /// The driver calls, each after `-` if it was only expected, `+` if it was only made, or a space.
    pub lines: Vec<String>,
}

/// The attributes of a GPU's default memory pool after the last call, in bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pool {
    pub gpu: u64,
    pub reserved: u64,
    pub used: u64,
    pub high_water: u64,
    pub release_threshold: u64,
}
