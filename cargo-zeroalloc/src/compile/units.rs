//! Lets the builds of two trees share their registry dependencies, and nothing else.
//!
//! Cargo knows a local package by its relative path, so in one target folder two revisions would
//! silently reuse each other's code. Each unit's files have its hash in their path. Only hashes that
//! Cargo reported for a registry or git package are ever kept or copied.

use super::layout;
use crate::support::{files, sys};
use anyhow::Result;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const LIST: &str = "shared-units";
const HASH_DIGITS: usize = 16;

fn listed(build: &Path) -> BTreeSet<String> {
    fs::read_to_string(build.join(LIST)).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn list(build: &Path, more: impl IntoIterator<Item = String>) -> Result<()> {
    let mut units = listed(build);
    let before = units.len();
    units.extend(more);
    if units.len() == before {
        Ok(())
    } else {
        files::write(&build.join(LIST), Vec::from_iter(units).join("\n"))
    }
}

fn unit_of(path: &Path, build: &Path) -> Option<String> {
    let words =
        path.strip_prefix(build).ok()?.to_str()?.split(|character: char| !character.is_ascii_alphanumeric());
    words
        .filter(|word| word.len() == HASH_DIGITS)
        .find(|word| word.bytes().all(|digit| digit.is_ascii_hexdigit()))
        .map(str::to_owned)
}

/// Notes the outputs of packages that are not local.
pub fn record(build: &Path, outputs: &[PathBuf]) -> Result<()> {
    list(build, outputs.iter().filter_map(|output| unit_of(output, build)))
}

/// The dep-info file of each unit that is not shared.
pub fn local_dep_info_files(build: &Path) -> Vec<PathBuf> {
    let shared = listed(build);
    let may_hold_one = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_other_output = ["incremental", ".fingerprint"].contains(&&*name)
            || name.ends_with(".zeroalloc")
            || layout::build_script_output(entry.path()).is_some();
        !is_other_output && unit_of(entry.path(), build).is_none_or(|unit| !shared.contains(&unit))
    };
    let entries = walkdir::WalkDir::new(build).into_iter().filter_entry(may_hold_one).flatten();
    let is_dep_info = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "d");
    entries.map(walkdir::DirEntry::into_path).filter(is_dep_info).collect()
}

/// Leaves only shared units in `build`, and adds those that `other` has.
pub fn keep_only_shared(build: &Path, other: &Path) -> Result<()> {
    let kept = listed(build);
    fs::create_dir_all(build)?;
    let mut walk = walkdir::WalkDir::new(build).min_depth(1).into_iter();
    while let Some(file) = walk.next().transpose()? {
        match (unit_of(file.path(), build), file.file_type().is_dir()) {
            (Some(unit), true) => {
                walk.skip_current_dir();
                if !kept.contains(&unit) {
                    files::remove_folder(file.path())?;
                }
            }
            (None, true) => {}
            (unit, false)
                if unit.as_ref().is_some_and(|unit| kept.contains(unit)) || file.file_name() == LIST => {}
            (_, false) => fs::remove_file(file.path())?,
        }
    }

    add_shared(build, other)
}

/// Gives `build` the shared units that only `other` has.
pub fn add_shared(build: &Path, other: &Path) -> Result<()> {
    let missing = &listed(other) - &listed(build);
    if !missing.is_empty() {
        for file in walkdir::WalkDir::new(other) {
            let file = file?;
            if unit_of(file.path(), other).is_some_and(|unit| missing.contains(&unit)) {
                copy(&file, &build.join(file.path().strip_prefix(other)?))?;
            }
        }
    }
    list(build, missing)
}

/// rustc replaces a library and never writes into one, so those can be links. Times decide freshness,
/// and are kept.
fn copy(file: &walkdir::DirEntry, to: &Path) -> Result<()> {
    let from = file.path();
    if file.file_type().is_dir() {
        return Ok(fs::create_dir_all(to)?);
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if file.file_type().is_symlink() {
        return files::link(&fs::read_link(from)?, to);
    }
    let is_library = from.extension().is_some_and(|extension| extension == "rlib" || extension == "rmeta");
    if !(is_library && fs::hard_link(from, to).is_ok()) {
        fs::copy(from, to)?;
        sys::set_modified(to, file.metadata()?.modified()?)?;
    }
    Ok(())
}
