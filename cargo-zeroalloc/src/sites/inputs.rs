//! Tells the blocks that a call is handed from the state that `each` keeps up.

use super::MeasuredEntry;
use super::outline::Declarations;
use super::stack::Stack;
use super::twins::is_in_name;
use crate::report::Code;
use std::ops::Range;
use syn::spanned::Spanned;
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
        let Ok(code) = &measured.entry.code else { return inputs };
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
        for (range, input) in statements(each.text(), &call) {
            inputs.statements.push((position(range.start)..position(range.end), input));
        }
        inputs
    }

    /// What the allocation with this stack makes.
    pub fn made_by(&self, stack: &Stack) -> Input {
        let in_snippets = stack.frames.iter().filter(|frame| frame.code == Code::Entry);
        let mut positions = in_snippets.filter_map(|frame| frame.line.zip(frame.column));
        let statement =
            positions.find_map(|at| self.statements.iter().find(|(range, _)| range.contains(&at)));
        statement.map_or(self.elsewhere, |&(_, input)| input)
    }
}

/// The range of each statement in `each`, and what it makes.
fn statements(each: &str, call: &[&Snippet]) -> Vec<(Range<usize>, Input)> {
    let Ok(block) = syn::parse_str::<syn::Block>(&format!("{{{each}\n}}")) else {
        return vec![(0..each.len(), Input::State)];
    };
    let range_of = |statement: &syn::Stmt| {
        let in_block = statement.span().byte_range();
        in_block.start - 1..in_block.end - 1
    };
    let declarations = block.stmts.iter().filter(|statement| matches!(statement, syn::Stmt::Local(_)));
    let declarations = Vec::from_iter(declarations.map(|statement| &each[range_of(statement)]));
    let variables = Declarations::in_statements(&declarations.concat());
    let is_handed_over = |name: &str| {
        variables.has(name) && call.iter().any(|snippet| names(snippet.text()).any(|named| named == name))
    };
    let mut statements = Vec::new();
    for statement in &block.stmts {
        let text = &each[range_of(statement)];
        // A statement builds what it declares, or else what it starts with, as `packet.push(0)` does.
        let builds_argument = match statement {
            syn::Stmt::Local(_) => names(text.split('=').next().unwrap_or(text)).any(is_handed_over),
            _ => names(text).next().is_some_and(is_handed_over),
        };
        statements.push((range_of(statement), if builds_argument { Input::Argument } else { Input::State }));
    }
    statements
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_in_name(character)).filter(|name| !name.is_empty())
}
