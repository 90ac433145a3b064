//! Sorts entries into builds, and refuses those whose fault shows without one.

use super::codegen::Placement;
use super::functions::{Finder, Function};
use super::module_check::ModuleCheck;
use super::package_build::Prepared;
use super::watching::Sharing;
use crate::project::{CargoSettings, Project, Subject};
use crate::suite::EntrySource;
use cargo_metadata::Package;
use std::collections::{BTreeMap, BTreeSet};
use zeroalloc_config::{Code, Counter, Driver, Entry, Problem, Run, Subcommand, Targets};

/// Entries with snippets, and the functions that they all watch.
#[derive(Default)]
pub struct HarnessGroup<'a> {
    pub entries: Vec<Prepared<'a>>,
    pub functions: Vec<Function>,
}

/// Entries with `run` that have one folder.
pub struct ProgramGroup<'a> {
    pub package: &'a Package,
    /// The wanted entries, by the targets that they run.
    pub entries: BTreeMap<Vec<Targets>, Vec<&'a Entry>>,
    /// Those of every entry in the group, wanted or not.
    pub functions: Vec<Function>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ProgramKey {
    pub settings: CargoSettings,
    pub counter: Counter,
    pub subcommand: Subcommand,
    own_build: Option<BTreeSet<u64>>,
}

pub struct Builds<'a> {
    /// The last part of a key is the ids of the watched functions.
    pub harnesses: BTreeMap<(Subject, Counter, BTreeSet<u64>), HarnessGroup<'a>>,
    pub programs: BTreeMap<ProgramKey, ProgramGroup<'a>>,
    /// What each entry watches, by its name.
    pub watched: BTreeMap<&'a str, Vec<Function>>,
    project: &'a Project,
    sharing: Sharing,
    modules: ModuleCheck,
    finder: Finder<'a>,
}

impl<'a> Builds<'a> {
    pub fn new(project: &'a Project, sharing: Sharing) -> Self {
        Self {
            harnesses: BTreeMap::new(),
            programs: BTreeMap::new(),
            watched: BTreeMap::new(),
            project,
            sharing,
            modules: ModuleCheck::default(),
            finder: Finder::new(&project.workspace),
        }
    }

    /// Adds the entry to the build that has its settings.
    pub fn add(&mut self, entry: &'a Entry, is_wanted: bool) -> Result<(), Problem> {
        let package = self.project.package_of(entry)?;
        match entry.driver.as_ref().map_err(Problem::clone)? {
            // It has a build to itself, so no other entry depends on it.
            Driver::Snippets(_) if entry.watch.is_some() && !is_wanted => Ok(()),
            Driver::Snippets(code) => self.add_snippets(entry, code, package, is_wanted),
            Driver::Run(run) => self.add_run(entry, run, package, is_wanted),
        }
    }

    /// Whether the entry's build has windows for functions that it does not watch.
    pub fn shares_build(&self, entry: &Entry) -> bool {
        let own = self.watched.get(entry.name.as_str()).map_or(0, Vec::len);
        let has_entry = |group: &&ProgramGroup<'_>| {
            group.entries.values().flatten().any(|other| other.name == entry.name)
        };
        self.programs.values().find(has_entry).is_some_and(|group| group.functions.len() > own)
    }

    fn functions_of(&mut self, entry: &'a Entry, package: &Package) -> Result<Vec<Function>, Problem> {
        let Some(watch) = &entry.watch else { return Ok(Vec::new()) };
        let functions = self.finder.resolve(package, watch)?;
        self.watched.insert(&entry.name, functions.clone());
        Ok(functions)
    }

    fn add_snippets(
        &mut self,
        entry: &'a Entry,
        code: &Code,
        package: &Package,
        is_wanted: bool,
    ) -> Result<(), Problem> {
        let project = self.project;
        let subject = project.subject_of(entry)?;
        let counter = project.counter_of(entry, &subject.settings)?;
        let module = match &entry.build.module {
            Some(written) => Some(self.modules.path(written, &subject)?),
            None if subject.unit.has_dependents() => None,
            None => Some(Vec::new()),
        };
        let placement = if module.is_some() { Placement::Inside } else { Placement::Outside };
        let functions = self.functions_of(entry, package)?;

        let ids = functions.iter().map(|function| function.id).collect();
        let group = self.harnesses.entry((subject, counter, ids)).or_default();
        let number = group.entries.len();
        let source = EntrySource::new(number, code, placement, project.file.folder())?;
        group.entries.push(Prepared { entry, number, module, source, is_wanted });
        group.functions = functions;
        Ok(())
    }

    fn add_run(
        &mut self,
        entry: &'a Entry,
        run: &Run,
        package: &'a Package,
        is_wanted: bool,
    ) -> Result<(), Problem> {
        let (settings, targets) = self.project.run_targets_of(entry, run)?;
        let counter = self.project.counter_of(entry, &settings)?;
        let functions = self.functions_of(entry, package)?;

        let own_build = self.sharing.own_build(&functions);
        let key = ProgramKey { settings, counter, subcommand: run.subcommand, own_build };
        let new_group = || ProgramGroup { package, entries: BTreeMap::new(), functions: Vec::new() };
        let group = self.programs.entry(key).or_insert_with(new_group);
        if is_wanted {
            group.entries.entry(targets).or_default().push(entry);
        }
        let known: BTreeSet<_> = group.functions.iter().map(|function| function.id).collect();
        group.functions.extend(functions.into_iter().filter(|function| !known.contains(&function.id)));
        Ok(())
    }
}
