//! Entries that call the library from outside, as a dependent crate does.

use super::{blame, in_parallel};
use crate::compile::codegen::program::{self, EntryPath};
use crate::compile::wrapper::compiler::{Allocator, Compiler};
use crate::compile::wrapper::plan::{Outcomes, PlannedEntry, Rejection};
use crate::compile::wrapper::rustc::{Compiled, Failure};
use crate::suite::Binary;
use std::path::PathBuf;
use std::sync::OnceLock;

/// Words with which a snippet can reach into a whole binary, and so into the other entries in it, or can
/// bring in code that does.
const PROGRAM_WIDE: [&str; 8] =
    ["global_allocator", "no_mangle", "export_name", "link_section", "[ctor", "::ctor", "include!", "#[path"];

struct Linker<'a> {
    compiler: &'a Compiler<'a>,
    library: PathBuf,
    allocator: Allocator,
    /// Whether the library links into a harness that has no entry.
    baseline: OnceLock<Compiled<Binary>>,
}

pub fn build(compiler: &Compiler<'_>, entries: &[&PlannedEntry]) -> Outcomes {
    if !entries.iter().any(|entry| compiler.plan.wants(entry)) {
        return Outcomes::new();
    }
    let linker = match Linker::new(compiler) {
        Ok(linker) => linker,
        Err(failure) => {
            let rejected = |entry: &&PlannedEntry| (entry.number, Err(Rejection::Crate(failure.rendered())));
            return entries.iter().map(rejected).collect();
        }
    };
    let (mut alone, together): (Vec<_>, Vec<_>) =
        entries.iter().copied().partition(|entry| linker.needs_own_binary(entry));
    alone.retain(|entry| compiler.plan.wants(entry));

    let mut outcomes = linker.link_together(&together);
    outcomes.extend(in_parallel(compiler, &alone, |entry| linker.link_alone(entry, EntryPath::Module)));
    outcomes
}

impl<'a> Linker<'a> {
    fn new(compiler: &'a Compiler<'a>) -> Compiled<Self> {
        let library = compiler.library("library", &compiler.patches())?;
        let allocator = compiler.allocator("library", &library)?;
        Ok(Self { compiler, library, allocator, baseline: OnceLock::new() })
    }

    fn needs_own_binary(&self, entry: &PlannedEntry) -> bool {
        // At these levels a library crate exports its instances of generics, and so inlines less than a
        // binary.
        let flags = self.compiler.flags();
        let shares_generics = matches!(flags.codegen("opt-level"), Some("1" | "s" | "z")) && !flags.has_lto();
        shares_generics || PROGRAM_WIDE.iter().any(|word| entry.text.contains(word))
    }

    /// Compiles each entry as a crate of its own, and links them all into one binary.
    fn link_together(&self, entries: &[&PlannedEntry]) -> Outcomes {
        let compile = |entry: &PlannedEntry| self.compiler.entry_crate(entry.number, &self.library);
        let mut outcomes = Outcomes::new();
        for (number, compiled) in in_parallel(self.compiler, entries, compile) {
            if let Err(failure) = compiled {
                outcomes.insert(number, Err(self.reject(&failure)));
            }
        }
        let mut compiled = entries.to_vec();
        compiled.retain(|entry| !outcomes.contains_key(&entry.number));
        if compiled.is_empty() {
            return outcomes;
        }

        let numbers: Vec<_> = compiled.iter().map(|entry| entry.number).collect();
        let linked =
            self.link("program_all", &numbers, EntryPath::Crate).map_err(|failure| self.reject(&failure));
        match linked {
            Ok(_) | Err(Rejection::Crate(_) | Rejection::Accident(_)) => {
                outcomes.extend(numbers.into_iter().map(|number| (number, linked.clone())));
            }
            // The linker's errors point at no entry, so each is tried by itself.
            Err(_) => {
                let link = |entry: &PlannedEntry| self.link_alone(entry, EntryPath::Crate);
                outcomes.extend(in_parallel(self.compiler, &compiled, link));
            }
        }
        outcomes
    }

    fn link_alone(&self, entry: &PlannedEntry, path: EntryPath) -> Result<Binary, Rejection> {
        let name = format!("program_{}", entry.number);
        self.link(&name, &[entry.number], path).map_err(|failure| self.reject(&failure))
    }

    fn link(&self, name: &str, numbers: &[usize], path: EntryPath) -> Compiled<Binary> {
        let main = program::main(&self.compiler.plan.stamp, numbers, path, self.allocator.counting);
        self.compiler.link(name, &main, &self.library, &self.allocator)
    }

    fn reject(&self, failure: &Failure) -> Rejection {
        let baseline = || self.baseline.get_or_init(|| self.link("baseline", &[], EntryPath::Crate)).clone();
        blame::reject(failure, baseline)
    }
}
