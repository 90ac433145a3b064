//! A commit's files in a temporary folder, among links to everything around the real repository.
//!
//! It is outside the user's tree, so that Cargo finds the commit's configuration and not today's.
//! Its files are new and its path is never used twice, so Cargo cannot take it for another tree.

use super::revision::LOCAL_SETTINGS;
use crate::support::git::Repository;
use crate::support::{files, sys};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

const PREFIX: &str = "zeroalloc-tree-";

pub struct Tree {
    folder: tempfile::TempDir,
    /// The folder's real path, which is how Cargo will name it.
    mount: PathBuf,
    /// Where the repository's root is in it.
    pub root: PathBuf,
}

impl Tree {
    /// Makes a new temporary folder, with an empty place for the repository's files.
    ///
    /// `record` is a file that names the tree while it exists, so that the run after a kill can remove it.
    pub fn new(repository: &Repository, record: &Path) -> Result<Self> {
        let left_over = PathBuf::from(std::fs::read_to_string(record).unwrap_or_default());
        if left_over.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX)) {
            let _ = files::remove_folder(&left_over);
        }
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir()
            .context("could not create a temporary folder")?;
        let mount = files::real_path(folder.path())?;
        let tree = Self { root: mount.join(files::without_root(&repository.root)), mount, folder };
        files::write(record, tree.folder.path().to_string_lossy().as_bytes())?;
        std::fs::create_dir_all(&tree.root)?;
        Ok(tree)
    }

    /// Where a path of the real file system is in this one.
    pub fn path_of(&self, real: &Path) -> PathBuf {
        self.mount.join(files::without_root(real))
    }

    /// Links to everything around the real repository, so that `../` paths out of it lead to today's files.
    ///
    /// Cargo's home is left out: Cargo reads the configuration there in any case, and would add its flags
    /// twice.
    pub fn link_surroundings(&self, real_root: &Path, cargo_home: Option<&Path>) -> Result<()> {
        for folder in real_root.ancestors().skip(1) {
            for neighbour in
                std::fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
            {
                if !real_root.starts_with(&neighbour) && Some(neighbour.as_path()) != cargo_home {
                    let linked = files::link(&neighbour, &self.path_of(&neighbour));
                    // A build that needs what could not be linked says so.
                    linked.or_else(|error| if sys::MAY_REFUSE_LINKS { Ok(()) } else { Err(error) })?;
                }
            }
            // Without these it would only be another build.
            for real in LOCAL_SETTINGS.iter().chain(&["Cargo.toml"]).map(|name| folder.join(name)) {
                let is_missing = real.is_file() && !self.path_of(&real).exists();
                if is_missing && real.parent() != cargo_home && !real.starts_with(real_root) {
                    files::link_or_copy(&real, &self.path_of(&real))?;
                }
            }
        }
        Ok(())
    }
}
