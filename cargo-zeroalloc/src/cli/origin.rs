//! Where a command's entries come from: a workspace to build, or an archive.

use super::args::{Input, Selection, Shared};
use super::load;
use crate::archive::Unpacked;
use crate::measure::{self, Options};
use crate::project::{EntryFile, Project};
use crate::report::Report;
use crate::runner::cuda::Gpus;
use crate::support::terminal::Progress;
use anyhow::{Result, ensure};
use zeroalloc_config::Entry;

pub enum Origin {
    Project(Box<Project>),
    Archive(Box<Unpacked>),
}

impl Origin {
    pub fn load(shared: &Shared, input: &Input) -> Result<Self> {
        let mut origin = match &input.archive {
            Some(path) => Self::Archive(Box::new(Unpacked::open(path)?)),
            None => Self::Project(Box::new(load::project(shared, &input.inline)?)),
        };
        ensure!(
            input.only.is_none() || origin.file().entries.iter().any(|entry| entry.run().is_some()),
            "`--only` names a test, benchmark or program, and no entry runs any\n\
             help: to choose among the entries, give a part of a name, without a flag"
        );
        match (&mut origin, &input.only) {
            (Self::Project(project), Some(case)) => project.file.restrict_runs(case),
            (Self::Archive(archive), Some(case)) => archive.manifest.suite.file.restrict_runs(case),
            (_, None) => {}
        }
        Ok(origin)
    }

    pub fn file(&self) -> &EntryFile {
        match self {
            Self::Project(project) => &project.file,
            Self::Archive(archive) => &archive.manifest.suite.file,
        }
    }

    /// The entries that the filters and `-p` select. There is at least one: measuring nothing is not a pass.
    pub fn select(&self, selection: &Selection, shared: &Shared) -> Result<Vec<&Entry>> {
        let suite = match self {
            Self::Project(project) => return load::selected(project, selection),
            Self::Archive(archive) => &archive.manifest.suite,
        };
        let mut entries = suite.file.select(&selection.filters, selection.exact)?;
        entries.retain(|entry| {
            let is_chosen = |package: &String| shared.package.is_empty() || shared.package.contains(package);
            suite.entries.get(&entry.name).is_some_and(|built| built.package.as_ref().is_none_or(is_chosen))
        });
        ensure!(
            !entries.is_empty(),
            "the archive holds no such entry; it was made with a filter, or `-p` names another package"
        );
        Ok(entries)
    }

    /// Measures this job's part of the selected entries.
    pub fn measure_part(
        &self,
        selection: &Selection,
        shared: &Shared,
        options: Options,
        progress: &Progress,
    ) -> Result<Report> {
        let selected = self.select(selection, shared)?;
        let is_restricted = |entry: &&Entry| entry.run().is_some_and(|run| run.only.is_some());
        let filtered = selected.len() < self.file().entries.len() || selected.iter().any(is_restricted);
        let (entries, partition) = match shared.partition {
            Some(partition) => {
                let (entries, part) = partition.of(&selected);
                (entries, Some(part))
            }
            None => (selected, None),
        };
        Ok(Report { filtered, partition, ..self.measure(&entries, options, progress)? })
    }

    pub fn measure(&self, entries: &[&Entry], options: Options, progress: &Progress) -> Result<Report> {
        match self {
            Self::Project(project) => measure::measure(project, entries, options, progress),
            Self::Archive(archive) => {
                let mut gpus = Gpus::new(options.devices);
                measure::run(
                    &archive.manifest.suite,
                    entries,
                    options,
                    &mut gpus,
                    &archive.temporary(),
                    progress,
                )
            }
        }
    }
}
