//! Compiles and runs wrapped programs, and holds them against the same programs unwrapped.

use super::Sample;
use crate::compile::functions::{Function, closures, index};
use crate::support::{files, process};
use std::path::{Path, PathBuf};
use std::process::Command;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/wrapping").join(name)
}

fn compile(source: &Path, edition: &str, folder: &Path, flags: &[&str]) {
    let mut rustc = Command::new("rustc");
    rustc.arg(source).args(["--cap-lints=allow", "--edition", edition]).args(flags);
    rustc.arg("--out-dir").arg(folder).arg("-L").arg(folder);
    process::output(rustc).unwrap();
}

/// A folder with a library under the harness's name.
fn harness(root: &Path) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    compile(root, "2021", folder.path(), &["--crate-name=zeroalloc_harness", "--crate-type=rlib"]);
    folder
}

fn run(source: &str, edition: &str, folder: &Path) -> String {
    files::write(&folder.join("program.rs"), source).unwrap();
    compile(&folder.join("program.rs"), edition, folder, &[]);
    process::output(Command::new(folder.join("program"))).unwrap()
}

/// Every function, closure and async block in the sample, outer ones first.
fn everything(sample: &Sample) -> Vec<Function> {
    let mut functions = Vec::new();
    for definition in &index::Index::read(sample.package(), index::Targets::All, None).definitions {
        let Some(body) = &definition.signature.body else { continue };
        functions.extend(sample.resolve(&definition.path).unwrap());
        if definition.defining_macro().is_none() {
            for anonymous in closures::find(body).unwrap() {
                functions.extend(sample.resolve(&anonymous.path(&definition.path)).unwrap());
            }
        }
    }
    functions
}

/// The one file that the functions are in, with their edits. Insertions at one place keep their order.
fn wrapped<'a>(functions: impl IntoIterator<Item = &'a Function>) -> String {
    let functions = Vec::from_iter(functions);
    let mut text = std::fs::read_to_string(&functions[0].file).unwrap().replace('\u{FEFF}', "");
    let mut edits = Vec::from_iter(functions.iter().flat_map(|function| &function.edits));
    edits.sort_by_key(|(range, _)| range.start);
    for (range, replacement) in edits.into_iter().rev() {
        text.replace_range(range.clone(), replacement);
    }
    text
}

#[test]
fn a_wrapped_program_does_what_it_did_before() {
    let harness = harness(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../harness/src/lib.rs"));
    let read = |name| std::fs::read_to_string(fixture(name)).unwrap();
    let windows_text = |name| format!("\u{FEFF}#!/usr/bin/env it's\n{}", read(name)).replace('\n', "\r\n");
    for (source, count, editions) in [
        (read("every_edition.rs"), 46, &["2015", "2024"][..]),
        (windows_text("every_edition.rs"), 46, &["2021"]),
        (read("edition_2015.rs"), 4, &["2015"]),
        (read("futures.rs"), 22, &["2018", "2021", "2024"]),
    ] {
        let sample = Sample::new(&[("src/main.rs", &source)]);
        let functions = everything(&sample);
        assert_eq!(functions.len(), count);
        let changed = wrapped(&functions);
        assert_eq!(changed, wrapped(functions.iter().rev()));
        assert_eq!(changed.lines().count(), source.lines().count());
        for edition in editions {
            let expected = run(&source, edition, harness.path());
            assert_eq!(run(&changed, edition, harness.path()), expected, "edition {edition}");
        }
    }
}

#[test]
fn parameters_are_dropped_inside_the_window_and_the_result_outside() {
    let harness = harness(&fixture("loud_harness.rs"));
    let sample = Sample::new(&[(
        "src/main.rs",
        "struct L(u8);
         impl Drop for L { fn drop(&mut self) { print!(\"{}\", self.0) } }
         impl L { fn take(self, a: L, _: L, (b, _): (L, L), ref c: L) -> L { L(L(1).0 + 7) } }
         fn main() {
             L(7).take(L(6), L(5), (L(3), L(4)), L(2));
             (|a: L, _: L| L(3))(L(2), L(1));
         }",
    )]);
    let functions = ["take", "main::{closure#0}"].map(|name| sample.resolve(name).unwrap().remove(0));
    for edition in ["2015", "2021", "2024"] {
        assert_eq!(run(&wrapped(&functions), edition, harness.path()), "[1234567]8[12]3");
    }
}

#[test]
fn a_pattern_stays_where_an_attribute_macro_uses_its_names() {
    let sample = Sample::library("#[instrument(skip(state))] fn serve(State(state): State, (a, _): Pair) {}");
    let changed = wrapped(&sample.all());
    assert!(changed.contains("fn serve(State(state): State, __zeroalloc_parameter_1: Pair)"), "{changed}");
    assert!(changed.contains("let mut state = state;"), "{changed}");
}
