//! Which of a package's [targets](https://doc.rust-lang.org/cargo/reference/cargo-targets.html) an entry is
//! compiled with, and how Cargo compiles it.

use cargo_metadata::{CrateType, Package, Target, TargetKind};
use serde::{Deserialize, Serialize};
use zeroalloc_config::{Entry, Located, Problem, TestBuild};

/// A kind of target, and the way in which Cargo compiles it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unit {
    Library(Mode),
    Binary(Mode),
    IntegrationTest,
    Benchmark,
    Example,
    /// An example with a library's `crate-type`, and so without a `main`.
    LibraryExample,
}

/// The ways to compile a library or a binary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mode {
    Plain,
    /// Cargo's unit-test build, less `cfg(test)` and the tests.
    DevDependencies,
    UnitTests,
}

impl Unit {
    /// Whether the crate is a whole program, which no other crate depends on.
    pub fn is_program(self) -> bool {
        !matches!(self, Self::Library(Mode::Plain | Mode::DevDependencies) | Self::LibraryExample)
    }

    /// Whether an entry without a `module` calls the crate from outside.
    pub fn has_dependents(self) -> bool {
        matches!(self, Self::Library(Mode::Plain | Mode::DevDependencies))
    }

    pub fn has_cfg_test(self) -> bool {
        self.mode() == Some(Mode::UnitTests) || matches!(self, Self::IntegrationTest | Self::Benchmark)
    }

    pub fn has_dev_dependencies(self) -> bool {
        self.mode() != Some(Mode::Plain)
    }

    /// Whether Cargo builds the package's binaries for it to start.
    pub fn has_executables(self) -> bool {
        matches!(self, Self::IntegrationTest | Self::Benchmark)
    }

    /// Whether only `cargo test` builds it. `cargo rustc` gives a library or a binary no dev-dependencies.
    pub fn needs_cargo_test(self) -> bool {
        matches!(self.mode(), Some(Mode::DevDependencies | Mode::UnitTests))
    }

    /// Only a library and a binary have a choice of modes.
    pub fn mode(self) -> Option<Mode> {
        match self {
            Self::Library(mode) | Self::Binary(mode) => Some(mode),
            _ => None,
        }
    }

    /// The flag that selects the target of this name for Cargo.
    pub fn flag(self, name: &str) -> String {
        match self {
            Self::Library(_) => "--lib".to_owned(),
            Self::Binary(_) => format!("--bin={name}"),
            Self::IntegrationTest => format!("--test={name}"),
            Self::Benchmark => format!("--bench={name}"),
            Self::Example | Self::LibraryExample => format!("--example={name}"),
        }
    }
}

/// The target that the entry names, or else the package's library or its only binary.
pub fn select<'a>(entry: &Entry, package: &'a Package) -> Result<(&'a Target, Unit), Problem> {
    let build = &entry.build;
    let mode = match &build.test {
        Some(Located { value: TestBuild::Integration(name), span }) => {
            let name = Located { value: name.clone(), span: span.clone() };
            let test = named(package, &TESTS, &name)
                .map_err(|problem| problem.help("for the unit tests, set `test = true`"))?;
            return Ok((test, Unit::IntegrationTest));
        }
        Some(Located { value: TestBuild::Unit, .. }) => Mode::UnitTests,
        None if build.dev_dependencies => Mode::DevDependencies,
        None => Mode::Plain,
    };
    if let Some(name) = &build.bench {
        return Ok((named(package, &BENCHMARKS, name)?, Unit::Benchmark));
    }
    if let Some(name) = &build.example {
        let example = named(package, &EXAMPLES, name)?;
        let has_main = example.crate_types.contains(&CrateType::Bin);
        return Ok((example, if has_main { Unit::Example } else { Unit::LibraryExample }));
    }
    if let Some(name) = &build.bin {
        return Ok((named(package, &BINARIES, name)?, Unit::Binary(mode)));
    }
    match (library_of(package), &BINARIES.of(package)[..]) {
        (Some(library), _) => Ok((library, Unit::Library(mode))),
        (None, [only]) => Ok((only, Unit::Binary(mode))),
        (None, binaries) => {
            let summary = format!("package `{}` has no library that a program can link", package.name);
            Err(Problem::at(&entry.span, summary)
                .help("name a binary with `bin`, or another target with `test`, `bench` or `example`")
                .suggest("", BINARIES.plural, &names(binaries)))
        }
    }
}

pub fn library_of(package: &Package) -> Option<&Target> {
    use TargetKind::{CDyLib, DyLib, Lib, RLib, StaticLib};
    package
        .targets
        .iter()
        .find(|target| target.kind.iter().any(|kind| matches!(kind, Lib | RLib | DyLib | CDyLib | StaticLib)))
}

/// A kind of target of which a package may have several, and the words for it.
pub(super) struct Family {
    kind: TargetKind,
    singular: &'static str,
    plural: &'static str,
}

pub(super) const BINARIES: Family = Family { kind: TargetKind::Bin, singular: "binary", plural: "binaries" };
pub(super) const TESTS: Family =
    Family { kind: TargetKind::Test, singular: "integration test", plural: "integration tests" };
pub(super) const BENCHMARKS: Family =
    Family { kind: TargetKind::Bench, singular: "benchmark", plural: "benchmarks" };
pub(super) const EXAMPLES: Family =
    Family { kind: TargetKind::Example, singular: "example", plural: "examples" };

impl Family {
    pub(super) fn of<'a>(&self, package: &'a Package) -> Vec<&'a Target> {
        package.targets.iter().filter(|target| target.kind.contains(&self.kind)).collect()
    }
}

pub(super) fn named<'a>(
    package: &'a Package,
    family: &Family,
    name: &Located<String>,
) -> Result<&'a Target, Problem> {
    let Located { value, span } = name;
    let targets = family.of(package);
    targets.iter().copied().find(|target| target.name == *value).ok_or_else(|| {
        let summary = format!("package `{}` has no {} `{value}`", package.name, family.singular);
        Problem::at(span, summary).suggest(value, family.plural, &names(&targets))
    })
}

pub(super) fn names<'a>(targets: &[&'a Target]) -> Vec<&'a str> {
    let mut names = Vec::from_iter(targets.iter().map(|target| target.name.as_str()));
    names.sort_unstable();
    names
}
