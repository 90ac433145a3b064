//! A [rustc command line](https://doc.rust-lang.org/rustc/command-line-arguments.html), taken apart so
//! that it can be changed.

use crate::compile::codegen::program::RUST_COUNTER;
use crate::support::files;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const REMAP: &str = "--remap-path-prefix";
pub const REMAP_SCOPE: &str = "--remap-path-scope";

/// The flags that this program reads or changes. All others stay as the words that they were.
const KNOWN: [&str; 15] = [
    "--crate-name",
    "--crate-type",
    "--edition",
    "--emit",
    "--out-dir",
    "--cfg",
    "--extern",
    "--target",
    "--json",
    "--cap-lints",
    REMAP,
    REMAP_SCOPE,
    "-C",
    "-L",
    "-l",
];

/// Cargo joins these to their values. sccache takes a separate value for a second source, and caches nothing.
const JOINED: [&str; 5] = ["--edition", "--emit", "--json", REMAP, REMAP_SCOPE];

/// Windows takes 32,767 characters, and this leaves room for quotes and the program's name.
const LONGEST_WINDOWS_LINE: usize = 24_000;

#[derive(Clone)]
enum Argument {
    Flag(&'static str, String),
    Word(String),
}

#[derive(Clone)]
pub struct Invocation {
    /// rustc, after any wrappers of the user's.
    program: Vec<OsString>,
    pub source: PathBuf,
    arguments: Vec<Argument>,
    /// Paths that replace those in Cargo's variables of the same names.
    pub variables: Vec<(String, PathBuf)>,
    /// Whether Cargo found the line too long, and passed it as an `@file`.
    came_in_file: bool,
    /// Where such files go. It is Cargo's output folder, which outlasts this process.
    folder: PathBuf,
}

impl Invocation {
    /// Nothing, unless this is Cargo compiling a crate: it and build scripts also ask rustc questions.
    ///
    /// `crate_name` is what Cargo says in `CARGO_CRATE_NAME`.
    pub fn of_crate(words: &[OsString], crate_name: Option<&str>) -> Result<Option<Self>> {
        let is_argument = |word: &OsString| {
            word.as_encoded_bytes().starts_with(b"-") || word.as_encoded_bytes().starts_with(b"@")
        };
        let (program, rest) = words.split_at(words.iter().position(is_argument).unwrap_or(words.len()));
        let Some(mut rest) =
            rest.iter().map(|word| word.to_str().map(str::to_owned)).collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };
        let mut came_in_file = false;
        if let [only] = &rest[..]
            && let Some(file) = only.strip_prefix('@')
        {
            rest = std::fs::read_to_string(file)?.lines().map(str::to_owned).collect();
            came_in_file = true;
        }
        let mut invocation = Self {
            program: program.to_vec(),
            source: PathBuf::new(),
            arguments: parse(rest),
            variables: Vec::new(),
            came_in_file,
            folder: PathBuf::new(),
        };
        if crate_name.is_none()
            || invocation.value("--crate-name") != crate_name
            || invocation.value("--out-dir").is_none()
        {
            return Ok(None);
        }
        // Cargo names the source before any flag that takes a separate value.
        let source = invocation
            .arguments
            .iter()
            .position(|argument| matches!(argument, Argument::Word(word) if !word.starts_with('-')));
        let Some(Argument::Word(source)) = source.map(|index| invocation.arguments.remove(index)) else {
            return Ok(None);
        };
        invocation.source = source.into();
        invocation.folder = invocation.value("--out-dir").unwrap_or_default().into();
        Ok(Some(invocation))
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.arguments.iter().filter_map(move |argument| match argument {
            Argument::Flag(flag, value) if *flag == name => Some(value.as_str()),
            _ => None,
        })
    }

    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.values(name).next_back()
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.values(name).any(|given| given == value)
    }

    pub fn has_switch(&self, switch: &str) -> bool {
        self.arguments.iter().any(|argument| matches!(argument, Argument::Word(word) if word == switch))
    }

    /// The value of `-C key=value`. A bare `-C key` has an empty one.
    pub fn codegen(&self, key: &str) -> Option<&str> {
        self.values("-C")
            .rev()
            .map(|option| option.split_once('=').unwrap_or((option, "")))
            .find(|(given, _)| *given == key)
            .map(|(_, value)| value)
    }

    pub fn add(&mut self, name: &'static str, value: impl Into<String>) {
        self.arguments.push(Argument::Flag(name, value.into()));
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.remove(name, |_| true);
        self.add(name, value);
    }

    pub fn remove(&mut self, name: &str, matches: impl Fn(&str) -> bool) {
        self.arguments.retain(
            |argument| !matches!(argument, Argument::Flag(flag, value) if *flag == name && matches(value)),
        );
    }

    pub fn add_switch(&mut self, switch: &str) {
        self.arguments.push(Argument::Word(switch.to_owned()));
    }

    pub fn remove_switch(&mut self, switch: &str) {
        self.arguments.retain(|argument| !matches!(argument, Argument::Word(word) if word == switch));
    }

    pub fn remove_codegen(&mut self, key: &str) {
        self.remove("-C", |option| option.split('=').next() == Some(key));
    }

    /// Whether the binary is optimised as a whole when it is linked.
    pub fn has_lto(&self) -> bool {
        self.codegen("lto").is_some_and(|lto| !matches!(lto, "off" | "no" | "n" | "false"))
    }

    /// Makes the direct dependencies visible as indirect ones too, for code that is compiled against this
    /// crate. Cargo's second layout has a folder for each, and searches only those of the indirect ones.
    pub fn search_beside_dependencies(&mut self) {
        let files = self.values("--extern").filter_map(|library| Some(Path::new(library.split_once('=')?.1)));
        let searches =
            files.filter_map(Path::parent).map(|folder| format!("dependency={}", folder.display()));
        for search in Vec::from_iter(searches) {
            if !self.has("-L", &search) {
                self.add("-L", search);
            }
        }
    }

    /// Whether some dependency is a procedural macro. Another may pass its macros on.
    pub fn may_run_procedural_macros(&self) -> bool {
        let folders = self.values("-L").filter_map(|search| search.strip_prefix("dependency="));
        let mut files = folders.filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().ends_with(std::env::consts::DLL_SUFFIX))
    }

    /// Changes a binary's flags to those that Cargo gives its dependencies.
    pub fn make_library(&mut self) {
        self.set("--crate-type", "rlib");
        if self.has_lto() {
            self.remove_codegen("lto");
            self.add("-C", "linker-plugin-lto");
        }
    }

    pub fn add_library(&mut self, name: &str, file: &Path) {
        self.add("--extern", format!("{name}={}", file.display()));
    }

    /// Makes the `rust` counter, which is compiled in this folder, a crate that the root can name.
    pub fn add_rust_counter(&mut self, folder: &Path) {
        self.add("-L", format!("dependency={}", folder.display()));
        self.add_library(RUST_COUNTER, &folder.join(format!("lib{RUST_COUNTER}.rlib")));
    }

    /// The crate's root as an absolute path. A `..` in it stays, because it may follow a link.
    pub fn source_path(&self) -> Result<PathBuf> {
        Ok(std::env::current_dir()?.join(&self.source))
    }

    /// Where Cargo expects this crate's output with the given suffix.
    pub fn output_path(&self, suffix: &str) -> Result<PathBuf> {
        let (folder, name) = self
            .value("--out-dir")
            .zip(self.value("--crate-name"))
            .context("rustc was given no output folder")?;
        Ok(Path::new(folder)
            .join(format!("{name}{}{suffix}", self.codegen("extra-filename").unwrap_or_default())))
    }

    /// The command to run. Arguments that would be too long for the system go into a file.
    pub fn command(&self) -> Result<Command> {
        let mut words = vec![self.source.to_string_lossy().into_owned()];
        for argument in &self.arguments {
            match argument {
                Argument::Flag(name, value) if JOINED.contains(name) => words.push(format!("{name}={value}")),
                Argument::Flag(name, value) => words.extend([(*name).to_owned(), value.clone()]),
                Argument::Word(word) => words.push(word.clone()),
            }
        }
        let lines = words.join("\n");
        if self.came_in_file || cfg!(windows) && lines.len() > LONGEST_WINDOWS_LINE {
            let file = self.folder.join(format!("{}.arguments", files::digest(&lines)));
            files::write(&file, lines)?;
            words = vec![format!("@{}", file.display())];
        }
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).args(words).envs(self.variables.iter().cloned());
        Ok(command)
    }
}

fn parse(words: Vec<String>) -> Vec<Argument> {
    let mut words = words.into_iter();
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        let word = if let Some(rest) = word.strip_prefix("--codegen") {
            format!("-C{}", rest.trim_start_matches('='))
        } else {
            word
        };
        let flag = KNOWN.into_iter().find_map(|name| {
            let value = match word.strip_prefix(name)? {
                "" => words.next()?,
                attached if name.starts_with("--") => attached.strip_prefix('=')?.to_owned(),
                attached => attached.to_owned(),
            };
            Some(Argument::Flag(name, value))
        });
        arguments.push(flag.unwrap_or(Argument::Word(word)));
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    const CARGO: &str = "rustc --crate-name sim --edition=2021 src/lib.rs --out-dir deps";

    fn of(line: &str) -> Option<Invocation> {
        Invocation::of_crate(&Vec::from_iter(line.split(' ').map(OsString::from)), Some("sim")).unwrap()
    }

    fn words(rustc: &Invocation) -> String {
        let command = rustc.command().unwrap();
        let all = std::iter::once(command.get_program()).chain(command.get_args());
        Vec::from_iter(all.map(|word| word.to_str().unwrap())).join(" ")
    }

    #[test]
    fn every_spelling_of_a_codegen_option_is_read_and_the_last_wins() {
        for spelling in ["-C opt-level=3", "-Copt-level=3", "--codegen opt-level=3", "--codegen=opt-level=3"]
        {
            let rustc = of(&format!("{CARGO} -C opt-level=1 {spelling}")).unwrap();
            assert_eq!(rustc.codegen("opt-level"), Some("3"), "{spelling}");
        }
    }

    #[test]
    fn lto_is_on_unless_it_is_absent_or_switched_off() {
        let has_lto = |flags| of(&format!("{CARGO} {flags}")).unwrap().has_lto();
        assert_eq!(["-C lto", "-C lto=thin", "-Clto=fat"].map(has_lto), [true; 3]);
        assert_eq!(["-g", "-C lto=off", "-C lto -C lto=no", "-C linker-plugin-lto"].map(has_lto), [false; 4]);
    }

    #[test]
    fn wrappers_and_unknown_flags_pass_through_in_order() {
        let rustc =
            of(&format!("sccache {CARGO} --check-cfg cfg(a) -D warnings --target-cpu-like --cfg=a")).unwrap();
        assert_eq!((rustc.source.to_str(), rustc.value("--target")), (Some("src/lib.rs"), None));
        assert_eq!(
            words(&rustc),
            "sccache rustc src/lib.rs --crate-name sim --edition=2021 --out-dir deps \
             --check-cfg cfg(a) -D warnings --target-cpu-like --cfg a"
        );
    }

    #[test]
    fn questions_and_other_crates_are_no_compilation() {
        for line in ["rustc -vV", "rustc - --crate-name ___ --print=cfg", "rustc --crate-name sim a.rs"] {
            assert!(of(line).is_none(), "{line}");
        }
        assert!(of(&CARGO.replace("sim", "probe")).is_none());
    }

    #[test]
    fn a_file_of_arguments_has_one_on_each_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "--crate-name\nsim\nmy src/lib.rs\n--out-dir\nmy deps\n-Cextra-filename=-1f")
            .unwrap();
        let words = ["rustc".into(), format!("@{}", file.path().display()).into()];
        let rustc = Invocation::of_crate(&words, Some("sim")).unwrap().unwrap();
        assert_eq!(rustc.source, Path::new("my src/lib.rs"));
        assert_eq!(rustc.output_path(".d").unwrap(), Path::new("my deps/sim-1f.d"));
    }

    #[test]
    fn arguments_that_came_in_a_file_leave_in_one() {
        let folder = tempfile::tempdir().unwrap();
        let (file, out_dir) = (folder.path().join("from-cargo"), folder.path().display());
        std::fs::write(&file, format!("--crate-name\nsim\nlib.rs\n--out-dir\n{out_dir}")).unwrap();
        let mut rustc = of(&format!("rustc @{}", file.display())).unwrap();
        rustc.add("--cfg", "two words");
        let line = words(&rustc);
        let passed = std::fs::read_to_string(line.strip_prefix("rustc @").unwrap()).unwrap();
        assert_eq!(passed, format!("lib.rs\n--crate-name\nsim\n--out-dir\n{out_dir}\n--cfg\ntwo words"));
    }

    #[test]
    fn a_removed_option_takes_no_other_with_it() {
        let mut rustc = of(&format!("{CARGO} -C strip=symbols -Cstrip-x -C debuginfo=0 -C strip")).unwrap();
        rustc.remove_codegen("strip");
        assert_eq!(Vec::from_iter(rustc.values("-C")), ["strip-x", "debuginfo=0"]);
    }
}
