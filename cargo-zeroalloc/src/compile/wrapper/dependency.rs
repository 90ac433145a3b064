//! Compiles a crate as Cargo asks. It gains debug information, its allocator a counter, and its watched
//! functions their windows.

use super::invocation::Invocation;
use super::mirror::Mirror;
use super::note::UnitNote;
use super::plan::{self, Wrapping};
use super::rewrite::allocator::{self, Rewrite};
use super::rewrite::{Patches, read_source};
use super::rustc::{self, Compiled};
use super::watched;
use crate::compile::codegen::program;
use crate::compile::dep_info::DepInfo;
use crate::support::files;
use anyhow::{Result, anyhow, bail};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Ends the name of an empty file beside a crate whose allocator only forwards to `System`.
const FORWARDER_SUFFIX: &str = ".forwards";
const UNLISTED: &str = "\
    rustc could not list this crate's files, so the watched functions in it cannot be counted\n\
    help: check that the disk has room, and that any `RUSTC_WRAPPER` accepts `--emit dep-info` alone";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Library,
    /// It is run, so the `rust` counter must be linked into it.
    Program,
}

pub fn compile(wrapping: &Wrapping, rustc: Invocation, role: Role) -> Result<ExitCode> {
    let Rewrite { patches, forwarder_files } = allocator::rewrite(&rustc.source_path()?, wrapping.counter);
    let has_forwarder = !forwarder_files.is_empty();
    let marker = rustc.output_path(FORWARDER_SUFFIX)?;
    files::remove_file(&marker)?;
    let mut note = UnitNote { is_libtest: rustc.has_switch("--test"), unwatched: Vec::new() };
    note.write(wrapping, &rustc.output_path("")?)?;

    let mut functions = watched::candidates(wrapping, &rustc);
    let rust_counter = wrapping.rust_counter.as_ref().filter(|_| role == Role::Program);
    if patches.is_empty() && !has_forwarder && functions.is_empty() && rust_counter.is_none() {
        return super::hand_over(rustc.command()?);
    }
    let inputs = match rustc::inputs(&rustc, &wrapping.mirrors) {
        Ok(inputs) => inputs,
        // The real compilation says best what is wrong with the crate.
        Err(_) if functions.is_empty() => return super::hand_over(rustc.command()?),
        Err(_) if !rustc.command()?.status()?.success() => return Ok(ExitCode::FAILURE),
        // Nothing is wrong with it, and without its windows its calls would go uncounted.
        Err(failure) => bail!("{UNLISTED}\n{}", failure.rendered()),
    };
    let working_folder = std::env::current_dir()?;
    let read: BTreeSet<_> =
        inputs.iter().map(|input| files::normalise(&working_folder.join(input))).collect();
    functions.retain(|function| read.contains(&function.file));
    // Written first, because Cargo starts dependents before this compilation ends.
    if has_forwarder {
        files::write(&marker, "")?;
    }

    if functions.is_empty() && rust_counter.is_none() && !read.iter().any(|file| patches.touches(file)) {
        if !rustc.command()?.status()?.success() {
            return Ok(ExitCode::FAILURE);
        }
    } else {
        let mut patched = Patched { wrapping, rustc: &rustc, inputs: &inputs, patches, rust_counter };
        let compiled = watched::compile_with_most(functions, |windows| patched.compile(windows));
        note.unwatched = compiled.map_err(|failure| anyhow!("rustc failed\n{}", failure.rendered()))?;
        note.write(wrapping, &rustc.output_path("")?)?;
    }
    if has_forwarder {
        let mut dep_info = DepInfo::read(&rustc.output_path(".d")?)?;
        dep_info.watch_variable(plan::COUNTER_VARIABLE, wrapping.counter.name());
        dep_info.write(&rustc.output_path(".d")?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A compilation from copies.
struct Patched<'a> {
    wrapping: &'a Wrapping,
    rustc: &'a Invocation,
    inputs: &'a [PathBuf],
    /// For the crate's allocators.
    patches: Patches,
    /// Unset once the program has turned out to have an allocator of its own.
    rust_counter: Option<&'a Result<PathBuf, String>>,
}

impl Patched<'_> {
    fn compile(&mut self, windows: &Patches) -> Compiled<()> {
        let (mut rustc, mut patches) = (self.rustc.clone(), self.patches.clone());
        rustc.set("--cap-lints", "allow");
        patches.extend(windows);
        if let Some(folder) = self.rust_counter {
            let folder = folder.as_ref().map_err(|reason| anyhow!("{reason}"))?;
            rustc.add_rust_counter(folder);
            let root = rustc.source_path()?;
            patches.insert(
                &root,
                read_source(&root)?.len(),
                format!("\nextern crate {};", program::RUST_COUNTER),
            );
        }
        let mirror = Mirror::new(&self.wrapping.mirrors, &rustc, self.inputs, &patches)?;
        if let Err(failure) = rustc::run(&mirror.redirect(rustc.clone())?) {
            let is_conflict =
                failure.errors.iter().any(|error| error.message.contains("#[global_allocator]"));
            return if is_conflict && self.rust_counter.take().is_some() {
                self.compile(windows)
            } else {
                Err(failure)
            };
        }
        let dep_info_file = rustc.output_path(".d")?;
        let mut dep_info = DepInfo::read(&dep_info_file)?;
        dep_info.inputs = mirror.originals_of(&dep_info.inputs, &rustc)?;
        Ok(dep_info.write(&dep_info_file)?)
    }
}

/// Whether a crate that was compiled into `folder` has an allocator that only forwards to `System`.
pub fn has_forwarder(folder: &Path, crate_name: &str) -> bool {
    let names = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.file_name());
    let mut names = names.filter_map(|name| name.into_string().ok());
    names.any(|name| name.starts_with(&format!("{crate_name}-")) && name.ends_with(FORWARDER_SUFFIX))
}
