//! The few changes that a snippet needs before it is compiled. One that does not parse is left for
//! rustc to describe.

use super::HARNESS;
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

pub fn items(snippet: &Snippet, folder: &Path) -> Result<Snippet, Problem> {
    let tokens = snippet.tokens()?;
    let mut edits = Vec::new();
    anchor_includes(tokens.clone(), folder, &mut edits);
    if syn::parse2::<syn::File>(tokens).is_err() {
        edits.push(insert(snippet.text().len(), ";"));
    }
    Ok(snippet.edited(edits))
}

pub fn statements(snippet: &Snippet, folder: &Path) -> Result<Adapted, Problem> {
    adapt(snippet, Role::Uncounted, folder)
}

pub fn call(snippet: &Snippet, checks_result: bool, folder: &Path) -> Result<Adapted, Problem> {
    adapt(snippet, Role::Call { checks_result }, folder)
}

#[derive(Clone, Copy)]
enum Role {
    Uncounted,
    Call { checks_result: bool },
}

fn adapt(snippet: &Snippet, role: Role, folder: &Path) -> Result<Adapted, Problem> {
    let tokens = snippet.tokens()?;
    let mut walk =
        Walk { role, length: snippet.text().len(), edits: Vec::new(), awaits: false, is_deferred: false };
    anchor_includes(tokens.clone(), folder, &mut walk.edits);
    let expression = syn::parse2::<syn::Expr>(tokens.clone());
    if let Ok(expression) = &expression {
        walk.visit_expr(expression);
    } else {
        let terminated =
            tokens
                .clone()
                .into_iter()
                .chain([proc_macro2::Punct::new(';', proc_macro2::Spacing::Alone).into()]);
        match syn::Block::parse_within.parse2(terminated.collect()) {
            Ok(statements) => statements.iter().for_each(|statement| walk.visit_stmt(statement)),
            Err(_) => walk.awaits = has_await(tokens),
        }
    }
    Ok(Adapted {
        snippet: snippet.edited(walk.edits),
        awaits: walk.awaits,
        is_expression: expression.is_ok(),
    })
}

/// Visits a snippet's code, and not the items that it defines.
struct Walk {
    role: Role,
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
        let is_drop = matches!(&*node.func, syn::Expr::Path(function) if function.path.segments.last().is_some_and(|name| name.ident == "drop"));
        // A closure from any snippet may be what the call runs.
        let may_be_measured = self.is_deferred || matches!(self.role, Role::Call { .. });
        if !(is_drop && may_be_measured && node.args.len() == 1) {
            return visit::visit_expr_call(self, node);
        }
        let checks_result = matches!(self.role, Role::Call { checks_result: true }) && !self.is_deferred;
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

/// rustc would look for a relative path beside the generated file.
fn anchor_includes(tokens: TokenStream, folder: &Path, edits: &mut Vec<Edit>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        let is_include = matches!(&tokens[..index], [.., TokenTree::Ident(name), TokenTree::Punct(_)] if ["include", "include_str", "include_bytes"].iter().any(|known| name == known));
        match is_include.then(|| syn::parse2::<syn::LitStr>(group.stream())) {
            Some(Ok(path)) => edits.push(Edit {
                range: path.span().byte_range(),
                text: format!("{:?}", folder.join(path.value()).to_string_lossy()),
            }),
            _ => anchor_includes(group.stream(), folder, edits),
        }
    }
}

fn insert(at: usize, text: &str) -> Edit {
    Edit { range: at..at, text: text.to_owned() }
}
