//! The steps from which harness binaries are made. Each runs rustc once, with Cargo's own flags.

use super::invocation::Invocation;
use super::mirror::Mirror;
use super::plan::Plan;
use super::rewrite::{Patches, allocator};
use super::rustc::{self, Compiled, Failure};
use super::{dependency, exports, watched};
use crate::compile::codegen::program::{self, Counting};
use crate::compile::dep_info::DepInfo;
use crate::compile::executables;
use crate::suite::{Binary, generated};
use crate::support::files;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use zeroalloc_config::Counter;

const KEEP_ALIVE: &str = "__zeroalloc_keep_alive";
const LIBTEST: &str = "__zeroalloc_libtest";

/// Compiles the measured crate, and code against it. Several threads may use it at once.
pub struct Compiler<'a> {
    pub plan: &'a Plan,
    /// Cargo's command, less what is about its own output.
    base: Invocation,
    /// Whether Cargo passed `--test`, for a unit that is to keep its tests. `base` has `--cfg test` instead.
    pub has_tests: bool,
    /// Holds generated sources and everything compiled from them.
    pub folder: PathBuf,
    pub root_file: PathBuf,
    allocators: allocator::Rewrite,
    patches: Patches,
    /// The files that the crate is compiled from, once a mirror needs them.
    inputs: OnceLock<Compiled<Vec<PathBuf>>>,
    /// What all compilations so far have read.
    read: Mutex<DepInfo>,
}

/// How a binary counts, which depends on the global allocator that it links.
#[derive(Clone)]
pub struct Allocator {
    pub counting: Counting,
    /// The crate whose own allocator must turn out to be wrapped.
    owner: Option<String>,
}

impl<'a> Compiler<'a> {
    pub fn new(plan: &'a Plan, cargo_command: &Invocation) -> Result<Self> {
        let mut base = cargo_command.clone();
        base.remove("--cfg", |name| name == plan.mark() || plan.unit.needs_cargo_test() && name == "test");
        base.remove_switch("--test");
        if plan.unit.has_cfg_test() {
            base.add("--cfg", "test");
        }
        if plan.unit.has_executables() {
            base.variables = executables::redirected_variables(&plan.executables);
        }
        base.remove("--json", |_| true);
        base.remove_codegen("extra-filename");
        base.set("--crate-type", if plan.unit.is_program() { "bin" } else { "rlib" });
        base.set("--emit", "dep-info,link");
        base.set("--cap-lints", "allow");
        base.add_library("zeroalloc_harness", &plan.wrapping.harness.join("libzeroalloc_harness.rlib"));
        if let Some(Ok(folder)) = &plan.wrapping.rust_counter {
            base.add_rust_counter(folder);
        }

        let folder = cargo_command.output_path(".zeroalloc")?.join(&plan.key);
        files::remove_folder(&folder)?;
        let root_file = base.source_path()?;
        let allocators = allocator::rewrite(&root_file, plan.wrapping.counter);
        let mut patches = watched::patches(&Vec::from_iter(&plan.wrapping.watched))?;
        patches.extend(&allocators.patches);
        Ok(Self {
            plan,
            base,
            has_tests: plan.unit.has_cfg_test() && cargo_command.has_switch("--test"),
            folder,
            root_file,
            allocators,
            patches,
            inputs: OnceLock::new(),
            read: Mutex::default(),
        })
    }

    /// The changes that the crate needs, whatever its entries.
    pub fn patches(&self) -> Patches {
        self.patches.clone()
    }

    pub fn flags(&self) -> &Invocation {
        &self.base
    }

    /// What the compilations read, less generated files: those are newer than the build's start, and
    /// would always look stale.
    pub fn into_dep_info(self) -> DepInfo {
        let mut read = self.read.into_inner().unwrap_or_else(PoisonError::into_inner);
        read.inputs.retain(|input| !input.starts_with(&self.folder));
        read
    }

    /// The crate as Cargo would compile it for a dependent.
    pub fn library(&self, name: &str, patches: &Patches) -> Compiled<PathBuf> {
        let mut rustc = self.variant(name)?;
        rustc.make_library();
        self.compile_crate(&rustc, patches)?;
        Ok(self.folder.join(name).join(format!("lib{}.rlib", self.crate_name())))
    }

    /// The crate's metadata alone, which is much quicker to make.
    pub fn metadata(&self) -> Compiled<PathBuf> {
        const NAME: &str = "metadata";
        let mut rustc = self.variant(NAME)?;
        rustc.make_library();
        rustc.set("--emit", "dep-info,metadata");
        self.compile_crate(&rustc, &self.allocators.patches)?;
        Ok(self.folder.join(NAME).join(format!("lib{}.rmeta", self.crate_name())))
    }

    /// A binary crate as Cargo would compile it.
    pub fn executable(&self, name: &str, patches: &Patches, allocator: &Allocator) -> Compiled<Binary> {
        let rustc = self.variant(name)?;
        self.compile_crate(&rustc, patches)?;
        self.describe(&rustc, allocator)
    }

    /// The crate with its tests, as Cargo would compile it, but with `libtest` in place of the `test` crate.
    pub fn tests(
        &self,
        name: &str,
        patches: &Patches,
        libtest: &Path,
        allocator: &Allocator,
    ) -> Compiled<Binary> {
        let mut rustc = self.variant(name)?;
        rustc.add_switch("--test");
        rustc.add_library("test", libtest);
        self.compile_crate(&rustc, patches)?;
        self.describe(&rustc, allocator)
    }

    /// Checks the crate with its tests and the real `test` crate, and makes no code.
    pub fn check_tests(&self, name: &str, patches: &Patches) -> Compiled<()> {
        let mut rustc = self.variant(name)?;
        rustc.add_switch("--test");
        rustc.set("--emit", "dep-info,metadata");
        rustc.remove_codegen("incremental");
        self.compile_crate(&rustc, patches)
    }

    /// The crate that [`Self::tests`] needs.
    pub fn libtest_stand_in(&self) -> Compiled<PathBuf> {
        let mut rustc = self.generated(LIBTEST, &program::libtest_stand_in())?;
        rustc.set("--crate-name", LIBTEST);
        rustc.make_library();
        rustc::run(&rustc)?;
        Ok(self.folder.join(LIBTEST).join(format!("lib{LIBTEST}.rlib")))
    }

    /// Whether some compilation has read this file.
    pub fn has_read(&self, file: &Path) -> bool {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).inputs.contains(file)
    }

    /// A crate of one entry, for [`Self::link`] to find by its name.
    pub fn entry_crate(&self, number: usize, library: &Path) -> Compiled<()> {
        let name = program::entry_crate_name(number);
        let mut rustc = self.dependent(&name, &program::entry_crate(number), library)?;
        rustc.set("--crate-name", name);
        rustc.make_library();
        rustc.set("--out-dir", self.folder.to_string_lossy());
        self.name_library(&mut rustc, library);
        self.compile_in_place(&rustc)
    }

    /// Links `main` against the library.
    pub fn link(&self, name: &str, main: &str, library: &Path, allocator: &Allocator) -> Compiled<Binary> {
        let keeps_exports = self.base.has_lto() && !self.plan.unit.is_program();
        let main =
            if keeps_exports { format!("{main}extern crate {KEEP_ALIVE};\n") } else { main.to_owned() };
        let mut rustc = self.dependent(name, &main, library)?;
        if keeps_exports {
            rustc.add_library(KEEP_ALIVE, &self.keep_exports(name, library)?);
        }
        self.name_library(&mut rustc, library);
        rustc.add("-L", format!("crate={}", self.folder.display()));
        self.compile_in_place(&rustc)?;
        self.describe(&rustc, allocator)
    }

    /// Asks rustc which crate declares a global allocator. It knows even of one that a macro wrote.
    pub fn allocator(&self, name: &str, library: &Path) -> Compiled<Allocator> {
        let mut rustc = self.dependent(&format!("{name}_allocator"), &program::allocator_probe(), library)?;
        rustc.set("--emit", "metadata");
        rustc.remove_codegen("incremental");
        self.allocator_by_probe(rustc::run(&rustc))
    }

    /// The same for the crate with its tests, which may be all that uses a dependency with an allocator.
    /// `root_end` is where code goes at the end of the crate's root.
    pub fn allocator_of_tests(&self, root_end: usize) -> Compiled<Allocator> {
        let mut patches = self.patches();
        patches.insert(&self.root_file, root_end, format!("\n{}", program::allocator_probe_addition()));
        self.allocator_by_probe(self.check_tests("tests_allocator", &patches))
    }

    /// `probe` is the result of compiling a program that declares one more allocator.
    fn allocator_by_probe(&self, probe: Compiled<()>) -> Compiled<Allocator> {
        let mut owner = match probe {
            Ok(()) => None,
            Err(failure) => Some(self.owner_named_in(&failure).ok_or(failure)?),
        };

        let counting = match (self.plan.wrapping.counter, &owner, &self.plan.wrapping.rust_counter) {
            (Counter::Libc, ..) => Counting::Preloaded,
            (Counter::Rust, Some(_), _) => Counting::OwnAllocator,
            (Counter::Rust, None, Some(Err(reason))) => return Err(anyhow::anyhow!("{reason}").into()),
            (Counter::Rust, None, _) => Counting::StatsAlloc,
        };
        if self.plan.wrapping.counter == Counter::Libc
            && owner.as_deref().is_some_and(|owner| self.has_forwarder(owner))
        {
            owner = None;
        }
        Ok(Allocator { counting, owner })
    }

    /// The crate whose allocator rustc says that the probe's conflicts with.
    fn owner_named_in(&self, failure: &Failure) -> Option<String> {
        let with = |words| failure.errors.iter().find(|error| error.message.contains(words));
        if with("multiple global allocators").is_some() {
            return Some(self.crate_name().to_owned());
        }
        with("#[global_allocator]")?.message.rsplit(' ').next().map(str::to_owned)
    }

    fn has_forwarder(&self, crate_name: &str) -> bool {
        let mut folders = self.base.values("-L").filter_map(|search| search.strip_prefix("dependency="));
        crate_name == self.crate_name() && self.has_own_forwarder()
            || folders.any(|folder| dependency::has_forwarder(Path::new(folder), crate_name))
    }

    /// Tests, examples and binaries share their folders, so a forwarder nearby may be another crate's.
    fn has_own_forwarder(&self) -> bool {
        if self.allocators.forwarder_files.is_empty() {
            return false;
        }
        let (Ok(inputs), Ok(working_folder)) = (self.inputs(), std::env::current_dir()) else { return false };
        let mut inputs = inputs.iter().map(|input| files::normalise(&working_folder.join(input)));
        inputs.any(|input| self.allocators.forwarder_files.contains(&input))
    }

    fn inputs(&self) -> Compiled<&[PathBuf]> {
        let list = || {
            let mut rustc = self.base.clone();
            if self.has_tests {
                rustc.add_switch("--test");
            }
            rustc::inputs(&rustc, &self.plan.wrapping.mirrors)
        };
        self.inputs.get_or_init(list).as_deref().map_err(Clone::clone)
    }

    /// A crate that keeps alive whatever some program could use of the library and of the crates under it.
    fn keep_exports(&self, name: &str, library: &Path) -> Compiled<PathBuf> {
        let probe = |suffix: &str, text: &str| {
            exports::of(self.dependent(&format!("{name}_{suffix}"), text, library)?)
        };
        let mut exported = probe("exports", &format!("extern crate {};", generated::SUBJECT_CRATE))?;
        let of_std = probe("std_exports", "")?;
        exported.retain(|export| !of_std.contains(export));
        // ThinLTO leaves a reference to another module as it is declared, and stable Rust declares no
        // thread-local.
        if self.base.codegen("lto") == Some("thin") {
            exported.retain(|export| !export.is_thread_local);
        }
        let root = program::keep_alive(exported.iter().map(|export| export.symbol.as_str()));
        let name = format!("{name}_keep_alive");
        let mut rustc = self.dependent(&name, &root, library)?;
        rustc.set("--crate-name", KEEP_ALIVE);
        rustc.set("--edition", "2021");
        rustc.make_library();
        rustc::run(&rustc)?;
        Ok(self.folder.join(name).join(format!("lib{KEEP_ALIVE}.rlib")))
    }

    fn compile_crate(&self, rustc: &Invocation, patches: &Patches) -> Compiled<()> {
        if patches.is_empty() {
            return self.compile_in_place(rustc);
        }
        let mirror = Mirror::new(&self.plan.wrapping.mirrors, rustc, self.inputs()?, patches)?;
        rustc::run(&mirror.redirect(rustc.clone())?)?;
        let mut read = DepInfo::read(&rustc.output_path(".d")?)?;
        read.inputs = mirror.originals_of(&read.inputs, rustc)?;
        self.note_read(read);
        Ok(())
    }

    /// Compiles sources where they stand.
    fn compile_in_place(&self, rustc: &Invocation) -> Compiled<()> {
        rustc::run(rustc)?;
        self.note_read(DepInfo::read(&rustc.output_path(".d")?)?);
        Ok(())
    }

    fn note_read(&self, read: DepInfo) {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).absorb(read);
    }

    fn describe(&self, rustc: &Invocation, allocator: &Allocator) -> Compiled<Binary> {
        let path = rustc.output_path(&self.plan.executable_suffix)?;
        Ok(Binary { checksum: files::checksum(&path)?, path, allocator_crate: allocator.owner.clone() })
    }

    fn crate_name(&self) -> &str {
        self.base.value("--crate-name").unwrap_or_default()
    }

    /// Lets snippets call the library by its name. The package may depend on another version of itself
    /// under it.
    fn name_library(&self, rustc: &mut Invocation, library: &Path) {
        let own_name = self.crate_name();
        rustc.remove("--extern", |given| given.split('=').next() == Some(own_name));
        rustc.add_library(own_name, library);
    }

    /// Cargo's command, with a folder of its own for its output.
    fn variant(&self, name: &str) -> Result<Invocation> {
        std::fs::create_dir_all(self.folder.join(name))?;
        let mut rustc = self.base.clone();
        rustc.set("--out-dir", self.folder.join(name).to_string_lossy());
        if let Some(cache) = self.base.codegen("incremental") {
            rustc.add("-C", format!("incremental={cache}/{name}"));
        }
        Ok(rustc)
    }

    /// The command for a binary with this root, which depends on the library.
    fn dependent(&self, name: &str, root: &str, library: &Path) -> Result<Invocation> {
        let mut rustc = self.generated(name, root)?;
        rustc.add_library(generated::SUBJECT_CRATE, library);
        Ok(rustc)
    }

    /// The command for a binary with this root.
    fn generated(&self, name: &str, root: &str) -> Result<Invocation> {
        let mut rustc = self.variant(name)?;
        rustc.source = self.folder.join(format!("{name}.rs"));
        files::write(&rustc.source, root)?;
        rustc.set("--crate-name", generated::MAIN_CRATE);
        rustc.set("--crate-type", "bin");
        // The library has these already.
        rustc.remove("-l", |_| true);

        if rustc.value("--edition").is_none_or(|edition| edition < "2021") {
            rustc.set("--edition", "2021");
        }
        Ok(rustc)
    }
}
