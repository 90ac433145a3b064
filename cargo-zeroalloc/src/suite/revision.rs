//! Another commit, built so that today's entries can be compared with it.

use super::Suite;
use crate::report::compare::Listed;
use crate::support::files;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Revision {
    /// The commit's full id.
    pub commit: String,
    /// Today's entries, and then the commit's own for those that do not compile there. Or else why the
    /// commit could not be checked out, or has no usable workspace.
    pub suites: Result<Vec<Suite>, String>,
    /// The entries of the commit's own file.
    pub listed: Vec<Listed>,
}

impl Revision {
    /// Local packages that came from the working tree's surroundings, by their real paths.
    pub fn packages_outside(&self, tree_root: &Path) -> BTreeSet<PathBuf> {
        let own = self.suites.iter().flatten().flat_map(|suite| suite.packages.own());
        let real = own.flat_map(files::real_path);
        real.filter(|folder| !folder.starts_with(tree_root)).collect()
    }
}
