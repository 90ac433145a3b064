//! Writes the edits that run a body inside a window. None moves a line.
//!
//! The body becomes a closure or an async block that takes over the parameters, so that they are
//! dropped inside the window and in their usual order:
//! <https://doc.rust-lang.org/reference/destructors.html#scopes-of-function-parameters>.
//! It ends in `return { BODY };`, which drops the body's temporaries before them, as a function does.
//!
//! The edits of nested functions and closures compose in any order. Two meet only where two closures
//! end together, and those have the same text.

use super::attributes::Attributes;
use super::closures::{Anonymous, Closure, Form};
use super::output;
use super::signature::{Binding, Parameter, Signature};
use crate::suite::generated;
use crate::support::tokens::{self, is_mark, is_word};
use proc_macro2::{Group, TokenTree};
use std::ops::Range;

pub type Edit = (Range<usize>, String);

/// The code before and after a body.
struct Frame {
    opening: String,
    closing: String,
}

/// What a frame is made from.
struct Shape<'a> {
    id: u64,
    is_async: bool,
    is_move: bool,
    output: Output<'a>,
    /// Statements that take over the parameters.
    bindings: String,
}

#[derive(Clone, Copy)]
enum Output<'a> {
    Written(&'a [TokenTree]),
    /// A closure's, which the code around it may fix.
    Expected,
    Inferred,
}

pub fn function(id: u64, signature: &Signature, body: &Group) -> Vec<Edit> {
    let mut edits = Vec::new();
    let bindings = bindings(&signature.parameters, &signature.attributes.macro_arguments(), &mut edits);
    let output = Output::Written(&signature.output);
    let Frame { opening, closing } =
        Shape { id, is_async: signature.is_async, is_move: true, output, bindings }.frame();
    let braces = body.span().byte_range();
    edits.push(insertion(first_statement(&tokens::inside(body), braces.end - 1), format!("{opening} {{ ")));
    edits.push(insertion(braces.end, format!("{closing} }}")));
    edits
}

pub fn anonymous(id: u64, anonymous: &Anonymous) -> Vec<Edit> {
    match anonymous.form {
        Form::Closure(ref found) => closure(id, found),
        Form::AsyncBlock { is_move, close } => {
            // Borrowing what the outer block owns would make the future need `Sync` to be `Send`.
            let shape =
                Shape { id, is_async: true, is_move, output: Output::Inferred, bindings: String::new() };
            let Frame { opening, closing } = shape.frame();
            vec![
                insertion(first_statement(&anonymous.tokens, close), format!("{opening} {{ ")),
                insertion(close, format!("}}{closing} ")),
            ]
        }
    }
}

/// The inner closure only borrows, so the outer one captures the same variables and has the same `Fn` traits.
fn closure(id: u64, closure: &Closure) -> Vec<Edit> {
    let mut edits = Vec::new();
    let bindings = bindings(&closure.parameters, &[], &mut edits);
    let output = match &closure.output[..] {
        [] if closure.is_async => Output::Inferred,
        [] => Output::Expected,
        written => Output::Written(written),
    };
    let Frame { opening, closing } =
        Shape { id, is_async: closure.is_async, is_move: false, output, bindings }.frame();
    edits.push(insertion(closure.body.start, format!("{{ {opening} ")));
    edits.push(insertion(closure.body.end, format!("{closing} }}")));
    edits
}

fn insertion(at: usize, text: String) -> Edit {
    (at..at, text)
}

/// The offset of the first token after a block's inner attributes, which may be line comments.
fn first_statement(content: &[TokenTree], close: usize) -> usize {
    Attributes::inner(content).1.first().map_or(close, |token| token.span().byte_range().start)
}

impl Shape<'_> {
    fn frame(&self) -> Frame {
        let Self { id, bindings, .. } = self;
        let (definer, suffix) = if self.is_async { ("watch_async", ".await") } else { ("watch", "") };
        let window = generated::window(*id as usize);
        let mut preamble = format!(
            "extern crate zeroalloc_harness as __zeroalloc; __zeroalloc::{definer}!({window}, {id});"
        );
        let capture = if self.is_move { "move " } else { "" };

        // The type must be known before the body is read, for `?` and for coercions.
        let start = match self.output {
            Output::Written(written) if self.is_async => {
                let output = output::nameable(written);
                let witness =
                    format!("let __zeroalloc_output: {output} = loop {{}}; return __zeroalloc_output;");
                format!("async {capture}{{ if false {{ {witness} }}")
            }
            Output::Written(written) => format!("{capture}|| -> {} {{", output::nameable(written)),
            Output::Expected => {
                let witness = "if false { return __zeroalloc_output(); }";
                preamble += &format!(" let __zeroalloc_output = || loop {{}}; {witness}");
                format!("{capture}|| {{ {witness}")
            }
            Output::Inferred => format!("async {capture}{{"),
        };
        let written = if let Output::Written(written) = self.output { written } else { &[] };
        let result =
            output::closure_bound(written).map_or_else(Frame::returning, |bound| Frame::hinting(&bound));
        let (matching, no_arms) = if output::is_never(written) { ("match ", " {}") } else { ("", "") };
        Frame {
            opening: format!("{preamble} {matching}__zeroalloc_call({start} {bindings}{}", result.opening),
            closing: format!("{} }}){suffix}{no_arms}", result.closing),
        }
    }
}

impl Frame {
    fn returning() -> Self {
        Self { opening: "return".to_owned(), closing: ";".to_owned() }
    }

    /// Returns a closure that takes its signature from `impl Fn(…)`, which cannot be written in a body.
    /// A pointer that is then coerced to `dyn Fn(…)` gives the same hint, and leaves the type as it is.
    fn hinting(bound: &str) -> Self {
        // The slot has a type of its own, or it would take the hint too.
        let opening = format!(
            "extern crate core as __zeroalloc_core; \
             fn __zeroalloc_keep<T: __zeroalloc_core::convert::Into<S>, S>(slot: &mut S, value: T) \
             -> *const T {{ *slot = value.into(); __zeroalloc_core::ptr::null() }} \
             let mut __zeroalloc_slot = __zeroalloc_core::option::Option::None; \
             let _: *const dyn ({bound}) = __zeroalloc_keep(&mut __zeroalloc_slot,"
        );
        Self { opening, closing: "); return __zeroalloc_slot.unwrap();".to_owned() }
    }
}

/// The statements that move each parameter into the window. A pattern moves there too, and leaves a
/// new name in the signature, unless it binds one of the `needed` names, which an attribute macro uses.
fn bindings(parameters: &[Parameter], needed: &[String], edits: &mut Vec<Edit>) -> String {
    let mut statements = String::new();
    for (number, Parameter { conditions, binding }) in parameters.iter().enumerate() {
        let mut bind =
            |pattern: &str, value: &str| statements += &format!("{conditions}let {pattern} = {value}; ");
        let name = format!("__zeroalloc_parameter_{number}");
        match binding {
            // `self` cannot be bound again. As a captured variable it is dropped last, which is its turn.
            Binding::Receiver => bind("_", "&self"),
            Binding::Anonymous(offset) => {
                edits.push(insertion(*offset, format!("{name}: ")));
                bind(&name, &name);
            }
            Binding::Pattern(pattern) => {
                let variables = variables(pattern);
                if is_variable(pattern) || variables.iter().any(|variable| needed.contains(variable)) {
                    variables.iter().for_each(|variable| bind(&format!("mut {variable}"), variable));
                } else {
                    edits.extend(replacement(pattern, &name));
                    bind(&format!("mut {name}"), &name);
                    bind(&tokens::code(pattern), &name);
                }
            }
            Binding::Variadic | Binding::Unknown => {}
        }
    }
    statements
}

fn is_variable(pattern: &[TokenTree]) -> bool {
    let is_plain = matches!(pattern, [_]) || matches!(pattern, [keyword, _] if is_word(keyword, "mut"));
    is_plain && matches!(pattern.last(), Some(TokenTree::Ident(_))) && variables(pattern).len() == 1
}

/// The variables that a pattern binds. A word in capitals is taken for a type or a constant.
fn variables(pattern: &[TokenTree]) -> Vec<String> {
    let mut found = Vec::new();
    for (index, token) in pattern.iter().enumerate() {
        let is_path_or_field =
            pattern.get(index + 1).is_some_and(|next| is_mark(next, ':') || is_mark(next, '!'));
        match token {
            TokenTree::Group(group) => found.extend(variables(&tokens::inside(group))),
            TokenTree::Ident(word) if !is_path_or_field => found.push(word.to_string()),
            _ => {}
        }
    }
    found.retain(|word| {
        !word.starts_with(char::is_uppercase) && !["_", "mut", "ref"].contains(&word.as_str())
    });
    found
}

/// Puts `text` in the place of the tokens, and keeps their line breaks.
fn replacement(replaced: &[TokenTree], text: &str) -> Option<Edit> {
    let (first, last) = (replaced.first()?.span(), replaced.last()?.span());
    let line_breaks = "\n".repeat(last.end().line - first.start().line);
    Some((first.byte_range().start..last.byte_range().end, format!("{text}{line_breaks}")))
}
