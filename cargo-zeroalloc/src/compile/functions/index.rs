//! Every function of a package, each with a path that names it alone.

use super::macro_input::Handling;
use super::scope::{self, ImplHeader, Segment, Spelling};
use super::signature::Signature;
use super::walk;
use crate::support::files;
use cargo_metadata::{Package, Target};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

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
    pub impls: Vec<Rc<ImplHeader>>,
    pub macro_calls: Vec<MacroCall>,
    /// Each `macro_rules!`, by its name.
    pub macros: BTreeMap<String, Handling>,
    /// Files that are not made of Rust's tokens.
    pub unreadable: Vec<PathBuf>,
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
}

/// What the items around an item say of it.
#[derive(Clone, Default)]
pub struct Context {
    pub scope: Vec<Segment>,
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
}

/// A macro call in the place of an item.
pub struct MacroCall {
    pub name: String,
    pub scope: Vec<Segment>,
    /// The identifiers in its input.
    pub arguments: BTreeSet<String>,
}

impl Definition {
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

        let mut index = Self::default();
        for target in chosen {
            let name = rename.map_or_else(|| crate_name(target), str::to_owned);
            let context = Context {
                scope: vec![Segment::Module(name)],
                is_test_code: least_reach(target) == Targets::All,
                is_in_dependency: package.source.is_some(),
                ..Context::default()
            };
            let kind = target.kind.first().map(ToString::to_string).unwrap_or_default();
            index.add_crate(&files::normalise(target.src_path.as_std_path()), &kind, &context);
        }
        index
    }

    fn add_crate(&mut self, root: &Path, kind: &str, context: &Context) {
        let name = context.scope[0].name();
        let mut found = walk::functions(root, context, &mut self.surroundings);
        self.give_paths(&mut found);

        let earlier: HashMap<_, _> = self.definitions.iter().map(|known| (known.position(), known)).collect();
        let taken: BTreeSet<_> = self.definitions.iter().map(|known| &known.path).collect();
        let mut own = HashMap::new();
        for definition in &mut found {
            definition.handling =
                Handling::of_calls(&definition.context.macro_calls, &self.surroundings.macros);
            // A binary may have the library's name, and a benchmark a test's.
            if taken.contains(&definition.path) {
                let label = format!("{name}[{kind}]");
                definition.path = definition.path.replacen(name, &label, 1);
                definition.family = definition.family.replacen(name, &label, 1);
            }
            // A file that is compiled twice has one copy of each function, which keeps its first path.
            let first = earlier.get(&definition.position()).map_or(&*definition, |known| known);
            let names = (first.path.clone(), first.family.clone());
            let position = (definition.file.clone(), definition.signature.offset);
            (definition.path, definition.family) = own.entry(position).or_insert(names).clone();
        }
        self.definitions.extend(found.into_iter().map(Rc::new));
        self.crate_names.push(name.to_owned());
    }

    /// Spells out generic arguments only where they tell two functions apart.
    fn give_paths(&self, definitions: &mut [Definition]) {
        let declared: BTreeSet<_> = self.surroundings.types.iter().map(|known| known.name.as_str()).collect();
        let is_declared = |name: &str| declared.contains(name);
        let spell = |definition: &Definition, spelling| {
            scope::path(&definition.context.scope, &definition.signature.name, spelling)
        };
        let mut families: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for definition in definitions.iter_mut() {
            definition.family = spell(definition, Spelling::Family);
            definition.path = spell(definition, Spelling::Full(&is_declared));
            families.entry(definition.family.clone()).or_default().insert(definition.path.clone());
        }
        for definition in definitions.iter_mut().filter(|definition| families[&definition.family].len() == 1)
        {
            definition.path = spell(definition, Spelling::Short(&is_declared));
        }
    }
}
