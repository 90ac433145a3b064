//! Turns entries into harness binaries, with one Cargo build for each set of settings.

mod cargo;
mod rejection;
mod runtime;
mod scratch;

pub use cargo::PackageFolders;
pub use scratch::Scratch;

use crate::files;
use crate::generate::{EntrySource, Placement};
use crate::project::{Project, Subject};
use crate::terminal::Progress;
use crate::wrapper::Module;
use crate::wrapper::plan::{Binary, Plan, PlannedEntry, Program};
use anyhow::Result;
use runtime::Runtime;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;
use zeroalloc_config::{Counter, Entry, Problem};

/// All that is needed to run one entry and to read its stacks.
pub struct Harness {
    pub subject: Subject,
    pub binary: Binary,
    pub stamp: String,
    /// The entry's number in the binary.
    pub number: usize,
    pub source: EntrySource,
    pub counter: Counter,
    /// The libc counter, when it is the one in use.
    pub preload: Option<PathBuf>,
    pub library_folders: Vec<PathBuf>,
    pub packages: Rc<PackageFolders>,
    pub is_optimised: bool,
}

/// For each entry's name, its harness or the reason why it has none.
pub type Harnesses = BTreeMap<String, Result<Harness, String>>;

/// An entry that is ready for the compiler.
struct Prepared<'a> {
    entry: &'a Entry,
    number: usize,
    counter: Counter,
    module: Option<Vec<String>>,
    source: EntrySource,
}

/// Builds the selected entries, and with them all others that share their builds: a filter then
/// changes neither the code that is measured nor what Cargo has cached.
pub fn build(
    project: &Project,
    selected: &[&Entry],
    scratch: &Scratch,
    progress: &Progress,
) -> Result<Harnesses> {
    let mut harnesses = Harnesses::new();
    let mut builds: BTreeMap<Subject, Vec<Prepared<'_>>> = BTreeMap::new();
    for entry in &project.file.entries {
        let prepared = project.subject_of(entry).and_then(|subject| {
            let prepared = prepare(project, entry, &subject, builds.get(&subject).map_or(0, Vec::len))?;
            Ok((subject, prepared))
        });
        match prepared {
            Ok((subject, prepared)) => builds.entry(subject).or_default().push(prepared),
            Err(problem) => {
                drop(harnesses.insert(entry.name.clone(), Err(problem.render(&project.file.source))))
            }
        }
    }
    let wanted: BTreeSet<_> = selected.iter().map(|entry| &entry.name).collect();
    for (subject, entries) in builds {
        if entries.iter().any(|prepared| wanted.contains(&prepared.entry.name)) {
            let names: Vec<_> = entries.iter().map(|prepared| prepared.entry.name.clone()).collect();
            match build_subject(project, &subject, entries, scratch, progress) {
                Ok(built) => harnesses.extend(names.into_iter().zip(built)),
                Err(error) => {
                    crate::process::stop_if_interrupted()?;
                    harnesses.extend(names.into_iter().map(|name| (name, Err(format!("{error:#}")))));
                }
            }
        }
    }
    Ok(harnesses)
}

fn prepare<'a>(
    project: &Project,
    entry: &'a Entry,
    subject: &Subject,
    number: usize,
) -> Result<Prepared<'a>, Problem> {
    let module = match &entry.build.module {
        Some(path) => Some(module_path(&path.value, subject)),
        None => subject.is_binary.then(Vec::new),
    };
    let placement = if module.is_some() { Placement::Inside } else { Placement::Outside };
    let source = EntrySource::new(
        number,
        entry.code.as_ref().map_err(Problem::clone)?,
        placement,
        project.file.folder(),
    )?;
    Ok(Prepared { entry, number, counter: project.counter_of(entry, subject)?, module, source })
}

/// `crate::a::b`, `a::b` and `the_crate::a::b` all name the same module, unless
/// the crate has a module of its own name.
fn module_path(written: &str, subject: &Subject) -> Vec<String> {
    let mut path: Vec<_> =
        written.split("::").map(|name| name.trim().trim_start_matches("r#").to_owned()).collect();
    let is_child = |path| Module::root(&subject.root_file).is_some_and(|root| !root.find(path).is_empty());
    if path[0] == "crate" || path[0] == subject.crate_name() && !is_child(&path[..1]) {
        path.remove(0);
    }
    path
}

fn build_subject(
    project: &Project,
    subject: &Subject,
    entries: Vec<Prepared<'_>>,
    scratch: &Scratch,
    progress: &Progress,
) -> Result<Vec<Result<Harness, String>>> {
    let workspace = &project.workspace;
    let uses = |counter| entries.iter().any(|prepared| prepared.counter == counter);
    let runtime = Runtime::new(workspace, subject.triple.as_deref(), scratch, progress);
    let harness = runtime.harness()?;
    let preload = uses(Counter::Libc).then(|| runtime.libc_counter()).transpose()?;
    // Only a program without an allocator of its own needs this, which the wrapper finds out.
    let rust_counter = if uses(Counter::Rust) {
        runtime.rust_counter().map_err(|error| format!("{error:#}"))
    } else {
        Err(String::new())
    };

    let mut programs: BTreeMap<(Counter, bool), Vec<PlannedEntry>> = BTreeMap::new();
    for Prepared { number, counter, module, source, .. } in &entries {
        let planned = PlannedEntry {
            number: *number,
            module: module.clone().unwrap_or_default(),
            text: source.text.clone(),
        };
        programs.entry((*counter, module.is_some())).or_default().push(planned);
    }
    let kinds: Vec<_> = programs.keys().copied().collect();
    let triple = subject.triple.as_deref().unwrap_or(workspace.host());
    let mut plan = Plan {
        stamp: String::new(),
        key: files::digest(serde_json::to_vec(subject)?),
        own_wrapper: workspace.config.build.rustc_wrapper.clone(),
        harness,
        rust_counter,
        mirrors: scratch.mirrors(),
        has_triple: subject.triple.is_some(),
        as_test: subject.dev_dependencies,
        has_remap_scope: workspace.has_rust(95),
        executable_suffix: if triple.contains("windows") { ".exe" } else { "" }.to_owned(),
        programs: programs
            .into_iter()
            .map(|((counter, inside), entries)| Program { counter, inside, entries })
            .collect(),
    };
    plan.stamp = files::digest(serde_json::to_vec(&plan)?);
    let cargo::Built { receipt, packages, is_optimised } =
        cargo::build(workspace, subject, &plan, scratch, progress)?;

    let packages = Rc::new(packages);
    let rejected: BTreeMap<_, _> = receipt.rejected.into_iter().collect();
    let finish = |prepared: Prepared<'_>| {
        if let Some(rejection) = rejected.get(&prepared.number) {
            return Err(rejection::explain(
                rejection,
                prepared.entry,
                subject,
                &prepared.source,
                &project.file.source,
            ));
        }
        let program = kinds
            .iter()
            .zip(&receipt.programs)
            .find(|(kind, _)| **kind == (prepared.counter, prepared.module.is_some()));
        let binary = program.map_or(Err(String::new()), |(_, binary)| binary.clone());
        Ok(Harness {
            subject: subject.clone(),
            binary: binary.map_err(|said| rejection::explain_failure(&subject.package, &said))?,
            stamp: plan.stamp.clone(),
            number: prepared.number,
            source: prepared.source,
            counter: prepared.counter,
            preload: preload.clone().filter(|_| prepared.counter == Counter::Libc),
            library_folders: receipt.library_folders.clone(),
            packages: Rc::clone(&packages),
            is_optimised,
        })
    };
    Ok(entries.into_iter().map(finish).collect())
}
