//! Entries that are compiled inside the measured crate. Each gets a build of that crate to itself.

use super::{blame, entry_file, in_parallel};
use crate::compile::codegen::program::{self, EntryPath};
use crate::compile::wrapper::compiler::{Allocator, Compiler};
use crate::compile::wrapper::plan::{Outcomes, PlannedEntry, Rejection};
use crate::compile::wrapper::rewrite::modules::Module;
use crate::compile::wrapper::rewrite::{Patches, main_function};
use crate::compile::wrapper::rustc::Compiled;
use crate::suite::{Binary, generated};
use anyhow::{Context, Result, anyhow};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

const BASELINE: &str = "baseline";

/// What the crate is compiled as.
#[derive(Clone, Copy)]
enum Form {
    /// A build with `--test`, in which a stand-in for the `test` crate starts the harness and no test.
    Tests,
    /// The binary that it is, with its `main` diverted.
    Executable,
    /// A library under a generated `main`. A binary whose `main` cannot be diverted takes this form too.
    Library,
}

struct Builder<'a> {
    compiler: &'a Compiler<'a>,
    /// The stand-in for the `test` crate, if the crate can take that form.
    libtest: Option<PathBuf>,
    tests_allocator: OnceLock<Compiled<Allocator>>,
    /// The patches that every build in that form needs. A crate without such a `main` has none.
    as_executable: Option<Patches>,
    as_library: Patches,
    /// Where code goes at the end of the crate's root.
    root_end: usize,
    executable_allocator: OnceLock<Compiled<Allocator>>,
    /// For each form, whether it builds without any entry.
    baselines: [OnceLock<Compiled<Binary>>; 3],
}

pub fn build(compiler: &Compiler<'_>, entries: &[&PlannedEntry]) -> Result<Outcomes> {
    let mut wanted = entries.to_vec();
    wanted.retain(|entry| compiler.plan.wants(entry));
    if wanted.is_empty() {
        return Ok(Outcomes::new());
    }
    let root_file = &compiler.root_file;
    let root = Module::root(root_file)
        .with_context(|| format!("could not read {} as UTF-8", root_file.display()))?;

    // Tokens belong to the thread that read them, so every place is found before the builds start.
    let (mut outcomes, mut placements) = (Outcomes::new(), BTreeMap::new());
    for entry in &wanted {
        if let Some(patches) = place(compiler, entry, &root) {
            placements.insert(entry.number, patches);
        } else {
            outcomes.insert(entry.number, Err(Rejection::UnknownModule { known: root.paths() }));
        }
    }
    wanted.retain(|entry| placements.contains_key(&entry.number));

    let mut diverted = compiler.patches();
    let is_diverted = compiler.plan.unit.is_program() && main_function::divert(root_file, &mut diverted);
    let libtest = if compiler.has_tests && !main_function::may_replace_test_runner(root_file) {
        Some(compiler.libtest_stand_in().map_err(|failure| anyhow!(failure.rendered()))?)
    } else {
        None
    };
    let builder = Builder {
        compiler,
        libtest,
        tests_allocator: OnceLock::new(),
        as_executable: is_diverted.then_some(diverted),
        as_library: compiler.patches(),
        root_end: root.end(),
        executable_allocator: OnceLock::new(),
        baselines: Default::default(),
    };
    outcomes.extend(in_parallel(compiler, &wanted, |entry| builder.build(entry, &placements[&entry.number])));
    Ok(outcomes)
}

/// The patches that put the entry at the end of its module, if the crate has that module.
fn place(compiler: &Compiler<'_>, entry: &PlannedEntry, root: &Module) -> Option<Patches> {
    let path = entry.module.as_deref()?;
    let mut patches = Patches::default();
    // A module that is switched off may share its file with one that is on. Each parent
    // therefore imports the next module on the way, which fails unless that one is compiled.
    for (depth, child) in path.iter().enumerate() {
        let import = format!("use self::r#{child} as {};", generated::function(entry.number));
        for parent in root.find(&path[..depth]) {
            parent.append(&import, &mut patches);
        }
    }
    let candidates = root.find(path);
    for module in &candidates {
        module.append(&program::module_addition(&entry_file(compiler, entry)), &mut patches);
    }
    (!candidates.is_empty()).then_some(patches)
}

impl Builder<'_> {
    fn build(&self, entry: &PlannedEntry, placement: &Patches) -> Result<Binary, Rejection> {
        let (compiler, number) = (self.compiler, entry.number);
        let attempt = |form| {
            let built = self.compile(form, &format!("program_{number}"), &[number], placement);
            built.map_err(|failure| blame::reject(&failure, || self.baseline(form)))
        };
        if self.libtest.is_some() {
            let real_tests_compile =
                || compiler.check_tests(&format!("check_{number}"), &Patches::default()).is_ok();
            match attempt(Form::Tests) {
                // A `#![cfg]` on the root empties the crate, which then still builds.
                Ok(_) if !compiler.has_read(&entry_file(compiler, entry)) => {
                    return Err(Rejection::DisabledModule);
                }
                // The stand-in lacks something that this crate or this compiler needs, so the tests go.
                Err(Rejection::Crate(_)) if real_tests_compile() => {}
                outcome => return outcome,
            }
        }
        if self.as_executable.is_some() {
            match attempt(Form::Executable) {
                // The `main` that was found may be configured out, or its macro may refuse the change.
                Err(Rejection::Crate(_)) => {}
                outcome => return outcome,
            }
        }
        attempt(Form::Library)
    }

    fn baseline(&self, form: Form) -> Compiled<Binary> {
        let name = format!("{BASELINE}_{}", form as usize);
        self.baselines[form as usize]
            .get_or_init(|| self.compile(form, &name, &[], &Patches::default()))
            .clone()
    }

    fn compile(&self, form: Form, name: &str, numbers: &[usize], placement: &Patches) -> Compiled<Binary> {
        let compiler = self.compiler;
        let stamp = &compiler.plan.stamp;
        let with_root_addition = |patches: &Patches, addition: String| {
            let mut patches = patches.clone();
            patches.extend(placement);
            patches.insert(&compiler.root_file, self.root_end, format!("\n{addition}"));
            patches
        };
        if let (Form::Tests, Some(libtest)) = (form, &self.libtest) {
            let allocator =
                self.tests_allocator.get_or_init(|| compiler.allocator_of_tests(self.root_end)).clone()?;
            let addition = program::tests_addition(stamp, numbers, allocator.counting);
            return compiler.tests(
                name,
                &with_root_addition(&self.as_library, addition),
                libtest,
                &allocator,
            );
        }
        if let (Form::Executable, Some(patches)) = (form, &self.as_executable) {
            let find_allocator = || compiler.allocator("metadata", &compiler.metadata()?);
            let allocator = self.executable_allocator.get_or_init(find_allocator).clone()?;
            let addition = program::executable_addition(stamp, numbers, allocator.counting);
            return compiler.executable(name, &with_root_addition(patches, addition), &allocator);
        }
        let patches =
            with_root_addition(&self.as_library, program::library_addition(compiler.plan.unit.is_program()));
        let library = compiler.library(&format!("{name}_library"), &patches)?;
        let allocator = compiler.allocator(name, &library)?;
        compiler.link(
            name,
            &program::main(stamp, numbers, EntryPath::Holder, allocator.counting),
            &library,
            &allocator,
        )
    }
}
