//! Published crates, with every function wrapped under their own tests. `tests/published` runs these.

use super::scan::{Scan, passing_entries};
use crate::support::{Output, Project, manifest};
use std::path::Path;

/// A copy of the crate's package, which Cargo fetches from the registry.
fn fetch(name: &str, version: &str) -> Project {
    let user = Project::library("");
    user.write("Cargo.toml", manifest("user") + &format!("[dependencies]\n{name} = \"={version}\"\n"));
    let output = Output::of(user.program("cargo").args(["metadata", "--format-version=1"])).exits(0);
    let metadata = cargo_metadata::MetadataCommand::parse(output.stdout).unwrap();
    let package = metadata.packages.iter().find(|package| package.name == name).unwrap();
    let project = Project::named(name);
    project.copy_from(Path::new(package.manifest_path.parent().unwrap()));
    project
}

fn wrap_every_function(name: &str, version: &str) {
    let project = fetch(name, version);
    let scan = |run: &str| project.run(&["scan", "--write", "--format", "json", "--run", run]);
    let mut output = scan("test");
    let failures = output.json::<Scan>().failures;
    if !failures.is_empty() {
        // A package may lack its tests' data, and a test may need debug assertions.
        let mut without = "test -- --exact".to_owned();
        for failure in &failures {
            let alone = ["test", "--release", &failure.target, "--", "--exact", &failure.name];
            let plain = Output::of(project.program("cargo").args(alone));
            let fails_anyway = plain.stdout.contains("test result: FAILED");
            assert!(fails_anyway, "`{}` fails only when wrapped:\n{}", failure.name, failure.output);
            without += &format!(" --skip {}", failure.name);
        }
        output = scan(&without);
    }
    let output = output.exits(0);
    let found: Scan = output.json();
    for function in &found.unwatched {
        assert_eq!(function.errors, None, "`{}` does not compile inside a window", function.function);
    }
    assert!(!output.stderr.contains("gets no entry"), "{}", output.stderr);
    assert!(!found.written.is_empty(), "{}", output.stderr);
    assert_eq!(passing_entries(&project, &[]), found.written.len());

    let count = |finding: &str| found.functions.iter().filter(|function| function.finding == finding).count();
    println!(
        "{name} {version}: {} tests ({} fail anyway), {} functions wrapped ({} allocate, {} clean), \
         {} left alone, {} entries pass",
        found.tests_run,
        failures.len(),
        found.functions.len(),
        count("allocates"),
        count("clean"),
        found.unwatched.len(),
        found.written.len()
    );
}

macro_rules! crates {
    ($($test:ident: $name:literal $version:literal,)*) => {$(
        #[test]
        #[ignore = "fetches and builds a published crate"]
        fn $test() {
            wrap_every_function($name, $version);
        }
    )*};
}

// Each has few dev-dependencies at its version. Later releases of bytes have a test that prints for minutes.
crates! {
    arrayvec: "arrayvec" "0.7.6",
    bytes: "bytes" "1.5.0",
    itoa: "itoa" "1.0.11",
    lexopt: "lexopt" "0.3.0",
    regex_syntax: "regex-syntax" "0.8.5",
    rustc_demangle: "rustc-demangle" "0.1.24",
    semver: "semver" "1.0.23",
    shlex: "shlex" "1.3.0",
    slab: "slab" "0.4.9",
    smallvec: "smallvec" "1.9.0",
    strsim: "strsim" "0.11.1",
    xmlparser: "xmlparser" "0.13.6",
}
