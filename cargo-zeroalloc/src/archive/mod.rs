//! Built entries in one file, to run on a machine without a toolchain, registry or checkout.
//!
//! It is a gzipped tar: a manifest, then each file under its path on the machine that built it.

mod pack;
mod unpack;

pub use pack::write;
pub use unpack::Unpacked;

use crate::build::Suite;
use crate::history::Revision;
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

#[cfg(test)]
mod tests {
    /// Archives hold binaries that speak this protocol. To change it, raise `FORMAT` and keep the old one readable.
    #[test]
    fn the_protocol_is_that_of_stored_archives() {
        let wire = zeroalloc_harness::sources::FILES.iter().filter(|file| file.path.starts_with("src/wire/"));
        let code =
            wire.flat_map(|file| file.text.lines()).filter(|line| !line.trim_start().starts_with("//"));
        let code: String = code.flat_map(str::split_whitespace).collect();
        assert_eq!((super::FORMAT, crate::files::digest(code).as_str()), (1, "c87d2f29a3e249f99dff"));
    }
}
