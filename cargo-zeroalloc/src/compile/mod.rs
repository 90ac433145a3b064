//! Turns entries into harness binaries, with one Cargo build for each set of settings.

mod cargo;
mod codegen;
mod registry;
mod rejection;
mod runtime;
mod scratch;
mod units;
pub mod wrapper;

pub use runtime::identity;
pub use scratch::Scratch;

use crate::compile::codegen::Placement;
use crate::compile::wrapper::Module;
use crate::compile::wrapper::plan::{Plan, PlannedEntry, Program};
use crate::project::{Project, Subject};
use crate::runner::cuda::Skips;
use crate::suite::{BuiltEntry, EntrySource, Harness, Launch, PackageFolders, Suite, Unbuilt, Variable};
use crate::support::files;
use crate::support::terminal::Progress;
use anyhow::Result;
use runtime::Runtime;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use zeroalloc_config::{Counter, Entry, Problem};

/// An entry that is ready for the compiler.
struct Prepared<'a> {
    entry: &'a Entry,
    number: usize,
    counter: Counter,
    module: Option<Vec<String>>,
    source: EntrySource,
    is_wanted: bool,
}

/// Builds the selected entries, and with them all others that share their builds: a filter then
/// changes neither the code that is measured nor what Cargo has cached.
pub fn build(
    project: &Project,
    selected: &[&Entry],
    skips: &Skips,
    scratch: &Scratch,
    progress: &Progress,
) -> Result<Suite> {
    let wanted: BTreeSet<_> =
        selected.iter().map(|entry| &entry.name).filter(|name| !skips.contains_key(*name)).collect();
    let mut harnesses: BTreeMap<&str, Result<Harness, Unbuilt>> = BTreeMap::new();
    let mut builds: BTreeMap<Subject, Vec<Prepared<'_>>> = BTreeMap::new();
    for entry in &project.file.entries {
        let prepared = project.subject_of(entry).and_then(|subject| {
            let prepared = prepare(project, entry, &subject, builds.get(&subject).map_or(0, Vec::len))?;
            Ok((subject, Prepared { is_wanted: wanted.contains(&entry.name), ..prepared }))
        });
        match prepared {
            Ok((subject, prepared)) => builds.entry(subject).or_default().push(prepared),
            Err(problem) => {
                harnesses.insert(&entry.name, Err(Unbuilt::Rejected(problem.into())));
            }
        }
    }
    if project.workspace.flags.rebuild {
        units::keep_only_shared(&scratch.cargo_target(), &scratch.cargo_target())?;
    }
    let mut packages = PackageFolders::default();
    for (subject, entries) in
        builds.into_iter().filter(|(_, entries)| entries.iter().any(|entry| entry.is_wanted))
    {
        let names: Vec<_> = entries
            .iter()
            .filter(|entry| entry.is_wanted)
            .map(|prepared| prepared.entry.name.as_str())
            .collect();
        match build_subject(project, &subject, entries, &mut packages, scratch, progress) {
            Ok(built) => harnesses.extend(names.into_iter().zip(built)),
            Err(error) => {
                crate::support::process::stop_if_interrupted()?;
                harnesses
                    .extend(names.into_iter().map(|name| (name, Err(Unbuilt::Failed(format!("{error:#}"))))));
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
    Ok(Prepared {
        entry,
        number,
        counter: project.counter_of(entry, subject)?,
        module,
        source,
        is_wanted: false,
    })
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

/// A result for each wanted entry.
fn build_subject(
    project: &Project,
    subject: &Subject,
    entries: Vec<Prepared<'_>>,
    all_packages: &mut PackageFolders,
    scratch: &Scratch,
    progress: &Progress,
) -> Result<Vec<Result<Harness, Unbuilt>>> {
    let workspace = &project.workspace;
    let uses = |counter| entries.iter().any(|prepared| prepared.counter == counter);
    let runtime = Runtime::new(workspace, subject.triple.as_deref(), scratch, progress);
    let harness = runtime.harness()?;
    let preload = uses(Counter::Libc).then(|| runtime.libc_counter(&harness)).transpose()?;
    // Only a program without an allocator of its own needs this, which the wrapper finds out.
    let rust_counter = if uses(Counter::Rust) {
        runtime.rust_counter(&harness).map_err(|error| format!("{error:#}"))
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
        key: files::digest(serde_json::to_vec(&(subject, &project.file.path))?),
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

    all_packages.extend(packages);

    let launch = launch(project, subject, triple, receipt.library_folders)?;
    let needs_probe = |prepared: &Prepared<'_>| prepared.is_wanted && prepared.entry.device.is_some();
    let probe = entries
        .iter()
        .any(needs_probe)
        .then(|| runtime.device_probe(&plan.harness).map_err(|error| Unbuilt::Failed(format!("{error:#}"))));
    let rejected: BTreeMap<_, _> = receipt.rejected.into_iter().collect();
    let finish = |prepared: Prepared<'_>| {
        if let Some(rejection) = rejected.get(&prepared.number) {
            let explained = rejection::explain(rejection, prepared.entry, subject, &prepared.source);
            return Err(Unbuilt::Rejected(explained));
        }
        let program = kinds.iter().position(|&kind| kind == (prepared.counter, prepared.module.is_some()));
        let binary =
            program.and_then(|index| receipt.programs.get(index)).map_or(Err(String::new()), Clone::clone);
        Ok(Harness {
            binary: binary
                .map_err(|said| Unbuilt::Failed(rejection::explain_failure(&subject.package, &said)))?,
            stamp: plan.stamp.clone(),
            protocol: zeroalloc_harness::protocol::VERSION,
            number: prepared.number,
            counter: prepared.counter,
            preload: preload.clone().filter(|_| prepared.counter == Counter::Libc),
            device_probe: probe.clone().filter(|_| needs_probe(&prepared)).transpose()?,
            source: prepared.source,
            launch: launch.clone(),
            is_optimised,
        })
    };
    Ok(entries.into_iter().filter(|entry| entry.is_wanted).map(finish).collect())
}

fn launch(
    project: &Project,
    subject: &Subject,
    triple: &str,
    library_folders: Vec<PathBuf>,
) -> Result<Launch> {
    let config = &project.workspace.config;
    let runner = config.runner(triple)?.map(|runner| [vec![runner.path.into()], runner.args].concat());
    let variables = config.env.iter().map(|(name, setting)| Variable {
        name: name.clone(),
        value: setting.value.to_string_lossy().into_owned(),
        force: setting.force,
    });
    Ok(Launch {
        runner: runner.unwrap_or_default(),
        folder: subject.folder().to_owned(),
        variables: variables.collect(),
        library_folders,
    })
}
