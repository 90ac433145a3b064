//! Built entries in one file, to run on a machine without a toolchain, registry or checkout.
//!
//! It is a gzipped tar: a manifest, then each file under its path on the machine that built it.

mod pack;
mod unpack;

pub use pack::write;
pub use unpack::Unpacked;

use crate::history::Revision;
use crate::suite::Suite;
use serde::{Deserialize, Serialize};

/// Covers the manifest, and what the tool and the archived binaries tell each other.
const FORMAT: u32 = 1;
const MANIFEST: &str = "zeroalloc-archive.json";
const FILES: &str = "files";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub suite: Suite,
    pub base: Option<Revision>,
}

impl Manifest {
    pub fn new(suite: Suite, base: Option<Revision>) -> Self {
        Self { format: FORMAT, suite, base }
    }

    fn suites(&mut self) -> impl Iterator<Item = &mut Suite> {
        std::iter::once(&mut self.suite)
            .chain(self.base.iter_mut().flat_map(|base| base.suites.iter_mut().flatten()))
    }
}
