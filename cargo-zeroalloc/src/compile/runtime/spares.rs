//! Copies of the compiled harness in Cargo's home, so that only a user's first workspace has to compile it.
//!
//! Nothing runs from there. A home that is read-only, full or damaged only costs that compilation.

use super::sealed::Sealed;
use crate::support::files;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

/// How many combinations of this tool's version, a toolchain and a target are kept.
const MOST_KEPT: usize = 8;

/// The copies for one such combination.
pub struct Spares {
    all: PathBuf,
    own: PathBuf,
}

impl Spares {
    pub fn new(cargo_home: &Path, key: &str) -> Self {
        let all = cargo_home.join("zeroalloc");
        Self { own: all.join(key), all }
    }

    /// Whether `output` is now a whole copy of the folder of this name.
    pub fn fetch(&self, name: &str, output: &Sealed) -> bool {
        Sealed::new(self.own.join(name)).copy_to(output).is_ok()
    }

    pub fn keep(&self, name: &str, output: &Sealed) {
        let _ = output.copy_to(&Sealed::new(self.own.join(name)));
        let folders = std::fs::read_dir(&self.all).into_iter().flatten().flatten();
        let mut folders = Vec::from_iter(folders.map(|folder| folder.path()));
        folders
            .sort_by_cached_key(|folder| Reverse(folder.metadata().and_then(|about| about.modified()).ok()));
        for folder in folders.iter().skip(MOST_KEPT).filter(|folder| **folder != self.own) {
            let _ = files::remove_folder(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compiled(folder: PathBuf) -> Sealed {
        files::write(&folder.join("library"), "code").unwrap();
        let sealed = Sealed::new(folder);
        sealed.seal().unwrap();
        sealed
    }

    #[test]
    fn only_a_whole_copy_of_the_same_build_is_used() {
        let root = tempfile::tempdir().unwrap();
        let (spares, second) = (Spares::new(root.path(), "key"), Sealed::new(root.path().join("second")));
        assert!(!spares.fetch("harness", &second));
        spares.keep("harness", &compiled(root.path().join("first")));
        assert!(!Spares::new(root.path(), "other").fetch("harness", &second));
        assert!(spares.fetch("harness", &second));
        assert_eq!(std::fs::read(second.folder.join("library")).unwrap(), b"code");

        files::write(&spares.own.join("harness/library"), "cod").unwrap();
        assert!(!spares.fetch("harness", &second) && !second.is_whole());
    }

    #[test]
    fn old_copies_make_room() {
        let root = tempfile::tempdir().unwrap();
        let output = compiled(root.path().join("first"));
        for key in 0..3 * MOST_KEPT {
            let spares = Spares::new(root.path(), &key.to_string());
            spares.keep("harness", &output);
            assert!(spares.own.exists() && spares.all.read_dir().unwrap().count() <= MOST_KEPT + 1);
        }
    }
}
