//! Finds the closures and async blocks in a function's body, and numbers them as they are written.

use super::attributes::Attributes;
use super::signature::Parameter;
use crate::support::tokens;
use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use std::fmt;
use std::ops::{Range, RangeInclusive};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Block, Expr, ExprAsync, ExprClosure, ReturnType, Token};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Closure(usize),
    AsyncBlock(usize),
}

impl Step {
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, number) = text.strip_prefix('{')?.strip_suffix('}')?.split_once('#')?;
        match kind {
            "closure" => number.parse().ok().map(Self::Closure),
            "async_block" | "async block" => number.parse().ok().map(Self::AsyncBlock),
            _ => None,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closure(number) => write!(formatter, "{{closure#{number}}}"),
            Self::AsyncBlock(number) => write!(formatter, "{{async_block#{number}}}"),
        }
    }
}

/// A closure or an async block.
pub struct Anonymous {
    pub steps: Vec<Step>,
    pub lines: RangeInclusive<u32>,
    /// The tokens of its body.
    pub tokens: Vec<TokenTree>,
    pub form: Form,
}

pub enum Form {
    Closure(Closure),
    AsyncBlock { is_move: bool, close: usize },
}

pub struct Closure {
    pub is_async: bool,
    pub parameters: Vec<Parameter>,
    /// Empty if no return type is written.
    pub output: Vec<TokenTree>,
    pub body: Range<usize>,
    pub returns_async_block: bool,
}

impl Anonymous {
    pub fn path(&self, function: &str) -> String {
        self.steps.iter().fold(function.to_owned(), |path, step| format!("{path}::{step}"))
    }
}

/// All that are in `body`, the nested ones too, but not those of nested functions.
pub fn find(body: &Group) -> syn::Result<Vec<Anonymous>> {
    let content = tokens::inside(body);
    let statements = TokenStream::from_iter(Attributes::inner(&content).1.iter().cloned());
    let statements = Block::parse_within
        .parse2(statements.clone())
        .or_else(|error| Block::parse_within.parse2(as_edition_2015(statements)).map_err(|_| error))?;
    let mut search = Search { body: body.stream(), steps: Vec::new(), found: Vec::new() };
    statements.iter().for_each(|statement| search.visit_stmt(statement));
    Ok(search.found)
}

/// Renames the words that became keywords in edition 2018. Their spans stay.
fn as_edition_2015(tokens: TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let rename = |(index, token): (usize, &TokenTree)| match token {
        TokenTree::Ident(word) => {
            let starts_type = word == "dyn" && matches!(tokens.get(index + 1), Some(TokenTree::Ident(_)));
            let is_plain =
                !starts_type && ["async", "await", "dyn", "try"].iter().any(|keyword| word == keyword);
            if is_plain { Ident::new_raw(&word.to_string(), word.span()).into() } else { token.clone() }
        }
        TokenTree::Group(group) => {
            let mut renamed = Group::new(group.delimiter(), as_edition_2015(group.stream()));
            renamed.set_span(group.span());
            renamed.into()
        }
        _ => token.clone(),
    };
    tokens.iter().enumerate().map(rename).collect()
}

struct Search {
    body: TokenStream,
    /// The way to the closure whose body is being read.
    steps: Vec<Step>,
    found: Vec<Anonymous>,
}

impl Search {
    fn add(&mut self, step: fn(usize) -> Step, whole: &impl Spanned, tokens: Vec<TokenTree>, form: Form) {
        let is_taken = |number| {
            self.found
                .iter()
                .any(|earlier| earlier.steps.split_last() == Some((&step(number), &self.steps[..])))
        };
        let number = (0..).take_while(|&number| is_taken(number)).count();
        self.steps.push(step(number));
        let lines = whole.span().start().line as u32..=whole.span().end().line as u32;
        self.found.push(Anonymous { steps: self.steps.clone(), lines, tokens, form });
    }

    /// The tokens that a node was parsed from.
    fn tokens_of(&self, node: &impl Spanned) -> Vec<TokenTree> {
        tokens_within(self.body.clone(), &node.span().byte_range())
    }

    /// Reads a macro's input as expressions or statements, or failing that, each group in it.
    fn visit_input(&mut self, input: TokenStream) {
        if let Ok(expressions) = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(input.clone()) {
            expressions.iter().for_each(|expression| self.visit_expr(expression));
        } else if let Ok(statements) = Block::parse_within.parse2(input.clone()) {
            statements.iter().for_each(|statement| self.visit_stmt(statement));
        } else {
            for token in input {
                if let TokenTree::Group(group) = token {
                    self.visit_input(group.stream());
                }
            }
        }
    }
}

fn tokens_within(tokens: TokenStream, range: &Range<usize>) -> Vec<TokenTree> {
    let mut within = Vec::new();
    for token in tokens {
        let own = token.span().byte_range();
        match token {
            _ if range.start <= own.start && own.end <= range.end => within.push(token),
            TokenTree::Group(group) if own.contains(&range.start) => {
                return tokens_within(group.stream(), range);
            }
            _ => {}
        }
    }
    within
}

impl Visit<'_> for Search {
    fn visit_item(&mut self, _: &syn::Item) {}

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_input(call.tokens.clone());
    }

    fn visit_expr_closure(&mut self, closure: &ExprClosure) {
        let form = Form::Closure(Closure {
            is_async: closure.asyncness.is_some(),
            parameters: closure
                .inputs
                .iter()
                .map(|input| Parameter::of_closure(&self.tokens_of(input)))
                .collect(),
            output: match &closure.output {
                ReturnType::Default => Vec::new(),
                ReturnType::Type(_, output) => self.tokens_of(output),
            },
            body: closure.body.span().byte_range(),
            returns_async_block: ends_in_async_block(&closure.body),
        });
        self.add(Step::Closure, closure, self.tokens_of(&closure.body), form);
        self.visit_expr(&closure.body);
        self.steps.pop();
    }

    fn visit_expr_async(&mut self, block: &ExprAsync) {
        let tokens = match &self.tokens_of(&block.block)[..] {
            [TokenTree::Group(braces)] => tokens::inside(braces),
            _ => Vec::new(),
        };
        let close = block.block.span().byte_range().end - 1;
        self.add(
            Step::AsyncBlock,
            block,
            tokens,
            Form::AsyncBlock { is_move: block.capture.is_some(), close },
        );
        visit::visit_block(self, &block.block);
        self.steps.pop();
    }
}

fn ends_in_async_block(expression: &Expr) -> bool {
    match expression {
        Expr::Async(_) => true,
        Expr::Block(block) => {
            matches!(block.block.stmts.last(), Some(syn::Stmt::Expr(tail, None)) if ends_in_async_block(tail))
        }
        _ => false,
    }
}
