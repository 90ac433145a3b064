//! Moves each `#[global_allocator]` attribute onto a wrapper that counts, in a copy of its file.
//!
//! This works on tokens, so that it also reaches declarations inside macros such as `cfg_if!`, and
//! it keeps their conditions, so that a declaration that is configured out stays out.

use super::mirror::{Patches, read_source};
use super::modules::Module;
use crate::support::files;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

const ATTRIBUTE: &str = "global_allocator";
const WRAPPER: &str = "zeroalloc_harness::Wrapped";

/// Looks at every source file beside and below the crate's root, and at the modules that `#[path]`
/// puts elsewhere. One that is missed is caught when the harness starts.
pub fn wrap_declarations(root: &Path, patches: &mut Patches) {
    let mut sources: BTreeMap<_, _> = files_near(root).filter_map(with_text).collect();
    let may_leave_folder = |text: &String| {
        text.lines().any(|line| line.contains("#[") && line.contains("path") && line.contains(".."))
    };
    let mut module_files = Vec::new();
    if sources.values().any(may_leave_folder) {
        module_files = Module::root(root).map(|root| root.routes()).unwrap_or_default();
        sources.extend(module_files.iter().map(|route| files::normalise(route)).filter_map(with_text));
    }
    for (file, text) in sources.iter().filter(|(_, text)| text.contains(ATTRIBUTE)) {
        search(text.parse().unwrap_or_default(), &mut |range, text| patches.replace(file, range, text));
    }
    if !patches.is_empty() {
        module_files.iter().for_each(|file| patches.pass_through(file));
    }
}

fn files_near(root: &Path) -> impl Iterator<Item = PathBuf> {
    let is_own = |entry: &walkdir::DirEntry| {
        let is_foreign = ["Cargo.toml", "CACHEDIR.TAG"]
            .iter()
            .any(|sign| entry.file_type().is_dir() && entry.path().join(sign).exists());
        entry.depth() == 0 || !is_foreign && !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = walkdir::WalkDir::new(root.parent().unwrap_or(root)).into_iter().filter_entry(is_own);
    let files = entries.flatten().map(walkdir::DirEntry::into_path);
    files.filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
}

fn with_text(file: PathBuf) -> Option<(PathBuf, String)> {
    read_source(&file).ok().map(|text| (file, text))
}

fn search(tokens: TokenStream, patch: &mut dyn FnMut(Range<usize>, String)) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut attributes = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::Bracket
                    && index > 0
                    && is_mark(&tokens[index - 1], '#') =>
            {
                attributes.push(group.stream())
            }
            TokenTree::Ident(word) if word == "static" => {
                wrap(&std::mem::take(&mut attributes), &tokens[index + 1..], patch);
            }
            TokenTree::Group(group) if group.delimiter() != Delimiter::Brace => search(group.stream(), patch),
            TokenTree::Group(group) => {
                attributes.clear();
                search(group.stream(), patch);
            }
            _ if is_mark(token, ';') => attributes.clear(),
            _ => {}
        }
    }
}

/// `item` starts after the word `static`.
fn wrap(
    attributes: &[TokenStream],
    item: &[TokenTree],
    patch: &mut dyn FnMut(Range<usize>, String),
) -> Option<()> {
    let position = |mark| item.iter().position(|token| is_mark(token, mark));
    let (colon, equals, end) = (position(':')?, position('=')?, position(';')?);
    let (name, kind) = (text(&item[..colon]), text(item.get(colon + 1..equals)?));
    let (mut conditions, mut alternatives) = (Vec::new(), Vec::new());
    for attribute in attributes {
        let attribute: Vec<_> = attribute.clone().into_iter().collect();
        match &attribute[..] {
            [TokenTree::Ident(word), TokenTree::Group(condition)] if word == "cfg" => {
                conditions.push(condition.stream().to_string().trim_end_matches([',', ' ']).to_owned())
            }
            _ => disarm(&attribute, "all()", &mut alternatives, patch),
        }
    }
    if !alternatives.is_empty() {
        conditions.push(format!("any({})", alternatives.join(", ")));
        let after = item[end].span().byte_range().end;
        let wrapper = format!(
            "extern crate zeroalloc_harness; #[{ATTRIBUTE}] \
             static ZEROALLOC_WRAPPED: {WRAPPER}<{kind}> = {WRAPPER}::new(&{name});"
        );
        patch(
            after..after,
            format!(" #[cfg(all({}))] const _: () = {{ {wrapper} }};", conditions.join(", ")),
        );
    }
    Some(())
}

/// Replaces the attribute with a harmless one, and notes the condition under which it applied.
fn disarm(
    attribute: &[TokenTree],
    condition: &str,
    found: &mut Vec<String>,
    patch: &mut dyn FnMut(Range<usize>, String),
) {
    match attribute {
        [TokenTree::Ident(word), TokenTree::Group(list)] if word == "cfg_attr" => {
            let list: Vec<_> = list.stream().into_iter().collect();
            let mut parts = list.split(|token| is_mark(token, ','));
            let condition = format!("all({condition}, {})", text(parts.next().unwrap_or_default()));
            parts.for_each(|inner| disarm(inner, &condition, found, patch));
        }
        [.., TokenTree::Ident(word)] if word == ATTRIBUTE => {
            patch(
                attribute[0].span().byte_range().start..word.span().byte_range().end,
                "cfg(all())".to_owned(),
            );
            found.push(condition.to_owned());
        }
        _ => {}
    }
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn text(tokens: &[TokenTree]) -> String {
    tokens.iter().cloned().collect::<TokenStream>().to_string()
}
