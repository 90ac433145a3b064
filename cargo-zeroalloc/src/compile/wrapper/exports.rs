//! The symbols that crates offer to their dependents.
//!
//! Link-time optimisation drops whatever the program does not use, and then takes a static without
//! a writer for a constant, and inlines a function that has one caller left. A harness uses far less of
//! a library than a real program does, so it names all of these symbols to keep them alive.

use super::invocation::Invocation;
use super::rustc::Compiled;
use anyhow::anyhow;
use object::{Object, ObjectSymbol, SymbolKind};
use std::collections::BTreeSet;
use std::path::PathBuf;

/// The object file in which rustc names every exported symbol for the linker.
const SYMBOLS_FILE: &str = "symbols.o";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Export {
    pub symbol: String,
    pub is_thread_local: bool,
}

/// The Rust symbols of every crate that this root links.
///
/// A `dylib` exports them all, so rustc is asked for one, and is stopped where it would start the linker.
pub fn of(mut rustc: Invocation) -> Compiled<BTreeSet<Export>> {
    // WebAssembly has no such library.
    if rustc.value("--target").is_some_and(|target| target.starts_with("wasm")) {
        return Ok(BTreeSet::new());
    }
    let folder = PathBuf::from(rustc.value("--out-dir").unwrap_or_default());
    rustc.set("--crate-type", "dylib");
    for key in ["lto", "incremental"] {
        rustc.remove_codegen(key);
    }
    for option in ["save-temps", "target-feature=-crt-static", "linker=zeroalloc-no-linker"] {
        rustc.add("-C", option);
    }
    // Some releases of rustc keep the linker's inputs in the temporary folder.
    let output = rustc.command()?.env("TMPDIR", &folder).env("TMP", &folder).output()?;

    let mut saved = walkdir::WalkDir::new(&folder).into_iter().flatten();
    let Some(listing) = saved.find(|file| file.file_name() == SYMBOLS_FILE) else {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(anyhow!(
            "rustc did not list the library's symbols, which a measurement under LTO must keep alive\n\
             help: measure a binary with `bin`, or use a profile without `lto`\n{said}"
        )
        .into());
    };
    let bytes = std::fs::read(listing.path())?;
    let export = |symbol: object::Symbol<'_, '_>| {
        let symbol_name = rust_symbol(symbol.name().ok()?)?.to_owned();
        Some(Export { symbol: symbol_name, is_thread_local: symbol.kind() == SymbolKind::Tls })
    };
    Ok(object::File::parse(&*bytes)?.symbols().filter_map(export).collect())
}

/// A mangled name as LLVM knows it, without the underscore that Mach-O adds. LTO keeps the others anyway.
fn rust_symbol(name: &str) -> Option<&str> {
    let name = if name.starts_with("__") { &name[1..] } else { name };
    (name.starts_with("_ZN") || name.starts_with("_R")).then_some(name)
}
