//! Runs rustc for the wrapper's own compilations, and keeps what it says as diagnostics.

use super::invocation::Invocation;
use crate::compile::dep_info::DepInfo;
use anyhow::Result;
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use std::path::{Path, PathBuf};

/// What rustc said when it failed.
#[derive(Clone, Default)]
pub struct Failure {
    pub errors: Vec<Diagnostic>,
    pub other_output: String,
}

pub type Compiled<T> = Result<T, Failure>;

impl Failure {
    /// Whether the machine is at fault and not the code, as when rustc or the linker is killed.
    pub fn is_accidental(&self) -> bool {
        let was_killed = |error: &Diagnostic| {
            error.message.starts_with("linking with") && error.message.contains("signal")
        };
        self.errors.is_empty() || self.errors.iter().any(was_killed)
    }

    pub fn rendered(&self) -> String {
        let errors = self.errors.iter().map(|error| error.rendered.as_deref().unwrap_or(&error.message));
        errors.chain([self.other_output.as_str()]).collect::<String>().trim().to_owned()
    }
}

/// A step around rustc that fails, such as a write to a full disk, fails the compilation.
impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { errors: Vec::new(), other_output: format!("{:#}", error.into()) }
    }
}

pub fn run(rustc: &Invocation) -> Compiled<()> {
    let output = rustc.command()?.output()?;
    if output.status.success() {
        return Ok(());
    }
    let mut failure = Failure::default();
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        let Ok(diagnostic) = serde_json::from_str::<Diagnostic>(line) else {
            failure.other_output += &format!("{line}\n");
            continue;
        };
        let is_error = matches!(diagnostic.level, DiagnosticLevel::Error | DiagnosticLevel::Ice);
        if is_error && !diagnostic.message.starts_with("aborting due to") {
            failure.errors.push(diagnostic);
        }
    }
    if failure.errors.is_empty() {
        failure.other_output += &format!("rustc ended with {}", output.status);
    }
    Err(failure)
}

/// The files that a compilation reads. rustc lists them once it has expanded the crate's macros.
pub fn inputs(rustc: &Invocation, temporary: &Path) -> Compiled<Vec<PathBuf>> {
    std::fs::create_dir_all(temporary)?;
    let folder = tempfile::tempdir_in(temporary)?;
    let mut rustc = rustc.clone();
    rustc.set("--out-dir", folder.path().to_string_lossy());
    rustc.set("--emit", "dep-info");
    rustc.set("--cap-lints", "allow");
    rustc.remove_codegen("incremental");
    run(&rustc)?;
    Ok(Vec::from_iter(DepInfo::read(&rustc.output_path(".d")?)?.inputs))
}
