//! Builds the harness binaries, so that no entry can change the code that another one measures.
//!
//! The optimiser decides what to inline, and so which allocations to remove, by who else calls a
//! function. Two entries therefore never share a crate. An entry that does not compile is left out, and
//! the rest still report.

mod blame;
mod inside;
mod outside;

pub use blame::expansions;

use super::compiler::Compiler;
use super::plan::{Outcomes, PlannedEntry};
use crate::suite::generated;
use crate::support::{files, parallel};
use anyhow::Result;
use std::path::PathBuf;

pub fn build_all(compiler: &Compiler<'_>) -> Result<Outcomes> {
    let entries = &compiler.plan.entries;
    for entry in entries {
        files::write(&entry_file(compiler, entry), &entry.text)?;
    }
    let (inside, outside): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.module.is_some());
    let mut outcomes = outside::build(compiler, &outside);
    outcomes.extend(inside::build(compiler, &inside)?);
    Ok(outcomes)
}

fn entry_file(compiler: &Compiler<'_>, entry: &PlannedEntry) -> PathBuf {
    compiler.folder.join(generated::file_name(entry.number))
}

/// Does the work for each entry, on as many threads as the build may use. Results go by the entry's number.
fn in_parallel<T: Send>(
    compiler: &Compiler<'_>,
    entries: &[&PlannedEntry],
    work: impl Fn(&PlannedEntry) -> T + Sync,
) -> Vec<(usize, T)> {
    parallel::in_parallel(compiler.plan.jobs, entries, |entry| (entry.number, work(entry)))
}
