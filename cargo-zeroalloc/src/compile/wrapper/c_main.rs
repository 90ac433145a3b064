//! Stops a `#![no_main]` binary from exporting its `main`, which would clash with the harness's.

use super::mirror::{Patches, read_source};
use std::path::Path;
use syn::spanned::Spanned;

pub fn hide(root: &Path, patches: &mut Patches) {
    let text = read_source(root).ok().filter(|text| text.contains("no_main"));
    let Some(file) = text.and_then(|text| syn::parse_str::<syn::File>(&text).ok()) else { return };
    for item in file.items {
        let syn::Item::Fn(function) = item else { continue };
        for attribute in function.attrs.iter().filter(|_| function.sig.ident == "main") {
            if attribute.path().is_ident("no_mangle") || attribute.path().is_ident("unsafe") {
                patches.replace(root, attribute.meta.span().byte_range(), "cfg(all())".to_owned());
            }
        }
    }
}
