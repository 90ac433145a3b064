//! What the attributes on an item say about watching it.

use crate::compile::cfg_test::implies_test;
use crate::support::tokens::{self, as_group, is_mark, is_word};
use proc_macro2::{Delimiter, TokenTree};

/// Attributes that add no work to a function, by the first word of their path. Most are built in:
/// <https://doc.rust-lang.org/reference/attributes.html#built-in-attributes-index>.
const INERT: &str = "allow automatically_derived bench cfg clippy cold coverage deny deprecated diagnostic \
    divan doc expect export_name forbid ignore inline instruction_set link_section linkage macro_export \
    macro_use must_use mutants no_mangle no_panic optimize panic_handler proc_macro proc_macro_attribute \
    proc_macro_derive rust_analyzer rustfmt rustversion sanitize should_panic stable target_feature test \
    track_caller unstable warn";

#[derive(Clone)]
struct Attribute {
    path: Vec<String>,
    arguments: Vec<TokenTree>,
    /// Whether it stands inside a `cfg_attr`.
    is_conditional: bool,
}

#[derive(Clone, Default)]
pub struct Attributes(Vec<Attribute>);

impl Attributes {
    /// Reads each `#[…]` among the tokens.
    pub fn among(tokens: &[TokenTree]) -> Self {
        let mut attributes = Self::default();
        for pair in tokens.windows(2) {
            if let Some(content) = as_group(&pair[1], Delimiter::Bracket)
                && is_mark(&pair[0], '#')
            {
                attributes.add(&tokens::inside(content), false);
            }
        }
        attributes
    }

    /// Reads each `#![…]` at the start, and gives the tokens that follow them too.
    pub fn inner(mut tokens: &[TokenTree]) -> (Self, &[TokenTree]) {
        let mut attributes = Self::default();
        while let [hash, bang, TokenTree::Group(content), rest @ ..] = tokens
            && is_mark(hash, '#')
            && is_mark(bang, '!')
        {
            attributes.add(&tokens::inside(content), false);
            tokens = rest;
        }
        (attributes, tokens)
    }

    fn add(&mut self, content: &[TokenTree], is_conditional: bool) {
        let is_in_path = |token: &&TokenTree| matches!(token, TokenTree::Ident(_)) || is_mark(token, ':');
        let path: Vec<_> = content.iter().take_while(is_in_path).filter_map(tokens::as_name).collect();
        let arguments = content.last().and_then(|last| as_group(last, Delimiter::Parenthesis));
        let arguments = arguments.map(tokens::inside).unwrap_or_default();
        match path.first().map(String::as_str) {
            None | Some("doc") => {}
            Some("unsafe") => self.add(&arguments, is_conditional),
            Some("cfg_attr") => {
                for attribute in tokens::split(&arguments, ',').into_iter().skip(1) {
                    self.add(attribute, true);
                }
            }
            Some(_) => self.0.push(Attribute { path, arguments, is_conditional }),
        }
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Attribute> {
        self.0.iter().filter(move |attribute| attribute.path.last().is_some_and(|last| last == name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }

    /// Whether the function is itself a test or a benchmark.
    pub fn mark_a_test(&self) -> bool {
        let marks = ["test", "bench", "rstest", "test_case", "proptest", "quickcheck", "wasm_bindgen_test"];
        marks.iter().any(|name| self.has(name))
    }

    /// Whether the item exists only under `cfg(test)`.
    pub fn need_cfg_test(&self) -> bool {
        self.named("cfg").any(|cfg| !cfg.is_conditional && implies_test(&cfg.arguments))
    }

    /// Whether a macro adds `const` to the function, as `#[rustversion::attr(since(1.61), const)]` does.
    pub fn add_const(&self) -> bool {
        let has_const =
            |attribute: &Attribute| attribute.arguments.iter().any(|token| is_word(token, "const"));
        self.has("const_fn") || self.named("attr").any(has_const)
    }

    /// The `#[cfg]` attributes, as code.
    pub fn conditions(&self) -> String {
        let conditions = self.named("cfg").filter(|cfg| !cfg.is_conditional);
        conditions.map(|cfg| format!("#[cfg({})] ", tokens::code(&cfg.arguments))).collect()
    }

    pub fn derives(&self) -> Vec<String> {
        self.named("derive").flat_map(|derive| tokens::names(&derive.arguments)).collect()
    }

    fn active(&self) -> impl Iterator<Item = &Attribute> {
        let is_inert = |word: &str| word.starts_with("rustc_") || INERT.split(' ').any(|inert| inert == word);
        self.0.iter().filter(move |attribute| !is_inert(&attribute.path[0]))
    }

    /// The paths of the attribute macros, which may add code of their own.
    pub fn macros(&self) -> Vec<String> {
        self.active().map(|attribute| attribute.path.join("::")).collect()
    }

    /// The identifiers that are passed to attribute macros.
    pub fn macro_arguments(&self) -> Vec<String> {
        self.active().flat_map(|attribute| tokens::names(&attribute.arguments)).collect()
    }
}
