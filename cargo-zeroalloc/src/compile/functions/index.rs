//! Every function of a package, each with a path that names it alone.

use super::aliases::Aliases;
use super::alternatives::{self, Alternative};
use super::impls::{Implementation, Members};
use super::macro_input::Handling;
use super::scope::{self, ImplHeader, Segment};
use super::signature::Signature;
use super::{dependencies, paths, walk};
use crate::support::files;
use cargo_metadata::{Package, Target};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The [`Context::target`] of a library, whatever its crate types.
pub const LIBRARY: &str = "lib";

/// Which of a package's targets are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Targets {
    Library,
    LibraryAndBinaries,
    All,
}

#[derive(Default)]
pub struct Index {
    pub crate_names: Vec<String>,
    pub definitions: Vec<Rc<Definition>>,
    pub surroundings: Surroundings,
}

/// What is no function, but helps to find one or to explain why there is none.
#[derive(Default)]
pub struct Surroundings {
    pub types: Vec<TypeDeclaration>,
    pub impls: Vec<Implementation>,
    pub aliases: Aliases,
    pub macro_calls: Vec<MacroCall>,
    /// Each `macro_rules!`, by its name.
    pub macros: BTreeMap<String, Handling>,
    /// What each `macro_rules!` writes.
    pub macro_members: BTreeMap<String, Members>,
    /// Files that are not made of Rust's tokens.
    pub unreadable: Vec<PathBuf>,
    pub unread_includes: Vec<UnreadInclude>,
    /// Whether a macro fills in the name of a module, whose file is then not found.
    pub has_unnamed_module: bool,
}

/// An `include!` that takes items from a file that was not found, such as a build script's.
pub struct UnreadInclude {
    /// Where it is written.
    pub file: PathBuf,
    pub module: Vec<String>,
    pub is_conditional: bool,
}

impl fmt::Display for UnreadInclude {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "an `include!` in {}", self.file.display())
    }
}

impl Surroundings {
    pub fn is_passed_to_a_macro(&self, name: &str) -> bool {
        self.macro_calls.iter().any(|call| call.arguments.contains(name))
    }
}

pub struct Definition {
    pub path: String,
    /// The path without generic arguments. A name may stand for several functions of one family.
    pub family: String,
    pub signature: Signature,
    pub file: PathBuf,
    pub context: Context,
    /// What the macros in [`Context::macro_calls`] do with it.
    pub handling: Handling,
    pub alternatives: Vec<Alternative>,
}

/// What the items around an item say of it.
#[derive(Clone, Default)]
pub struct Context {
    pub scope: Vec<Segment>,
    /// The kind of its target: `lib`, `bin`, `test`, `bench` or `example`.
    pub target: &'static str,
    /// Whether a `cfg` or a macro may leave it out, but not its module.
    pub is_conditional: bool,
    /// Whether it is compiled only for tests, benchmarks or examples.
    pub is_test_code: bool,
    pub is_in_exported_macro: bool,
    pub is_in_dependency: bool,
    /// The attribute macros on its `impl` or trait.
    pub attribute_macros: Vec<String>,
    /// The macros in whose input it is written.
    pub macro_calls: Vec<String>,
}

pub struct TypeDeclaration {
    pub name: String,
    pub scope: Vec<Segment>,
    pub derives: Vec<String>,
    pub is_alias: bool,
}

/// A macro call in the place of an item.
pub struct MacroCall {
    pub name: String,
    pub scope: Vec<Segment>,
    /// The identifiers in its input.
    pub arguments: BTreeSet<String>,
}

impl Definition {
    pub fn crate_name(&self) -> &str {
        self.context.scope[0].name()
    }

    /// The names on its path, and its own.
    pub fn words(&self) -> Vec<String> {
        let mut words = scope::names(&self.context.scope);
        words.push(self.signature.name.clone());
        words
    }

    /// What to write for it. For a method in its trait, that is the name of all its implementations.
    pub fn candidate(&self) -> &str {
        if self.declaring_trait().is_some() { &self.family } else { &self.path }
    }

    /// The name of what it is written in.
    pub fn owner(&self) -> &str {
        self.context.scope.last().map_or("", Segment::name)
    }

    /// The `impl` that it is a member of.
    pub fn impl_header(&self) -> Option<&ImplHeader> {
        match self.context.scope.last()? {
            Segment::Impl(header) => Some(header),
            _ => None,
        }
    }

    /// The name of the trait that declares it here.
    pub fn declaring_trait(&self) -> Option<&str> {
        match self.context.scope.last()? {
            Segment::Trait(name) => Some(name),
            _ => None,
        }
    }

    /// The name of the `macro_rules!` that it is written in.
    pub fn defining_macro(&self) -> Option<&str> {
        self.context.scope.iter().rfind(|segment| matches!(segment, Segment::Macro(_))).map(Segment::name)
    }

    /// Tells functions apart, where several crates or modules share a file.
    pub fn position(&self) -> (&Path, usize) {
        (&self.file, self.signature.offset)
    }
}

pub fn is_library(target: &Target) -> bool {
    !(target.is_bin()
        || target.is_test()
        || target.is_bench()
        || target.is_example()
        || target.is_custom_build())
}

fn kind(target: &Target) -> &'static str {
    match target {
        _ if target.is_bin() => "bin",
        _ if target.is_test() => "test",
        _ if target.is_bench() => "bench",
        _ if target.is_example() => "example",
        _ => LIBRARY,
    }
}

pub fn crate_name(target: &Target) -> String {
    target.name.replace('-', "_")
}

impl Index {
    /// `rename` is what the library is called, if not by its own name.
    pub fn read(package: &Package, targets: Targets, rename: Option<&str>) -> Self {
        let least_reach = |target: &Target| match target {
            _ if is_library(target) => Targets::Library,
            _ if target.is_bin() => Targets::LibraryAndBinaries,
            _ => Targets::All,
        };
        let mut chosen = Vec::from_iter(package.targets.iter().filter(|target| !target.is_custom_build()));
        chosen.retain(|target| least_reach(target) <= targets);
        chosen.sort_by_key(|target| least_reach(target));

        let (mut index, mut found) = (Self::default(), Vec::new());
        for target in chosen {
            let name = rename.map_or_else(|| crate_name(target), str::to_owned);
            let context = Context {
                scope: vec![Segment::Module(name.clone())],
                target: kind(target),
                is_test_code: least_reach(target) == Targets::All,
                is_in_dependency: package.source.is_some(),
                ..Context::default()
            };
            let root = files::normalise(target.src_path.as_std_path());
            found.extend(walk::functions(&root, &context, &mut index.surroundings));
            index.crate_names.push(name);
        }
        for definition in &mut found {
            definition.handling =
                Handling::of_calls(&definition.context.macro_calls, &index.surroundings.macros);
        }
        alternatives::add_to(&mut found, &index.surroundings);
        let dependencies = package.dependencies.iter().map(dependencies::called).collect();
        paths::give(&mut found, &index.surroundings, &dependencies);
        index.definitions = found.into_iter().map(Rc::new).collect();
        index
    }
}
