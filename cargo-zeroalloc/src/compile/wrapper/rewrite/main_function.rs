//! Makes a binary's `main` start the harness before it does anything else.
//!
//! The rest of `main` never runs, but the optimiser cannot tell. So it sees every caller of each
//! function and every writer of each static, as it does in the real binary.

use super::{Patches, read_source, without_shebang};
use crate::compile::codegen::program;
use std::path::Path;
use syn::spanned::Spanned;
use syn::{Attribute, ItemFn};

/// Attributes that leave a function's body as it is written.
const INERT: [&str; 9] = ["allow", "cfg", "cold", "deny", "doc", "expect", "forbid", "inline", "warn"];

/// Says whether it found a `main`. One that a macro writes is not found.
pub fn divert(root: &Path, patches: &mut Patches) -> bool {
    let Ok(text) = read_source(root) else { return false };
    let Ok(file) = syn::parse_str::<syn::File>(&without_shebang(&text)) else { return false };
    let source_of = |attribute: &Attribute| &text[attribute.span().byte_range()];
    let is_no_main = |attribute: &&Attribute| {
        !attribute.path().is_ident("doc") && source_of(attribute).contains("no_main")
    };
    let no_main = file.attrs.iter().find(is_no_main);
    // Under `cfg_attr`, either a Rust `main` or a C one may be the entry point, so both are diverted.
    let may_have_rust_main = no_main.is_none_or(|attribute| attribute.path().is_ident("cfg_attr"));

    let mut found = false;
    for item in &file.items {
        let syn::Item::Fn(function) = item else { continue };
        let is_named_main = function.sig.ident == "main";
        let exports_main = |attribute: &Attribute| {
            let written = source_of(attribute);
            !attribute.path().is_ident("doc")
                && (is_named_main && written.contains("no_mangle")
                    || written.contains("export_name") && written.contains("\"main\""))
        };
        let is_c_main = no_main.is_some() && function.attrs.iter().any(exports_main);
        let is_rust_main = may_have_rust_main && is_named_main;
        if !is_c_main && !is_rust_main {
            continue;
        }
        let is_cfg = |attribute: &&Attribute| attribute.path().is_ident("cfg");
        let conditions: String = function.attrs.iter().filter(is_cfg).map(source_of).collect();
        let conditions = conditions.parse::<proc_macro2::TokenStream>().unwrap_or_default().to_string();
        let whole = function.span().byte_range();
        if is_c_main || is_as_written(function) {
            patches.insert(root, start_of_statements(function), program::diversion());
        } else {
            // A macro such as `#[tokio::main]` would start its runtime first, so a new `main` goes around it.
            let (opening, closing) = program::outer_main();
            patches.insert(root, whole.start, format!("{conditions} {opening}"));
            patches.insert(root, whole.end, closing);
        }
        if is_rust_main || !may_have_rust_main {
            patches.insert(root, whole.end, format!(" {conditions} {}", program::diversion_marker()));
            found = true;
        }
    }
    found
}

/// Whether a build with `--test` might start in the user's code, and not in the `test` crate.
pub fn may_replace_test_runner(root: &Path) -> bool {
    let Ok(text) = read_source(root) else { return true };
    let Ok(file) = syn::parse_str::<syn::File>(&without_shebang(&text)) else { return true };
    file.attrs.iter().filter(|attribute| !attribute.path().is_ident("doc")).any(|attribute| {
        let written: String = text[attribute.span().byte_range()].split_whitespace().collect();
        let is_off_in_tests = written.starts_with("#![cfg_attr(not(test),");
        !is_off_in_tests && (written.contains("no_main") || written.contains("test_runner"))
    })
}

fn is_as_written(function: &ItemFn) -> bool {
    function.attrs.iter().all(|attribute| INERT.iter().any(|name| attribute.path().is_ident(name)))
}

/// Past the body's opening brace and its inner attributes.
fn start_of_statements(function: &ItemFn) -> usize {
    let inner = function.attrs.iter().filter(|attribute| matches!(attribute.style, syn::AttrStyle::Inner(_)));
    let opening = function.block.brace_token.span.open().byte_range().end;
    inner.map(|attribute| attribute.span().byte_range().end).max().unwrap_or(opening)
}
