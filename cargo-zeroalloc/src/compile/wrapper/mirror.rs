//! A temporary copy of the files that one crate is compiled from, in which a few are patched.
//!
//! It holds no links, so nothing that walks or deletes it can reach the user's files, and it needs no
//! privilege on Windows. Each copy stands where its path leads when `..` is read as text, and has the
//! content that the same path leads to on the real disk, through any links. rustc therefore reads the same
//! content by the same relative paths.

use super::debug_info;
use super::invocation::{Invocation, REMAP};
use super::rewrite::{Patches, files_under};
use crate::support::files;
use anyhow::{Context, Result, bail};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

/// A larger file is copied only if rustc says that it reads it.
const LARGEST_NEIGHBOUR: u64 = 4 << 20;
const MOST_NEIGHBOURS: usize = 2000;

/// Removes its files when it is dropped.
pub struct Mirror {
    folder: tempfile::TempDir,
    /// The real path of each copy, by the copy's.
    originals: BTreeMap<PathBuf, PathBuf>,
}

impl Mirror {
    /// `inputs` are the files that this compilation reads, spelt as rustc opens them.
    pub fn new(parent: &Path, rustc: &Invocation, inputs: &[PathBuf], patches: &Patches) -> Result<Self> {
        std::fs::create_dir_all(parent)?;
        let folder = tempfile::tempdir_in(files::real_path(parent)?)?;
        let mut mirror = Self { folder, originals: BTreeMap::new() };
        let working_folder = std::env::current_dir()?;
        // An absolute path in a workspace member, such as one into `OUT_DIR`, leads to the original.
        let is_mirrored = |input: &&PathBuf| input.is_relative() || rustc.source.is_absolute();
        for input in inputs.iter().filter(is_mirrored) {
            mirror.copy(&working_folder.join(input), patches)?;
        }
        if rustc.may_run_procedural_macros() {
            mirror.copy_neighbours(&rustc.source_path()?, patches);
        }
        Ok(mirror)
    }

    /// A procedural macro may find a file by the path of the source that calls it, and rustc does not list
    /// those. So the package's other files come along, those in the folder of the crate's root first.
    fn copy_neighbours(&mut self, root_file: &Path, patches: &Patches) {
        let package = root_file.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
        let neighbours = root_file.parent().into_iter().chain(package).flat_map(files_under);
        let is_data = |file: &PathBuf| {
            file.extension().is_none_or(|extension| extension != "rs")
                && file.metadata().is_ok_and(|about| about.is_file() && about.len() <= LARGEST_NEIGHBOUR)
        };
        let beside_root = root_file.parent().into_iter().flat_map(files_under);
        let unlisted_sources =
            beside_root.filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
        for file in unlisted_sources.chain(neighbours.filter(is_data).take(MOST_NEIGHBOURS)) {
            // Most of these are never read, so one that cannot be copied is no error.
            let _ = self.copy(&file, patches);
        }
    }

    fn copy(&mut self, original: &Path, patches: &Patches) -> Result<()> {
        let copy = files::normalise(&self.path_of(original));
        let real =
            files::real_path(original).with_context(|| format!("could not read {}", original.display()))?;
        let earlier = self.originals.get(&copy);
        let stays_inside =
            original.ancestors().all(|way| files::normalise(&self.path_of(way)).starts_with(self.root()));
        if !stays_inside || earlier.is_some_and(|earlier| *earlier != real) {
            bail!(
                "{} leads through a link and `..` to {}, and a copy of the crate cannot follow it\n\
                 help: write that path without `..`, or start it with `env!(\"CARGO_MANIFEST_DIR\")`",
                original.display(),
                real.display()
            );
        }
        // Every folder on the way must exist, even one that a later `..` leaves again.
        for folder in original.ancestors().skip(1) {
            std::fs::create_dir_all(files::normalise(&self.path_of(folder)))?;
        }
        if self.originals.insert(copy.clone(), real).is_some() {
            return Ok(());
        }
        if patches.touches(original) {
            files::write(&copy, patches.apply(original)?)
        } else if original.is_dir() {
            Ok(std::fs::create_dir_all(copy)?)
        } else {
            files::write(&copy, std::fs::read(original)?)
        }
    }

    fn root(&self) -> &Path {
        self.folder.path()
    }

    /// The same compilation, reading the copies. It stays in the real working folder, and the paths
    /// in `file!()`, debug information and diagnostics are the original ones.
    pub fn redirect(&self, mut rustc: Invocation) -> Result<Invocation> {
        debug_info::stop_remapping_folders(&mut rustc);
        let start = self.start(&rustc)?;
        let own_rules: Vec<_> = rustc.values(REMAP).map(str::to_owned).collect();
        // The last rule that matches wins.
        rustc.add(REMAP, format!("{}={}", start.display(), original_start(&rustc).display()));
        if rustc.source.is_relative() {
            for rule in own_rules {
                rustc.add(REMAP, format!("{}{MAIN_SEPARATOR}{rule}", start.display()));
            }
        }
        rustc.source = self.path_of(&rustc.source_path()?);
        Ok(rustc)
    }

    /// The paths by which the original compilation would have opened the files that the redirected one read.
    pub fn originals_of(&self, inputs: &BTreeSet<PathBuf>, rustc: &Invocation) -> Result<BTreeSet<PathBuf>> {
        let (start, original_start) = (self.start(rustc)?, original_start(rustc));
        let original = |input: &PathBuf| match input.strip_prefix(&start) {
            Ok(way) => original_start.join(way),
            Err(_) => input.clone(),
        };
        Ok(inputs.iter().map(original).collect())
    }

    /// The folder that stands for where the source's path starts: the working folder, or the root.
    fn start(&self, rustc: &Invocation) -> Result<PathBuf> {
        if rustc.source.is_absolute() {
            return Ok(self.root().to_owned());
        }
        Ok(self.path_of(&std::env::current_dir()?))
    }

    fn path_of(&self, original: &Path) -> PathBuf {
        let is_below_root = |part: &Component<'_>| !matches!(part, Component::Prefix(_) | Component::RootDir);
        let mut path = self.root().to_owned();
        path.extend(original.components().filter(is_below_root));
        path
    }
}

/// The root for a source with an absolute path, and nothing for a relative one.
fn original_start(rustc: &Invocation) -> &Path {
    rustc.source.ancestors().last().unwrap_or(Path::new(""))
}
