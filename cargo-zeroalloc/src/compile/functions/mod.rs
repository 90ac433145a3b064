//! Finds the functions that `watch` names in the source, and writes the edits that put each in a window.

mod aliases;
mod alternatives;
mod attributes;
mod body_size;
mod closures;
mod dependencies;
mod function;
mod impls;
mod index;
mod lookup;
mod macro_input;
mod name;
mod output;
mod paths;
mod refusals;
mod routes;
mod scope;
mod signature;
mod survey;
#[cfg(test)]
mod tests;
mod traits;
mod walk;
mod warnings;
mod wrap;

pub use function::Function;
pub use survey::Survey;

use crate::project::Workspace;
use cargo_metadata::{Package, PackageId};
use dependencies::{Dependencies, OtherPackage};
use index::{Definition, Index, Targets};
use lookup::{Found, Meaning};
use name::Name;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use zeroalloc_config::{Located, Problem};

/// Reads each package's source once, however many entries ask for it.
pub struct Finder<'a> {
    workspace: &'a Workspace,
    dependencies: Dependencies<'a>,
    indices: BTreeMap<(PackageId, Targets, Option<String>), Rc<Index>>,
}

impl<'a> Finder<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, dependencies: Dependencies::new(workspace), indices: BTreeMap::new() }
    }

    /// What `watch` names, or why it names nothing that can be watched. It is never empty.
    pub fn resolve(&mut self, package: &Package, watch: &Located<String>) -> Result<Vec<Function>, Problem> {
        let name = Name::parse(&watch.value).ok_or_else(|| refusals::malformed(watch))?;
        let Meaning { definitions, warnings } = self.meaning(package, watch, &name)?;
        let definitions = distinct(definitions);
        let mut functions = if name.steps.is_empty() {
            function::named(watch, &definitions)?
        } else {
            function::anonymous(watch, &name.steps, &definitions)?
        };
        functions[0].warnings.extend(warnings);
        let own = self.index(package, Targets::All, None);
        for function in &mut functions {
            if !own.definitions.iter().any(|definition| definition.file == function.file) {
                function.path = unshadowed(&own, function.path.clone());
            }
        }
        Ok(functions)
    }

    fn meaning(
        &mut self,
        package: &Package,
        watch: &Located<String>,
        name: &Name,
    ) -> Result<Meaning, Problem> {
        let own = self.index(package, Targets::All, None);
        let first = name.parts.first().map_or("", |first| first.written.name.as_str());
        let library = dependencies::library_name(package);
        let is_own_crate = |word: &str| own.crate_names.iter().any(|own| own == word);
        // A module or a binary may have the name of another crate.
        let is_neighbour =
            library.as_deref() != Some(first) && self.dependencies.is_neighbour(package, first);
        let is_elsewhere = name.is_absolute() && !first.is_empty() && (is_neighbour || !is_own_crate(first));
        let local = if is_elsewhere { Found::Nothing } else { lookup::find(&own, name) };

        let is_local = !matches!(local, Found::Nothing);
        let crates = match is_local {
            true if is_neighbour && name.target.is_none() => vec![first],
            true => Vec::new(),
            false => name.possible_crates(),
        };
        let mut searched = (package.name.to_string(), own.clone());
        let mut foreign = Vec::new();
        for written in crates {
            if !foreign.is_empty() || is_own_crate(written) && !is_neighbour {
                break;
            }
            for other in self.other_packages(package, watch, written)? {
                if other.package.targets.iter().any(|target| target.is_proc_macro()) {
                    if is_local {
                        continue;
                    }
                    return Err(refusals::in_procedural_macro(watch, written));
                }
                let is_member = self.workspace.members().iter().any(|member| member.id == other.package.id);
                let targets = if is_member { Targets::LibraryAndBinaries } else { Targets::Library };
                let index = self.index(&other.package, targets, other.rename);
                let Some(own_name) = index.crate_names.first() else { continue };
                match lookup::find(&index, &name.with_crate(written, own_name)) {
                    Found::Nothing => {}
                    found => foreign.push((index.clone(), found)),
                }
                searched = (other.package.name.to_string(), index);
            }
        }

        let is_ambiguous = foreign.iter().any(|(_, found)| matches!(found, Found::Ambiguous(_)));
        if is_ambiguous || is_local && !foreign.is_empty() {
            let others = foreign.iter().flat_map(|(_, found)| found.candidates());
            let mut candidates = local.candidates();
            candidates.extend(others.map(|path| unshadowed(&own, path)));
            return Err(refusals::ambiguous(watch, name, &candidates));
        }
        let mut meaning = Meaning::default();
        for (index, found) in [(own.clone(), local)].into_iter().chain(foreign) {
            let Meaning { definitions, warnings } = self.widen(package, &index, found, watch, name)?;
            meaning.definitions.extend(definitions);
            meaning.warnings.extend(warnings);
        }
        if meaning.definitions.is_empty() {
            meaning = self.trait_of_another_crate(package, watch, name)?;
        }
        match first {
            _ if !meaning.definitions.is_empty() => Ok(meaning),
            "std" | "core" | "alloc" => Err(refusals::in_standard_library(watch, name)),
            _ => Err(refusals::unknown(watch, name, &searched.0, &searched.1)),
        }
    }

    /// What was found in one package, with the workspace's implementations if it is a trait's method.
    fn widen(
        &mut self,
        user: &Package,
        index: &Rc<Index>,
        found: Found,
        watch: &Located<String>,
        name: &Name,
    ) -> Result<Meaning, Problem> {
        match found {
            Found::Nothing => Ok(Meaning::default()),
            Found::Functions(meaning) => Ok(meaning),
            Found::Ambiguous(candidates) => Err(refusals::ambiguous(watch, name, &candidates)),
            Found::TraitMethod(declaration) => {
                let mut indices = self.workspace_indices(user);
                if !indices.iter().any(|known| Rc::ptr_eq(known, index)) {
                    indices.push(index.clone());
                }
                Ok(traits::of_declared(&indices, &declaration))
            }
        }
    }

    /// What the name stands for as the method of a trait that the package does not declare.
    fn trait_of_another_crate(
        &mut self,
        user: &Package,
        watch: &Located<String>,
        name: &Name,
    ) -> Result<Meaning, Problem> {
        if name.parts.is_empty() {
            return Ok(Meaning::default());
        }
        let indices = self.workspace_indices(user);
        let declarations = indices.iter().filter_map(|index| match lookup::find(index, name) {
            Found::TraitMethod(declaration) => Some(declaration),
            _ => None,
        });
        match &Vec::from_iter(declarations)[..] {
            [] => Ok(traits::of_foreign(&indices, name)),
            [declaration] => Ok(traits::of_declared(&indices, declaration)),
            several => {
                let candidates = several.iter().map(|declaration| declaration.family.clone()).collect();
                Err(refusals::ambiguous(watch, name, &candidates))
            }
        }
    }

    fn other_packages(
        &mut self,
        user: &Package,
        watch: &Located<String>,
        name: &str,
    ) -> Result<Vec<OtherPackage>, Problem> {
        self.dependencies.named(user, name).map_err(|error| {
            Problem::at(&watch.span, format!("could not find the source of `{name}`: {error:#}"))
        })
    }

    /// All of the user's own targets, and what the other members ship.
    fn workspace_indices(&mut self, user: &Package) -> Vec<Rc<Index>> {
        let mut indices = vec![self.index(user, Targets::All, None)];
        for member in self.workspace.members().iter().filter(|member| member.id != user.id) {
            indices.push(self.index(member, Targets::LibraryAndBinaries, None));
        }
        indices
    }

    fn index(&mut self, package: &Package, targets: Targets, rename: Option<String>) -> Rc<Index> {
        let slot = self.indices.entry((package.id.clone(), targets, rename));
        slot.or_insert_with_key(|(_, _, rename)| Rc::new(Index::read(package, targets, rename.as_deref())))
            .clone()
    }
}

/// The path of another package's function, with `::` before it if it would also fit one of `own`.
fn unshadowed(own: &Index, mut path: String) -> String {
    if Name::parse(&path).is_some_and(|name| !matches!(lookup::find(own, &name), Found::Nothing)) {
        path.insert_str(name::crate_start(&path), "::");
    }
    path
}

/// Each function once, where several crates or modules share its file.
fn distinct(mut definitions: Vec<Rc<Definition>>) -> Vec<Rc<Definition>> {
    let mut seen = BTreeSet::new();
    definitions.retain(|definition| seen.insert((definition.file.clone(), definition.signature.offset)));
    definitions
}
