//! Finds, without a build, the modules and items that exist only under
//! [`cfg(test)`](https://doc.rust-lang.org/reference/conditional-compilation.html#test).
//!
//! It reads tokens and expands no macro, so it can miss a condition. The build then finds that one.

use super::wrapper::{Module, read_source};
use crate::support::tokens::{self, is_mark, is_word};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::path::Path;

const ITEM_KEYWORDS: [&str; 9] = ["const", "enum", "fn", "mod", "static", "struct", "trait", "type", "union"];

/// Whether an item is compiled only under `cfg(test)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    OnlyInTests,
    Other,
}

/// A crate's source.
pub struct Sources<'a> {
    pub root: Module,
    root_file: &'a Path,
}

/// The text of the file that a module is in.
struct ModuleFile {
    text: String,
    /// Whether the module is all of it, and not an inline one.
    is_whole: bool,
}

impl ModuleFile {
    fn tokens(&self) -> TokenStream {
        self.text.parse().unwrap_or_default()
    }
}

impl<'a> Sources<'a> {
    pub fn open(root_file: &'a Path) -> Option<Self> {
        Some(Self { root: Module::root(root_file)?, root_file })
    }

    /// Whether the module at `path`, or one on the way to it, exists only under `cfg(test)`.
    pub fn gates_module(&self, path: &[String]) -> bool {
        (0..path.len()).any(|depth| {
            let declarations = self.module_declarations(&path[..depth], &path[depth]);
            let files = self.files(&path[..=depth]);
            let is_gated = |file: &ModuleFile| file.is_whole && has_inner_gate(file.tokens());
            !declarations.is_empty() && declarations.iter().all(|found| *found == Presence::OnlyInTests)
                || !files.is_empty() && files.iter().all(is_gated)
        })
    }

    /// Every `mod name` in the file of the module at `parent`, whether or not it has a source.
    pub fn module_declarations(&self, parent: &[String], name: &str) -> Vec<Presence> {
        let mut search = Search { keywords: &["mod"], name, found: Vec::new() };
        for file in self.files(parent) {
            search.items(file.tokens(), Presence::Other);
        }
        search.found
    }

    /// Whether the crate has an item or a method of this name that exists only under `cfg(test)`.
    pub fn gates_item(&self, name: &str) -> bool {
        self.root.paths().iter().any(|path| {
            let path: Vec<_> = path.split("::").skip(1).map(str::to_owned).collect();
            let mut search = Search { keywords: &ITEM_KEYWORDS, name, found: Vec::new() };
            for file in self.files(&path).iter().filter(|file| file.is_whole) {
                search.items(file.tokens(), Presence::Other);
            }
            search.found.contains(&Presence::OnlyInTests)
                || !search.found.is_empty() && self.gates_module(&path)
        })
    }

    /// The file of each candidate for the module at `path`.
    fn files(&self, path: &[String]) -> Vec<ModuleFile> {
        let read = |module: &Module| {
            // Listing the root's files would read the whole crate.
            let file =
                if path.is_empty() { self.root_file.to_owned() } else { module.files().swap_remove(0) };
            let text = read_source(&file).ok()?;
            Some(ModuleFile { is_whole: text.len() == module.end(), text })
        };
        self.root.find(path).iter().filter_map(read).collect()
    }
}

/// Collects the declarations of one name, at any depth.
struct Search<'a> {
    keywords: &'a [&'a str],
    name: &'a str,
    found: Vec<Presence>,
}

impl Search<'_> {
    fn items(&mut self, tokens: TokenStream, outer: Presence) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for item in tokens.split_inclusive(ends_item) {
            let is_gated = item.windows(2).any(|pair| is_mark(&pair[0], '#') && is_gate(&pair[1]))
                || matches!(item.last(), Some(TokenTree::Group(body)) if has_inner_gate(body.stream()));
            let presence = if is_gated { Presence::OnlyInTests } else { outer };
            if item.windows(2).any(|pair| self.is_declaration(pair)) {
                self.found.push(presence);
            }
            for token in item {
                if let TokenTree::Group(group) = token {
                    self.items(group.stream(), presence);
                }
            }
        }
    }

    fn is_declaration(&self, pair: &[TokenTree]) -> bool {
        let [TokenTree::Ident(keyword), TokenTree::Ident(name)] = pair else { return false };
        self.keywords.iter().any(|wanted| keyword == wanted)
            && name.to_string().trim_start_matches("r#") == self.name
    }
}

fn ends_item(token: &TokenTree) -> bool {
    is_mark(token, ';') || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Whether the inner attributes that open a module's body include `#![cfg(test)]`.
fn has_inner_gate(body: TokenStream) -> bool {
    let tokens: Vec<_> = body.into_iter().collect();
    let is_inner = |attribute: &&[TokenTree]| is_mark(&attribute[0], '#') && is_mark(&attribute[1], '!');
    tokens.chunks_exact(3).take_while(is_inner).any(|attribute| is_gate(&attribute[2]))
}

/// Whether these are the brackets of a `cfg` attribute that fails without `test`.
fn is_gate(brackets: &TokenTree) -> bool {
    let TokenTree::Group(attribute) = brackets else { return false };
    match &Vec::from_iter(attribute.stream())[..] {
        [TokenTree::Ident(word), TokenTree::Group(predicate)] if word == "cfg" => {
            tokens::split(&tokens::inside(predicate), ',').into_iter().any(implies_test)
        }
        _ => false,
    }
}

/// Whether a `cfg` predicate fails without `test`.
pub fn implies_test(predicate: &[TokenTree]) -> bool {
    match predicate {
        [word] => is_word(word, "test"),
        [operator, TokenTree::Group(list)] => {
            let list = tokens::inside(list);
            let operands = Vec::from_iter(tokens::split(&list, ',').into_iter().map(implies_test));
            let needs_all = is_word(operator, "all");
            operands.contains(&true) && (needs_all || is_word(operator, "any") && !operands.contains(&false))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks about a crate with this root, and with a `rig.rs` beside it.
    fn ask(root: &str, rig: &str, question: impl Fn(&Sources<'_>) -> bool) -> bool {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("lib.rs"), root).unwrap();
        std::fs::write(folder.path().join("rig.rs"), rig).unwrap();
        question(&Sources::open(&folder.path().join("lib.rs")).unwrap())
    }

    #[test]
    fn a_module_is_gated_only_if_no_build_without_tests_has_it() {
        for (root, rig, is_gated) in [
            ("#[cfg(test)] mod rig;", "mod inner {}", true),
            ("#[cfg(all(unix, test,))] pub(crate) mod rig { mod inner {} }", "", true),
            ("#[cfg(any(test, all(test, unix)))] mod rig;", "mod inner {}", true),
            ("mod rig;", "#[cfg(test)] mod inner {}", true),
            ("mod rig;", "//! A rig.\n#![cfg(test)]\nmod inner {}", true),
            ("mod rig { #![cfg(test)] mod inner {} }", "", true),
            ("cfg_if! { if #[cfg(test)] { mod rig; } }", "mod inner {}", true),
            ("cfg_if! { if #[cfg(test)] {} else { mod rig; } }", "mod inner {}", false),
            ("#[cfg(test)] use a::{b, c}; mod rig;", "mod inner {}", false),
            ("#[cfg(not(test))] mod rig;", "mod inner {}", false),
            ("#[cfg(any(test, feature = \"rig\"))] mod rig;", "mod inner {}", false),
            ("#[cfg(feature = \"test\")] mod rig;", "mod inner {}", false),
            ("#[cfg_attr(test, allow(unused))] mod rig;", "mod inner {}", false),
            ("#[cfg(test)] mod rig {} #[cfg(not(test))] mod rig;", "mod inner {}", false),
        ] {
            let path = ["rig".to_owned(), "inner".to_owned()];
            assert_eq!(ask(root, rig, |sources| sources.gates_module(&path)), is_gated, "{root} / {rig}");
        }
    }

    #[test]
    fn an_item_is_gated_by_itself_or_by_anything_around_it() {
        for (root, rig, is_gated) in [
            ("#[cfg(test)] pub fn sample() {}", "", true),
            ("#[cfg(test)] impl Engine { fn sample() {} }", "", true),
            ("#[cfg(test)] mod rig;", "impl Engine { fn sample() {} }", true),
            ("mod rig;", "impl Engine { #[cfg(test)] fn other() {} fn sample() {} }", false),
            ("#[cfg(test)] fn other() { sample() }", "", false),
        ] {
            assert_eq!(ask(root, rig, |sources| sources.gates_item("sample")), is_gated, "{root} / {rig}");
        }
    }
}
