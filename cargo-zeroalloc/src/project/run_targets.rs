//! Which of a package's targets an entry's `run` builds.

use super::unit::{BENCHMARKS, BINARIES, EXAMPLES, Family, TESTS, library_of, named, names};
use cargo_metadata::{CrateType, Package};
use std::collections::BTreeSet;
use zeroalloc_config::{Located, Problem, Run, Subcommand, Targets};

/// What Cargo is asked to build.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunTargets {
    /// With none, Cargo's own choice holds.
    pub targets: Vec<Targets>,
    /// The `required-features` of the targets that are named.
    pub features: BTreeSet<String>,
}

pub fn select(run: &Run, package: &Package) -> Result<RunTargets, Problem> {
    let targets = match (&run.targets[..], run.subcommand) {
        // That has the examples, which a test may start.
        ([], Subcommand::Test) if run.filters.is_empty() => Vec::new(),
        ([], _) => vec![by_default(run, package)?],
        (named, _) => named.to_vec(),
    };
    let mut features = BTreeSet::new();
    for selected in &targets {
        let (family, name): (&Family, _) = match selected {
            Targets::Lib if library_of(package).is_none() => {
                let summary = format!("package `{}` has no library", package.name);
                return Err(Problem::at(&run.span, summary).help("leave out `--lib`, or write `--bins`"));
            }
            Targets::Bin(name) => (&BINARIES, name),
            Targets::Test(name) => (&TESTS, name),
            Targets::Bench(name) => (&BENCHMARKS, name),
            Targets::Example(name) => (&EXAMPLES, name),
            _ => continue,
        };
        // Cargo takes a glob for several targets.
        if run.subcommand != Subcommand::Run && name.contains(['*', '?', '[']) {
            continue;
        }
        let target = named(package, family, &Located { value: name.clone(), span: run.span.clone() })?;
        if run.subcommand == Subcommand::Run && !target.crate_types.contains(&CrateType::Bin) {
            return Err(Problem::at(&run.span, format!("example `{name}` is a library, and cannot run"))
                .help("name a program, or drive it with `call` and `example`"));
        }
        features.extend(target.required_features.iter().cloned());
    }
    Ok(RunTargets { targets, features })
}

fn by_default(run: &Run, package: &Package) -> Result<Targets, Problem> {
    let lacks = |what: &str| Problem::at(&run.span, format!("package `{}` has {what}", package.name));
    match (run.subcommand, &package.default_run, &BINARIES.of(package)[..]) {
        (Subcommand::Test, ..) => Ok(Targets::Tests),
        (Subcommand::Bench, ..) if BENCHMARKS.of(package).is_empty() => {
            Err(lacks("no benchmark target")
                .help("for `#[bench]` functions in its library, write `bench --lib`"))
        }
        (Subcommand::Bench, ..) => Ok(Targets::Benches),
        (Subcommand::Run, Some(name), _) => Ok(Targets::Bin(name.clone())),
        (Subcommand::Run, None, [only]) => Ok(Targets::Bin(only.name.clone())),
        (Subcommand::Run, None, []) => Err(lacks("no binary to run")
            .help("name an example, as in `run --example NAME`")
            .suggest("", "examples", &names(&EXAMPLES.of(package)))),
        (Subcommand::Run, None, several) => Err(lacks("several binaries")
            .help("name one, as in `run --bin NAME`")
            .suggest("", "binaries", &names(several))),
    }
}
