//! Holds the source tree to the architecture that `docs/architecture.md` describes.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// From top to bottom. Each may use only those after it.
const LAYERS: [&str; 14] = [
    "cli", "history", "archive", "measure", "prove", "sites", "binary", "runner", "compile", "suite",
    "project", "render", "report", "support",
];

fn may_use(user: &str, used: &str) -> bool {
    let depth = |name| LAYERS.iter().position(|layer| *layer == name);
    match (user, used) {
        _ if user == used => true,
        (_, "render") => user == "cli",
        // They take plain data, and start no process.
        ("sites" | "prove" | "binary", "runner" | "compile") => false,
        _ => depth(user) < depth(used),
    }
}

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn rust_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|file| file.unwrap().into_path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
}

/// The layers that paths name after `crate::` or `super::`, in a `use` tree or anywhere else.
fn layers_named(tokens: TokenStream, found: &mut BTreeSet<String>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let follows_root = match &tokens[..index] {
            [.., TokenTree::Ident(root), TokenTree::Punct(_), TokenTree::Punct(_)] => {
                root == "crate" || root == "super"
            }
            _ => false,
        };
        match token {
            TokenTree::Ident(name) if follows_root => found.extend([name.to_string()]),
            TokenTree::Group(tree) if follows_root => {
                let items: Vec<_> = tree.stream().into_iter().collect();
                let paths =
                    items.split(|item| matches!(item, TokenTree::Punct(mark) if mark.as_char() == ','));
                found.extend(paths.filter_map(|path| Some(path.first()?.to_string())));
            }
            TokenTree::Group(group) => layers_named(group.stream(), found),
            _ => {}
        }
    }
}

/// The layers that a file uses. A layer's own child module may share a name with another layer.
fn layers_used(file: &Path, layer: &str) -> BTreeSet<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let mut found = BTreeSet::new();
    layers_named(text.parse().unwrap(), &mut found);
    let is_child = |name: &str| {
        let mut own_files = rust_files(&source_folder().join(layer));
        own_files.any(|own| own.ends_with(format!("{name}.rs")) || own.ends_with(format!("{name}/mod.rs")))
    };
    found.retain(|name| LAYERS.contains(&name.as_str()));
    found.retain(|name| {
        text.contains(&format!("crate::{name}")) || text.contains("crate::{") || !is_child(name)
    });
    found
}

#[test]
fn every_way_to_name_a_layer_is_seen() {
    let code = r#"use crate::cli::Exit; use crate::{render::json, sites}; use super::super::prove;
        fn f() { println!("crate::history", crate::runner::run()) }"#;
    let mut found = BTreeSet::new();
    layers_named(code.parse().unwrap(), &mut found);
    assert_eq!(Vec::from_iter(found), ["cli", "prove", "render", "runner", "sites", "super"]);
}

#[test]
fn each_layer_uses_only_those_below_it() {
    let mut faults = Vec::new();
    for layer in LAYERS {
        for file in rust_files(&source_folder().join(layer)) {
            let forbidden = layers_used(&file, layer).into_iter().filter(|used| !may_use(layer, used));
            faults.extend(forbidden.map(|used| format!("{} uses `{used}`", file.display())));
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn every_module_is_a_layer() {
    let names = std::fs::read_dir(source_folder()).unwrap().map(|child| child.unwrap().file_name());
    let mut others: Vec<_> = names.filter(|name| !LAYERS.iter().any(|layer| name == layer)).collect();
    others.sort();
    assert_eq!(others, ["lib.rs", "main.rs", "testing"]);
}

#[test]
fn the_architecture_page_names_every_folder() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let page = std::fs::read_to_string(repository.join("docs/architecture.md")).unwrap();
    let mut unnamed = BTreeSet::new();
    for root in [source_folder(), repository.join("harness/src")] {
        for file in rust_files(&root) {
            let folder = crate::support::files::relative(file.parent().unwrap(), &root);
            if !folder.is_empty() && !folder.ends_with("tests") && !page.contains(&format!("`{folder}`")) {
                unnamed.insert(folder);
            }
        }
    }
    assert_eq!(unnamed, BTreeSet::new());
}

/// On Windows, the standard library's would give paths that git refuses. CUDA's are Linux's alone.
#[test]
fn real_paths_come_from_one_function() {
    let calls_it =
        |file: &PathBuf| std::fs::read_to_string(file).unwrap().contains(concat!("canonical", "ize("));
    let callers = rust_files(&source_folder()).filter(calls_it);
    let mut callers =
        Vec::from_iter(callers.map(|file| crate::support::files::relative(&file, &source_folder())));
    callers.retain(|file| !file.starts_with("runner/cuda/"));
    assert_eq!(callers, ["support/files.rs"]);
}
