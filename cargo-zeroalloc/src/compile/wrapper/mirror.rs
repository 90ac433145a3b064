//! A view of the file system in which a few source files differ, made of links to all the others.
//!
//! It mirrors every folder from the root down, so that any relative path in the sources still
//! leads to the same content. The user's own files are never written.

use super::debug_info;
use super::invocation::{Invocation, REMAP};
use crate::support::files;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

/// Changes to source files. None adds a line break before existing code, so line numbers hold.
#[derive(Clone, Default)]
pub struct Patches {
    edits: BTreeMap<PathBuf, Vec<(Range<usize>, String)>>,
    /// Files whose folders must be real ones, because `..` from a linked folder would leave the mirror.
    waypoints: BTreeSet<PathBuf>,
}

impl Patches {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// The range is one of [`read_source`]'s text.
    pub fn replace(&mut self, file: &Path, range: Range<usize>, text: String) {
        self.edits.entry(file.to_owned()).or_default().push((range, text));
    }

    pub fn pass_through(&mut self, file: &Path) {
        self.waypoints.insert(file.to_owned());
    }
}

/// A source file without its byte-order mark.
pub fn read_source(path: &Path) -> std::io::Result<String> {
    let text = std::fs::read_to_string(path)?;
    Ok(text.strip_prefix('\u{FEFF}').map(str::to_owned).unwrap_or(text))
}

/// Exists only during one compilation, so that no tool that follows links ever meets it.
pub struct Mirror(tempfile::TempDir);

impl Mirror {
    /// `source` is the crate's root as rustc is given it, with any `..`.
    pub fn new(parent: &Path, source: &Path, patches: &Patches) -> Result<Self> {
        std::fs::create_dir_all(parent)?;
        let mirror = Self(tempfile::tempdir_in(parent.canonicalize()?)?);
        let working_folder = std::env::current_dir()?;
        let source = working_folder.join(source);
        let routes = patches.edits.keys().chain(&patches.waypoints).chain([&source]);
        let on_the_way = routes.flat_map(|file| file.ancestors().skip(1)).chain(working_folder.ancestors());
        let folders: BTreeSet<_> = on_the_way.map(files::normalise).collect();
        for folder in &folders {
            std::fs::create_dir_all(mirror.path_of(folder))?;
            for original in
                std::fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
            {
                if !folders.contains(&original) && !patches.edits.contains_key(&original) {
                    files::link(&original, &mirror.path_of(&original))?;
                }
            }
        }
        for (file, edits) in &patches.edits {
            let mut text = read_source(file)?;
            let mut edits: Vec<_> = edits.iter().collect();
            edits.sort_by_key(|(range, _)| range.start);
            for (range, replacement) in edits.into_iter().rev() {
                anyhow::ensure!(
                    text.get(range.clone()).is_some(),
                    "{} changed during the build",
                    file.display()
                );
                text.replace_range(range.clone(), replacement);
            }
            files::write(&mirror.path_of(file), text)?;
        }
        Ok(mirror)
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// The same compilation in the mirror. Paths in its output are the original ones.
    pub fn command(&self, mut rustc: Invocation) -> Result<Command> {
        if rustc.source.is_absolute() {
            rustc.source = self.path_of(&rustc.source);
        }
        debug_info::stop_remapping_folders(&mut rustc);
        rustc.add(REMAP, format!("{}=/", self.root().display()));
        let mut command = rustc.command();
        command.current_dir(self.path_of(&std::env::current_dir()?));
        Ok(command)
    }

    fn path_of(&self, original: &Path) -> PathBuf {
        self.root().join(
            original
                .components()
                .filter(|part| !matches!(part, Component::Prefix(_) | Component::RootDir))
                .collect::<PathBuf>(),
        )
    }
}
