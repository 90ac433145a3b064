//! Measures today's entries on other commits.

pub mod bisect;
mod cache;
mod past;
mod revision;
mod tree;

pub use past::measure_revision;

use crate::compile::Scratch;
use crate::measure::Options;
use crate::project::Project;
use crate::report::compare::Past;
use crate::runner::cuda::Gpus;
use crate::suite::Revision;
use crate::support::git::Repository;
use crate::support::terminal::Progress;
use anyhow::Result;
use cache::Cache;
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
        let skips = self.gpus.skips(&unknown)?;
        let Checkout { revision, tree, scratch } = self.build(commit, &unknown, &skips)?;
        let temporary = scratch.temporary();
        let mut past =
            measure_revision(&revision, &unknown, self.options, &mut self.gpus, &temporary, self.progress)?;
        past.entries.extend(known.into_iter().flat_map(|known| known.entries));
        self.cache.write(commit, &past, &self.project.file.entries, revision.packages_outside(&tree.root));
        Ok(past)
    }

    /// Checks a commit out, and builds the entries there.
    pub fn build(&self, commit: &str, entries: &[&Entry], skips: &crate::compile::Skips) -> Result<Checkout> {
        self.progress.step("Checking out", commit);
        let scratch = self.scratch.for_revision(self.progress)?;
        let tree = Tree::new(self.repository, commit, &self.scratch.tree_record())?;
        tree.link_surroundings(&self.repository.root, self.project.workspace.config.cargo_home())?;
        let builder = revision::Builder {
            today: self.project,
            repository: self.repository,
            commit,
            tree: &tree,
            scratch: &scratch,
            progress: self.progress,
        };
        Ok(Checkout { revision: builder.build(entries, skips)?, tree, scratch })
    }
}
