//! Measures today's entries on other commits.

pub mod bisect;
mod cache;
mod check_out;
mod past;
mod revision;
mod tree;

pub use past::measure_revision;

use crate::compile::{Scratch, Sharing, Skips};
use crate::measure::Options;
use crate::project::Project;
use crate::report::compare::{Past, PastEntry};
use crate::runner::cuda::Gpus;
use crate::suite::Revision;
use crate::support::git::Repository;
use crate::support::terminal::Progress;
use anyhow::Result;
use cache::Cache;
use std::collections::BTreeSet;
use std::path::PathBuf;
use tree::Tree;
use zeroalloc_config::Entry;

/// Measures commits of one repository, and stores their results.
pub struct History<'a> {
    project: &'a Project,
    pub repository: &'a Repository,
    scratch: &'a Scratch,
    progress: &'a Progress,
    options: Options,
    gpus: Gpus,
    cache: Cache,
}

/// A commit that is checked out and built. Its files last as long as this does.
pub struct Checkout {
    pub revision: Revision,
    pub tree: Tree,
    pub scratch: Scratch,
}

impl<'a> History<'a> {
    pub fn new(
        project: &'a Project,
        repository: &'a Repository,
        scratch: &'a Scratch,
        options: Options,
        progress: &'a Progress,
    ) -> Self {
        let cache = Cache::new(project, scratch.revision_results());
        Self { project, repository, scratch, progress, options, gpus: Gpus::new(options.devices), cache }
    }

    /// What a commit says about today's entries. Only those without a stored result are built.
    pub fn measure(&mut self, commit: &str, entries: &[&Entry]) -> Result<Past> {
        let known = if self.options.ignores_cache { None } else { self.cache.read(commit) };
        let is_known =
            |entry: &&Entry| known.as_ref().is_some_and(|known| known.entries.contains_key(&entry.name));
        let unknown: Vec<_> = entries.iter().copied().filter(|entry| !is_known(entry)).collect();
        if let Some(known) = &known
            && unknown.is_empty()
        {
            self.progress.detail("Reusing", &format!("the results of {commit}"));
            return Ok(known.clone());
        }
        let (mut past, outside) = self.build_and_measure(commit, &unknown, Sharing::Provisional)?;
        let needs_own_build = |entry: &&Entry| match past.entries.get(&entry.name) {
            Some(PastEntry::Measured(report)) => report.needs_own_build,
            _ => false,
        };
        let again: Vec<_> = unknown.iter().copied().filter(needs_own_build).collect();
        if !again.is_empty() {
            past.entries.extend(self.build_and_measure(commit, &again, Sharing::Never)?.0.entries);
        }
        past.entries.extend(known.into_iter().flat_map(|known| known.entries));
        self.cache.write(commit, &past, &self.project.file.entries, outside);
        Ok(past)
    }

    /// The results, and the local packages that came from outside the commit.
    fn build_and_measure(
        &mut self,
        commit: &str,
        entries: &[&Entry],
        sharing: Sharing,
    ) -> Result<(Past, BTreeSet<PathBuf>)> {
        let skips = self.gpus.skips(entries)?;
        let Checkout { revision, tree, scratch } = self.build(commit, entries, &skips, sharing)?;
        let temporary = scratch.temporary();
        let past =
            measure_revision(&revision, entries, self.options, &mut self.gpus, &temporary, self.progress)?;
        Ok((past, revision.packages_outside(&tree.root)))
    }

    /// Checks a commit out, and builds the entries there.
    pub fn build(
        &self,
        commit: &str,
        entries: &[&Entry],
        skips: &Skips,
        sharing: Sharing,
    ) -> Result<Checkout> {
        self.progress.step("Checking out", commit);
        let scratch = self.scratch.for_revision(self.progress)?;
        let tree = Tree::new(self.repository, &self.scratch.tree_record())?;
        tree.link_surroundings(&self.repository.root, self.project.workspace.config.cargo_home())?;
        let builder = revision::Builder {
            today: self.project,
            repository: self.repository,
            commit,
            tree: &tree,
            scratch: &scratch,
            sharing,
            progress: self.progress,
        };
        Ok(Checkout { revision: builder.build(entries, skips)?, tree, scratch })
    }
}
