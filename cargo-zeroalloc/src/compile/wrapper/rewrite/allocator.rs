//! Makes each [`#[global_allocator]`](https://doc.rust-lang.org/reference/runtime.html#the-global_allocator-attribute)
//! countable, by moving the attribute onto a wrapper in a copy of its file.
//!
//! This works on tokens, so that it also reaches declarations inside macros such as `cfg_if!`, and
//! it keeps their conditions, so that a declaration that is configured out stays out.

use super::forwarding;
use super::modules::Module;
use super::{Patches, files_under, read_source};
use crate::support::files;
use crate::support::tokens::is_mark;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use zeroalloc_config::Counter;

const ATTRIBUTE: &str = "global_allocator";
const WRAPPER: &str = "zeroalloc_harness::Wrapped";

/// What a crate's allocators need in order to be counted.
#[derive(Default)]
pub struct Rewrite {
    pub patches: Patches,
    /// The files in which one only forwards to `System`. The `libc` counter sees through that one, so it
    /// stays as it is. The `rust` counter forwards to `System` too, and takes its place.
    pub forwarder_files: BTreeSet<PathBuf>,
}

/// One `static` with the attribute.
struct Declaration {
    is_mutable: bool,
    /// Whether it is in a `macro_rules!`, and so is declared wherever that is called.
    is_in_macro_definition: bool,
    name: String,
    kind: TokenStream,
    /// Each spelling of the attribute, in a `cfg_attr` or by itself.
    attributes: Vec<Range<usize>>,
    /// The `cfg` predicate under which it is the global allocator.
    condition: String,
    /// Just past its semicolon.
    end: usize,
}

/// Looks at every source file beside and below the crate's root, and at the modules that `#[path]`
/// puts elsewhere. One that is missed is caught when the harness starts.
pub fn rewrite(root: &Path, counter: Counter) -> Rewrite {
    let mut rewrite = Rewrite::default();
    for (file, text) in sources(root).values().filter(|(_, text)| text.contains(ATTRIBUTE)) {
        let mut declarations = Vec::new();
        search(text.parse().unwrap_or_default(), false, &mut declarations);
        let mut missing_methods = BTreeSet::new();
        for declaration in declarations {
            let forwarder = declaration.forwarder(text);
            if forwarder.is_some() {
                rewrite.forwarder_files.insert(files::normalise(file));
            }
            match (forwarder, counter) {
                (Some(forwarder), Counter::Libc) => missing_methods.extend(forwarder.missing_realloc),
                (Some(_), Counter::Rust) => declaration.remove_attribute(file, &mut rewrite.patches),
                (None, _) => {
                    declaration.remove_attribute(file, &mut rewrite.patches);
                    rewrite.patches.insert(file, declaration.end, declaration.wrapper());
                }
            }
        }
        for (at, method) in missing_methods {
            rewrite.patches.insert(file, at, method);
        }
    }
    rewrite
}

/// Each file's path as rustc would open it, and its text, by its normalised path.
fn sources(root: &Path) -> BTreeMap<PathBuf, (PathBuf, String)> {
    let with_text = |file: PathBuf| {
        let text = read_source(&file).ok()?;
        Some((files::normalise(&file), (file, text)))
    };
    let is_rust = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "rs");
    let near: Vec<_> = files_under(root.parent().unwrap_or(root)).collect();
    let has_linked_folder = near.iter().any(|file| !is_rust(file) && file.is_dir());
    let mut sources: BTreeMap<_, _> = near.into_iter().filter(is_rust).filter_map(with_text).collect();

    let leaves_folder = |line: &str| line.contains("#[") && line.contains("path") && line.contains("..");
    if has_linked_folder || sources.values().any(|(_, text)| text.lines().any(leaves_folder)) {
        let modules = Module::root(root).map(|root| root.files()).unwrap_or_default();
        sources.extend(modules.into_iter().filter_map(with_text));
    }
    sources
}

fn search(tokens: TokenStream, is_in_macro_definition: bool, found: &mut Vec<Declaration>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut attributes = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let follows_hash = index > 0 && is_mark(&tokens[index - 1], '#');
        match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket && follows_hash => {
                attributes.push(group.stream())
            }
            TokenTree::Ident(word) if word == "static" => {
                let attributes = std::mem::take(&mut attributes);
                if let Some(declaration) = Declaration::parse(&attributes, &tokens[index + 1..]) {
                    found.push(Declaration { is_in_macro_definition, ..declaration });
                }
            }
            TokenTree::Group(group) => {
                if group.delimiter() == Delimiter::Brace {
                    attributes.clear();
                }
                let defines_macro =
                    matches!(&tokens[..index], [.., TokenTree::Ident(word), _, _] if word == "macro_rules");
                search(group.stream(), is_in_macro_definition || defines_macro, found);
            }
            _ if is_mark(token, ';') => attributes.clear(),
            _ => {}
        }
    }
}

impl Declaration {
    /// `item` starts after the word `static`.
    fn parse(attributes: &[TokenStream], item: &[TokenTree]) -> Option<Self> {
        let (mut conditions, mut spellings) = (Vec::new(), Vec::new());
        for attribute in attributes {
            let attribute: Vec<_> = attribute.clone().into_iter().collect();
            match &attribute[..] {
                [TokenTree::Ident(word), TokenTree::Group(condition)] if word == "cfg" => {
                    conditions.push(condition.stream().to_string().trim_end_matches([',', ' ']).to_owned())
                }
                _ => find_attribute(&attribute, "all()", &mut spellings),
            }
        }
        if spellings.is_empty() {
            return None;
        }
        let (attributes, alternatives): (Vec<_>, Vec<_>) = spellings.into_iter().unzip();
        conditions.push(format!("any({})", alternatives.join(", ")));

        let is_mutable = matches!(item.first()?, TokenTree::Ident(word) if word == "mut");
        let position = |mark| item.iter().position(|token| is_mark(token, mark));
        let (colon, equals, semicolon) = (position(':')?, position('=')?, position(';')?);
        Some(Self {
            is_mutable,
            is_in_macro_definition: false,
            name: stream(item.get(usize::from(is_mutable)..colon)?).to_string(),
            kind: stream(item.get(colon + 1..equals)?),
            attributes,
            condition: format!("all({})", conditions.join(", ")),
            end: item[semicolon].span().byte_range().end,
        })
    }

    fn forwarder(&self, file_text: &str) -> Option<forwarding::Forwarder> {
        if self.is_in_macro_definition {
            return None;
        }
        forwarding::recognise(&syn::parse2(self.kind.clone()).ok()?, file_text)
    }

    fn remove_attribute(&self, file: &Path, patches: &mut Patches) {
        for attribute in &self.attributes {
            patches.replace(file, attribute.clone(), "cfg(all())".to_owned());
        }
    }

    /// The item that takes over the attribute. A `static mut` need not be `Sync`, so its wrapper is one too.
    fn wrapper(&self) -> String {
        let Self { name, kind, condition, .. } = self;
        let (keyword, allocator) = if self.is_mutable {
            ("static mut", format!("unsafe {{ &{name} }}"))
        } else {
            ("static", format!("&{name}"))
        };
        format!(
            " #[cfg({condition})] const _: () = {{ extern crate zeroalloc_harness; #[{ATTRIBUTE}] \
             {keyword} ZEROALLOC_WRAPPED: {WRAPPER}<{kind}> = {WRAPPER}::new({allocator}); }};"
        )
    }
}

/// Collects where the attribute is spelt, each time with the condition under which it applies.
fn find_attribute(attribute: &[TokenTree], condition: &str, found: &mut Vec<(Range<usize>, String)>) {
    match attribute {
        [TokenTree::Ident(word), TokenTree::Group(list)] if word == "cfg_attr" => {
            let list: Vec<_> = list.stream().into_iter().collect();
            let mut parts = list.split(|token| is_mark(token, ','));
            let condition = format!("all({condition}, {})", stream(parts.next().unwrap_or_default()));
            for inner in parts {
                find_attribute(inner, &condition, found);
            }
        }
        [.., TokenTree::Ident(word)] if word == ATTRIBUTE => {
            let spelling = attribute[0].span().byte_range().start..word.span().byte_range().end;
            found.push((spelling, condition.to_owned()));
        }
        _ => {}
    }
}

fn stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}
