//! Builds each harness binary, leaving out the entries that do not compile so that the rest still report.

use super::mirror::Patches;
use super::modules::Module;
use super::plan::{PlannedEntry, Program, Receipt, Rejection};
use super::subject::{Compiled, Compiler, Failure};
use crate::compile::codegen::program::{self, Counting};
use crate::suite::{Binary, generated};
use crate::support::files;
use anyhow::{Context, Result};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticSpan};
use std::collections::BTreeMap;
use std::path::PathBuf;
use zeroalloc_config::Counter;

const DUPLICATE_DEFINITION: &str = "E0592";

pub fn build_all(compiler: &mut Compiler<'_>, receipt: &mut Receipt) -> Result<()> {
    let plan = compiler.plan;
    let mut builder = Builder { compiler, plain_library: None };
    for (index, program) in plan.programs.iter().enumerate() {
        let built = builder.build(&format!("program_{index}"), program, &mut receipt.rejected)?;
        receipt.programs.push(built.map_err(|failure| failure.rendered()));
    }
    Ok(())
}

struct Builder<'a, 'plan> {
    compiler: &'a mut Compiler<'plan>,
    /// The crate with no entry inside it, which programs of either counter share.
    plain_library: Option<PathBuf>,
}

impl Builder<'_, '_> {
    fn build(
        &mut self,
        name: &str,
        program: &Program,
        rejected: &mut Vec<(usize, Rejection)>,
    ) -> Compiled<Binary> {
        let mut entries: Vec<_> = program.entries.iter().collect();
        for entry in &entries {
            files::write(&self.entry_file(entry), &entry.text)?;
        }
        if program.inside {
            let root = self.root_module()?;
            for entry in entries.extract_if(.., |entry| root.find(&entry.module).is_empty()) {
                rejected.push((entry.number, Rejection::UnknownModule { known: root.paths() }));
            }
        }
        loop {
            let failure = match self.attempt(name, program, &entries)? {
                Ok(binary) => return Ok(Ok(binary)),
                Err(failure) => failure,
            };
            let mut blamed = blame(&failure, program.inside);
            blamed.retain(|number, _| entries.iter().any(|entry| entry.number == *number));
            if blamed.is_empty() {
                if entries.is_empty() || !program.inside && self.plain_library.is_none() {
                    return Ok(Err(failure));
                }
                if let Err(failure) = self.attempt(name, program, &[])? {
                    return Ok(Err(failure));
                }
                let (number, failure) = self.first_failing(name, program, &entries, failure)?;
                blamed.insert(number, Rejection::Unplaced(failure.rendered()));
            }
            entries.retain(|entry| !blamed.contains_key(&entry.number));
            rejected.extend(blamed);
        }
    }

    /// Bisects, for failures that point at no entry. All entries together fail, and none succeeds.
    fn first_failing(
        &mut self,
        name: &str,
        program: &Program,
        entries: &[&PlannedEntry],
        mut failure: Failure,
    ) -> Result<(usize, Failure)> {
        let (mut good, mut bad) = (0, entries.len());
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match self.attempt(name, program, &entries[..middle])? {
                Ok(_) => good = middle,
                Err(earlier) => (bad, failure) = (middle, earlier),
            }
        }
        Ok((entries[good].number, failure))
    }

    fn attempt(&mut self, name: &str, program: &Program, entries: &[&PlannedEntry]) -> Compiled<Binary> {
        macro_rules! or_failure {
            ($compiled:expr) => {
                match $compiled? {
                    Ok(value) => value,
                    Err(failure) => return Ok(Err(failure)),
                }
            };
        }
        let mut patches = self.compiler.patches.clone();
        let library = if program.inside {
            let root = self.root_module()?;
            root.append(&program::root_addition(), &mut patches);
            for entry in entries {
                self.place(entry, &root, &mut patches);
            }
            or_failure!(self.compiler.library(&format!("{name}_library"), &patches))
        } else if let Some(library) = &self.plain_library {
            library.clone()
        } else {
            self.plain_library.insert(or_failure!(self.compiler.library("library", &patches))).clone()
        };

        let plan = self.compiler.plan;
        let allocator_crate = or_failure!(self.compiler.allocator_crate(&library));
        let (counting, rust_counter) = match (program.counter, &allocator_crate, &plan.rust_counter) {
            (Counter::Libc, ..) => (Counting::Preloaded, None),
            (Counter::Rust, Some(_), _) => (Counting::OwnAllocator, None),
            (Counter::Rust, None, Ok(folder)) => (Counting::StatsAlloc, Some(folder.as_path())),
            (Counter::Rust, None, Err(reason)) => {
                return Ok(Err(Failure { errors: Vec::new(), other_output: reason.clone() }));
            }
        };
        let numbers: Vec<_> = entries.iter().map(|entry| entry.number).collect();
        let main = program::main(&plan.stamp, &numbers, program.inside, counting);
        let path = or_failure!(self.compiler.binary(name, &main, &library, program.inside, rust_counter));
        Ok(Ok(Binary { checksum: files::checksum(&path)?, path, allocator_crate }))
    }

    fn place(&self, entry: &PlannedEntry, root: &Module, patches: &mut Patches) {
        // A module that is switched off may share its file with one that is on. Each parent
        // therefore imports the next module on the way, which fails unless that one is compiled.
        for (depth, child) in entry.module.iter().enumerate() {
            let import = format!("use self::r#{child} as {};", generated::function(entry.number));
            root.find(&entry.module[..depth]).iter().for_each(|parent| parent.append(&import, patches));
        }
        let inclusion = program::module_addition(&self.entry_file(entry));
        root.find(&entry.module).iter().for_each(|module| module.append(&inclusion, patches));
    }

    fn entry_file(&self, entry: &PlannedEntry) -> PathBuf {
        self.compiler.folder.join(generated::file_name(entry.number))
    }

    fn root_module(&self) -> Result<Module> {
        let file = &self.compiler.root_file;
        Module::root(file).with_context(|| format!("could not read {} as UTF-8", file.display()))
    }
}

/// The entries that errors point at.
fn blame(failure: &Failure, inside: bool) -> BTreeMap<usize, Rejection> {
    let mut blamed = BTreeMap::new();
    for error in &failure.errors {
        let code = error.code.as_ref().map(|code| code.code.as_str());
        if let Some(number) = entry_of(error) {
            if code == Some(DUPLICATE_DEFINITION) && generated::entry_named_in(&error.message).is_some() {
                blamed.insert(number, Rejection::SharedFile);
            } else if let Rejection::Diagnostics(errors) =
                blamed.entry(number).or_insert(Rejection::Diagnostics(Vec::new()))
            {
                errors.push(error.clone());
            }
        } else if inside && code.is_some() {
            // A parent cannot import the entry's module, or the harness binary cannot find its function.
            let imports = error.spans.iter().filter(|span| span.is_primary).map(marked_text);
            let texts = imports.chain([error.message.clone()]);
            let numbers = texts.filter_map(|text| generated::entry_named_in(&text));
            blamed.extend(numbers.map(|number| (number, Rejection::DisabledModule)));
        }
    }
    blamed
}

fn marked_text(span: &DiagnosticSpan) -> String {
    let marked = span.text.iter().flat_map(|line| {
        line.text
            .chars()
            .take(line.highlight_end.saturating_sub(1))
            .skip(line.highlight_start.saturating_sub(1))
    });
    marked.collect()
}

fn entry_of(error: &Diagnostic) -> Option<usize> {
    let primary = error.spans.iter().filter(|span| span.is_primary);
    primary.flat_map(expansions).find_map(|span| generated::entry_of_file(&span.file_name))
}

/// The span, and then each macro call that led to it.
pub fn expansions(span: &DiagnosticSpan) -> impl Iterator<Item = &DiagnosticSpan> {
    std::iter::successors(Some(span), |span| span.expansion.as_ref().map(|expansion| &expansion.span))
}
