//! Compiles the measured crate as a library, and harness binaries against it, with Cargo's own flags.

use super::dep_info::{self, DepInfo};
use super::invocation::Invocation;
use super::mirror::{Mirror, Patches};
use super::plan::{self, Plan, Receipt};
use super::{allocator, c_main, programs};
use crate::compile::codegen::program;
use crate::suite::generated;
use crate::support::files;
use anyhow::Result;
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use std::path::{Path, PathBuf};
use std::process::Command;

/// What rustc said when it failed.
#[derive(Default)]
pub struct Failure {
    pub errors: Vec<Diagnostic>,
    pub other_output: String,
}

impl Failure {
    pub fn rendered(&self) -> String {
        let errors = self.errors.iter().map(|error| error.rendered.as_deref().unwrap_or(&error.message));
        errors.chain([self.other_output.as_str()]).collect::<String>().trim().to_owned()
    }
}

pub type Compiled<T> = Result<Result<T, Failure>>;

pub struct Compiler<'a> {
    pub plan: &'a Plan,
    /// Cargo's command, less what is about its own output.
    base: Invocation,
    /// Holds generated sources and everything compiled from them.
    pub folder: PathBuf,
    pub root_file: PathBuf,
    /// The changes that the crate needs, whatever its entries.
    pub patches: Patches,
    inputs: DepInfo,
}

pub fn compile(plan: &Plan, cargo_command: &Invocation) -> Result<()> {
    let mut base = cargo_command.clone();
    base.remove("--cfg", |name| name == plan.mark() || plan.as_test && name == "test");
    base.remove_switch("--test");
    base.remove("--json", |_| true);
    base.remove_codegen("extra-filename");
    base.set("--emit", "dep-info,link");
    base.set("--cap-lints", "allow");
    base.add_harness(&plan.harness);
    let mut compiler = Compiler {
        plan,
        folder: cargo_command.output_path(".zeroalloc")?.join(&plan.key),
        root_file: base.source_path()?,
        base,
        patches: Patches::default(),
        inputs: DepInfo::default(),
    };
    let receipt_path = cargo_command.output_path(&plan.executable_suffix)?;
    // Removing it leaves the hard link that Cargo made alone.
    let _ = std::fs::remove_file(&receipt_path);
    files::remove_folder(&compiler.folder)?;
    allocator::wrap_declarations(&compiler.root_file, &mut compiler.patches);
    c_main::hide(&compiler.root_file, &mut compiler.patches);

    let mut receipt = Receipt {
        stamp: plan.stamp.clone(),
        programs: Vec::new(),
        rejected: Vec::new(),
        library_folders: library_folders(cargo_command),
    };
    programs::build_all(&mut compiler, &mut receipt)?;

    // A failed compilation does not say all that it read, so its result is never reused.
    let is_whole = receipt.rejected.is_empty() && receipt.programs.iter().all(Result::is_ok);
    compiler.inputs.watch_variable(plan::STAMP_VARIABLE, if is_whole { &plan.stamp } else { "failed" });
    compiler.inputs.write(&cargo_command.output_path(".d")?)?;
    files::write(&receipt_path, serde_json::to_vec(&receipt)?)
}

impl Compiler<'_> {
    /// The crate as Cargo would compile it for a dependent.
    pub fn library(&mut self, name: &str, patches: &Patches) -> Compiled<PathBuf> {
        let mut rustc = self.variant(name)?;
        rustc.set("--crate-type", "rlib");
        if rustc.codegen("lto").is_some_and(|lto| !matches!(lto, "off" | "no" | "n" | "false")) {
            rustc.remove_codegen("lto");
            rustc.add("-C", "linker-plugin-lto");
        }
        let mirror = if patches.is_empty() {
            None
        } else {
            Some(Mirror::new(&self.plan.mirrors, &rustc.source, patches)?)
        };
        let command =
            mirror.as_ref().map_or_else(|| Ok(rustc.command()), |mirror| mirror.command(rustc.clone()))?;
        if let Err(failure) = run(command)? {
            return Ok(Err(failure));
        }
        let dep_info = rustc.output_path(".d")?;
        if let Some(mirror) = &mirror {
            dep_info::unmirror(&dep_info, mirror.root())?;
        }
        self.inputs.absorb(&dep_info, &self.folder)?;
        Ok(Ok(dep_info.with_file_name(format!("lib{}.rlib", self.crate_name()))))
    }

    /// Links `main` against the library. `extra` is a folder with the `rust` counter.
    pub fn binary(
        &mut self,
        name: &str,
        main: &str,
        library: &Path,
        inside: bool,
        extra: Option<&Path>,
    ) -> Compiled<PathBuf> {
        let mut rustc = self.dependent(name, main, library)?;
        if !inside {
            // The package may depend on another version of itself, under its own name.
            let own_name = self.crate_name();
            rustc.remove("--extern", |library| library.split('=').next() == Some(own_name));
            rustc.add_library(own_name, library);
        }
        if let Some(folder) = extra {
            rustc.add("-L", format!("dependency={}", folder.display()));
            rustc.add_library("zeroalloc_rust_counter", &folder.join("libzeroalloc_rust_counter.rlib"));
        }
        if let Err(failure) = run(rustc.command())? {
            return Ok(Err(failure));
        }
        self.inputs.absorb(&rustc.output_path(".d")?, &self.folder)?;
        Ok(Ok(rustc.output_path(&self.plan.executable_suffix)?))
    }

    /// The crate that declares a global allocator. rustc knows, even of one that a macro wrote.
    pub fn allocator_crate(&self, library: &Path) -> Compiled<Option<String>> {
        let mut rustc = self.dependent("allocator_probe", &program::allocator_probe(), library)?;
        rustc.set("--emit", "metadata");
        rustc.remove_codegen("incremental");
        Ok(run(rustc.command())?.map(|()| None).or_else(|failure| {
            let conflict = failure.errors.iter().find(|error| error.message.contains("#[global_allocator]"));
            let name = conflict.and_then(|error| error.message.rsplit(' ').next()).map(str::to_owned);
            name.map(Some).ok_or(failure)
        }))
    }

    fn crate_name(&self) -> &str {
        self.base.value("--crate-name").unwrap_or_default()
    }

    fn variant(&self, name: &str) -> Result<Invocation> {
        std::fs::create_dir_all(self.folder.join(name))?;
        let mut rustc = self.base.clone();
        rustc.set("--out-dir", self.folder.join(name).to_string_lossy());
        if let Some(cache) = self.base.codegen("incremental") {
            rustc.add("-C", format!("incremental={cache}/{name}"));
        }
        Ok(rustc)
    }

    fn dependent(&self, name: &str, main: &str, library: &Path) -> Result<Invocation> {
        let mut rustc = self.variant(name)?;
        rustc.source = self.folder.join(format!("{name}.rs"));
        files::write(&rustc.source, main)?;
        rustc.set("--crate-name", generated::MAIN_CRATE);
        rustc.set("--crate-type", "bin");
        // The library has these already.
        rustc.remove("-l", |_| true);
        if rustc.value("--edition").is_none_or(|edition| edition < "2021") {
            rustc.set("--edition", "2021");
        }
        rustc.add_library(generated::SUBJECT_CRATE, library);
        Ok(rustc)
    }
}

fn run(mut command: Command) -> Compiled<()> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(Ok(()));
    }
    let mut failure = Failure::default();
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        match serde_json::from_str::<Diagnostic>(line) {
            Ok(error)
                if matches!(error.level, DiagnosticLevel::Error | DiagnosticLevel::Ice)
                    && !error.message.starts_with("aborting due to") =>
            {
                failure.errors.push(error)
            }
            Ok(_) => {}
            Err(_) => failure.other_output += &format!("{line}\n"),
        }
    }
    if failure.errors.is_empty() {
        failure.other_output += &format!("rustc ended with {}", output.status);
    }
    Ok(Err(failure))
}

/// What `cargo run` would put on the loader's path: link folders inside the build, and the standard library's.
fn library_folders(rustc: &Invocation) -> Vec<PathBuf> {
    let build = Path::new(rustc.value("--out-dir").unwrap_or_default()).parent();
    let searched = rustc
        .values("-L")
        .map(|search| Path::new(search.split_once('=').map_or(search, |(_, folder)| folder)));
    let mut folders: Vec<_> = searched
        .filter(|folder| build.is_some_and(|build| folder.starts_with(build)))
        .map(Path::to_owned)
        .collect();
    let may_be_dynamic = rustc.codegen("prefer-dynamic").is_some()
        || rustc.values("--extern").any(|library| library.ends_with(std::env::consts::DLL_SUFFIX));
    if may_be_dynamic && let Ok(answer) = rustc.command().arg("--print=target-libdir").output() {
        folders.push(String::from_utf8_lossy(&answer.stdout).trim().into());
    }
    folders
}
