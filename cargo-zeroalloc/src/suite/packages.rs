//! Which package a source file belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The folder of each package in a build, and whether its code is the user's own to edit.
#[derive(Clone, Default)]
pub struct PackageFolders(pub BTreeMap<PathBuf, bool>);

impl PackageFolders {
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn own(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|(_, is_own)| **is_own).map(|(folder, _)| folder.as_path())
    }

    pub fn has(&self, file: &Path) -> bool {
        file.ancestors().any(|folder| self.0.contains_key(folder))
    }

    /// The innermost package decides: vendored crates sit inside the workspace.
    pub fn is_own(&self, file: &Path) -> bool {
        file.ancestors().find_map(|folder| self.0.get(folder)).copied().unwrap_or(false)
    }
}
