//! Finds and wraps functions in throwaway workspaces.

mod errors;
mod hidden;
mod names;
mod other_crates;
mod wrapping;

use super::{Finder, Function};
use crate::project::{CargoFlags, Workspace};
use crate::support::files;
use cargo_metadata::Package;
use zeroalloc_config::{Located, Problem};

const MANIFEST: &str = "[package]\nname = 'sim'\nversion = '0.1.0'\nedition = '2021'\n[workspace]\n";

/// A workspace whose root package is `sim`.
struct Sample {
    folder: tempfile::TempDir,
    workspace: Workspace,
}

impl Sample {
    fn new(sources: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (path, text) in [("Cargo.toml", MANIFEST)].iter().chain(sources) {
            files::write(&folder.path().join(path), text).unwrap();
        }
        let flags = CargoFlags { offline: true, ..CargoFlags::default() };
        Self { workspace: Workspace::load(folder.path(), &flags).unwrap(), folder }
    }

    fn library(source: &str) -> Self {
        Self::new(&[("src/lib.rs", source)])
    }

    fn package(&self) -> &Package {
        self.workspace.members().iter().find(|member| member.name == "sim").unwrap()
    }

    fn all(&self) -> Vec<Function> {
        Finder::new(&self.workspace).survey(self.package()).functions
    }

    fn resolve(&self, name: &str) -> Result<Vec<Function>, Problem> {
        Finder::new(&self.workspace).resolve(self.package(), &Located { value: name.to_owned(), span: 3..5 })
    }

    /// Checks what the name stands for, and that each path that is found stands for itself alone.
    #[track_caller]
    fn assert_names(&self, name: &str, expected: &[&str]) {
        let found = self.resolve(name).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|function| &function.path)), expected, "{name}");
        for function in &found {
            let again = self.resolve(&function.path).unwrap();
            assert!(again.iter().all(|same| same.id == function.id), "{}", function.path);
            assert!(again.iter().any(|same| same.edits == function.edits), "{}", function.path);
        }
    }

    /// Checks that the name is refused at its place in the file, with each of these texts.
    #[track_caller]
    fn assert_refuses(&self, name: &str, expected: &[&str]) {
        let problem = self.resolve(name).unwrap_err();
        assert_eq!(problem.places[0].0, 3..5);
        let said = format!("{}\n{}", problem.message, problem.helps.join("\n"));
        for text in expected {
            assert!(said.contains(text), "`{name}` gave:\n{said}");
        }
    }
}
