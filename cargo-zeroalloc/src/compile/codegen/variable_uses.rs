//! Reads what a snippet does with its variables. Scopes are not followed, so a name has the uses of every
//! variable that bears it.

use super::discards::callee;
use std::collections::BTreeSet;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, Pat, Stmt};

#[derive(Default)]
pub struct VariableUses {
    used: BTreeSet<String>,
    driven: BTreeSet<String>,
}

impl VariableUses {
    pub fn in_statements(statements: &[Stmt]) -> Self {
        let mut uses = Self::default();
        statements.iter().for_each(|statement| uses.visit_stmt(statement));
        uses
    }

    /// Whether anything is done with the variable but to drop it, or to show it to `black_box`.
    pub fn is_used(&self, name: &Ident) -> bool {
        self.used.contains(&name.unraw().to_string())
    }

    /// Whether the expression is a variable that is called, or lent in a way that may poll or advance it.
    pub fn is_driven(&self, expression: &Expr) -> bool {
        variable(expression).is_some_and(|name| self.driven.contains(&name))
    }
}

impl Visit<'_> for VariableUses {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let idle = match statement {
            Stmt::Local(local) if matches!(local.pat, Pat::Wild(_)) => {
                local.init.as_ref().map(|init| &*init.expr)
            }
            Stmt::Expr(Expr::Call(call), Some(_)) => lent_to_black_box(call),
            _ => None,
        };
        if idle.and_then(variable).is_none() {
            visit::visit_stmt(self, statement);
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        let driven = match expression {
            Expr::Call(call) if thrown_away(call).and_then(variable).is_some() => return,
            Expr::Call(call) => Some(&call.func),
            Expr::MethodCall(call) => Some(&call.receiver),
            Expr::Reference(reference) if reference.mutability.is_some() => Some(&reference.expr),
            _ => None,
        };
        self.driven.extend(driven.and_then(|driven| variable(driven)));
        self.used.extend(variable(expression));
        visit::visit_expr(self, expression);
    }

    /// A macro may use any word of its input, even one in a format string.
    fn visit_macro(&mut self, invocation: &syn::Macro) {
        let input = invocation.tokens.to_string();
        let words = input.split(|character: char| !character.is_alphanumeric() && character != '_');
        self.used.extend(words.map(str::to_owned));
    }
}

/// The argument of `drop` or `mem::forget`.
pub fn thrown_away(call: &syn::ExprCall) -> Option<&Expr> {
    let name = callee(call)?;
    let throws_away = name == "drop" || name == "forget" && is_in_mem(call);
    if throws_away && call.args.len() == 1 { call.args.first() } else { None }
}

/// The `value` in `black_box(&value)`.
pub fn lent_to_black_box(call: &syn::ExprCall) -> Option<&Expr> {
    match (&*callee(call)?, call.args.first()?) {
        ("black_box", Expr::Reference(reference)) => Some(&reference.expr),
        _ => None,
    }
}

pub fn is_in_mem(call: &syn::ExprCall) -> bool {
    let Expr::Path(function) = &*call.func else { return false };
    function.path.segments.iter().any(|segment| segment.ident == "mem")
}

fn variable(expression: &Expr) -> Option<String> {
    let Expr::Path(path) = expression else { return None };
    Some(path.path.get_ident()?.unraw().to_string())
}
