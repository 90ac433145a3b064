//! One run of Cargo that builds the user's own tests, benchmarks or program.

use super::variables;
use crate::compile::Scratch;
use crate::compile::cargo::Cargo;
use crate::compile::functions::Function;
use crate::compile::messages::Messages;
use crate::compile::outfit::Outfit;
use crate::compile::wrapper::UnitNote;
use crate::compile::wrapper::plan::Job;
use crate::project::{CargoSettings, Workspace};
use crate::suite::{Binary, EntrySource, Framework, Harness, PackageFolders, Program};
use crate::support::terminal::Progress;
use crate::support::{files, process};
use anyhow::Result;
use cargo_metadata::{Artifact, Package, Target};
use object::{Object, ObjectSymbol};
use pdb_addr2line::pdb::{FallibleIterator, PDB};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use zeroalloc_config::{Counter, Subcommand, Targets};
use zeroalloc_harness::protocol;

/// The crates whose `main` takes libtest's flags, as mangled names spell them.
const LIKE_LIBTEST: [&str; 3] = ["9criterion", "5divan", "13libtest_mimic"];

pub struct ProgramBuild<'a> {
    pub package: &'a Package,
    pub settings: &'a CargoSettings,
    pub counter: Counter,
    pub subcommand: Subcommand,
    pub targets: &'a [Targets],
    pub functions: &'a [Function],
    pub needs_probe: bool,
}

pub struct BuiltPrograms {
    /// In the order in which Cargo runs them.
    pub programs: Vec<Program>,
    pub packages: PackageFolders,
    /// rustc's errors for each function that did not compile inside a window, and so has none.
    pub unwatched: BTreeMap<u64, String>,
}

impl ProgramBuild<'_> {
    pub fn run(
        &self,
        workspace: &Workspace,
        scratch: &Scratch,
        progress: &Progress,
    ) -> Result<BuiltPrograms> {
        let folder = ((self.settings, self.counter, self.subcommand.name()), self.functions);
        super::in_own_folder(workspace, scratch, progress, folder, |cargo| self.run_cargo(cargo))?
    }

    fn run_cargo(&self, cargo: &mut Cargo<'_>) -> Result<BuiltPrograms> {
        let outfit = Outfit::new(cargo, self.settings, self.counter, self.functions)?;
        let is_program = self.subcommand == Subcommand::Run;
        let mut command =
            cargo.command(if is_program { "build" } else { self.subcommand.name() }, self.settings)?;
        command.args(self.targets.iter().map(Targets::flag)).args((!is_program).then_some("--no-run"));
        let said = cargo.run(command, self.settings, &Job::Programs(outfit.wrapping.clone()))?;

        let is_own =
            |artifact: &&Artifact| artifact.package_id == self.package.id && artifact.executable.is_some();
        let (mut started, children): (Vec<_>, Vec<_>) =
            said.artifacts.iter().filter(is_own).partition(|artifact| is_program || artifact.profile.test);
        let children = Vec::from_iter(children.into_iter().filter(|artifact| artifact.target.is_bin()));
        started.sort_by_key(|artifact| selector(&artifact.target));

        let notes = UnitNote::read_all(&outfit.wrapping);
        let device_probe = self.needs_probe.then(|| outfit.device_probe()).transpose()?;
        let folder = if is_program { &cargo.workspace.folder } else { self.settings.folder() };
        let library_folders = library_folders(cargo, &said, &started, outfit.triple)?;
        let mut programs = Vec::new();
        for artifact in started {
            let path = executable(artifact);
            let variables = variables::of_cargo(self.package, &said, &artifact.target, &children);
            let is_libtest = UnitNote::unit_of(&path)
                .and_then(|unit| notes.get(&unit))
                .is_some_and(|note| note.is_libtest);
            let framework = if is_program { Framework::None } else { framework(&path, is_libtest) };
            let harness = Harness {
                binary: Binary { checksum: files::checksum(&path)?, path, allocator_crate: None },
                stamp: String::new(),
                protocol: protocol::VERSION,
                number: 0,
                source: EntrySource::default(),
                counter: self.counter,
                preload: outfit.preload.clone(),
                device_probe: device_probe.clone(),
                launch: outfit.launch(folder.to_owned(), library_folders.clone(), variables)?,
                is_optimised: artifact.profile.opt_level != "0",
            };
            programs.push(Program {
                harness,
                name: artifact.target.name.clone(),
                flag: selector(&artifact.target).flag(),
                framework,
                children: children.iter().copied().map(executable).collect(),
            });
        }
        let unwatched = notes.into_values().flat_map(|note| note.unwatched);
        Ok(BuiltPrograms {
            programs,
            packages: said.package_folders(&cargo.scratch.cargo_target()),
            unwatched: unwatched.map(|function| (function.id, function.errors)).collect(),
        })
    }
}

fn executable(artifact: &Artifact) -> PathBuf {
    artifact.executable.clone().unwrap_or_default().into()
}

fn selector(target: &Target) -> Targets {
    let name = target.name.clone();
    if target.is_bin() {
        Targets::Bin(name)
    } else if target.is_test() {
        Targets::Test(name)
    } else if target.is_bench() {
        Targets::Bench(name)
    } else if target.is_example() {
        Targets::Example(name)
    } else {
        Targets::Lib
    }
}

/// A plain `main` would take `--list` for an order to run, so only the symbols can tell.
fn framework(executable: &Path, is_libtest: bool) -> Framework {
    if is_libtest {
        return Framework::Libtest;
    }
    let is_frameworks = |symbol: &str| {
        LIKE_LIBTEST
            .iter()
            .any(|name| symbol.contains(&format!("_ZN{name}")) || symbol.contains(&format!("_{name}")))
    };
    // In a PDB file, a private function has only its path.
    let is_frameworks_path = |path: &str| {
        let root = path.split("::").next().unwrap_or_default();
        LIKE_LIBTEST.contains(&&*format!("{}{root}", root.len()))
    };
    if has_name_in_pdb(executable, |name| is_frameworks(name) || is_frameworks_path(name)) == Some(true) {
        return Framework::LikeLibtest;
    }
    let bytes = std::fs::read(executable).unwrap_or_default();
    let Ok(file) = object::File::parse(&*bytes) else { return Framework::None };
    if file.symbols().any(|symbol| symbol.name().is_ok_and(is_frameworks)) {
        Framework::LikeLibtest
    } else {
        Framework::None
    }
}

/// An executable for MSVC has its symbols in a file beside it.
fn has_name_in_pdb(executable: &Path, fits: impl Fn(&str) -> bool) -> Option<bool> {
    let file = std::fs::File::open(executable.with_extension("pdb")).ok()?;
    let symbols = PDB::open(file).ok()?.global_symbols().ok()?;
    let name_fits = |symbol: pdb_addr2line::pdb::Symbol<'_>| {
        Ok(symbol.parse().ok().and_then(|data| data.name()).is_some_and(|name| fits(&name.to_string())))
    };
    symbols.iter().any(name_fits).ok()
}

/// What Cargo [puts on the loader's path](https://doc.rust-lang.org/cargo/reference/environment-variables.html#dynamic-library-paths).
fn library_folders(
    cargo: &Cargo<'_>,
    said: &Messages,
    started: &[&Artifact],
    triple: &str,
) -> Result<Vec<PathBuf>> {
    let target = cargo.scratch.cargo_target();
    let searched = said.build_scripts.iter().flat_map(|script| &script.linked_paths);
    let searched =
        searched.map(|search| search.as_str().split_once('=').map_or(search.as_str(), |(_, folder)| folder));
    let mut folders =
        Vec::from_iter(searched.map(PathBuf::from).filter(|folder| folder.starts_with(&target)));
    if let Some(folder) = started.first().and_then(|artifact| artifact.executable.as_ref()?.parent()) {
        let profile = crate::compile::layout::profile_folder(folder.as_ref());
        folders.extend([profile.to_owned(), profile.join("deps")]);
    }
    // In Cargo's second layout, each shared library has a folder of its own.
    let is_shared_library = |artifact: &&Artifact| artifact.target.is_dylib() || artifact.target.is_cdylib();
    for file in said.artifacts.iter().filter(is_shared_library).flat_map(|artifact| &artifact.filenames) {
        let folder = file.parent().map(PathBuf::from).filter(|folder| !folders.contains(folder));
        folders.extend(folder);
    }
    let mut ask_rustc = cargo.workspace.rustc();
    ask_rustc.args(["--print=target-libdir", "--target", triple]);
    folders.push(process::output(ask_rustc)?.trim().into());
    Ok(folders)
}
