//! A folder of compiled files that can tell whether it is whole.

use crate::support::files;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

/// A list of the files' checksums lies beside the folder. It is written last.
pub struct Sealed {
    pub folder: PathBuf,
    list: PathBuf,
}

impl Sealed {
    pub fn new(folder: PathBuf) -> Self {
        Self { list: folder.with_extension("checksums"), folder }
    }

    pub fn seal(&self) -> Result<()> {
        files::write(&self.list, self.checksums())
    }

    /// Tells this build of the files from any other.
    pub fn digest(&self) -> Result<String> {
        Ok(files::digest(std::fs::read(&self.list)?))
    }

    pub fn is_whole(&self) -> bool {
        std::fs::read_to_string(&self.list)
            .is_ok_and(|listed| !listed.is_empty() && listed == self.checksums())
    }

    /// The copy is checked afterwards, so the original may be damaged, or change meanwhile.
    pub fn copy_to(&self, copy: &Self) -> Result<()> {
        let list = std::fs::read(&self.list)?;
        files::remove_folder(&copy.folder)?;
        std::fs::create_dir_all(&copy.folder)?;
        for file in self.files() {
            std::fs::copy(&file, copy.folder.join(file.strip_prefix(&self.folder)?))?;
        }
        files::write(&copy.list, list)?;
        ensure!(copy.is_whole(), "{} is damaged", self.folder.display());
        Ok(())
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let found = walkdir::WalkDir::new(&self.folder).min_depth(1).sort_by_file_name();
        found.into_iter().flatten().map(walkdir::DirEntry::into_path)
    }

    fn checksums(&self) -> String {
        let line = |file: &Path| format!("{:?} {:?}\n", file.file_name(), files::checksum(file).ok());
        self.files().map(|file| line(&file)).collect()
    }
}
