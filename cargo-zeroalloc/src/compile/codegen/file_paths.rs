//! Makes a snippet's relative paths start from the folder of the file of entries. rustc would look beside the
//! generated file.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::path::Path;
use zeroalloc_config::Edit;

const INCLUDES: [&str; 3] = ["include", "include_str", "include_bytes"];

pub fn anchor(tokens: TokenStream, folder: &Path) -> Vec<Edit> {
    let mut edits = Vec::new();
    anchor_includes(tokens.clone(), folder, &mut edits);
    anchor_modules(tokens, folder, &mut edits);
    edits
}

fn anchor_includes(tokens: TokenStream, folder: &Path, edits: &mut Vec<Edit>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        let is_include = match &tokens[..index] {
            [.., TokenTree::Ident(name), TokenTree::Punct(_)] => INCLUDES.iter().any(|known| name == known),
            _ => false,
        };
        match syn::parse2::<syn::LitStr>(group.stream()) {
            Ok(path) if is_include => edits.push(anchored(&path, folder)),
            _ => anchor_includes(group.stream(), folder, edits),
        }
    }
}

/// Anchors the [`path` attribute] of each module, as if the snippet were a crate root in `folder`.
///
/// [`path` attribute]: https://doc.rust-lang.org/reference/items/modules.html#the-path-attribute
fn anchor_modules(tokens: TokenStream, folder: &Path, edits: &mut Vec<Edit>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    // The paths in the attributes of the item that is being read.
    let mut paths = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match (&tokens[..index], token) {
            ([.., TokenTree::Punct(mark)], TokenTree::Group(attribute)) if mark.as_char() == '#' => {
                paths_in(attribute.stream(), &mut paths);
            }
            (_, TokenTree::Ident(keyword)) if keyword == "mod" => {
                edits.extend(paths.iter().map(|path| anchored(path, folder)));
            }
            ([.., TokenTree::Ident(keyword), TokenTree::Ident(name)], TokenTree::Group(body))
                if keyword == "mod" =>
            {
                // An inline module is a folder. One with a path of its own has anchored its children.
                if paths.is_empty() {
                    let inner = folder.join(name.to_string().trim_start_matches("r#"));
                    anchor_modules(body.stream(), &inner, edits);
                }
                paths.clear();
            }
            (_, TokenTree::Group(group)) => {
                anchor_modules(group.stream(), folder, edits);
                if group.delimiter() == Delimiter::Brace {
                    paths.clear();
                }
            }
            (_, TokenTree::Punct(mark)) if mark.as_char() == ';' => paths.clear(),
            _ => {}
        }
    }
}

/// Finds `path = "…"` in the contents of an attribute, under any depth of `cfg_attr`.
fn paths_in(attribute: TokenStream, paths: &mut Vec<syn::LitStr>) {
    let tokens: Vec<_> = attribute.into_iter().collect();
    match &tokens[..] {
        [TokenTree::Ident(name), TokenTree::Punct(_), value] if name == "path" => {
            paths.extend(syn::parse2::<syn::LitStr>(value.clone().into()).ok());
        }
        [TokenTree::Ident(name), TokenTree::Group(list)] if name == "cfg_attr" => {
            let list: Vec<_> = list.stream().into_iter().collect();
            let is_comma =
                |token: &TokenTree| matches!(token, TokenTree::Punct(mark) if mark.as_char() == ',');
            // The first is the condition.
            for inner in list.split(is_comma).skip(1) {
                paths_in(inner.iter().cloned().collect(), paths);
            }
        }
        _ => {}
    }
}

fn anchored(path: &syn::LitStr, folder: &Path) -> Edit {
    Edit {
        range: path.span().byte_range(),
        text: format!("{:?}", folder.join(path.value()).to_string_lossy()),
    }
}
