//! The file from which Cargo learns what a crate was compiled from, and so when it is stale.

use crate::support::files;
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::Path;

/// The inputs of several compilations, to report as one.
#[derive(Default)]
pub struct DepInfo {
    /// As rustc writes them, with spaces escaped.
    inputs: BTreeSet<String>,
    variables: BTreeSet<String>,
}

impl DepInfo {
    /// Files under `generated` are left out: they are newer than the build's start, and would always look stale.
    pub fn absorb(&mut self, file: &Path, generated: &Path) -> Result<()> {
        let text = std::fs::read_to_string(file)?;
        let generated = escaped(generated);
        // After its rules, rustc lists each input once more on a line of its own.
        let inputs =
            text.lines().filter(|line| !line.starts_with("# ")).filter_map(|line| line.strip_suffix(':'));
        self.inputs.extend(inputs.filter(|input| !input.starts_with(&generated)).map(str::to_owned));
        self.variables.extend(text.lines().filter(|line| line.starts_with("# env-dep:")).map(str::to_owned));
        Ok(())
    }

    pub fn watch_variable(&mut self, name: &str, value: &str) {
        self.variables.insert(format!("# env-dep:{name}={value}"));
    }

    pub fn write(self, file: &Path) -> Result<()> {
        let (inputs, variables) =
            (Vec::from_iter(self.inputs).join(" "), Vec::from_iter(self.variables).join("\n"));
        files::write(file, format!("{}: {inputs}\n\n{variables}\n", escaped(file)))
    }
}

/// Points a compilation in a mirror back at the files that it stood for.
pub fn unmirror(file: &Path, mirror: &Path) -> Result<()> {
    files::write(file, std::fs::read_to_string(file)?.replace(&escaped(mirror), ""))
}

fn escaped(path: &Path) -> String {
    path.to_string_lossy().replace(' ', "\\ ")
}
