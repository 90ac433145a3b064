//! Finds the values that a snippet throws away, and routes each through the harness's `discarded`.
//!
//! That function is a generic identity, and it goes only around an expression that is a value already. So
//! inference, moves and the lifetimes of temporaries stay as they were.

use super::HARNESS;
use super::adapt::{Role, insert};
use super::variable_uses::{VariableUses, is_in_mem, lent_to_black_box, thrown_away};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Pat, Stmt};
use zeroalloc_config::Edit;
use zeroalloc_harness::protocol::Fate;

/// Methods of atomics whose `Err` is an answer, and no failure.
const ANSWERING_METHODS: [&str; 3] = ["compare_exchange", "compare_exchange_weak", "fetch_update"];
/// Functions of `std::mem` that return a value which was made earlier.
const SWAPPING_FUNCTIONS: [&str; 2] = ["replace", "take"];

/// Methods that may return a value which was stored earlier, or may be work that can fail.
const REMOVING_METHODS: [&str; 3] = ["remove", "replace", "swap_remove"];

/// Numbers the inspected expressions of one entry.
#[derive(Default)]
pub struct Discards {
    next_number: u8,
}

impl Discards {
    pub fn inspect(&mut self, statements: &[Stmt], text: &str, role: Role) -> Vec<Edit> {
        let context = match role {
            Role::Call => Context::Call,
            Role::Preparation | Role::Argument => Context::BeforeCall,
            Role::Prelude | Role::Verify => Context::Unwatched,
        };
        let uses = VariableUses::in_statements(statements);
        let mut finder =
            Finder { discards: self, text, role, uses, context, is_spawned: false, edits: Vec::new() };
        statements.iter().for_each(|statement| finder.visit_stmt(statement));
        match (role, statements.last()) {
            (Role::Call, Some(Stmt::Expr(result, None))) => finder.named(result, Position::Moved),
            // The generator ends these with a semicolon.
            (Role::Preparation, Some(Stmt::Expr(last, None))) => finder.discarded(last, Intent::Unstated),
            (Role::Preparation, Some(Stmt::Macro(last))) if last.semi_token.is_none() => {
                finder.written(&last.mac, Intent::Unstated);
            }
            _ => {}
        }
        finder.edits
    }
}

/// When the code under the visitor runs.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// In the call, or in a closure that the call may run.
    Call,
    /// In a function that a snippet defines. It may be a mock, or a worker's loop.
    Helper,
    BeforeCall,
    Unwatched,
}

/// Whether the code says that it means to throw the value away.
#[derive(Clone, Copy)]
enum Intent {
    Unstated,
    Explicit,
}

/// Whether a variable at this place would be moved anyway, and not reborrowed or left alone.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Moved,
    Kept,
}

struct Finder<'a> {
    discards: &'a mut Discards,
    text: &'a str,
    role: Role,
    uses: VariableUses,
    context: Context,
    /// Inside the arguments of a `spawn` outside the call. That code runs beside the call, and not in it.
    is_spawned: bool,
    edits: Vec<Edit>,
}

impl Finder<'_> {
    /// Inspects an expression whose value is dropped.
    fn discarded(&mut self, expression: &Expr, intent: Intent) {
        let start = match expression {
            Expr::Call(call) => {
                let name = callee(call).unwrap_or_default();
                // Wrapping a constructor would end the extended lifetimes of its temporaries.
                if name.starts_with(char::is_uppercase)
                    || SWAPPING_FUNCTIONS.contains(&&*name) && is_in_mem(call)
                {
                    return;
                }
                if let Some(lent) = lent_to_black_box(call) {
                    return self.discarded(lent, intent);
                }
                if let ("black_box", Some(argument)) = (&*name, call.args.first()) {
                    // Before the call, `black_box(f as fn())` is how a function is kept in the build.
                    let keeps_alive =
                        self.context == Context::BeforeCall && matches!(argument, Expr::Cast(_));
                    if keeps_alive || self.uses.is_driven(argument) {
                        return;
                    }
                    self.named(argument, Position::Moved);
                    if matches!(argument, Expr::MethodCall(call) if is_answering(call)) {
                        return;
                    }
                }
                call.func.span()
            }
            Expr::MethodCall(call) if is_answering(call) => return,
            Expr::MethodCall(call) if call.method == "ok" && call.args.is_empty() => {
                return self.discarded_result(&call.receiver);
            }
            Expr::MethodCall(call) if self.context == Context::Call && is_removing(call) => {
                let range = call.receiver.span().byte_range().start..call.span().byte_range().end;
                return self.wrap(range, Some(Fate::Removed));
            }
            Expr::MethodCall(call) => call.receiver.span(),
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                return elems.iter().for_each(|element| self.discarded(element, intent));
            }
            Expr::Await(awaited) => awaited.base.span(),
            Expr::Try(tried) => tried.expr.span(),
            Expr::Async(block) => block.async_token.span,
            Expr::Macro(invocation) => return self.written(&invocation.mac, intent),
            _ => return outcomes(expression).into_iter().for_each(|inner| self.discarded(inner, intent)),
        };
        self.wrap(start.byte_range().start..expression.span().byte_range().end, self.fate(intent));
    }

    /// The receiver of `.ok();`. A block there may be a place to coerce, so only a plain call is inspected.
    fn discarded_result(&mut self, receiver: &Expr) {
        if matches!(receiver, Expr::Call(_) | Expr::MethodCall(_) | Expr::Await(_) | Expr::Macro(_)) {
            self.discarded(receiver, Intent::Explicit);
        }
    }

    /// Inspects the items of `.map(f).for_each(drop)`, which are each a dropped result of `f`.
    fn consumed(&mut self, call: &syn::ExprMethodCall) {
        let is_mapped = matches!(&*call.receiver, Expr::MethodCall(inner) if inner.method == "map");
        if is_mapped
            && call.method == "for_each"
            && let Some(Expr::Path(function)) = call.args.first()
            && function.path.is_ident("drop")
        {
            let range = function.span().byte_range();
            self.edits.push(insert(range.start, "|__zeroalloc_item| "));
            self.edits.push(insert(range.end, "("));
            let (start, end) = self.wrapper(self.fate(Intent::Explicit));
            self.edits.push(insert(range.end, &format!("{start}__zeroalloc_item{end})")));
        }
    }

    /// Inspects `write!` and `writeln!`. Another macro may expand to a place, or to statements.
    fn written(&mut self, invocation: &syn::Macro, intent: Intent) {
        if invocation
            .path
            .segments
            .last()
            .is_some_and(|name| name.ident == "write" || name.ident == "writeln")
        {
            self.wrap(invocation.span().byte_range(), self.fate(intent));
        }
    }

    /// Inspects an expression that may only name a function.
    fn named(&mut self, expression: &Expr, position: Position) {
        match expression {
            Expr::Path(path) => {
                let Some(last) = path.path.segments.last() else { return };
                let is_item = path.qself.is_some() || path.path.get_ident().is_none();
                let is_snake_case = !last.ident.to_string().starts_with(char::is_uppercase);
                let is_watched = matches!(self.context, Context::Call | Context::Helper);
                if is_watched
                    && is_snake_case
                    && path.attrs.is_empty()
                    && (is_item || position == Position::Moved)
                {
                    self.wrap(path.span().byte_range(), Some(Fate::Named));
                }
            }
            Expr::Cast(cast) => {
                let may_reborrow =
                    matches!(*cast.ty, syn::Type::Ptr(_) | syn::Type::Reference(_) | syn::Type::Infer(_));
                self.named(&cast.expr, if may_reborrow { Position::Kept } else { Position::Moved });
            }
            _ => {
                let outcomes = outcomes(expression);
                let position = if outcomes.len() == 1 { position } else { Position::Kept };
                outcomes.into_iter().for_each(|inner| self.named(inner, position));
            }
        }
    }

    /// Inspects the right side of `let _ =` or `_ =`, which moves no variable.
    fn ignored(&mut self, value: &Expr) {
        self.discarded(value, Intent::Explicit);
        self.named(value, Position::Kept);
    }

    fn fate(&self, intent: Intent) -> Option<Fate> {
        match (self.context, intent) {
            (Context::Call, Intent::Unstated) => Some(Fate::Dropped),
            (Context::Call, Intent::Explicit) | (Context::Helper, _) => Some(Fate::Ignored),
            (Context::BeforeCall, Intent::Unstated) => Some(Fate::DroppedBeforeCall),
            (Context::BeforeCall, Intent::Explicit) => Some(Fate::IgnoredBeforeCall),
            (Context::Unwatched, _) => None,
        }
    }

    fn wrap(&mut self, range: std::ops::Range<usize>, fate: Option<Fate>) {
        if fate.is_some() {
            let (start, end) = self.wrapper(fate);
            self.edits.extend([insert(range.start, &start), insert(range.end, end)]);
        }
    }

    /// The text that goes before and after an inspected expression.
    fn wrapper(&mut self, fate: Option<Fate>) -> (String, &'static str) {
        let Some(fate) = fate else { return (String::new(), "") };
        let number = self.discards.next_number;
        // Two statements that share a number show only the first one's finding.
        self.discards.next_number = number.wrapping_add(1);
        let inspect = format!("{HARNESS}::driver::inspect");
        (format!(" {inspect}::discarded({number}, {inspect}::fates::{fate:?}, "), ")")
    }

    /// Whether a `let` with this pattern leaves its value unused.
    fn is_unused(&self, pattern: &Pat) -> bool {
        match pattern {
            Pat::Wild(_) => true,
            Pat::Type(typed) => self.is_unused(&typed.pat),
            // A later snippet may use a variable of `setup` or `each`.
            Pat::Ident(binding) if self.context != Context::BeforeCall && binding.by_ref.is_none() => {
                !self.uses.is_used(&binding.ident)
            }
            _ => false,
        }
    }

    fn within(&mut self, context: Context, visit: impl FnOnce(&mut Self)) {
        let context = if self.is_spawned { Context::Unwatched } else { context };
        let before = std::mem::replace(&mut self.context, context);
        visit(self);
        self.context = before;
    }

    /// Visits a closure or an `async` block.
    fn deferred(&mut self, visit: impl FnOnce(&mut Self)) {
        self.within(if self.context == Context::Helper { Context::Helper } else { Context::Call }, visit);
    }

    fn function(&mut self, signature: &syn::Signature, body: &syn::Block) {
        if signature.constness.is_none() {
            self.within(Context::Helper, |finder| finder.visit_block(body));
        }
    }

    fn call_of(&mut self, name: &str, visit: impl FnOnce(&mut Self)) {
        let before = self.is_spawned;
        self.is_spawned |= name.starts_with("spawn") && self.context != Context::Call;
        visit(self);
        self.is_spawned = before;
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Expr(expression, Some(_)) => {
                self.discarded(expression, Intent::Unstated);
                self.named(expression, Position::Moved);
            }
            Stmt::Macro(statement) if statement.semi_token.is_some() => {
                self.written(&statement.mac, Intent::Unstated);
            }
            Stmt::Local(local) if self.is_unused(&local.pat) => {
                if let Some(init) = &local.init {
                    self.ignored(&init.expr);
                }
            }
            _ => {}
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_expr_assign(&mut self, node: &syn::ExprAssign) {
        if let Expr::Infer(_) = *node.left {
            self.ignored(&node.right);
        }
        visit::visit_expr_assign(self, node);
    }

    fn visit_expr_call(&mut self, node: &syn::ExprCall) {
        let name = callee(node).unwrap_or_default();
        // A `drop` that ends the call is checked as its result.
        let is_last = node.paren_token.span.close().byte_range().end == self.text.len();
        let is_result = self.role == Role::Call && name == "drop" && is_last;
        if let Some(argument) = thrown_away(node) {
            let intent =
                if self.context == Context::BeforeCall { Intent::Explicit } else { Intent::Unstated };
            if !is_result {
                self.discarded(argument, intent);
            }
            self.named(argument, Position::Kept);
        }
        self.call_of(&name, |finder| visit::visit_expr_call(finder, node));
    }

    fn visit_expr_method_call(&mut self, node: &syn::ExprMethodCall) {
        self.consumed(node);
        self.call_of(&node.method.to_string(), |finder| visit::visit_expr_method_call(finder, node));
    }

    fn visit_expr_closure(&mut self, node: &syn::ExprClosure) {
        self.deferred(|finder| finder.visit_expr(&node.body));
    }

    fn visit_expr_async(&mut self, node: &syn::ExprAsync) {
        self.deferred(|finder| finder.visit_block(&node.block));
    }

    fn visit_item(&mut self, item: &syn::Item) {
        self.within(Context::Unwatched, |finder| visit::visit_item(finder, item));
    }

    fn visit_item_fn(&mut self, node: &syn::ItemFn) {
        self.function(&node.sig, &node.block);
    }

    fn visit_impl_item_fn(&mut self, node: &syn::ImplItemFn) {
        self.function(&node.sig, &node.block);
    }

    fn visit_trait_item_fn(&mut self, node: &syn::TraitItemFn) {
        if let Some(body) = &node.default {
            self.function(&node.sig, body);
        }
    }

    // The rest are constant contexts, where `discarded` cannot be called.

    fn visit_expr_const(&mut self, _: &syn::ExprConst) {}

    fn visit_expr_repeat(&mut self, node: &syn::ExprRepeat) {
        self.visit_expr(&node.expr);
    }

    fn visit_generic_argument(&mut self, _: &syn::GenericArgument) {}

    fn visit_type(&mut self, _: &syn::Type) {}
}

/// The expressions, one level in, that may be the value of a block, an `if` or a `match`.
fn outcomes(expression: &Expr) -> Vec<&Expr> {
    fn tail(block: &syn::Block) -> Option<&Expr> {
        match block.stmts.last()? {
            Stmt::Expr(tail, None) => Some(tail),
            _ => None,
        }
    }
    match expression {
        Expr::Paren(inner) => vec![&inner.expr],
        Expr::Block(inner) => tail(&inner.block).into_iter().collect(),
        Expr::Unsafe(inner) => tail(&inner.block).into_iter().collect(),
        Expr::If(choice) => {
            let otherwise = choice.else_branch.as_ref().map(|(_, branch)| &**branch);
            tail(&choice.then_branch).into_iter().chain(otherwise).collect()
        }
        Expr::Match(choice) => choice.arms.iter().map(|arm| &*arm.body).collect(),
        _ => Vec::new(),
    }
}

/// The last name of the path that is called, if it is one.
pub fn callee(call: &syn::ExprCall) -> Option<String> {
    let Expr::Path(function) = &*call.func else { return None };
    Some(function.path.segments.last()?.ident.to_string())
}

fn is_removing(call: &syn::ExprMethodCall) -> bool {
    REMOVING_METHODS.iter().any(|known| call.method == known)
}

fn is_answering(call: &syn::ExprMethodCall) -> bool {
    ANSWERING_METHODS.iter().any(|known| call.method == known)
}
