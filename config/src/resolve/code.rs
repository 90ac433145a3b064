//! The snippets of one table, and the checks that need no compiler.

use super::Layers;
use crate::matrix::Combination;
use crate::{Call, Code, Located, Problem, Returns, Runtime, Snippet, Source};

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
    pub(super) fn new(layers: Layers<'_>, call: &Located<String>, source: &Source) -> Self {
        let snippet = |text: &Located<String>| Snippet::new(&text.value, &text.span, source);
        let args = layers.own.args.as_ref();
        Self {
            prelude: layers.get(|table| &table.prelude).map(snippet),
            setup: layers.get(|table| &table.setup).map(snippet),
            each: layers.get(|table| &table.each).map(snippet),
            call: snippet(call),
            args: args.map(|args| {
                args.value.iter().map(|arg| Snippet::new(&arg.value.0, &arg.span, source)).collect()
            }),
            verify: layers.get(|table| &table.verify).map(snippet),
            returns: layers.get(|table| &table.returns).copied(),
            runtime: layers.get(|table| &table.runtime).cloned(),
        }
    }

    pub(super) fn snippets(&self) -> Vec<&Snippet> {
        let optional = [&self.prelude, &self.setup, &self.each, &self.verify];
        optional.into_iter().flatten().chain([&self.call]).chain(self.args.iter().flatten()).collect()
    }

    pub(super) fn resolve(&self, combination: &Combination<'_>) -> Result<Code, Problem> {
        let tidy = |snippet: &Snippet| combination.fill(snippet)?.without_final_semicolons();
        let optional = |snippet: &Option<Snippet>| snippet.as_ref().map_or(Ok(None), tidy);
        let required = |snippet: &Snippet| {
            tidy(snippet)?.ok_or_else(|| {
                Problem::at(&snippet.span(), "this snippet is empty").help("write a Rust expression here")
            })
        };
        let (prelude, setup, each) =
            (optional(&self.prelude)?, optional(&self.setup)?, optional(&self.each)?);
        let call = match &self.args {
            Some(args) if args.len() > MAX_ARGS => {
                return Err(Problem::at(
                    &args[MAX_ARGS].span(),
                    format!("`args` takes at most {MAX_ARGS} expressions"),
                )
                .help("write the whole call as one expression in `call`, with no `args`"));
            }
            Some(args) => Call::Function {
                function: required(&self.call)?,
                args: args.iter().map(required).collect::<Result<_, _>>()?,
            },
            None => Call::Expression(does_work(required(&self.call)?)?),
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

/// Naming a function does not call it, and would pass any budget.
fn does_work(call: Snippet) -> Result<Snippet, Problem> {
    let parsed = syn::parse2::<syn::Expr>(call.tokens()?);
    let Ok(mut expression) = parsed.as_ref() else { return Ok(call) };
    loop {
        let what = match expression {
            syn::Expr::Paren(syn::ExprParen { expr: inner, .. })
            | syn::Expr::Reference(syn::ExprReference { expr: inner, .. }) => {
                expression = inner;
                continue;
            }
            syn::Expr::Block(block) => match &block.block.stmts[..] {
                [syn::Stmt::Expr(inner, _)] => {
                    expression = inner;
                    continue;
                }
                _ => return Ok(call),
            },
            syn::Expr::Path(_) => "path",
            syn::Expr::Closure(_) => "closure",
            _ => return Ok(call),
        };
        return Err(Problem::at(
            &call.span(),
            format!("`call` is a bare {what} with no `args`, so nothing would be called"),
        )
        .help("add `args = [...]` (`args = []` for none), or write the whole call: `f(x)`"));
    }
}
