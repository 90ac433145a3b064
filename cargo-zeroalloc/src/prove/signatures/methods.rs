//! The methods that a file defines and calls. It is read as tokens, which finds those in macros too.

use super::passing::{self, Signature};
use crate::support::tokens::{self, as_group, as_name, is_mark, is_word};
use proc_macro2::{Delimiter, Group, TokenTree};
use std::collections::HashMap;
use std::ops::RangeInclusive;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, Token};

/// The name of a method that a macro names.
pub const UNNAMED: &str = "$";

#[derive(Default)]
pub struct Methods {
    /// Where each line starts in the text.
    line_starts: Vec<usize>,
    /// The structs that hold a `Vec`, and whose names can mean nothing else in the file.
    large_types: Vec<String>,
    definitions: Vec<(RangeInclusive<usize>, Signature)>,
    /// Those of traits, which have no body.
    declarations: Vec<Signature>,
    /// The name and the arguments of each call, by the offset of that name.
    calls: HashMap<usize, (String, Group)>,
}

impl Methods {
    pub fn of(text: &str) -> Self {
        let text = text.trim_start_matches('\u{FEFF}');
        let later_lines = text.match_indices('\n').map(|(at, _)| at + 1);
        let mut methods =
            Self { line_starts: [0].into_iter().chain(later_lines).collect(), ..Self::default() };
        let tokens = Vec::from_iter(text.parse::<proc_macro2::TokenStream>().unwrap_or_default());
        methods.large_types = large_types(&tokens, text);
        methods.add(&tokens);
        methods
    }

    /// The innermost method around a line.
    pub fn at(&self, line: usize) -> Option<&Signature> {
        self.definitions.iter().rfind(|(lines, _)| lines.contains(&line)).map(|(_, method)| method)
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Signature> {
        let all = self.definitions.iter().map(|(_, method)| method).chain(&self.declarations);
        all.filter(move |method| method.name == name)
    }

    /// The name and the number of arguments of the call there. The column counts bytes.
    pub fn call_at(&self, line: usize, column: usize) -> Option<(String, usize)> {
        let offset = self.line_starts.get(line.checked_sub(1)?)? + column.checked_sub(1)?;
        let (name, arguments) = self.calls.get(&offset)?;
        let arguments = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(arguments.stream()).ok()?;
        Some((name.clone(), arguments.len()))
    }

    fn add(&mut self, tokens: &[TokenTree]) {
        for start in 0..tokens.len() {
            match &tokens[start..] {
                [TokenTree::Group(group), ..] => self.add(&tokens::inside(group)),
                [dot, name, arguments, ..] if is_mark(dot, '.') => {
                    if let Some(call) =
                        as_name(name).zip(as_group(arguments, Delimiter::Parenthesis).cloned())
                    {
                        self.calls.insert(name.span().byte_range().start, call);
                    }
                }
                [keyword, dollar, _, rest @ ..] if is_word(keyword, "fn") && is_mark(dollar, '$') => {
                    self.add_function(keyword, Some(UNNAMED.to_owned()), rest);
                }
                [keyword, name, rest @ ..] if is_word(keyword, "fn") => {
                    self.add_function(keyword, as_name(name), rest);
                }
                _ => {}
            }
        }
    }

    /// `tokens` are those after its name, which may start with generics.
    fn add_function(
        &mut self,
        keyword: &TokenTree,
        name: Option<String>,
        tokens: &[TokenTree],
    ) -> Option<()> {
        let first_line = keyword.span().start().line;
        let (parameters, rest) = tokens[tokens::outermost(tokens).next()?..].split_first()?;
        let signature =
            Signature::new(name?, as_group(parameters, Delimiter::Parenthesis)?, rest, &self.large_types)?;
        let mut in_item = rest.iter().take_while(|token| !is_mark(token, ';'));
        match in_item.find_map(|token| as_group(token, Delimiter::Brace)) {
            Some(body) => self.definitions.push((first_line..=body.span().end().line, signature)),
            None => self.declarations.push(signature),
        }
        Some(())
    }
}

/// Reads the structs at the top of a file, but for generic ones.
fn large_types(tokens: &[TokenTree], text: &str) -> Vec<String> {
    let is_large = |field: &syn::Field| {
        field.attrs.iter().all(|it| it.path().is_ident("doc")) && passing::is_large(&field.ty, &[])
    };
    let large_struct = |item: &[TokenTree]| {
        let name = as_name(&item[1]).filter(|_| is_word(&item[0], "struct"))?;
        let fields: syn::FieldsNamed = syn::parse2(item[2].clone().into()).ok()?;
        let count = |start| text.matches(&format!("{start}{name}")).count();
        let meanings: usize = ["struct ", "enum ", "type ", "as ", "::"].into_iter().map(count).sum();
        (meanings == 1 && fields.named.iter().any(is_large)).then_some(name)
    };
    tokens.windows(3).filter_map(large_struct).collect()
}

#[test]
fn a_call_is_found_at_the_byte_where_its_name_starts_even_in_a_macro() {
    let methods = Methods::of("\u{FEFF}m! { \"é\"; it.run(|a, b| a, f::<u8, u8>()) }");
    assert_eq!((methods.call_at(1, 15), methods.calls.len()), (Some(("run".to_owned(), 2)), 1));
}

#[test]
fn a_method_is_found_behind_any_generics() {
    let methods = Methods::of("fn run<'a, F: Fn(u8) -> Vec<u8>>(&'a self); fn r#run(&self) {} fn run() {}");
    assert_eq!(methods.named("run").count(), 2);
}
