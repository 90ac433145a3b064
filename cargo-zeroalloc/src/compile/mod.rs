//! Turns entries into harness binaries, with one Cargo build for each set of settings.

mod cargo;
mod cfg_test;
mod codegen;
mod dep_info;
mod executables;
mod freshness;
#[allow(dead_code, unused_imports)]
mod functions;
mod messages;
mod module_check;
mod package_build;
mod registry;
mod rejection;
mod runtime;
mod scratch;
mod units;
pub mod wrapper;

pub use runtime::identity;
pub use scratch::Scratch;

use crate::project::{Project, Subject};
use crate::suite::{BuiltEntry, EntrySource, Harness, PackageFolders, Suite, Unbuilt};
use crate::support::process;
use crate::support::terminal::Progress;
use anyhow::Result;
use codegen::Placement;
use module_check::ModuleCheck;
use package_build::{PackageBuild, Prepared};
use std::collections::{BTreeMap, BTreeSet};

use zeroalloc_config::{Counter, Driver, Entry, Problem};

/// The reason for each entry that cannot run on this machine, and so is not built, by its name.
pub type Skips = BTreeMap<String, String>;

/// Builds the selected entries. The others that share their builds are planned too, so that a
/// filter changes neither the code that is measured nor what Cargo has cached.
pub fn build(
    project: &Project,
    selected: &[&Entry],
    skips: &Skips,
    scratch: &Scratch,
    progress: &Progress,
) -> Result<Suite> {
    let mut harnesses: BTreeMap<&str, Result<Harness, Unbuilt>> = BTreeMap::new();
    let mut builds: BTreeMap<(Subject, Counter), Vec<Prepared<'_>>> = BTreeMap::new();
    let wanted: BTreeSet<_> = selected.iter().map(|entry| &entry.name).collect();
    let mut modules = ModuleCheck::default();
    for entry in &project.file.entries {
        let is_wanted = wanted.contains(&entry.name) && !skips.contains_key(&entry.name);
        if let Err(problem) = prepare(project, entry, is_wanted, &mut modules, &mut builds) {
            harnesses.insert(&entry.name, Err(Unbuilt::Rejected(problem.into())));
        }
    }
    builds.retain(|_, entries| entries.iter().any(|entry| entry.is_wanted));

    if project.workspace.flags.rebuild {
        units::keep_only_shared(&scratch.cargo_target(), &scratch.cargo_target())?;
    }
    let mut inputs = freshness::Record::verify(scratch.input_record(), &scratch.cargo_target())?;
    let mut packages = PackageFolders::default();
    for ((subject, counter), entries) in builds {
        let wanted = entries.iter().filter(|prepared| prepared.is_wanted);
        let names: Vec<_> = wanted.map(|prepared| prepared.entry.name.as_str()).collect();
        let build = PackageBuild { project, subject: &subject, counter, scratch, progress };
        match build.run(entries, &mut inputs, &mut packages) {
            Ok(built) => harnesses.extend(names.into_iter().zip(built)),
            Err(error) => {
                process::stop_if_interrupted()?;
                let failed = |name| (name, Err(Unbuilt::Failed(format!("{error:#}"))));
                harnesses.extend(names.into_iter().map(failed));
            }
        }
    }

    let describe = |entry: &&Entry| {
        let subject = project.subject_of(entry).ok();
        let skipped = || Err(Unbuilt::Skipped(skips.get(&entry.name).cloned().unwrap_or_default()));
        let built = BuiltEntry {
            package: subject.as_ref().map(|subject| subject.package.clone()),
            profile: project.overrides.profile.as_ref().unwrap_or(&entry.build.profile).clone(),
            target: subject
                .map(|subject| subject.triple.unwrap_or_else(|| project.workspace.host().to_owned())),
            harness: harnesses.remove(entry.name.as_str()).unwrap_or_else(skipped),
        };
        (entry.name.clone(), built)
    };
    Ok(Suite {
        file: project.file.clone(),
        root: project.workspace.root().to_owned(),
        provenance: project.workspace.provenance(),
        packages,
        entries: selected.iter().map(describe).collect(),
        mount: None,
    })
}

/// Generates the entry's source, and adds it to the build that has its settings.
fn prepare<'a>(
    project: &Project,
    entry: &'a Entry,
    is_wanted: bool,
    modules: &mut ModuleCheck,
    builds: &mut BTreeMap<(Subject, Counter), Vec<Prepared<'a>>>,
) -> Result<(), Problem> {
    let subject = project.subject_of(entry)?;
    let code = match entry.driver.as_ref().map_err(Problem::clone)? {
        Driver::Snippets(code) => code,
        Driver::Run(run) => return Err(Problem::at(&run.span, "this version cannot measure `run`")),
    };
    if let Some(watch) = &entry.watch {
        return Err(Problem::at(&watch.span, "this version cannot measure `watch`"));
    }
    let counter = project.counter_of(entry, &subject)?;
    let module = match &entry.build.module {
        Some(written) => Some(modules.path(written, &subject)?),
        None if subject.unit.has_dependents() => None,
        None => Some(Vec::new()),
    };
    let placement = if module.is_some() { Placement::Inside } else { Placement::Outside };

    let siblings = builds.entry((subject, counter)).or_default();
    let number = siblings.len();
    let source = EntrySource::new(number, code, placement, project.file.folder())?;
    siblings.push(Prepared { entry, number, module, source, is_wanted });
    Ok(())
}
