//! The snippets of one table, and the checks that need no compiler.

use super::layers::Layers;
use crate::matrix::Combination;
use crate::{Call, Code, Located, Problem, Returns, Runtime, Snippet, Source};

/// The most expressions in `args`.
const MAX_ARGS: usize = 12;

/// Snippets that may still hold `$key`.
pub(super) struct WrittenCode {
    prelude: Option<Snippet>,
    setup: Option<Snippet>,
    each: Option<Snippet>,
    call: Snippet,
    args: Option<Vec<Snippet>>,
    verify: Option<Snippet>,
    returns: Option<Returns>,
    runtime: Option<Located<Runtime>>,
}

impl WrittenCode {
    /// `call_layer` is the layer that has `call`.
    pub(super) fn new(
        layers: &Layers<'_>,
        call: &Located<String>,
        call_layer: usize,
        source: &Source,
    ) -> Self {
        let snippet = |text: &Located<String>| Snippet::new(&text.value, &text.span, source);
        let call = snippet(call);
        // No value says "no `args`", so a whole call in place of an extended entry's function drops them.
        let args = layers.find(|table| &table.args);
        let args =
            args.filter(|args| args.layer <= call_layer || !is_whole_call(&call)).map(|args| args.value);
        Self {
            prelude: layers.get(|table| &table.prelude).map(snippet),
            setup: layers.get(|table| &table.setup).map(snippet),
            each: layers.get(|table| &table.each).map(snippet),
            call,
            args: args.map(|args| {
                args.value.iter().map(|arg| Snippet::new(&arg.value.0, &arg.span, source)).collect()
            }),
            verify: layers.get(|table| &table.verify).map(snippet),
            returns: layers.get(|table| &table.returns).map(|returns| returns.value),
            runtime: layers.get(|table| &table.runtime).cloned(),
        }
    }

    pub(super) fn snippets(&self) -> Vec<&Snippet> {
        let optional = [&self.prelude, &self.setup, &self.each, &self.verify];
        optional.into_iter().flatten().chain([&self.call]).chain(self.args.iter().flatten()).collect()
    }

    /// The code of one combination of the matrix, with its values filled in.
    pub(super) fn resolve(&self, combination: &Combination<'_>) -> Result<Code, Problem> {
        let tidy = |snippet: &Snippet| combination.fill(snippet)?.without_final_semicolons();
        let optional = |snippet: &Option<Snippet>| snippet.as_ref().map_or(Ok(None), tidy);
        let required = |snippet: &Snippet| {
            tidy(snippet)?.ok_or_else(|| {
                Problem::at(&snippet.span(), "this snippet is empty").help("write a Rust expression here")
            })
        };
        let prelude = optional(&self.prelude)?;
        let setup = optional(&self.setup)?;
        let each = optional(&self.each)?;
        let call = match &self.args {
            Some(args) if args.len() > MAX_ARGS => {
                let message = format!("`args` takes at most {MAX_ARGS} expressions");
                let help = "write the whole call as one expression in `call`, with no `args`";
                return Err(Problem::at(&args[MAX_ARGS].span(), message).help(help));
            }
            Some(args) => Call::Function {
                function: required(&self.call)?,
                args: args.iter().map(required).collect::<Result<_, _>>()?,
            },
            None => {
                let expression = required(&self.call)?;
                check_does_work(&expression)?;
                Call::Expression(expression)
            }
        };
        Ok(Code {
            prelude,
            setup,
            each,
            call,
            verify: optional(&self.verify)?,
            returns: self.returns,
            runtime: self.runtime.clone(),
        })
    }
}

/// Whether a `call` is an expression to evaluate, and no function path or closure.
fn is_whole_call(call: &Snippet) -> bool {
    let Ok(Some(call)) = call.without_final_semicolons() else { return false };
    // Without its `$`, a matrix key reads as a name.
    syn::parse_str::<syn::Expr>(&call.text().replace('$', ""))
        .is_ok_and(|expression| !matches!(unwrapped(&expression), syn::Expr::Path(_) | syn::Expr::Closure(_)))
}

/// Refuses a `call` that only names a function or makes a closure. That would pass any budget.
fn check_does_work(call: &Snippet) -> Result<(), Problem> {
    // What does not parse is left to rustc, whose message is better.
    let Ok(expression) = syn::parse2::<syn::Expr>(call.tokens()?) else { return Ok(()) };
    let what = match unwrapped(&expression) {
        syn::Expr::Path(_) => "path",
        syn::Expr::Closure(_) => "closure",
        _ => return Ok(()),
    };
    let message = format!("`call` is a bare {what} with no `args`, so nothing would be called");
    let help = "write the whole call, as in `f(x)`, or in a file add `args = [...]` (`args = []` for none)";
    Err(Problem::at(&call.span(), message).help(help))
}

/// The expression inside any parentheses, references and blocks that hold nothing else.
fn unwrapped(mut expression: &syn::Expr) -> &syn::Expr {
    loop {
        expression = match expression {
            syn::Expr::Paren(parenthesised) => &parenthesised.expr,
            syn::Expr::Reference(reference) => &reference.expr,
            syn::Expr::Block(block) => match &block.block.stmts[..] {
                [syn::Stmt::Expr(inner, _)] => inner,
                _ => return expression,
            },
            _ => return expression,
        };
    }
}
