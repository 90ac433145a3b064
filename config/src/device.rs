//! What an entry may do on a GPU.

use crate::Budget;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub budget: Budget,
    /// The allocation, free, copy and synchronisation calls that each call makes, in order.
    pub expect: Option<Vec<DriverCall>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriverCall {
    pub name: String,
    pub bytes: Option<u64>,
}

/// As the file has it: `cuMemAllocAsync(41128)`.
impl fmt::Display for DriverCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)?;
        self.bytes.map_or(Ok(()), |bytes| write!(out, "({bytes})"))
    }
}
