//! What `check` compares with.

use super::args::{Check, Selection, Shared};
use super::load;
use super::origin::Origin;
use crate::compile::Scratch;
use crate::history::{self, History};
use crate::measure::Options;
use crate::project::Project;
use crate::report::compare::{self, Past};
use crate::report::{Report, stored};
use crate::runner::cuda::Gpus;
use crate::suite::Revision;
use crate::support::git::Repository;
use crate::support::terminal::Progress;
use anyhow::{Result, bail};
use std::collections::BTreeSet;
use std::path::PathBuf;

pub enum BaseSource<'a> {
    Commit(&'a Project, Repository, String),
    Saved(Box<Report>),
    /// The commit that an archive carries, and a folder for temporary files.
    Archived(&'a Revision, PathBuf),
}

impl<'a> BaseSource<'a> {
    /// The base that the flags name, if any. It is found before any build, so that a mistake costs no time.
    pub fn choose(origin: &'a Origin, args: &Check) -> Result<Option<Self>> {
        let base = match (&args.comparison.baseline, &args.base, origin) {
            (Some(file), ..) => Some(Self::Saved(Box::new(stored::read(file)?))),
            (None, Some(revision), Origin::Project(project)) => {
                let (repository, commit) = load::commit(project, revision)?;
                Some(Self::Commit(project, repository, commit))
            }
            (None, _, Origin::Archive(archive)) => {
                archive.manifest.base.as_ref().map(|base| Self::Archived(base, archive.temporary()))
            }
            (None, None, Origin::Project(_)) => None,
        };
        if base.is_none() && args.comparison.deny_increase {
            bail!(
                "--deny-increase has no base to compare with; \
                 give `--base REV` or `--baseline FILE`, or make the archive with `--base`"
            );
        }
        Ok(base)
    }

    /// Measures or reads the base's side of the report's entries, and sets the two against each other.
    pub fn compare(
        self,
        report: &mut Report,
        origin: &Origin,
        selection: &Selection,
        shared: &Shared,
        options: Options,
        progress: &Progress,
    ) -> Result<()> {
        let all = &origin.file().entries;
        let measured: BTreeSet<_> = report
            .entries
            .iter()
            .filter(|entry| entry.host.is_some())
            .map(|entry| entry.name.as_str())
            .collect();
        let entries: Vec<_> = all.iter().filter(|entry| measured.contains(entry.name.as_str())).collect();
        let past = match self {
            Self::Commit(project, repository, commit) => {
                let scratch = Scratch::open(project.workspace.scratch()?, progress)?;
                History::new(project, &repository, &scratch, options, progress).measure(&commit, &entries)?
            }
            Self::Saved(saved) => Past::of_saved(*saved, &Vec::from_iter(measured)),
            Self::Archived(base, temporary) => {
                let mut gpus = Gpus::new(options.devices);
                history::measure_revision(base, &entries, options, &mut gpus, &temporary, progress)?
            }
        };
        // Only one part lists removed entries, so that the merged report has each once.
        let lists_removed =
            shared.package.is_empty() && report.partition.as_ref().is_none_or(|part| part.index == 1);
        let names: BTreeSet<_> = all.iter().map(|entry| entry.name.as_str()).collect();
        compare::compare(report, &past, |name| {
            lists_removed && !names.contains(name) && selection.covers(name)
        });
        Ok(())
    }
}
