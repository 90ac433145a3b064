//! Built entries in one file, to run on a machine without a toolchain, registry or checkout.
//!
//! It is a gzipped tar: a manifest, then each file under its path on the machine that built it.

mod convert;
mod format;
mod pack;
#[cfg(test)]
mod tests;
mod unpack;

pub use pack::write;
pub use unpack::Unpacked;

use crate::suite::{Revision, Suite};

/// The names of the manifest, and of the folder with everything else.
const MANIFEST: &str = "zeroalloc-archive.json";
const FILES: &str = "files";

/// What an archive holds.
pub struct Manifest {
    pub suite: Suite,
    /// The commit to compare with, if the archive was made with `--base`.
    pub base: Option<Revision>,
}

impl Manifest {
    fn suites(&mut self) -> impl Iterator<Item = &mut Suite> {
        let of_base = self.base.iter_mut().flat_map(|base| base.suites.iter_mut().flatten());
        std::iter::once(&mut self.suite).chain(of_base)
    }
}
