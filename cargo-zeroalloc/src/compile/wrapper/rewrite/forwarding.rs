//! Recognises a global allocator that is only `System` under another name.
//!
//! The optimiser sees through such an allocator to `malloc`, and removes allocations that any counting
//! wrapper would keep. Whatever is not certainly of this kind is wrapped, which errs towards counting more.

use std::path::Path;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Block, Expr, FnArg, ImplItem, ImplItemFn, ItemImpl, ItemStruct, Pat, Stmt, Type};

/// The files of a crate that may define an allocator.
pub struct Allocators<'a> {
    files: Vec<SourceFile<'a>>,
}

struct SourceFile<'a> {
    path: &'a Path,
    text: &'a str,
    syntax: syn::File,
}

/// An allocator that only forwards.
pub struct Forwarder<'a> {
    /// Without a `realloc` of its own, it would show libc a new block and a free where the program
    /// resized one. This is the method that it lacks, with its file and offset.
    pub missing_realloc: Option<(&'a Path, usize, String)>,
}

/// The structs and `GlobalAlloc` implementations of a crate.
#[derive(Default)]
struct Definitions<'a> {
    structs: Vec<&'a ItemStruct>,
    implementations: Vec<&'a ItemImpl>,
    /// Whether something of the crate's own is called `System`.
    shadows_system: bool,
}

impl<'a> Visit<'a> for Definitions<'a> {
    fn visit_item_struct(&mut self, item: &'a ItemStruct) {
        self.shadows_system |= item.ident == "System";
        self.structs.push(item);
    }

    fn visit_item_type(&mut self, item: &'a syn::ItemType) {
        self.shadows_system |= item.ident == "System";
    }

    fn visit_use_rename(&mut self, rename: &'a syn::UseRename) {
        self.shadows_system |= rename.rename == "System";
    }

    fn visit_item_impl(&mut self, item: &'a ItemImpl) {
        if item.trait_.as_ref().is_some_and(|(path, ..)| ends_in(path, "GlobalAlloc")) {
            self.implementations.push(item);
        }
        visit::visit_item_impl(self, item);
    }
}

impl<'a> Allocators<'a> {
    pub fn in_sources(sources: impl Iterator<Item = (&'a Path, &'a str)>) -> Self {
        let is_relevant = |text: &str| text.contains("GlobalAlloc") || text.contains("global_allocator");
        let parse = |(path, text)| Some(SourceFile { path, text, syntax: syn::parse_str(text).ok()? });
        Self { files: sources.filter(|(_, text)| is_relevant(text)).filter_map(parse).collect() }
    }

    /// Something if every method of the type does nothing but hand its arguments to `System`'s.
    pub fn forwarder(&self, kind: &Type) -> Option<Forwarder<'a>> {
        let name = last_segment(kind)?;
        let is_its_own =
            |item: &&ItemImpl| last_segment(&item.self_ty).is_some_and(|own| own.ident == name.ident);
        let (mut structs, mut implementations) = (Vec::new(), Vec::new());
        for file in &self.files {
            let mut definitions = Definitions::default();
            definitions.visit_file(&file.syntax);
            if definitions.shadows_system {
                return None;
            }
            structs.extend(definitions.structs.into_iter().filter(|item| item.ident == name.ident));
            let own = definitions.implementations.into_iter().filter(is_its_own);
            implementations.extend(own.map(|item| (file, item)));
        }
        if is_system(kind) {
            return Some(Forwarder { missing_realloc: None });
        }

        let ([definition], [(file, implementation)]) = (&structs[..], &implementations[..]) else {
            return None;
        };
        let mut methods = Vec::new();
        for item in &implementation.items {
            let ImplItem::Fn(method) = item else { return None };
            methods.push((method, forwarding_call(method)?));
        }
        if !holds_only_system(definition, name) {
            return None;
        }
        let named = |name| methods.iter().find(|(method, _)| method.sig.ident == name);
        if named("realloc").is_some() {
            return Some(Forwarder { missing_realloc: None });
        }
        let (alloc, call) = named("alloc")?;
        let FnArg::Typed(layout) = alloc.sig.inputs.last()? else { return None };
        let written = |span: proc_macro2::Span| file.text[span.byte_range()].replace(['\r', '\n'], " ");
        let method = format!(
            " unsafe fn realloc(&self, block: *mut u8, layout: {}, size: usize) -> *mut u8 {{ \
             unsafe {{ {}.realloc(block, layout, size) }} }} ",
            written(layout.ty.span()),
            written(call.receiver.span())
        );
        let end = implementation.brace_token.span.close().byte_range().start;
        Some(Forwarder { missing_realloc: Some((file.path, end, method)) })
    }
}

/// Whether each field is `System`, in the struct as `name` instantiates it.
fn holds_only_system(definition: &ItemStruct, name: &syn::PathSegment) -> bool {
    let is_parameter = |kind: &Type| {
        let mut parameters = definition.generics.type_params();
        parameters.any(|parameter| last_segment(kind).is_some_and(|own| own.ident == parameter.ident))
    };
    let mut fields = definition.fields.iter().map(|field| &field.ty);
    fields.all(|kind| is_system(kind) || is_parameter(kind) && has_system_argument(name))
}

fn ends_in(path: &syn::Path, name: &str) -> bool {
    path.segments.last().is_some_and(|segment| segment.ident == name)
}

fn last_segment(kind: &Type) -> Option<&syn::PathSegment> {
    let Type::Path(named) = kind else { return None };
    named.path.segments.last()
}

fn is_system(kind: &Type) -> bool {
    matches!(kind, Type::Path(named) if names_system(&named.path))
}

fn names_system(path: &syn::Path) -> bool {
    let names: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    matches!(&*names.join("::"), "System" | "alloc::System" | "std::alloc::System")
}

/// `Forward<System>`
fn has_system_argument(name: &syn::PathSegment) -> bool {
    let syn::PathArguments::AngleBracketed(list) = &name.arguments else { return false };
    list.args.iter().all(|argument| matches!(argument, syn::GenericArgument::Type(kind) if is_system(kind)))
}

/// The body, if it is `System.same_method(same, arguments)` or the same on a field of `self`.
fn forwarding_call(method: &ImplItemFn) -> Option<&syn::ExprMethodCall> {
    let Expr::MethodCall(call) = only_expression(&method.block)? else { return None };
    let goes_to_system = match &*call.receiver {
        Expr::Path(receiver) => names_system(&receiver.path),
        Expr::Field(field) => matches!(&*field.base, Expr::Path(base) if base.path.is_ident("self")),
        _ => false,
    };
    let is_passed_on = |(parameter, argument): (&FnArg, &Expr)| match (parameter, argument) {
        (FnArg::Typed(typed), Expr::Path(argument)) => {
            matches!(&*typed.pat, Pat::Ident(name) if argument.path.is_ident(&name.ident))
        }
        _ => false,
    };
    let forwards = goes_to_system
        && call.method == method.sig.ident
        && method.sig.inputs.iter().skip(1).zip(&call.args).all(is_passed_on);
    forwards.then_some(call)
}

fn only_expression(block: &Block) -> Option<&Expr> {
    match &block.stmts[..] {
        [Stmt::Expr(Expr::Unsafe(inner), _)] => only_expression(&inner.block),
        [Stmt::Expr(expression, _)] => Some(expression),
        _ => None,
    }
}
