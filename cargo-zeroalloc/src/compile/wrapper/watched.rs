//! Compiles a crate with windows around its watched functions. One that does not compile inside a window is
//! left without, so that it costs no other entry.

use super::expansions;
use super::invocation::Invocation;
use super::note::Unwatched;
use super::plan::{PlannedFunction, Wrapping};
use super::rewrite::Patches;
use super::rustc::{Compiled, Failure};
use crate::support::files;
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The watched functions that may be in a crate, as far as can be told before its files are listed.
pub fn candidates<'a>(wrapping: &'a Wrapping, rustc: &Invocation) -> Vec<&'a PlannedFunction> {
    // Cargo caps the lints of all but local packages, which may read files from anywhere.
    let is_local = rustc.value("--cap-lints").is_none();
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    wrapping.watched.iter().filter(|function| is_local || function.file.starts_with(&package)).collect()
}

pub fn patches(functions: &[&PlannedFunction]) -> Result<Patches> {
    let checksums: BTreeMap<_, _> =
        functions.iter().map(|function| (&function.file, function.checksum)).collect();
    for (file, checksum) in checksums {
        ensure!(files::checksum(file)? == checksum, "{} changed during the build", file.display());
    }
    let mut patches = Patches::default();
    for PlannedFunction { file, edits, .. } in functions {
        for (range, text) in edits {
            patches.replace(file, range.clone(), text.clone());
        }
    }
    Ok(patches)
}

/// Calls `compile` with fewer windows until it succeeds, and returns the functions that had to lose theirs.
pub fn compile_with_most(
    mut functions: Vec<&PlannedFunction>,
    mut compile: impl FnMut(&Patches) -> Compiled<()>,
) -> Compiled<Vec<Unwatched>> {
    let mut unwatched = Vec::new();
    loop {
        let failure = match compile(&patches(&functions)?) {
            Ok(()) => return Ok(unwatched),
            Err(failure) if functions.is_empty() || failure.is_accidental() => return Err(failure),
            Err(failure) => failure,
        };
        let blamed = blamed(&functions, &failure)?;
        for function in
            functions.extract_if(.., |function| blamed.is_empty() || blamed.contains(&function.id))
        {
            unwatched.push(Unwatched {
                id: function.id,
                checksum: function.checksum,
                errors: failure.rendered(),
            });
        }
    }
}

/// The ids of the innermost functions that the errors point into.
fn blamed(functions: &[&PlannedFunction], failure: &Failure) -> Result<BTreeSet<u64>> {
    let (working_folder, mut blamed) = (std::env::current_dir()?, BTreeSet::new());
    for error in &failure.errors {
        let mut spans = Vec::from_iter(&error.spans);
        spans.sort_by_key(|span| !span.is_primary);
        blamed.extend(spans.into_iter().flat_map(expansions).find_map(|span| {
            let (file, line) =
                (files::normalise(&working_folder.join(&span.file_name)), span.line_start as u32);
            let around =
                functions.iter().filter(|function| function.file == file && function.lines.contains(&line));
            around.max_by_key(|function| function.lines.start()).map(|function| function.id)
        }));
    }
    Ok(blamed)
}
