//! Names of functions in other members and in dependencies.

use super::{MANIFEST, Sample};

pub fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{rest}")
}

#[test]
fn another_member_is_found_without_resolving_dependencies() {
    let root = format!("{MANIFEST}[dependencies]\nfx = {{ path = 'fx', package = 'sim-effects' }}");
    let sample = Sample::new(&[
        ("Cargo.toml", &root),
        ("src/lib.rs", "struct Own; impl fx::Effect for Own { fn run(&self) {} }"),
        ("fx/Cargo.toml", &manifest("sim-effects", "")),
        (
            "fx/src/lib.rs",
            "pub trait Effect { fn run(&self); } struct Gain; impl Effect for Gain { fn run(&self) {} }",
        ),
    ]);
    let gain = "<sim_effects::Gain as Effect>::run";
    sample.assert_names("fx::Gain::run", &[gain]);
    sample.assert_names("Effect::run", &["<sim::Own as Effect>::run", gain]);
    sample.assert_names("fx::Effect::run", &["<sim::Own as Effect>::run", gain]);
    sample.assert_refuses("fx::Gain::stop", &["`sim-effects` has no function"]);
    assert!(!sample.resolve(gain).unwrap()[0].is_in_dependency);
    assert!(!sample.folder.path().join("Cargo.lock").exists());
}

#[test]
fn a_dependency_is_found_by_the_name_that_the_package_uses() {
    let root = format!(
        "{MANIFEST}[dependencies]\nring = '0.2'\nold = {{ package = 'ring', version = '0.1' }}\n\
         extra = {{ version = '0.1', optional = true }}\nderive = '0.1'"
    );
    let packages = [
        (
            "ring",
            manifest("ring", "[dependencies]\nlow-level = '0.1'").replace("0.1.0", "0.2.0"),
            "fn push() {}",
        ),
        ("ring-old", manifest("ring", ""), "\nfn push() {}"),
        ("low-level", manifest("low-level", ""), "mod raw { fn copy() {} }"),
        ("extra", manifest("extra", ""), "fn bonus() {}"),
        ("derive", manifest("derive", "[lib]\nproc-macro = true"), "fn expand() {}"),
    ];
    let vendored = packages.iter().flat_map(|(folder, manifest, source)| {
        [
            ("Cargo.toml", manifest.as_str()),
            ("src/lib.rs", source),
            (".cargo-checksum.json", r#"{"files":{}}"#),
        ]
        .map(|(file, text)| (format!("vendor/{folder}/{file}"), text))
    });
    let vendored = Vec::from_iter(vendored);
    let config = "source.crates-io.replace-with = 'vendor'\nsource.vendor.directory = 'vendor'";
    let mut sources = vec![("Cargo.toml", root.as_str()), ("src/lib.rs", ""), (".cargo/config.toml", config)];
    sources.extend(vendored.iter().map(|(path, text)| (path.as_str(), *text)));
    let sample = Sample::new(&sources);

    for (name, line) in [("ring::push", 1), ("old::push", 2)] {
        sample.assert_names(name, &[name]);
        let found = sample.resolve(name).unwrap().remove(0);
        assert_eq!((found.lines, found.is_in_dependency), (line..=line, true));
    }
    let lockfile = || std::fs::read_to_string(sample.folder.path().join("Cargo.lock")).unwrap();
    let before = lockfile();
    sample.assert_names("low_level::copy", &["low_level::raw::copy"]);
    sample.assert_names("extra::bonus", &["extra::bonus"]);
    sample.assert_refuses("derive::expand", &["procedural macro"]);
    sample.assert_refuses("push", &["start with the name of the crate"]);
    assert_eq!(lockfile(), before);
}
