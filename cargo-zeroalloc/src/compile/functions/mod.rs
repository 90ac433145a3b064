//! Finds the functions that `watch` names in the source, and writes the edits that put each in a window.

mod attributes;
mod body_size;
mod closures;
mod dependencies;
mod function;
mod index;
mod lookup;
mod macro_input;
mod name;
mod output;
mod refusals;
mod scope;
mod signature;
mod survey;
#[cfg(test)]
mod tests;
mod tokens;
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
use lookup::Found;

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
        let definitions = distinct(self.definitions(package, watch, &name)?);
        if name.steps.is_empty() {
            function::named(watch, &definitions)
        } else {
            function::anonymous(watch, &name.steps, &definitions)
        }
    }

    fn definitions(
        &mut self,
        package: &Package,
        watch: &Located<String>,
        name: &Name,
    ) -> Result<Vec<Rc<Definition>>, Problem> {
        let mut searched = (package.name.to_string(), self.index(package, Targets::All, None));
        let mut found = self.search(package, &searched.1, watch, name)?;
        for written in name.possible_crates() {
            if !found.is_empty() || searched.1.crate_names.iter().any(|own| own == written) {
                break;
            }
            for other in self.other_packages(package, watch, written)? {
                let is_member = self.workspace.members().iter().any(|member| member.id == other.package.id);
                let targets = if is_member { Targets::LibraryAndBinaries } else { Targets::Library };
                let index = self.index(&other.package, targets, other.rename);
                let Some(own_name) = index.crate_names.first() else { continue };
                found.extend(self.search(package, &index, watch, &name.with_crate(written, own_name))?);
                searched = (other.package.name.to_string(), index);
            }
        }
        if found.is_empty() {
            found = self.trait_of_another_crate(package, watch, name)?;
        }
        match name.possible_crates().first() {
            _ if !found.is_empty() => Ok(found),
            Some(&("std" | "core" | "alloc")) => Err(refusals::in_standard_library(watch, name)),
            _ => Err(refusals::unknown(watch, name, &searched.0, &searched.1)),
        }
    }

    /// What the name stands for in one package, which may be nothing.
    fn search(
        &mut self,
        user: &Package,
        index: &Rc<Index>,
        watch: &Located<String>,
        name: &Name,
    ) -> Result<Vec<Rc<Definition>>, Problem> {
        match lookup::find(index, name) {
            Found::Nothing => Ok(Vec::new()),
            Found::Functions(found) => Ok(found),
            Found::Ambiguous(found) => Err(refusals::ambiguous(watch, name, &found)),
            Found::TraitMethod(declaration) => {
                let mut indices = self.workspace_indices(user);
                indices.push(index.clone());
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
    ) -> Result<Vec<Rc<Definition>>, Problem> {
        if name.parts.is_empty() {
            return Ok(Vec::new());
        }
        let indices = self.workspace_indices(user);
        let declarations = indices.iter().filter_map(|index| match lookup::find(index, name) {
            Found::TraitMethod(declaration) => Some(declaration),
            _ => None,
        });
        match &Vec::from_iter(declarations)[..] {
            [] => Ok(traits::of_foreign(&indices, name)),
            [declaration] => Ok(traits::of_declared(&indices, declaration)),
            several => Err(refusals::ambiguous(watch, name, several)),
        }
    }

    fn other_packages(
        &mut self,
        user: &Package,
        watch: &Located<String>,
        name: &str,
    ) -> Result<Vec<OtherPackage>, Problem> {
        let found = self.dependencies.named(user, name).map_err(|error| {
            Problem::at(&watch.span, format!("could not find the source of `{name}`: {error:#}"))
        })?;
        if found.iter().any(|other| other.package.targets.iter().any(|target| target.is_proc_macro())) {
            return Err(refusals::in_procedural_macro(watch, name));
        }
        Ok(found)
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

/// Each function once, where several crates or modules share its file.
fn distinct(mut definitions: Vec<Rc<Definition>>) -> Vec<Rc<Definition>> {
    let mut seen = BTreeSet::new();
    definitions.retain(|definition| seen.insert((definition.file.clone(), definition.signature.offset)));
    definitions
}
