//! Which functions a scan reports.

use crate::compile::functions::{Function, Survey};
use crate::report::scan::UnwatchedFunction;
use crate::support::files;
use cargo_metadata::Package;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use zeroalloc_config::Problem;

/// The functions that the user asked about.
pub struct Filters<'a> {
    pub words: &'a [String],
    pub root: &'a Path,
}

impl Filters<'_> {
    fn matches(&self, word: &str, path: &str, file: &Path) -> bool {
        path.contains(word) || files::relative(file, self.root).contains(word)
    }

    pub fn select(&self, path: &str, file: &Path) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| self.matches(word, path, file))
    }

    /// Refuses, before the build, a scan that could show nothing.
    pub fn check(&self, package: &Package, Survey { functions, .. }: &Survey) -> Result<(), Problem> {
        let name = &package.name;
        if functions.is_empty() {
            return Err(Problem::new(format!("package `{name}` has no function that `scan` can watch"))
                .help("it leaves out `main`, test code and `const fn`; `-p` names another package"));
        }
        for word in self.words {
            if !functions.iter().any(|function| self.matches(word, &function.path, &function.file)) {
                let names = BTreeSet::from_iter(functions.iter().map(|function| function.name.as_str()));
                return Err(Problem::new(format!(
                    "no function that `scan` watches in `{name}` matches `{word}`"
                ))
                .suggest(word, "functions", &Vec::from_iter(names))
                .help("a filter chooses functions; to choose tests, pass `--run 'test NAME'`"));
            }
        }
        Ok(())
    }

    /// The selected functions that have no window. `rejected` are those for which rustc gave `errors`.
    pub fn unwatched(
        &self,
        survey: &Survey,
        rejected: &[&Function],
        errors: &BTreeMap<u64, String>,
    ) -> Vec<UnwatchedFunction> {
        let mut rows = Vec::new();
        for function in rejected.iter().filter(|function| self.select(&function.path, &function.file)) {
            rows.push(UnwatchedFunction {
                function: function.path.clone(),
                file: files::relative(&function.file, self.root),
                line: *function.lines.start(),
                reason: "it does not compile inside a window".to_owned(),
                errors: errors.get(&function.id).cloned(),
            });
        }
        for function in survey.left_out.iter().filter(|function| self.select(&function.path, &function.file))
        {
            rows.push(UnwatchedFunction {
                function: function.path.clone(),
                file: files::relative(&function.file, self.root),
                line: function.line,
                reason: function.reason.to_owned(),
                errors: None,
            });
        }
        rows
    }
}
