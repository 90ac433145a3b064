//! Compiles the harness and its counters with the workspace's toolchain, outside its dependency graph.

use super::scratch::{self, Scratch};
use crate::project::Workspace;
use crate::terminal::Progress;
use crate::{files, process};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use zeroalloc_harness::sources::FILES;

const STATS_ALLOC_VERSION: &str = "0.1.10";

/// Changes whenever compiled output of this tool would.
pub fn identity() -> String {
    static IDENTITY: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        format!(
            "{}-{}",
            env!("CARGO_PKG_VERSION"),
            files::digest(FILES.iter().map(|file| file.text).collect::<String>())
        )
    });
    IDENTITY.clone()
}

pub struct Runtime<'a> {
    workspace: &'a Workspace,
    triple: &'a str,
    folder: PathBuf,
    progress: &'a Progress,
}

impl<'a> Runtime<'a> {
    pub fn new(
        workspace: &'a Workspace,
        triple: Option<&'a str>,
        scratch: &Scratch,
        progress: &'a Progress,
    ) -> Self {
        let triple = triple.unwrap_or(workspace.host());
        let folder = scratch.runtimes().join(files::digest(format!(
            "{}\n{}\n{triple}",
            identity(),
            workspace.rustc_version
        )));
        Self { workspace, triple, folder, progress }
    }

    /// The folder that holds the harness library.
    pub fn harness(&self) -> Result<PathBuf> {
        let built = self.cached("harness", |output| {
            for file in FILES {
                files::write(&self.folder.join(file.path), file.text)?;
            }
            process::output(self.rustc("zeroalloc_harness", "rlib", &self.folder.join("src/lib.rs"), output))
        });
        let needs = "it needs Rust 1.77 or later, and that target's standard library";
        built.with_context(|| format!("could not compile the harness for `{}`; {needs}", self.triple))
    }

    /// The library to preload.
    pub fn libc_counter(&self) -> Result<PathBuf> {
        let harness = self.harness()?;
        let built = self.cached("libc-counter", |output| {
            let mut rustc = self.rustc(
                "zeroalloc_libc_counter",
                "cdylib",
                &self.folder.join("counters/libc/lib.rs"),
                output,
            );
            rustc.args(["--extern", "zeroalloc_harness", "-Cstrip=debuginfo", "-L"]).arg(&harness);
            if let Some(linker) = self.workspace.config.linker(self.triple)? {
                rustc.arg(format!("-Clinker={}", linker.display()));
            }
            process::output(rustc)
        });
        Ok(built.context("could not compile the libc counter")?.join("libzeroalloc_libc_counter.so"))
    }

    /// The folder that holds the `rust` counter and stats_alloc.
    pub fn rust_counter(&self) -> Result<PathBuf> {
        let harness = self.harness()?;
        self.cached("rust-counter", |output| {
            let (source, edition) = self.fetch_stats_alloc()?;
            process::output(self.rustc_in_edition("stats_alloc", "rlib", &source, output, edition))?;
            let mut rustc =
                self.rustc("zeroalloc_rust_counter", "rlib", &self.folder.join("counters/rust.rs"), output);
            rustc
                .args(["--extern", "zeroalloc_harness", "--extern", "stats_alloc", "-L"])
                .arg(&harness)
                .arg("-L")
                .arg(output);
            process::output(rustc)
        })
    }

    /// Cargo runs in a folder of its own, because the user's may be configured for vendored sources only.
    fn fetch_stats_alloc(&self) -> Result<(PathBuf, &'static str)> {
        let package = tempfile::tempdir()?;
        let manifest = format!(
            "[package]\nname = \"fetch\"\nversion = \"0.0.0\"\n[lib]\npath = \"lib.rs\"\n\
             [dependencies]\nstats_alloc = \"={STATS_ALLOC_VERSION}\"\n[workspace]\n"
        );
        files::write(&package.path().join("Cargo.toml"), manifest)?;
        files::write(&package.path().join("lib.rs"), "")?;
        let ask = |offline: bool| {
            let mut cargo = Command::new(self.workspace.cargo("metadata").get_program());
            cargo
                .args(["metadata", "--format-version=1", "--color=never"])
                .args(offline.then_some("--offline"))
                .current_dir(package.path());
            process::output(cargo)
        };
        let may_download = !self.workspace.flags.offline;
        let answer = ask(true).or_else(|error| if may_download { ask(false) } else { Err(error) });
        let answer = answer.with_context(|| {
            format!(
                "the `rust` counter needs stats_alloc {STATS_ALLOC_VERSION}, which is neither in Cargo's \
                 cache nor reachable; run `cargo info stats_alloc@{STATS_ALLOC_VERSION}` once with a \
                 network, outside this workspace"
            )
        })?;
        let metadata = cargo_metadata::MetadataCommand::parse(answer)?;
        let library = metadata
            .packages
            .iter()
            .filter(|package| package.name == "stats_alloc")
            .flat_map(|package| &package.targets)
            .find(|target| target.is_lib());
        library
            .map(|library| (library.src_path.clone().into(), library.edition.as_str()))
            .context("Cargo did not list stats_alloc")
    }

    /// Fills a folder once. A list of its files' sizes, written last, shows that it is whole.
    fn cached(&self, name: &str, fill: impl FnOnce(&Path) -> Result<String>) -> Result<PathBuf> {
        let (output, seal) = (self.folder.join(name), self.folder.join(format!("{name}.sizes")));
        let sizes = || {
            let files = walkdir::WalkDir::new(&output).min_depth(1).sort_by_file_name().into_iter().flatten();
            files
                .map(|file| {
                    format!("{:?} {:?}\n", file.file_name(), file.metadata().map(|about| about.len()).ok())
                })
                .collect::<String>()
        };
        let is_whole =
            || std::fs::read_to_string(&seal).is_ok_and(|sealed| !sealed.is_empty() && sealed == sizes());
        if !is_whole() {
            let _lock = scratch::lock(&self.folder, self.progress)?;
            if !is_whole() {
                self.progress.step("Preparing", &format!("the {}", name.replace('-', " ")));
                files::remove_folder(&output)?;
                fill(&output)?;
                files::write(&seal, sizes())?;
            }
        }
        Ok(output)
    }

    fn rustc(&self, name: &str, kind: &str, source: &Path, output: &Path) -> Command {
        self.rustc_in_edition(name, kind, source, output, "2021")
    }

    fn rustc_in_edition(
        &self,
        name: &str,
        kind: &str,
        source: &Path,
        output: &Path,
        edition: &str,
    ) -> Command {
        let mut rustc = self.workspace.rustc();
        rustc.args([
            "--crate-name",
            name,
            "--crate-type",
            kind,
            "--edition",
            edition,
            "--target",
            self.triple,
        ]);
        rustc.args([
            "-Copt-level=2",
            "-Cdebuginfo=1",
            "-Cmetadata=zeroalloc",
            "--cap-lints=allow",
            "--color=never",
        ]);
        // The same bytes in any folder, so that crates compiled against one copy accept another.
        rustc.arg(format!("--remap-path-prefix={}=/zeroalloc", self.workspace.folder.display()));
        rustc.arg(format!("--remap-path-prefix={}=/zeroalloc", self.folder.display()));
        rustc.arg("--out-dir").arg(output).arg(source);
        rustc
    }
}
