//! Notices a source file that was replaced by an older one.
//!
//! Cargo [takes a file for unchanged](https://doc.rust-lang.org/stable/nightly-rustc/cargo/core/compiler/fingerprint/index.html)
//! unless it is newer than the last build, so `mv`, `cp -p`, `tar` and `rsync` can leave it measuring code
//! that is gone. This keeps a record of what each input of a local package was when it was built.

use super::dep_info::DepInfo;
use super::units;
use crate::support::{files, sys};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Enough to tell one version of a file from another without reading it.
#[derive(PartialEq, Serialize, Deserialize)]
struct Version {
    bytes: u64,
    modified: SystemTime,
    /// What a copy cannot take over from its original.
    identity: [u64; 3],
}

impl Version {
    fn of(file: &Path) -> Option<Self> {
        let about = file.metadata().ok()?;
        Some(Self {
            bytes: about.len(),
            modified: about.modified().ok()?,
            identity: sys::file_identity(&about),
        })
    }
}

/// The inputs of every local package in one build folder.
pub struct Record {
    file: PathBuf,
    inputs: BTreeMap<PathBuf, Version>,
    /// When this run checked them, before it started Cargo.
    verified: SystemTime,
}

impl Record {
    /// Removes the local packages' output from `build` if Cargo would miss a change to one of their inputs.
    pub fn verify(file: PathBuf, build: &Path) -> Result<Self> {
        let stored = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        // A run that was killed may have compiled files that it never recorded.
        let mut is_trusted = stored.is_some() && !unfinished_marker(&file).exists();
        let mut record = Self { inputs: stored.unwrap_or_default(), file, verified: SystemTime::now() };
        let last_build = Version::of(&record.file).map(|record| record.modified);

        let mut has_changed = false;
        for (input, recorded) in &mut record.inputs {
            // Cargo notices a file that is missing.
            let Some(current) = Version::of(input) else { continue };
            if current != *recorded {
                is_trusted &= last_build.is_some_and(|last_build| current.modified > last_build);
                *recorded = current;
                has_changed = true;
            }
        }
        if !is_trusted {
            units::keep_only_shared(build, build)?;
        }

        if has_changed || !is_trusted {
            record.save()?;
        }
        Ok(record)
    }

    /// Until [`Self::end_build`], the next run will not trust this record.
    pub fn begin_build(&self) -> Result<()> {
        files::write(&unfinished_marker(&self.file), "")
    }

    pub fn end_build(&self) -> Result<()> {
        files::remove_file(&unfinished_marker(&self.file))
    }

    /// Adds what Cargo has just compiled from. Relative paths in its files start from the workspace's root.
    pub fn add_build(
        &mut self,
        build: &Path,
        root: &Path,
        of_build_scripts: BTreeSet<PathBuf>,
    ) -> Result<()> {
        let mut inputs = of_build_scripts;
        for dep_info in units::local_dep_info_files(build) {
            let read = DepInfo::read(&dep_info).unwrap_or_default();
            inputs.extend(read.inputs.iter().map(|input| root.join(input)));
        }
        for input in inputs.into_iter().filter(|input| !input.starts_with(build) && input.to_str().is_some())
        {
            let Some(version) = Version::of(&input) else { continue };
            // A file that a build script has just written is news to Cargo too. Any other change since
            // the check must still show at the next one.
            if version.modified >= self.verified || !self.inputs.contains_key(&input) {
                self.inputs.insert(input, version);
            }
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        files::write(&self.file, serde_json::to_vec(&self.inputs)?)
    }
}

fn unfinished_marker(record: &Path) -> PathBuf {
    record.with_extension("unfinished")
}

/// The files that make Cargo run a build script again: those that it
/// [names](https://doc.rust-lang.org/cargo/reference/build-scripts.html#rerun-if-changed), or else its whole package.
pub fn build_script_inputs(out_dir: &Path, package: &Path) -> Vec<PathBuf> {
    let output = super::layout::build_script_output(out_dir).and_then(|file| std::fs::read(file).ok());
    let output = output.unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    let directives = output.lines().filter_map(|line| line.strip_prefix("cargo:"));
    let directives: Vec<_> = directives.map(|directive| directive.trim_start_matches(':')).collect();

    let named = directives.iter().filter_map(|directive| directive.strip_prefix("rerun-if-changed="));
    let mut roots: Vec<_> = named.map(|path| package.join(path.trim_end())).collect();
    if !directives.iter().any(|directive| directive.starts_with("rerun-if-")) {
        roots.push(package.to_owned());
    }
    let is_own = |entry: &walkdir::DirEntry| entry.depth() == 0 || files::belongs_to_package(entry);
    let entries = roots.iter().flat_map(|root| walkdir::WalkDir::new(root).into_iter().filter_entry(is_own));
    entries.flatten().map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).collect()
}
