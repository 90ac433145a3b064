//! The [variables](https://doc.rust-lang.org/cargo/reference/environment-variables.html#environment-variables-cargo-sets-for-crates)
//! that Cargo sets when it runs a test, a benchmark or a program.

use crate::compile::messages::Messages;
use crate::suite::Variable;
use cargo_metadata::camino::Utf8Path;
use cargo_metadata::{Artifact, Package, Target};

/// `binaries` are the package's own, which an integration test or a benchmark is told of.
pub fn of_cargo(
    package: &Package,
    said: &Messages,
    target: &Target,
    binaries: &[&Artifact],
) -> Vec<Variable> {
    let text =
        |name: &str, value: String| Variable { name: name.to_owned(), value, force: true, is_path: false };
    let path = |name: &str, value: &Utf8Path| Variable { is_path: true, ..text(name, value.to_string()) };
    let about =
        |(key, value): (&str, Option<String>)| text(&format!("CARGO_PKG_{key}"), value.unwrap_or_default());
    let version = &package.version;
    let mut variables = Vec::from_iter(
        [
            ("NAME", Some(package.name.to_string())),
            ("VERSION", Some(version.to_string())),
            ("VERSION_MAJOR", Some(version.major.to_string())),
            ("VERSION_MINOR", Some(version.minor.to_string())),
            ("VERSION_PATCH", Some(version.patch.to_string())),
            ("VERSION_PRE", Some(version.pre.to_string())),
            ("AUTHORS", Some(package.authors.join(":"))),
            ("DESCRIPTION", package.description.clone()),
            ("HOMEPAGE", package.homepage.clone()),
            ("REPOSITORY", package.repository.clone()),
            ("LICENSE", package.license.clone()),
            ("LICENSE_FILE", package.license_file.as_ref().map(ToString::to_string)),
            ("README", package.readme.as_ref().map(ToString::to_string)),
            ("RUST_VERSION", package.rust_version.as_ref().map(ToString::to_string)),
        ]
        .map(about),
    );
    // Cargo has set this for its subcommand, unless the tool was started by itself.
    variables.push(Variable { force: false, ..text("CARGO", "cargo".to_owned()) });
    variables.push(path("CARGO_MANIFEST_PATH", &package.manifest_path));
    variables.extend(package.manifest_path.parent().map(|folder| path("CARGO_MANIFEST_DIR", folder)));
    for script in said.build_scripts.iter().filter(|script| script.package_id == package.id) {
        variables.push(path("OUT_DIR", &script.out_dir));
        variables.extend(script.env.iter().map(|(name, value)| text(name, value.clone())));
    }
    if target.is_test() || target.is_bench() {
        for Artifact { target, executable, .. } in binaries {
            variables.extend(
                executable.as_ref().map(|file| path(&format!("CARGO_BIN_EXE_{}", target.name), file)),
            );
        }
    }
    variables
}
