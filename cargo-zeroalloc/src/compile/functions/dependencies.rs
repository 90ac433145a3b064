//! Finds the package that a crate's name stands for.

use super::index::{crate_name, is_library};
use crate::project::{Lockfile, Workspace};
use crate::support::process;
use anyhow::Result;
use cargo_metadata::{Dependency, DependencyKind, Metadata, MetadataCommand, Package, PackageId};
use std::collections::{BTreeMap, BTreeSet};

/// A package that is not the entry's own.
pub struct OtherPackage {
    pub package: Package,
    /// What the entry's package calls it, if that is not its library's name.
    pub rename: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Features {
    Default,
    /// Brings in optional dependencies, which Cargo may have to download.
    All,
}

pub struct Dependencies<'a> {
    workspace: &'a Workspace,
    graphs: BTreeMap<Features, Metadata>,
}

impl<'a> Dependencies<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, graphs: BTreeMap::new() }
    }

    /// The packages that `name` may mean to `user`. There are several if it depends on several
    /// versions, and on none directly.
    pub fn named(&mut self, user: &Package, name: &str) -> Result<Vec<OtherPackage>> {
        let direct = direct(user, name);
        if let Some(member) = self.member(user, name) {
            return Ok(vec![OtherPackage { package: member.clone(), rename: None }]);
        }
        // Resolving the graph is slow and may download, which a misspelt module should not cause.
        if direct.is_none() && !self.may_be_locked(user, name) {
            return Ok(Vec::new());
        }
        for features in [Features::Default, Features::All] {
            let found = search(self.graph(features)?, &user.id, name);
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    /// Whether `name` is a direct dependency of `user` or another member, which is known at no cost.
    pub fn is_neighbour(&self, user: &Package, name: &str) -> bool {
        direct(user, name).is_some() || self.member(user, name).is_some()
    }

    fn member(&self, user: &Package, name: &str) -> Option<&Package> {
        self.workspace.members().iter().find(|member| match direct(user, name) {
            Some(dependency) => dependency.path.as_deref() == member.manifest_path.parent(),
            None => member.id != user.id && library_name(member).as_deref() == Some(name),
        })
    }

    /// Whether the lockfile has a package of about this name, or would have to be written to tell.
    fn may_be_locked(&self, user: &Package, name: &str) -> bool {
        if !name.starts_with(char::is_lowercase) || user.dependencies.is_empty() {
            return false;
        }
        let Some(lockfile) = Lockfile::read(self.workspace) else {
            return true;
        };
        // A library's name is often a part of its package's, as `xml` is of `xml-rs`.
        let letters = |name: &str| name.replace(['-', '_'], "");
        let is_like = |package: &str| {
            letters(package) == letters(name)
                || user
                    .dependencies
                    .iter()
                    .any(|dependency| letters(&dependency.name) == letters(package) && package.contains(name))
        };
        lockfile.package_names().any(is_like)
    }

    /// Cargo locks every feature's dependencies for any build, so this changes the lockfile only
    /// as a build would.
    fn graph(&mut self, features: Features) -> Result<&Metadata> {
        if !self.graphs.contains_key(&features) {
            let mut cargo = self.workspace.cargo("metadata");
            cargo.args(["--format-version=1", "--filter-platform", self.workspace.host()]);
            if features == Features::All {
                cargo.arg("--all-features");
            }
            self.graphs.insert(features, MetadataCommand::parse(process::output(cargo)?)?);
        }
        Ok(&self.graphs[&features])
    }
}

/// The name that code uses for a dependency.
pub fn called(dependency: &Dependency) -> String {
    dependency.rename.as_ref().unwrap_or(&dependency.name).replace('-', "_")
}

fn direct<'a>(user: &'a Package, name: &str) -> Option<&'a Dependency> {
    user.dependencies
        .iter()
        .find(|dependency| dependency.kind != DependencyKind::Build && called(dependency) == name)
}

pub fn library_name(package: &Package) -> Option<String> {
    package.targets.iter().find(|target| is_library(target)).map(crate_name)
}

/// The direct dependencies that `user` calls `name`, or else all below it whose library has that name.
fn search(graph: &Metadata, user: &PackageId, name: &str) -> Vec<OtherPackage> {
    let nodes: BTreeMap<_, _> =
        graph.resolve.iter().flat_map(|resolve| &resolve.nodes).map(|node| (&node.id, node)).collect();
    let edges = |id: &PackageId| {
        let is_linked =
            |kind| kind == DependencyKind::Normal || kind == DependencyKind::Development && id == user;
        let all = nodes.get(id).into_iter().flat_map(|node| &node.deps);
        Vec::from_iter(all.filter(|edge| edge.dep_kinds.iter().any(|info| is_linked(info.kind))))
    };
    let direct = edges(user);
    let mut found: BTreeSet<_> =
        direct.iter().filter(|edge| edge.name == name).map(|edge| &edge.pkg).collect();
    if found.is_empty() {
        let mut unvisited = direct.clone();
        while let Some(edge) = unvisited.pop() {
            if found.insert(&edge.pkg) {
                unvisited.extend(edges(&edge.pkg));
            }
        }
        found.retain(|id| library_name(&graph[*id]).as_deref() == Some(name));
    }
    let describe = |id: &PackageId| {
        let called = direct.iter().find(|edge| edge.pkg == *id).map(|edge| edge.name.clone());
        let is_member = graph.workspace_members.contains(id);
        let rename = called.filter(|called| !is_member && Some(called) != library_name(&graph[id]).as_ref());
        OtherPackage { package: graph[id].clone(), rename }
    };
    found.into_iter().map(describe).collect()
}
