//! Tells the blocks that a call is handed from the state that `each` keeps up.

use super::MeasuredEntry;
use super::outline::Declarations;
use super::stack::Stack;
use crate::report::Code;
use crate::support::tokens::is_in_name;
use std::collections::BTreeSet;
use std::ops::Range;
use syn::spanned::Spanned;
use syn::visit::Visit;
use zeroalloc_config::{Call, Snippet};

/// What a block from `each` or `args` is to the call.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    /// It is from `args`, or is part of a variable that `each` declares and the call names.
    Argument,
    State,
}

/// A line and a column in the file of entries.
type Position = (u32, u32);

pub struct Inputs {
    /// Where each statement of `each` is, and what it makes.
    statements: Vec<(Range<Position>, Input)>,
    /// What is made anywhere else.
    elsewhere: Input,
}

impl Inputs {
    pub fn new(measured: MeasuredEntry<'_>) -> Self {
        let mut inputs = Self { statements: Vec::new(), elsewhere: Input::State };
        let Some(code) = measured.entry.code() else { return inputs };
        let call = match &code.call {
            Call::Expression(expression) => vec![expression],
            Call::Function { function, args } => {
                inputs.elsewhere = Input::Argument;
                args.iter().chain([function]).collect()
            }
        };
        let Some(each) = &code.each else { return inputs };
        let position = |offset| {
            let position = measured.suite.file.source.position(each.origin(offset));
            (position.line, position.column)
        };
        let setup = code.setup.as_ref().map_or("", Snippet::text);
        for (range, input) in statements(each.text(), setup, &call) {
            inputs.statements.push((position(range.start)..position(range.end), input));
        }
        inputs
    }

    /// What the allocation with this stack makes.
    pub fn made_by(&self, stack: &Stack) -> Input {
        let in_snippets = stack.frames.iter().filter(|frame| frame.code == Code::Entry);
        let is_unplaced = in_snippets.clone().any(|frame| frame.column.is_none());
        let mut made = in_snippets.filter_map(|frame| self.made_at(frame.line?, frame.column));
        // A frame without its exact place may be any statement's.
        let makes_argument = || self.statements.iter().any(|&(_, input)| input == Input::Argument);
        made.next().unwrap_or(if is_unplaced && makes_argument() { Input::Argument } else { self.elsewhere })
    }

    /// Without a column it may be any statement on the line. An argument is assumed, whose leak counts.
    fn made_at(&self, line: u32, column: Option<u32>) -> Option<Input> {
        let is_here = |range: &Range<Position>| match column {
            Some(column) => range.contains(&(line, column)),
            None => (range.start.0..=range.end.0).contains(&line),
        };
        let here = self.statements.iter().filter(|(range, _)| is_here(range));
        here.map(|&(_, input)| input).max_by_key(|&input| input == Input::Argument)
    }
}

/// The range of each statement in `each`, and what it makes.
fn statements(each: &str, setup: &str, call: &[&Snippet]) -> Vec<(Range<usize>, Input)> {
    let Some(block) = parse(each) else {
        return vec![(0..each.len(), Input::State)];
    };
    let range_of = |statement: &syn::Stmt| {
        let in_block = statement.span().byte_range();
        in_block.start - 1..each.len().min(in_block.end - 1)
    };
    let declarations = block.stmts.iter().filter(|statement| matches!(statement, syn::Stmt::Local(_)));
    let declarations = Vec::from_iter(declarations.map(|statement| &each[range_of(statement)]));
    let variables = Declarations::in_statements(&declarations.concat());
    let state = mutable_variables(setup);
    let is_handed_over = |name: &str| {
        variables.has(name) && call.iter().any(|snippet| names(snippet.text()).any(|named| named == name))
    };
    let mut statements = Vec::new();
    // The added semicolon may be a statement of its own.
    for statement in block.stmts.iter().filter(|statement| !range_of(statement).is_empty()) {
        let text = &each[range_of(statement)];
        // A statement builds what it declares, or else what it starts with, as `packet.push(0)` does.
        let builds_argument = match statement {
            syn::Stmt::Local(_) => names(text.split('=').next().unwrap_or(text)).any(is_handed_over),
            _ => names(text).next().is_some_and(is_handed_over),
        };
        // `let id = world.spawn()` may add to `world`, and hand the call only a key.
        let may_change_state = names(text).any(|name| state.contains(name) && !variables.has(name));
        let input = if builds_argument && !may_change_state { Input::Argument } else { Input::State };
        statements.push((range_of(statement), input));
    }
    statements
}

/// A snippet as a block, which starts one byte earlier. A snippet has lost its final semicolon.
fn parse(snippet: &str) -> Option<syn::Block> {
    syn::parse_str(&format!("{{{snippet}\n;}}")).ok()
}

/// The variables that `setup` declares with `mut`.
fn mutable_variables(setup: &str) -> BTreeSet<String> {
    struct Mutable(BTreeSet<String>);

    impl Visit<'_> for Mutable {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            if pattern.mutability.is_some() {
                self.0.insert(pattern.ident.to_string());
            }
        }
    }

    let mut found = Mutable(BTreeSet::new());
    for statement in parse(setup).iter().flat_map(|block| &block.stmts) {
        if let syn::Stmt::Local(local) = statement {
            found.visit_pat(&local.pat);
        }
    }
    found.0
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_in_name(character)).filter(|name| !name.is_empty())
}
