//! The dependency graph is the user's own.

use super::{WORK, assert_each_call, places, reserving};
use crate::support::{Project, manifest};

#[test]
fn dev_dependencies_and_their_features_count_only_when_asked_for() {
    let project =
        Project::library("pub fn work() -> Vec<u8> { buffers::work() }\n#[cfg(test)]\ncompile_error!(\"\");");
    let dependencies = r#"
        [dependencies]
        buffers.path = "buffers"
        [dev-dependencies]
        buffers = { path = "buffers", features = ["large"] }
        samples.path = "samples"
    "#;
    project
        .write("Cargo.toml", manifest("sim") + dependencies)
        .write(
            "src/main.rs",
            "fn main() {}\nfn twice() -> [Vec<u8>; 2] { [buffers::work(), buffers::work()] }",
        )
        .write("buffers/Cargo.toml", manifest("buffers") + "[features]\nlarge = []\n")
        .write("buffers/src/lib.rs", reserving("if cfg!(feature = \"large\") { 500 } else { 5 }"))
        .write("samples/Cargo.toml", manifest("samples"))
        .write("samples/src/lib.rs", reserving(3))
        .entries(
            r#"
            defaults = { budget = "none" }
            entry = [
                { name = "plain", call = "sim::work()" },
                { name = "dependency", call = "buffers::work()" },
                { name = "not asked", call = "samples::work()" },
                { name = "feature", call = "sim::work()", dev-dependencies = true },
                { name = "inside", module = "crate", call = "samples::work()", dev-dependencies = true },
            ]
            "#,
        );
    let report = project.check(&[]).exits(2);
    for (name, bytes) in [("plain", 5), ("dependency", 5), ("feature", 500), ("inside", 3)] {
        assert_each_call(&report, name, 1, bytes);
    }
    report.assert_error("not asked", &["`dev-dependencies = true`"]);

    project.write("src/lib.rs", "").entries(
        "[[entry]]\nname = \"binary\"\nbin = \"sim\"\ndev-dependencies = true\ncall = \"(twice(), samples::work())\"",
    );
    assert_each_call(&project.check(&[]).exits(1), "binary", 3, 1003);
}

#[test]
fn a_dev_dependency_may_depend_on_the_measured_package() {
    let project = Project::library(
        "pub struct Size(pub usize);\npub fn work(size: &Size) -> Vec<u8> { Vec::with_capacity(size.0) }",
    );
    project
        .write("Cargo.toml", manifest("sim") + "[dev-dependencies]\nsamples.path = \"samples\"\n[workspace]\n")
        .write("samples/Cargo.toml", manifest("samples") + "[dependencies]\nsim.path = \"..\"\n")
        .write("samples/src/lib.rs", "pub fn size() -> sim::Size { sim::Size(17) }")
        .entries(
            r#"
            defaults = { dev-dependencies = true, budget = "none" }
            entry = [
                { name = "plain data", call = "sim::work(&sim::Size(samples::size().0))" },
                { name = "own type", call = "sim::work(&samples::size())" },
                { name = "remedy", call = "sim::work(&samples::size())", package = "samples", dev-dependencies = false },
            ]
            "#,
        );
    let report = project.check(&[]).exits(2);
    assert_each_call(&report, "plain data", 1, 17);
    report.assert_error("own type", &["set `package` to that dev-dependency"]);
    assert_each_call(&report, "remedy", 1, 17);
}

#[test]
fn patches_outside_paths_and_an_older_version_of_the_package_itself_all_resolve() {
    let project = Project::empty();
    let dependencies = format!(
        r#"
        [dependencies]
        patched = "=0.0.0"
        sibling.path = "../sibling"
        absolute.path = {:?}
        older = {{ package = "sim", path = "../older" }}
        [patch.crates-io]
        patched.path = "../patched"
        "#,
        project.path("absolute")
    );
    for (name, bytes) in [("patched", 1), ("sibling", 20), ("absolute", 300)] {
        project.write(&format!("{name}/Cargo.toml"), manifest(name));
        project.write(&format!("{name}/src/lib.rs"), reserving(bytes));
    }
    project
        .write("older/Cargo.toml", manifest("sim"))
        .write("older/src/lib.rs", reserving(4000))
        .write("main/Cargo.toml", manifest("sim").replace("0.0.0", "0.1.0") + &dependencies)
        .write(
            "main/src/lib.rs",
            "pub fn work() -> [Vec<u8>; 4] { [patched::work(), sibling::work(), absolute::work(), older::work()] }",
        )
        .write("main/zeroalloc.toml", WORK);
    let report = project.check(&["--config-file=main/zeroalloc.toml", "--offline"]).exits(0);
    assert_each_call(&report, "work", 4, 4321);
    assert!(places(&report, "work").contains(&"../sibling/src/lib.rs:1".to_owned()));
}
