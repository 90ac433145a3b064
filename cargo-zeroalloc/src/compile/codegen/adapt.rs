//! The few changes that a snippet needs before it is compiled. One that does not parse is left for
//! rustc to describe.

use super::discards::{Discards, callee};
use super::{HARNESS, file_paths};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::path::Path;
use syn::parse::{ParseStream, Parser};
use syn::visit::{self, Visit};
use zeroalloc_config::{Edit, Problem, Snippet};

/// Macros whose expansion has an `.await` that their input does not show.
const AWAITING_MACROS: [&str; 5] = ["join", "try_join", "select", "select_biased", "poll"];
/// Macros of the standard library that evaluate a list of expressions where they stand.
const PLAIN_MACROS: [&str; 11] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "dbg",
    "eprintln",
    "format",
    "format_args",
    "println",
    "vec",
    "write",
    "writeln",
];

pub struct Adapted {
    pub snippet: Snippet,
    /// Whether it has an `.await` outside any `async` block of its own.
    pub awaits: bool,
    pub is_expression: bool,
}

/// Adapts the snippets of one entry.
pub struct Adapter<'a> {
    /// What relative paths in `include!` and `#[path]` start from.
    folder: &'a Path,
    /// Absent if the entry accepts any result.
    discards: Option<Discards>,
}

/// The key that a snippet was written under.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Prelude,
    /// `setup` or `each`.
    Preparation,
    /// One of `args`, or the function that takes them.
    Argument,
    /// A `call` with no `args`.
    Call,
    Verify,
}

impl<'a> Adapter<'a> {
    pub fn new(folder: &'a Path, checks_result: bool) -> Self {
        Self { folder, discards: checks_result.then(Discards::default) }
    }

    pub fn prelude(&mut self, snippet: &Snippet) -> Result<Snippet, Problem> {
        let tokens = snippet.tokens()?;
        let mut edits = file_paths::anchor(tokens.clone(), self.folder);
        if let (Some(discards), Some(statements)) = (&mut self.discards, parse_statements(&tokens)) {
            edits.extend(discards.inspect(&statements, snippet.text(), Role::Prelude));
        }
        if syn::parse2::<syn::File>(tokens).is_err() {
            edits.push(insert(snippet.text().len(), ";"));
        }
        Ok(snippet.edited(edits))
    }

    pub fn code(&mut self, snippet: &Snippet, role: Role) -> Result<Adapted, Problem> {
        let (tokens, length) = (snippet.tokens()?, snippet.text().len());
        let mut walk = Walk {
            role,
            checks_result: self.discards.is_some(),
            length,
            edits: file_paths::anchor(tokens.clone(), self.folder),
            awaits: false,
            is_deferred: false,
        };
        let expression = match syn::parse2::<syn::Expr>(tokens.clone()) {
            // Without its semicolon, a `let` statement reads as the condition of an `if let`.
            Ok(syn::Expr::Let(_)) | Err(_) => None,
            Ok(expression) => Some(expression),
        };
        let is_expression = expression.is_some();
        let statements = match expression {
            Some(expression) => Some(vec![syn::Stmt::Expr(expression, None)]),
            None => parse_statements(&tokens),
        };
        match statements {
            Some(statements) => {
                statements.iter().for_each(|statement| walk.visit_stmt(statement));
                if let Some(discards) = &mut self.discards {
                    walk.edits.extend(discards.inspect(&statements, snippet.text(), role));
                }
                if let Some(syn::Stmt::Local(_)) = statements.last() {
                    walk.edits.push(insert(length, ";"));
                }
            }
            None => walk.awaits = has_await(tokens),
        }
        Ok(Adapted { snippet: snippet.edited(walk.edits), awaits: walk.awaits, is_expression })
    }
}

/// The statements of a snippet, which has lost its final semicolon.
fn parse_statements(tokens: &TokenStream) -> Option<Vec<syn::Stmt>> {
    let parse = |tokens| syn::Block::parse_within.parse2(tokens).ok();
    parse(tokens.clone()).or_else(|| parse(terminated(tokens)))
}

/// The same for a prelude that holds only items.
pub fn parse_items(tokens: &TokenStream) -> Option<syn::File> {
    syn::parse2(tokens.clone()).or_else(|_| syn::parse2(terminated(tokens))).ok()
}

fn terminated(tokens: &TokenStream) -> TokenStream {
    let semicolon = proc_macro2::Punct::new(';', proc_macro2::Spacing::Alone);
    tokens.clone().into_iter().chain([semicolon.into()]).collect()
}

/// Visits a snippet's code, and not the items that it defines.
struct Walk {
    role: Role,
    checks_result: bool,
    length: usize,
    edits: Vec<Edit>,
    awaits: bool,
    /// Inside a closure or an `async` block, where `?` and `.await` are not the snippet's own.
    is_deferred: bool,
}

impl Walk {
    fn deferred(&mut self, visit: impl FnOnce(&mut Self)) {
        let before = std::mem::replace(&mut self.is_deferred, true);
        visit(self);
        self.is_deferred = before;
    }
}

impl Visit<'_> for Walk {
    fn visit_item(&mut self, _: &syn::Item) {}

    fn visit_expr_closure(&mut self, node: &syn::ExprClosure) {
        self.deferred(|walk| visit::visit_expr_closure(walk, node));
    }

    fn visit_expr_async(&mut self, node: &syn::ExprAsync) {
        self.deferred(|walk| visit::visit_expr_async(walk, node));
    }

    fn visit_expr_await(&mut self, node: &syn::ExprAwait) {
        self.awaits |= !self.is_deferred;
        visit::visit_expr_await(self, node);
    }

    fn visit_expr_try(&mut self, node: &syn::ExprTry) {
        visit::visit_expr_try(self, node);
        if !self.is_deferred {
            self.edits.push(insert(node.question_token.span.byte_range().start, ".__zeroalloc_result()"));
        }
    }

    fn visit_macro(&mut self, node: &syn::Macro) {
        let hides_await = node
            .path
            .segments
            .last()
            .is_some_and(|name| AWAITING_MACROS.iter().any(|known| name.ident == known));
        let is_blocking =
            node.path.segments.first().is_some_and(|owner| owner.ident.to_string().starts_with("crossbeam"));
        self.awaits |= !self.is_deferred && (hides_await && !is_blocking || has_await(node.tokens.clone()));

        // Other macros may put their input in a function of their own, or read it as text.
        let evaluates_input = node
            .path
            .segments
            .last()
            .is_some_and(|name| PLAIN_MACROS.iter().any(|known| name.ident == known));
        let list = |input: ParseStream<'_>| {
            let mut expressions = Vec::new();
            while !input.is_empty() {
                expressions.push(input.parse::<syn::Expr>()?);
                input.parse::<Option<syn::Token![,]>>()?;
                input.parse::<Option<syn::Token![;]>>()?;
            }
            Ok(expressions)
        };
        if evaluates_input && let Ok(expressions) = node.parse_body_with(list) {
            expressions.iter().for_each(|expression| self.visit_expr(expression));
        }
    }

    /// A bare `drop(f())` lets the optimiser delete the work.
    fn visit_expr_call(&mut self, node: &syn::ExprCall) {
        let is_drop = callee(node).is_some_and(|name| name == "drop");
        // A closure from any snippet may be what the call runs.
        let may_be_measured = self.is_deferred || self.role == Role::Call;
        if !(is_drop && may_be_measured && node.args.len() == 1) {
            return visit::visit_expr_call(self, node);
        }
        let checks_result = self.checks_result && !self.is_deferred;
        let open = node.paren_token.span.open().byte_range().end;
        let close = node.paren_token.span.close().byte_range();
        let is_the_result = close.end == self.length && !matches!(node.args[0], syn::Expr::Path(_));
        let hide = if checks_result && is_the_result { "work_done!" } else { "driver::black_box" };
        self.edits.push(insert(open, &format!("{HARNESS}::{hide}(")));
        visit::visit_expr_call(self, node);
        self.edits.push(insert(close.start, ")"));
    }
}

fn has_await(tokens: TokenStream) -> bool {
    let mut in_async_head = false;
    tokens.into_iter().any(|token| {
        let after_async = std::mem::take(&mut in_async_head);
        match token {
            TokenTree::Ident(word) => {
                in_async_head = word == "async" || after_async && word == "move";
                word == "await"
            }
            TokenTree::Group(group) => {
                !(after_async && group.delimiter() == Delimiter::Brace) && has_await(group.stream())
            }
            _ => false,
        }
    })
}

pub fn insert(at: usize, text: &str) -> Edit {
    Edit { range: at..at, text: text.to_owned() }
}
