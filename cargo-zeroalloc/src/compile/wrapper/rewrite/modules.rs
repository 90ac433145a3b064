//! Finds where a module ends in the source.
//!
//! This works on tokens, so that it also finds modules that are declared inside macros such as
//! `cfg_if!`. It evaluates no `cfg`: it finds every candidate, and rustc compiles only the live one.

use super::{Patches, read_source, without_shebang};
use crate::support::files;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::path::{Path, PathBuf};

/// Stops a `#[path]` that leads back to its own file.
const DEEPEST: usize = 32;

/// A module's source, by the rules of <https://doc.rust-lang.org/reference/items/modules.html#module-source-filenames>.
#[derive(Clone)]
pub struct Module {
    /// As rustc opens it. A `..` in it stays, because it may follow a link.
    file: PathBuf,
    /// Where code can be added: before an inline module's closing brace, or at the end of the file.
    end: usize,
    is_inline: bool,
    /// Nothing for a file that is not made of Rust's tokens.
    body: Option<TokenStream>,
    /// Where its children's files are, and what their `#[path]` attributes start from.
    child_folder: PathBuf,
    path_base: PathBuf,
}

impl Module {
    pub fn root(file: &Path) -> Option<Self> {
        Self::in_file(file, true)
    }

    /// `owns_folder` says whether its children's files are beside it, as those of `mod.rs` are.
    fn in_file(file: &Path, owns_folder: bool) -> Option<Self> {
        let text = read_source(file).ok()?;
        let (file, folder) = (file.to_owned(), file.parent()?.to_owned());
        Some(Self {
            end: text.len(),
            is_inline: false,
            body: without_shebang(&text).parse().ok(),
            child_folder: if owns_folder { folder.clone() } else { file.with_extension("") },
            path_base: folder,

            file,
        })
    }

    /// Every candidate for the module at `path` below this one.
    pub fn find(&self, path: &[String]) -> Vec<Self> {
        let Some((name, rest)) = path.split_first() else { return vec![self.clone()] };
        let mut found: Vec<_> =
            self.children(Some(name)).iter().flat_map(|(_, child)| child.find(rest)).collect();
        found.sort_by_key(Self::position);
        found.dedup_by_key(|module| module.position());
        found
    }

    /// Tells candidates apart.
    fn position(&self) -> (PathBuf, usize) {
        (files::normalise(&self.file), self.end)
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Whether its file is made of Rust's tokens.
    pub fn is_readable(&self) -> bool {
        self.body.is_some()
    }

    pub fn tokens(&self) -> Vec<TokenTree> {
        self.body.clone().into_iter().flatten().collect()
    }

    /// The file that an `include!` in this module reads.
    pub fn included(&self, path: &str) -> Option<Self> {
        Self::in_file(&self.file.parent()?.join(path), true)
    }

    pub fn end(&self) -> usize {
        self.end
    }

    pub fn append(&self, code: &str, patches: &mut Patches) {
        // A file may end in a comment.
        let separator = if self.is_inline { " " } else { "\n" };
        patches.insert(&self.file, self.end, format!("{separator}{code}"));
    }

    /// The paths of this module and of all below it.
    pub fn paths(&self) -> Vec<String> {
        self.tree("crate").into_iter().map(|(path, _)| path).collect()
    }

    /// The files of this module and of all below it, as rustc opens them.
    pub fn files(&self) -> Vec<PathBuf> {
        self.tree("crate").into_iter().map(|(_, file)| file).collect()
    }

    fn tree(&self, own_path: &str) -> Vec<(String, PathBuf)> {
        let children =
            if own_path.matches("::").count() < DEEPEST { self.children(None) } else { Vec::new() };
        let below = children
            .iter()
            .filter(|(_, child)| child.is_inline || child.position() != self.position())
            .flat_map(|(name, child)| child.tree(&format!("{own_path}::{name}")));
        std::iter::once((own_path.to_owned(), self.file.clone())).chain(below).collect()
    }

    fn children(&self, named: Option<&str>) -> Vec<(String, Self)> {
        let mut found = Vec::new();
        self.scan(self.body.clone().unwrap_or_default(), false, named, &mut found);
        found
    }

    fn scan(
        &self,
        tokens: TokenStream,
        in_macro: bool,
        named: Option<&str>,
        found: &mut Vec<(String, Self)>,
    ) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut item_start = 0;
        for (index, token) in tokens.iter().enumerate() {
            let body = match token {
                TokenTree::Group(group) => Some(group),
                TokenTree::Punct(mark) if mark.as_char() == ';' => None,
                _ => continue,
            };
            let head = &tokens[item_start..index];
            match (head, body) {
                ([attributes @ .., TokenTree::Ident(keyword), TokenTree::Ident(name)], _)
                    if keyword == "mod" =>
                {
                    let name = name.to_string().trim_start_matches("r#").to_owned();
                    if named.is_none_or(|wanted| wanted == name) {
                        found.extend(
                            self.candidates(&name, attributes, body)
                                .into_iter()
                                .map(|child| (name.clone(), child)),
                        );
                    }
                }
                ([.., TokenTree::Ident(_), TokenTree::Punct(bang)], Some(input)) if bang.as_char() == '!' => {
                    self.scan(input.stream(), true, named, found)
                }
                // The branches of `cfg_if!` and `cfg_select!`.
                (_, Some(branch))
                    if in_macro
                        && branch.delimiter() == Delimiter::Brace
                        && !has_word(head, &["fn", "impl", "trait", "macro_rules"]) =>
                {
                    self.scan(branch.stream(), true, named, found);
                }
                _ => {}
            }
            if body.is_none_or(|group| group.delimiter() == Delimiter::Brace) {
                item_start = index + 1;
            }
        }
    }

    /// Every candidate for the child that `mod name` declares, with these tokens before it.
    pub fn candidates(
        &self,
        name: &str,
        attributes: &[TokenTree],
        body: Option<&proc_macro2::Group>,
    ) -> Vec<Self> {
        let mut paths = Vec::new();
        let always_redirected = path_attributes(attributes, &mut paths);
        let redirected = paths.iter().map(|path| self.path_base.join(path));
        let usual = (!always_redirected).then(|| self.child_folder.join(name));
        let Some(body) = body else {
            let usual = usual.into_iter().flat_map(|stem| {
                [Self::in_file(&stem.with_extension("rs"), false), Self::in_file(&stem.join("mod.rs"), true)]
            });
            return redirected.map(|file| Self::in_file(&file, true)).chain(usual).flatten().collect();
        };
        let inline = |folder: PathBuf| Self {
            file: self.file.clone(),

            end: body.span_close().byte_range().start,
            is_inline: true,
            body: Some(body.stream()),
            child_folder: folder.clone(),
            path_base: folder,
        };
        redirected.chain(usual).map(inline).collect()
    }
}

fn has_word(tokens: &[TokenTree], words: &[&str]) -> bool {
    tokens
        .iter()
        .any(|token| matches!(token, TokenTree::Ident(word) if words.iter().any(|wanted| word == wanted)))
}

/// Collects each `path = "…"`, and says whether one stands outside any `cfg_attr`.
fn path_attributes(tokens: &[TokenTree], paths: &mut Vec<String>) -> bool {
    let mut unconditional = false;
    for (index, token) in tokens.iter().enumerate() {
        match (&tokens[..index], token) {
            ([.., TokenTree::Ident(key), TokenTree::Punct(_)], TokenTree::Literal(_)) if key == "path" => {
                paths.extend(syn::parse2::<syn::LitStr>(token.clone().into()).map(|path| path.value()));
                unconditional = true;
            }
            (_, TokenTree::Group(group)) => {
                let inner = path_attributes(&Vec::from_iter(group.stream()), paths);
                unconditional |= inner && group.delimiter() == Delimiter::Bracket;
            }
            _ => {}
        }
    }
    unconditional
}
