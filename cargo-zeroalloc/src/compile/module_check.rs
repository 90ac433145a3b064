//! Reads an entry's `module`, and refuses one that no build would find, so that nobody waits for that.

use super::cfg_test::Sources;
use super::rejection;
use super::wrapper::Module;
use crate::project::Subject;
use std::collections::BTreeMap;
use zeroalloc_config::{Located, Problem};

/// Remembers the modules that were found, because the entries of a matrix all name the same one.
#[derive(Default)]
pub struct ModuleCheck {
    found: BTreeMap<(Subject, String), Vec<String>>,
}

impl ModuleCheck {
    /// The module's path from the crate's root.
    pub fn path(&mut self, written: &Located<String>, subject: &Subject) -> Result<Vec<String>, Problem> {
        let key = (subject.clone(), written.value.clone());
        if let Some(path) = self.found.get(&key) {
            return Ok(path.clone());
        }
        let sources = Sources::open(&subject.root_file);
        let path = parse(&written.value, subject, sources.as_ref().map(|sources| &sources.root));
        // The build says best what is wrong with a root that cannot be read.
        if let Some(sources) = &sources {
            check(written, &path, sources, subject)?;
        }
        self.found.insert(key, path.clone());
        Ok(path)
    }
}

/// `crate::a::b`, `a::b` and `the_crate::a::b` all name the same module, unless
/// the crate has a module of its own name.
fn parse(written: &str, subject: &Subject, root: Option<&Module>) -> Vec<String> {
    let mut path: Vec<_> =
        written.split("::").map(|name| name.trim().trim_start_matches("r#").to_owned()).collect();
    let is_child = |path| root.is_some_and(|root| !root.find(path).is_empty());
    if path[0] == "crate" || path[0] == subject.crate_name() && !is_child(&path[..1]) {
        path.remove(0);
    }
    path
}

fn check(
    written: &Located<String>,
    path: &[String],
    sources: &Sources<'_>,
    subject: &Subject,
) -> Result<(), Problem> {
    let root = &sources.root;
    let Located { value: module, span } = written;
    if let Some(missing) = (0..path.len()).find(|&depth| root.find(&path[..=depth]).is_empty()) {
        // A build script may yet write the file of a module that is declared.
        if sources.module_declarations(&path[..missing], &path[missing]).is_empty() {
            return Err(rejection::unknown_module(module, span, &root.paths()));
        }
    }
    if !subject.unit.has_cfg_test() && sources.gates_module(path) {
        let remedy = match subject.unit.mode() {
            Some(_) => "set `test = true` to compile the entry in the unit-test build",
            None => "an example is built without it; name a module outside its tests",
        };
        return Err(
            Problem::at(span, format!("module `{module}` exists only under `cfg(test)`")).help(remedy)
        );
    }
    Ok(())
}
