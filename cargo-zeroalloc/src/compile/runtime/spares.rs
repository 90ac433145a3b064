//! Copies of the compiled harness in Cargo's home, so that only a user's first workspace has to compile it.
//!
//! Nothing runs from there. A home that is read-only, full or damaged only costs that compilation.

use super::sealed::Sealed;
use crate::support::files;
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
        let is_copied = Sealed::new(self.own.join(name)).copy_to(output).is_ok();
        if is_copied {
            let _ = files::mark_used(&self.own);
        }
        is_copied
    }

    pub fn keep(&self, name: &str, output: &Sealed) {
        let _ = output.copy_to(&Sealed::new(self.own.join(name)));
        let _ = files::mark_used(&self.own).and_then(|()| files::keep_recently_used(&self.all, MOST_KEPT));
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
    fn copies_that_no_workspace_has_wanted_make_room() {
        let root = tempfile::tempdir().unwrap();
        let (output, copy) = (compiled(root.path().join("first")), Sealed::new(root.path().join("second")));
        let daily = Spares::new(root.path(), "daily");
        daily.keep("harness", &output);
        for key in 0..2 * MOST_KEPT {
            // Files' times are as coarse as the kernel's tick.
            std::thread::sleep(std::time::Duration::from_millis(10));
            let spares = Spares::new(root.path(), &key.to_string());
            spares.keep("harness", &output);
            assert!(spares.own.exists() && spares.all.read_dir().unwrap().count() <= MOST_KEPT);
            assert!(daily.fetch("harness", &copy));
        }
    }
}
