//! The [dep-info file](https://doc.rust-lang.org/rustc/command-line-arguments.html#--emit-specifies-the-types-of-output-files-to-generate)
//! from which Cargo learns what a crate was compiled from, and so when it is stale.

use crate::support::files;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const VARIABLE_LINE: &str = "# env-dep:";

/// What one or several compilations read.
#[derive(Default)]
pub struct DepInfo {
    /// As rustc opened them: perhaps relative, and with `..`.
    pub inputs: BTreeSet<PathBuf>,
    /// Whole lines, with rustc's own escapes.
    variables: BTreeSet<String>,
}

impl DepInfo {
    pub fn read(file: &Path) -> Result<Self> {
        let text =
            std::fs::read_to_string(file).with_context(|| format!("could not read {}", file.display()))?;
        let mut read = Self::default();
        for line in text.lines() {
            if line.starts_with(VARIABLE_LINE) {
                read.variables.insert(line.to_owned());
            } else if let Some(input) = line.strip_suffix(':')
                && !line.starts_with("# ")
            {
                // After its rules, rustc lists each input once more on a line of its own.
                read.inputs.insert(input.replace("\\ ", " ").into());
            }
        }
        Ok(read)
    }

    pub fn absorb(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.variables.extend(other.variables);
    }

    /// Makes Cargo compile the crate again when the variable has another value.
    pub fn watch_variable(&mut self, name: &str, value: &str) {
        self.variables.insert(format!("{VARIABLE_LINE}{name}={value}"));
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        let inputs: Vec<_> = self.inputs.iter().map(|input| escaped(input)).collect();
        let mut lines = vec![format!("{}: {}\n", escaped(file), inputs.join(" "))];
        lines.extend(inputs.iter().map(|input| format!("{input}:")));
        lines.extend(self.variables.iter().cloned());
        files::write(file, lines.join("\n") + "\n")
    }
}

fn escaped(path: &Path) -> String {
    path.to_string_lossy().replace(' ', "\\ ")
}
