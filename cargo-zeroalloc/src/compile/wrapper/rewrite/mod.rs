//! Changes to a crate's sources. They are made in copies, and none moves a line.

pub mod allocator;
mod forwarding;
pub mod main_function;
pub mod modules;
#[cfg(test)]
mod tests;

use crate::support::files;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Replacements in source files, by each file's normalised path.
#[derive(Clone, Default)]
pub struct Patches(BTreeMap<PathBuf, Vec<(Range<usize>, String)>>);

impl Patches {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn touches(&self, file: &Path) -> bool {
        self.0.contains_key(&files::normalise(file))
    }

    /// The range is one of [`read_source`]'s text. Insertions at one place keep their order.
    pub fn replace(&mut self, file: &Path, range: Range<usize>, text: String) {
        self.0.entry(files::normalise(file)).or_default().push((range, text));
    }

    pub fn insert(&mut self, file: &Path, at: usize, text: String) {
        self.replace(file, at..at, text);
    }

    pub fn extend(&mut self, other: &Self) {
        for (file, edits) in &other.0 {
            self.0.entry(file.clone()).or_default().extend_from_slice(edits);
        }
    }

    /// The file's text with its patches.
    pub fn apply(&self, file: &Path) -> Result<String> {
        let mut text = read_source(file)?;
        let mut edits = Vec::from_iter(self.0.get(&files::normalise(file)).into_iter().flatten());
        edits.sort_by_key(|(range, _)| range.start);
        for (range, replacement) in edits.into_iter().rev() {
            ensure!(text.get(range.clone()).is_some(), "{} changed during the build", file.display());
            text.replace_range(range.clone(), replacement);
        }
        Ok(text)
    }
}

/// A source file without its byte-order mark. rustc reads nothing but UTF-8.
pub fn read_source(path: &Path) -> std::io::Result<String> {
    let text = std::fs::read_to_string(path)?;
    Ok(text.strip_prefix('\u{FEFF}').map(str::to_owned).unwrap_or(text))
}

/// The same text at the same offsets, with a first line such as `#!/usr/bin/env cargo` as a comment.
fn without_shebang(text: &str) -> String {
    match text.strip_prefix("#!") {
        Some(rest) if !rest.trim_start().starts_with('[') => format!("//{rest}"),
        _ => text.to_owned(),
    }
}

/// The files in and below a folder, without other packages, build output and hidden files.
pub fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_own = |entry: &walkdir::DirEntry| entry.depth() == 0 || files::belongs_to_package(entry);
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_own);
    entries.flatten().filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
}
