use super::Report;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use crate::TOOL;

/// A folder outside any repository or workspace, removed when the test ends.
pub struct Project {
    root: PathBuf,
    pub(super) folder: std::sync::Arc<tempfile::TempDir>,
}

impl Project {
    pub fn empty() -> Self {
        Self::named("project")
    }

    pub fn named(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap().join(name);
        std::fs::create_dir_all(&root).unwrap();
        Self { root, folder: folder.into() }
    }

    /// A folder next to this one, not yet created.
    pub fn beside(&self, name: &str) -> Self {
        Self { root: self.root.with_file_name(name), folder: self.folder.clone() }
    }

    /// One package, `sim`, with this library.
    pub fn library(source: &str) -> Self {
        let project = Self::empty();
        project.write("Cargo.toml", manifest("sim")).write("src/lib.rs", source);
        project
    }

    /// A copy of a folder under `tests/fixtures`.
    pub fn fixture(name: &str) -> Self {
        let project = Self::empty();
        project.copy_from(&repository().join("cargo-zeroalloc/tests/fixtures").join(name));
        project
    }

    /// A copy of a folder under `examples`.
    pub fn example(name: &str) -> Self {
        let project = Self::empty();
        project.copy_from(&repository().join("examples").join(name));
        project
    }

    pub fn copy_from(&self, folder: &Path) -> &Self {
        for file in
            walkdir::WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != "target")
        {
            let file = file.unwrap();
            if file.file_type().is_file() {
                let copy = self.root.join(file.path().strip_prefix(folder).unwrap());
                std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
                std::fs::copy(file.path(), copy).unwrap();
            }
        }
        self
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        std::fs::write(self.path(file), content).unwrap();
        self
    }

    /// Writes a shell script that can be run.
    #[cfg(unix)]
    pub fn write_script(&self, file: &str, script: &str) -> &Self {
        use std::os::unix::fs::PermissionsExt;
        self.write(file, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(self.path(file), PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    /// A `PATH` on which the programs in this folder come first.
    pub fn path_with(&self, folder: &str) -> std::ffi::OsString {
        let usual = std::env::var_os("PATH").unwrap();
        std::env::join_paths([self.path(folder)].into_iter().chain(std::env::split_paths(&usual))).unwrap()
    }

    pub fn entries(&self, text: &str) -> &Self {
        self.write("zeroalloc.toml", text)
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    /// Every file in this folder and beside it, but for build output.
    pub fn snapshot(&self) -> std::collections::BTreeMap<PathBuf, Vec<u8>> {
        let files = walkdir::WalkDir::new(self.path(".."))
            .into_iter()
            .filter_entry(|file| !["target", "tmp"].iter().any(|name| file.file_name() == *name));
        let files = files.map(Result::unwrap).filter(|file| file.file_type().is_file());
        files.map(|file| (file.path().to_owned(), std::fs::read(file.path()).unwrap())).collect()
    }

    /// `file:line` of the one line that holds `text`.
    #[track_caller]
    pub fn place_of(&self, file: &str, text: &str) -> String {
        let content = self.read(file);
        let lines: Vec<_> = content.lines().zip(1..).filter(|(line, _)| line.contains(text)).collect();
        assert_eq!(lines.len(), 1, "lines of {file} with `{text}`");
        format!("{file}:{}", lines[0].1)
    }

    /// Any program, in the project's folder and free of the settings that this test run has.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null());
        let inherited = [
            "CARGO_TARGET_DIR",
            "CARGO_BUILD_TARGET",
            "CARGO_ENCODED_RUSTFLAGS",
            "RUSTFLAGS",
            "RUST_BACKTRACE",
            "CLICOLOR_FORCE",
            "NO_COLOR",
        ];
        for variable in inherited {
            command.env_remove(variable);
        }
        // `tests/toolchains` sets this. Nightly has the layout that Cargo 1.100 made the default.
        if let Ok(toolchain) = std::env::var("ZEROALLOC_TEST_TOOLCHAIN") {
            command.env("RUSTUP_TOOLCHAIN", toolchain).env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true");
            for variable in ["CARGO", "RUSTC", "LD_LIBRARY_PATH"] {
                command.env_remove(variable);
            }
        }
        // `tests/aarch64` sets these, beside that target's linker and C compilers.
        command.envs(std::env::var("ZEROALLOC_TEST_RUSTC").map(|rustc| ("RUSTC", rustc)));
        command.envs(std::env::var("ZEROALLOC_TEST_TARGET").map(|target| ("CARGO_BUILD_TARGET", target)));
        command.env("ZEROALLOC_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime"));
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(launcher().unwrap_or(TOOL.into()));
        command.arg("zeroalloc").args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// `check --format json`, with more arguments.
    pub fn check(&self, args: &[&str]) -> Checked {
        Checked(self.run(&[&["check", "--format", "json"], args].concat()))
    }
}

/// A program to run in place of the tool, which starts that for another system.
pub fn launcher() -> Option<PathBuf> {
    std::env::var_os("ZEROALLOC_TEST_LAUNCHER").map(PathBuf::from)
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn manifest(name: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"0.0.0\"\nedition = \"2021\"\n")
}

pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Each text is on one stream or the other.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        assert_has(&format!("{}\n{}", self.stdout, self.stderr), texts);
        self
    }

    #[track_caller]
    pub fn json<T: serde::de::DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }
}

pub struct Checked(pub Output);

impl Checked {
    #[track_caller]
    pub fn exits(self, status: i32) -> Report {
        self.0.exits(status).json()
    }
}

#[track_caller]
pub fn assert_has(whole: &str, parts: &[&str]) {
    for part in parts {
        assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
    }
}

/// Adds a build script that notes each build in a file outside the repository. Returns a way to count them.
pub fn count_builds(project: &Project, folder: &str) -> impl Fn() -> usize + use<> {
    let log = project.path(&format!("../builds-{}", folder.replace('/', "-")));
    let append = format!("std::fs::File::options().create(true).append(true).open({log:?})");
    let script =
        format!("fn main() {{ std::io::Write::write_all(&mut {append}.unwrap(), b\"x\").unwrap(); }}");
    project.write(&format!("{folder}/build.rs"), script);
    move || std::fs::read(&log).map_or(0, |marks| marks.len())
}
