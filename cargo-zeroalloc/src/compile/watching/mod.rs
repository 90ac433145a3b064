//! Builds with watched functions in them. Cargo cannot see which those are, so each set has a folder of its own.

mod columns;
mod programs;
mod variables;

pub use programs::{BuiltPrograms, ProgramBuild};

use super::cargo::Cargo;
use super::functions::Function;
use super::{Scratch, units};
use crate::project::{Lockfile, Workspace};
use crate::suite::{Watched, WatchedFunction};
use crate::support::files;
use crate::support::terminal::Progress;
use anyhow::Result;
use std::collections::BTreeSet;

/// Whether entries that watch different functions may have one build.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// Another function's window can only add to an entry's figures. One whose sites lead to such a window
    /// is built again by itself.
    Provisional,
    Never,
}

impl Sharing {
    /// The ids that tell an entry's build from those of other entries, unless it may share one.
    pub(super) fn own_build(self, functions: &[Function]) -> Option<BTreeSet<u64>> {
        // A watched future is larger, which changes whoever boxes it. A closure's edits can meet its function's.
        let changes_others = |function: &Function| function.is_async || function.path.contains('{');

        let is_alone = self == Self::Never || functions.iter().any(changes_others);
        is_alone.then(|| functions.iter().map(|function| function.id).collect())
    }
}

/// Does the work with Cargo in the folder for these functions. `settings` is whatever else must not meet there.
pub(super) fn in_own_folder<T>(
    workspace: &Workspace,
    scratch: &Scratch,
    progress: &Progress,
    (settings, functions): (impl serde::Serialize, &[Function]),
    work: impl FnOnce(&mut Cargo<'_>) -> T,
) -> Result<T> {
    let ids: BTreeSet<_> = functions.iter().map(|function| function.id).collect();
    let own = scratch.for_watching(&files::digest(serde_json::to_vec(&(settings, ids))?), progress)?;
    // A registry crate with a watched function in it is not the one that other builds have.
    let is_in_registry = functions.iter().any(|function| function.is_in_dependency);
    // Nor is one above a local crate, which may have windows in this folder only. The build may be what
    // writes the lockfile, so it is read twice.
    let is_patched = || Lockfile::read(workspace).is_some_and(|lockfile| lockfile.has_patched_dependency());
    let shares_dependencies = || !is_in_registry && !is_patched();
    if shares_dependencies() {
        units::add_shared(&own.cargo_target(), &scratch.cargo_target())?;
    }
    let result = work(&mut Cargo::new(workspace, &own, progress)?);
    if shares_dependencies() {
        units::add_shared(&scratch.cargo_target(), &own.cargo_target())?;
    }
    Ok(result)
}

/// What the measuring needs to know of an entry's functions.
pub fn describe(functions: &[Function], shares_build: bool) -> Watched {
    let describe = |function: &Function| WatchedFunction {
        id: function.id,
        path: function.path.clone(),
        file: function.file.clone(),
        shifts: columns::shifts(function),
    };
    let warnings: BTreeSet<_> = functions.iter().flat_map(|function| &function.warnings).cloned().collect();
    Watched {
        functions: functions.iter().map(describe).collect(),
        warnings: warnings.into_iter().collect(),
        shares_build,
    }
}
