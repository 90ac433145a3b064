//! What a Rust file's syntax says of its functions: their paths, their shapes and their variables' types.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Pat, Type};

/// The pointers that a method call sees through.
const POINTERS: [&str; 3] = ["Box", "Rc", "Arc"];
/// The starts of the names that, by convention, return their own type.
const CONSTRUCTORS: [&str; 4] = ["new", "default", "with_", "from"];

#[derive(Default)]
pub struct Outline {
    pub functions: Vec<Definition>,
    /// The named fields of all its types.
    pub fields: Declarations,
    /// The type that a `let` declares, as it is written, for each line that gives it its value.
    pub declared_types: HashMap<usize, String>,
}

/// A function with a body.
pub struct Definition {
    pub name: String,
    /// The inline modules around it.
    pub modules: Vec<String>,
    /// The type of its `impl`, or the trait that provides it.
    pub owner: Option<String>,
    pub implemented_trait: Option<String>,
    /// The type of its `impl` as it is written, if that stands for any type, as `T` and `&[T]` do.
    pub blanket_type: Option<String>,
    pub is_generic: bool,
    /// Whether another crate can call it, as far as its own item shows.
    pub is_public: bool,
    /// Its generics, its parameters but `self`, and its `where` clause, as they are written.
    pub inputs: String,
    /// What it returns when it succeeds, as that is written. It is empty for nothing.
    pub output: String,
    /// Whether it returns a `Result`, whose error `output` leaves out.
    pub is_fallible: bool,
    pub lines: RangeInclusive<usize>,
    /// Its body's tokens, without the names of variables, fields and types. Copies of code share a shape.
    pub shape: String,
    /// Every name in its body.
    pub names: HashSet<String>,
    pub variables: Declarations,
}

/// Names, each with the last segment of its type where the syntax shows it.
#[derive(Default)]
pub struct Declarations(Vec<(String, Option<String>)>);

impl Declarations {
    /// The variables of some statements, of which the last needs no semicolon.
    pub fn in_statements(text: &str) -> Self {
        let mut variables = Self::default();
        if let Ok(block) = syn::parse_str(&format!("{{{text}\n;}}")) {
            variables.visit_block(&block);
        }
        variables
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(declared, _)| declared == name)
    }

    /// The type of a name, if all its declarations agree. Scopes are not followed.
    pub fn type_of(&self, name: &str) -> Option<&str> {
        let mut types = self.0.iter().filter(|(declared, _)| declared == name).map(|(_, kind)| kind);
        let first = types.next()?;
        if types.any(|other| other != first) {
            return None;
        }
        first.as_deref()
    }
}

impl Visit<'_> for Declarations {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.0.push((pattern.ident.to_string(), None));
    }

    fn visit_pat_type(&mut self, typed: &syn::PatType) {
        match &*typed.pat {
            Pat::Ident(pattern) => self.0.push((pattern.ident.to_string(), type_name(&typed.ty))),
            other => self.visit_pat(other),
        }
    }

    fn visit_local(&mut self, local: &syn::Local) {
        let (Pat::Ident(pattern), Some(value)) = (&local.pat, &local.init) else {
            return visit::visit_local(self, local);
        };
        self.0.push((pattern.ident.to_string(), constructed_type(&value.expr)));
        self.visit_local_init(value);
    }
}

impl Outline {
    /// A file that does not parse has an empty outline.
    pub fn of(text: &str) -> Self {
        let mut reader = Reader::default();
        if let Ok(file) = syn::parse_file(text) {
            reader.visit_file(&file);
        }
        reader.outline
    }

    /// The innermost function around a line.
    pub fn function_at(&self, line: u32) -> Option<&Definition> {
        self.functions.iter().rfind(|function| function.lines.contains(&(line as usize)))
    }
}

/// The `impl` or trait around a function.
#[derive(Clone, Default)]
struct Container {
    owner: Option<String>,
    implemented_trait: Option<String>,
    blanket_type: Option<String>,
    is_generic: bool,
}

#[derive(Default)]
struct Reader {
    outline: Outline,
    modules: Vec<String>,
    container: Container,
}

impl Reader {
    fn define(
        &mut self,
        signature: &syn::Signature,
        body: &syn::Block,
        container: Container,
        is_public: bool,
    ) {
        let span = body.brace_token.span.join();
        let tokens = span.source_text().and_then(|text| text.parse().ok()).unwrap_or_default();
        let (mut shape, mut names) = (String::new(), HashSet::new());
        read_shape(tokens, &mut shape, &mut names);
        let mut variables = Declarations::default();
        variables.visit_signature(signature);
        variables.visit_block(body);
        let mut opaque = ImplTraitFinder(false);
        signature.inputs.iter().for_each(|input| opaque.visit_fn_arg(input));
        let parameters = signature.inputs.iter().filter(|input| matches!(input, syn::FnArg::Typed(_)));
        let mut inputs = vec![written(&signature.generics), written(&signature.generics.where_clause)];
        inputs.extend(parameters.map(written));
        let returned = match &signature.output {
            syn::ReturnType::Default => None,
            syn::ReturnType::Type(_, returned) => Some(&**returned),
        };
        self.outline.functions.push(Definition {
            is_public,
            inputs: inputs.join(" "),
            output: returned
                .map(|returned| written(on_success(returned).unwrap_or(returned)))
                .unwrap_or_default(),
            is_fallible: returned.and_then(on_success).is_some(),
            name: signature.ident.to_string(),
            modules: self.modules.clone(),
            owner: container.owner,
            implemented_trait: container.implemented_trait,
            blanket_type: container.blanket_type,
            is_generic: container.is_generic || has_parameters(&signature.generics) || opaque.0,
            lines: signature.ident.span().start().line..=span.end().line,
            shape,
            names,
            variables,
        });
        self.visit_block(body);
    }

    fn within(&mut self, container: Container, read: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.container, container);
        read(self);
        self.container = outer;
    }
}

impl Visit<'_> for Reader {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.modules.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        self.modules.pop();
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        let container = Container {
            owner: type_name(&item.self_ty),
            implemented_trait: item.trait_.as_ref().and_then(|(path, _)| last_name(path)),
            blanket_type: is_any_type(&item.self_ty, &item.generics).then(|| written(&item.self_ty)),
            is_generic: has_parameters(&item.generics),
        };
        self.within(container, |reader| visit::visit_item_impl(reader, item));
    }

    fn visit_item_trait(&mut self, item: &syn::ItemTrait) {
        let container =
            Container { owner: Some(item.ident.to_string()), is_generic: true, ..Container::default() };
        self.within(container, |reader| visit::visit_item_trait(reader, item));
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.define(&function.sig, &function.block, Container::default(), is_public(&function.vis));
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.define(&function.sig, &function.block, self.container.clone(), is_public(&function.vis));
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        if let Some(body) = &function.default {
            self.define(&function.sig, body, self.container.clone(), true);
        }
    }

    fn visit_local(&mut self, local: &syn::Local) {
        if let (Pat::Type(typed), Some(value)) = (&local.pat, &local.init) {
            let lines = value_lines(&value.expr).into_iter();
            self.outline.declared_types.extend(lines.map(|line| (line, written(&typed.ty))));
        }
        visit::visit_local(self, local);
    }

    fn visit_field(&mut self, field: &syn::Field) {
        if let Some(name) = &field.ident {
            self.outline.fields.0.push((name.to_string(), type_name(&field.ty)));
        }
    }
}

struct ImplTraitFinder(bool);

impl Visit<'_> for ImplTraitFinder {
    fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
        self.0 = true;
    }
}

/// The lines on which the expressions start that can be this one's value.
fn value_lines(expression: &Expr) -> Vec<usize> {
    let of_block = |block: &syn::Block| match block.stmts.last() {
        Some(syn::Stmt::Expr(last, None)) => value_lines(last),
        _ => Vec::new(),
    };
    match expression {
        Expr::Block(block) => of_block(&block.block),
        Expr::If(choice) => {
            let otherwise = choice.else_branch.iter().flat_map(|(_, otherwise)| value_lines(otherwise));
            otherwise.chain(of_block(&choice.then_branch)).collect()
        }
        Expr::Match(choice) => choice.arms.iter().flat_map(|arm| value_lines(&arm.body)).collect(),
        other => vec![other.span().start().line],
    }
}

/// The `T` of a `Result<T, E>`.
fn on_success(returned: &Type) -> Option<&Type> {
    if let Type::Path(path) = returned
        && let Some(last) =
            path.path.segments.last().filter(|last| last.ident.to_string().ends_with("Result"))
        && let syn::PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(syn::GenericArgument::Type(value)) = generics.args.first()
    {
        return Some(value);
    }
    None
}

fn is_public(visibility: &syn::Visibility) -> bool {
    matches!(visibility, syn::Visibility::Public(_))
}

fn written(syntax: &impl Spanned) -> String {
    syntax.span().source_text().unwrap_or_default()
}

fn has_parameters(generics: &syn::Generics) -> bool {
    generics.params.len() > generics.lifetimes().count()
}

fn read_shape(tokens: TokenStream, shape: &mut String, names: &mut HashSet<String>) {
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(name) => {
                let name = name.to_string();
                let is_called = matches!(
                    tokens.peek(),
                    Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis
                );
                shape.push_str(if is_called && name.starts_with(char::is_lowercase) { &name } else { "_" });
                names.insert(name);
            }
            TokenTree::Group(group) => {
                shape.push('(');
                read_shape(group.stream(), shape, names);
                shape.push(')');
            }
            other => shape.push_str(&other.to_string()),
        }
    }
}

fn last_name(path: &syn::Path) -> Option<String> {
    Some(path.segments.last()?.ident.to_string())
}

fn is_any_type(kind: &Type, generics: &syn::Generics) -> bool {
    match kind {
        Type::Path(path) => generics.type_params().any(|parameter| path.path.is_ident(&parameter.ident)),
        Type::Reference(syn::TypeReference { elem, .. })
        | Type::Slice(syn::TypeSlice { elem, .. })
        | Type::Array(syn::TypeArray { elem, .. }) => is_any_type(elem, generics),
        Type::Tuple(tuple) => tuple.elems.iter().any(|part| is_any_type(part, generics)),
        _ => false,
    }
}

/// The last segment of a type, behind any references and pointers.
fn type_name(kind: &Type) -> Option<String> {
    let segment = match kind {
        Type::Reference(reference) => return type_name(&reference.elem),
        Type::Path(path) => path.path.segments.last()?,
        _ => return None,
    };
    if let syn::PathArguments::AngleBracketed(generics) = &segment.arguments
        && POINTERS.iter().any(|pointer| segment.ident == pointer)
        && let Some(syn::GenericArgument::Type(target)) = generics.args.first()
    {
        return type_name(target);
    }
    Some(segment.ident.to_string())
}

/// The same for the value of a literal or a constructor.
fn constructed_type(value: &Expr) -> Option<String> {
    let call = match value {
        Expr::Reference(reference) => return constructed_type(&reference.expr),
        Expr::Try(attempt) => return constructed_type(&attempt.expr),
        Expr::Struct(literal) => return last_name(&literal.path),
        Expr::Call(call) => call,
        _ => return None,
    };
    let Expr::Path(function) = &*call.func else { return None };
    let mut names = function.path.segments.iter().rev().map(|segment| segment.ident.to_string());
    let name = names.next()?;
    if name.starts_with(char::is_uppercase) {
        return Some(name);
    }
    let owner = names.next()?;
    if POINTERS.contains(&&*owner) {
        return constructed_type(call.args.first()?);
    }
    if !CONSTRUCTORS.iter().any(|start| name.starts_with(start)) {
        return None;
    }
    Some(owner)
}

#[test]
fn a_variables_type_is_known_only_where_every_declaration_shows_it() {
    let outline = Outline::of(
        "fn tick(frame: &mut Box<Frame>, shadowed: Cache) {
            let made = sim::Cache::with_capacity(1);
            let fetched = Cache::sibling();
            for shadowed in frames() {}
        }",
    );
    let variables = &outline.function_at(3).unwrap().variables;
    let types = ["frame", "made", "fetched", "shadowed"].map(|name| variables.type_of(name));
    assert_eq!(types, [Some("Frame"), Some("Cache"), None, None]);
}
