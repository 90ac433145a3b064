//! Which function an entry sets out to prove.

use crate::sites::{self, MeasuredEntry};
use syn::Expr;
use zeroalloc_config::Call;

/// Methods that only take a call's result apart.
const UNWRAPPING: [&str; 4] = ["unwrap", "expect", "is_ok", "is_some"];

/// Whether a function that the window calls directly is all that the entry is about.
pub fn is_proved_function(function: &str, measured: MeasuredEntry<'_>) -> bool {
    if measured.watched().is_some() {
        return true;
    }
    let called = match measured.entry.code().map(|code| &code.call) {
        Some(Call::Function { function, .. }) => called_name(&format!("{}()", function.text())),
        Some(Call::Expression(expression)) => called_name(expression.text()),
        None => None,
    };
    called == Some(sites::last_segment(function))
}

/// The name of the function whose call is the whole snippet, if there is one.
fn called_name(snippet: &str) -> Option<String> {
    let block: syn::Block = syn::parse_str(&format!("{{{snippet}\n}}")).ok()?;
    name_in_block(&block)
}

fn name_in_block(block: &syn::Block) -> Option<String> {
    let [syn::Stmt::Expr(expression, _)] = &block.stmts[..] else { return None };
    name_in(expression)
}

fn name_in(expression: &Expr) -> Option<String> {
    match expression {
        Expr::MethodCall(call) if UNWRAPPING.iter().any(|name| call.method == name) => {
            name_in(&call.receiver)
        }
        Expr::MethodCall(call) => Some(call.method.to_string()),
        Expr::Call(call) => match (&*call.func, call.args.first()) {
            (Expr::Path(path), Some(inner))
                if ["drop", "black_box"].iter().any(|name| last_name(path).as_deref() == Some(name)) =>
            {
                name_in(inner)
            }
            (Expr::Path(path), _) => last_name(path),
            _ => None,
        },
        Expr::Await(wait) => name_in(&wait.base),
        Expr::Try(attempt) => name_in(&attempt.expr),
        Expr::Paren(inner) => name_in(&inner.expr),
        Expr::Block(inner) => name_in_block(&inner.block),
        Expr::Unsafe(inner) => name_in_block(&inner.block),
        _ => None,
    }
}

fn last_name(path: &syn::ExprPath) -> Option<String> {
    Some(path.path.segments.last()?.ident.to_string())
}

#[test]
fn a_snippet_that_is_one_call_has_its_name() {
    for (snippet, expected) in [
        ("chain.process(0.5)", Some("process")),
        ("{ unsafe { sim::run::<u8>(a(), b)?; } }", Some("run")),
        ("drop(client.fetch().await.unwrap())", Some("fetch")),
        ("{ first(); second() }", None),
        ("a() + b()", None),
    ] {
        assert_eq!(called_name(snippet).as_deref(), expected, "{snippet}");
    }
}
