//! Compiles the harness and its counters with the workspace's toolchain, outside its dependency graph.

mod sealed;
mod spares;

use super::registry::{self, Needs};
use super::scratch::{self, Scratch};
use crate::project::Workspace;
use crate::support::terminal::Progress;
use crate::support::{files, process};
use anyhow::{Context, Result};
use sealed::Sealed;
use spares::Spares;
use std::path::{Path, PathBuf};
use std::process::Command;
use zeroalloc_harness::sources::FILES;

/// The tool's version and a digest of the harness's source.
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

/// The compiled harness and counters for one toolchain and target, each built when it is first needed.
pub struct Runtime<'a> {
    workspace: &'a Workspace,
    triple: &'a str,
    folder: PathBuf,
    spares: Option<Spares>,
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
        let linker = workspace.config.linker(triple).ok().flatten();
        let key = files::digest(format!("{}\n{}\n{triple}\n{linker:?}", identity(), workspace.rustc_version));
        let cargo_home = workspace.config.cargo_home().filter(|_| scratch::named_cache().is_none());
        let spares = cargo_home.map(|home| Spares::new(home, &key));
        Self { workspace, triple, folder: scratch.runtimes().join(key), spares, progress }
    }

    /// The folder that holds the harness library.
    pub fn harness(&self) -> Result<PathBuf> {
        self.cached("harness", None, |output| {
            let rustc = self.rustc("zeroalloc_harness", "rlib", &self.folder.join("src/lib.rs"), output);
            let needs = "it needs Rust 1.77 or later, and that target's standard library";
            process::output(rustc)
                .with_context(|| format!("could not compile the harness for `{}`; {needs}", self.triple))
        })
    }

    /// The library to preload.
    pub fn libc_counter(&self, harness: &Path) -> Result<PathBuf> {
        let built = self.cached("libc-counter", Some(harness), |output| {
            process::output(self.preloadable(
                "zeroalloc_libc_counter",
                "counters/libc/lib.rs",
                harness,
                output,
            )?)
        });
        Ok(built.context("could not compile the libc counter")?.join("libzeroalloc_libc_counter.so"))
    }

    /// The library to preload for device entries.
    pub fn device_probe(&self, harness: &Path) -> Result<PathBuf> {
        let built = self.cached("device-probe", Some(harness), |output| {
            let mut rustc =
                self.preloadable("zeroalloc_device_probe", "counters/cuda/lib.rs", harness, output)?;
            // cudarc is large, and the probe's time goes elsewhere.
            self.link_crates(&registry::CUDARC, &["-Copt-level=0", "-Cdebuginfo=0"], output, &mut rustc)?;
            process::output(rustc)
        });
        let built = built.context("could not compile the device probe, which needs Rust 1.88 or later")?;
        Ok(built.join("libzeroalloc_device_probe.so"))
    }

    /// The folder that holds the `rust` counter and stats_alloc.
    pub fn rust_counter(&self, harness: &Path) -> Result<PathBuf> {
        self.cached("rust-counter", Some(harness), |output| {
            let mut rustc =
                self.rustc("zeroalloc_rust_counter", "rlib", &self.folder.join("counters/rust.rs"), output);
            rustc.args(["--extern", "zeroalloc_harness", "-L"]).arg(harness);
            self.link_crates(&registry::STATS_ALLOC, &[], output, &mut rustc)?;
            process::output(rustc)
        })
    }

    fn preloadable(&self, name: &str, root_file: &str, harness: &Path, output: &Path) -> Result<Command> {
        let mut rustc = self.rustc(name, "cdylib", &self.folder.join(root_file), output);
        rustc.args(["--extern", "zeroalloc_harness", "-Cstrip=debuginfo", "-L"]).arg(harness);
        rustc.args(
            self.workspace.config.linker(self.triple)?.map(|linker| format!("-Clinker={}", linker.display())),
        );
        Ok(rustc)
    }

    /// Compiles registry crates into `output`, and makes them dependencies of `dependent`.
    fn link_crates(
        &self,
        needs: &Needs,
        flags: &[&str],
        output: &Path,
        dependent: &mut Command,
    ) -> Result<()> {
        // By path, because the standard library has private copies of some crates.
        let external =
            |name: &str| format!("--extern={name}={}", output.join(format!("lib{name}.rlib")).display());
        for library in registry::fetch(needs, self.workspace, self.triple)? {
            let mut rustc =
                self.rustc_in_edition(&library.name, "rlib", &library.root_file, output, library.edition);
            rustc.args(flags).arg("-L").arg(output).envs(registry::CUDARC_VARIABLES);
            rustc.args(library.features.iter().map(|feature| format!("--cfg=feature=\"{feature}\"")));
            rustc.args(library.dependencies.iter().map(|name| external(name)));
            process::output(rustc)?;
            dependent.arg(external(&library.name));
        }
        dependent.arg("-L").arg(output);
        Ok(())
    }

    /// Fills a folder once: from the copy that any workspace has left, or else with `fill`.
    ///
    /// What is compiled against a `harness` fits only that very build of it, so its folder is named after that too.
    fn cached(
        &self,
        part: &str,
        harness: Option<&Path>,
        fill: impl FnOnce(&Path) -> Result<String>,
    ) -> Result<PathBuf> {
        let name = &match harness {
            Some(harness) => format!("{part}-{}", Sealed::new(harness.to_owned()).digest()?),
            None => part.to_owned(),
        };
        let output = Sealed::new(self.folder.join(name));
        if output.is_whole() {
            return Ok(output.folder);
        }
        let _lock = scratch::lock(&self.folder, self.progress)?;
        if output.is_whole() || self.spares.as_ref().is_some_and(|spares| spares.fetch(name, &output)) {
            return Ok(output.folder);
        }
        self.progress.step("Preparing", &format!("the {}", part.replace('-', " ")));
        files::remove_folder(&output.folder)?;
        for file in FILES {
            files::write(&self.folder.join(file.path), file.text)?;
        }
        fill(&output.folder)?;
        output.seal()?;
        if let Some(spares) = &self.spares {
            spares.keep(name, &output);
        }
        Ok(output.folder)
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
        // The same bytes in any folder and environment, so that crates compiled against one copy accept another.
        rustc.arg(format!("--remap-path-prefix={}=/zeroalloc", self.workspace.folder.display()));
        rustc.arg(format!("--remap-path-prefix={}=/zeroalloc", self.folder.display()));
        rustc.env_remove("RUSTC_BOOTSTRAP");
        rustc.arg("--out-dir").arg(output).arg(source);
        rustc
    }
}
