//! The tool's own folder under `target/`, which one run holds at a time.

use crate::support::terminal::Progress;
use crate::support::{files, process};
use anyhow::{Context, Result};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Names the one folder for compiled harness libraries, in place of one in each workspace and their spares.
const CACHE_VARIABLE: &str = "ZEROALLOC_CACHE_DIR";

/// How many builds with watched functions are kept from one run to the next.
const MOST_WATCHING_FOLDERS: usize = 16;

pub struct Scratch {
    root: PathBuf,
    runtimes: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn open(root: PathBuf, progress: &Progress) -> Result<Self> {
        let is_first_in_target = root.parent().is_some_and(|target| !target.exists());
        let runtimes = named_cache().unwrap_or_else(|| root.join("runtime"));
        let scratch = Self { _lock: lock(&root, progress)?, root, runtimes };
        if is_first_in_target {
            // Cargo marks the folder only if it creates it itself.
            files::write(
                &scratch.root.with_file_name("CACHEDIR.TAG"),
                "Signature: 8a477f597d28d172789f06886806bc55\n",
            )?;
        }
        // Cargo cannot see what the wrapper does, so nothing that another version built is reused.
        let (owner_file, owner) = (scratch.root.join("version"), super::runtime::identity());
        if std::fs::read_to_string(&owner_file).ok().as_ref() != Some(&owner) {
            files::remove_folder(&scratch.cargo_target())?;
            files::remove_folder(&scratch.watching())?;
            files::write(&scratch.root.join(".gitignore"), "*\n")?;
            files::write(&owner_file, owner)?;
        }
        // A run that was killed may have left these.
        files::remove_folder(&scratch.mirrors())?;
        files::remove_folder(&scratch.temporary())?;
        files::keep_recently_used(&scratch.watching(), MOST_WATCHING_FOLDERS)?;
        Ok(scratch)
    }

    /// Holds a folder like this one for each set of watched functions.
    fn watching(&self) -> PathBuf {
        self.root.join("watch")
    }

    /// The folder to build one set of watched functions in.
    pub fn for_watching(&self, key: &str, progress: &Progress) -> Result<Self> {
        let own =
            Self { runtimes: self.runtimes.clone(), ..Self::open(self.watching().join(key), progress)? };
        files::mark_used(&own.root)?;
        Ok(own)
    }

    /// For what the wrapper notes of each crate in [`Self::cargo_target`].
    pub fn unit_notes(&self) -> PathBuf {
        self.cargo_target().join("notes")
    }

    pub fn cargo_target(&self) -> PathBuf {
        self.root.join("build")
    }

    /// The record of what the files in [`Self::cargo_target`] were compiled from.
    pub fn input_record(&self) -> PathBuf {
        self.root.join("inputs.json")
    }

    /// For the copies that crates with patched sources are compiled from.
    pub fn mirrors(&self) -> PathBuf {
        self.root.join("mirrors")
    }

    /// For the binaries that integration tests and benchmarks start.
    pub fn executables(&self) -> PathBuf {
        self.cargo_target().join("executables")
    }

    /// For files that last no longer than this run.
    pub fn temporary(&self) -> PathBuf {
        self.root.join("tmp")
    }

    pub fn runtimes(&self) -> &Path {
        &self.runtimes
    }

    /// A folder to build another revision in. It holds nothing but compiled registry dependencies.
    pub fn for_revision(&self, progress: &Progress) -> Result<Self> {
        let scratch =
            Self { runtimes: self.runtimes.clone(), ..Self::open(self.root.join("revision"), progress)? };
        files::remove_file(&scratch.input_record())?;
        files::remove_folder(&scratch.watching())?;
        super::units::keep_only_shared(&scratch.cargo_target(), &self.cargo_target()).with_context(|| {
            format!("could not prepare {}; remove it, and try again", scratch.root.display())
        })?;
        Ok(scratch)
    }

    pub fn revision_results(&self) -> PathBuf {
        self.root.join("results")
    }

    pub fn tree_record(&self) -> PathBuf {
        self.root.join("tree")
    }
}

pub fn named_cache() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(CACHE_VARIABLE)?).ok()
}

/// Waits for other runs to leave a folder. It is held until the file is dropped.
pub fn lock(folder: &Path, progress: &Progress) -> Result<File> {
    // Windows refuses to lock a file that is open only for appending.
    let open = || {
        std::fs::create_dir_all(folder)
            .and_then(|()| File::options().create(true).truncate(false).write(true).open(folder.join("lock")))
    };
    let file = open().with_context(|| {
        let is_in_cache = named_cache().is_some_and(|cache| folder.starts_with(cache));
        let setting = if is_in_cache { CACHE_VARIABLE } else { "--target-dir" };
        format!("could not write to {} (`{setting}` names another folder)", folder.display())
    })?;
    let mut announced = false;
    // Some network file systems have no locks, and Cargo goes on without one too.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if !std::mem::replace(&mut announced, true) {
            progress.step("Waiting", &format!("for another run to leave {}", folder.display()));
        }
        process::stop_if_interrupted()?;
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(file)
}

#[test]
fn a_folder_is_held_until_its_lock_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let held = lock(folder.path(), &Progress::new(crate::support::terminal::Verbosity::Quiet)).unwrap();
    let other = File::open(folder.path().join("lock")).unwrap();
    assert!(matches!(other.try_lock(), Err(TryLockError::WouldBlock)));
    held.unlock().unwrap();
    other.try_lock().unwrap();
}
