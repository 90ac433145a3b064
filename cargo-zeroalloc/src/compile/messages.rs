//! What Cargo says in its [JSON messages](https://doc.rust-lang.org/cargo/reference/external-tools.html#json-messages).

use super::freshness;
use crate::suite::PackageFolders;
use crate::support::process::Finished;
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, BuildScript, Message, PackageId};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The messages of one run, which may have failed.
pub struct Messages {
    pub finished: Finished,
    pub artifacts: Vec<Artifact>,
    pub build_scripts: Vec<BuildScript>,
    /// As rustc rendered them.
    errors: String,
}

impl Messages {
    pub fn parse(finished: Finished, output: &[u8]) -> Self {
        let mut said =
            Self { finished, artifacts: Vec::new(), build_scripts: Vec::new(), errors: String::new() };
        for message in Message::parse_stream(output).flatten() {
            match message {
                Message::CompilerArtifact(artifact) => said.artifacts.push(artifact),
                Message::BuildScriptExecuted(script) => said.build_scripts.push(script),
                Message::CompilerMessage(from_rustc) => {
                    let diagnostic = from_rustc.message;
                    if matches!(diagnostic.level, DiagnosticLevel::Error | DiagnosticLevel::Ice) {
                        said.errors += &diagnostic.rendered.unwrap_or(diagnostic.message);
                    }
                }
                _ => {}
            }
        }
        said
    }

    /// The output of registry and git packages, which builds of other commits may share.
    pub fn shared_outputs(&self) -> Vec<PathBuf> {
        let artifacts = self.artifacts.iter().filter(|artifact| !is_local(&artifact.package_id));
        let scripts = self.build_scripts.iter().filter(|script| !is_local(&script.package_id));
        let outputs =
            artifacts.flat_map(|artifact| &artifact.filenames).chain(scripts.map(|script| &script.out_dir));
        outputs.map(PathBuf::from).collect()
    }

    /// The files that the build scripts of local packages depend on.
    pub fn build_script_inputs(&self) -> BTreeSet<PathBuf> {
        let mut inputs = BTreeSet::new();
        for script in self.build_scripts.iter().filter(|script| is_local(&script.package_id)) {
            let artifact = self.artifacts.iter().find(|artifact| artifact.package_id == script.package_id);
            if let Some(package) = artifact.and_then(|artifact| artifact.manifest_path.parent()) {
                inputs.extend(freshness::build_script_inputs(script.out_dir.as_ref(), package.as_ref()));
            }
        }
        inputs
    }

    /// What is generated under `build` is nobody's to edit.
    pub fn package_folders(&self, build: &Path) -> PackageFolders {
        let folder = |artifact: &Artifact| {
            Some((artifact.manifest_path.parent()?.into(), is_local(&artifact.package_id)))
        };
        PackageFolders(self.artifacts.iter().filter_map(folder).chain([(build.to_owned(), false)]).collect())
    }

    /// rustc's errors, and then Cargo's own output from its first error on.
    pub fn failure(&self) -> String {
        let tail = self.finished.tail.as_str();
        let starts_line = |&start: &usize| start == 0 || tail[..start].ends_with('\n');
        let first_error = tail.match_indices("error").map(|(start, _)| start).find(starts_line);
        format!("{}{}", self.errors, tail[first_error.unwrap_or(0)..].trim_end())
    }
}

fn is_local(package: &PackageId) -> bool {
    package.repr.contains("path+file:")
}
