//! Recognises a global allocator that is only `System` under another name.
//!
//! The optimiser sees through such an allocator to `malloc`, and removes allocations that any counting
//! wrapper would keep. Whatever is not certainly of this kind is wrapped, which errs towards counting more.
//! Names are not resolved here, so the type must be defined in the file that declares the allocator.

use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Expr, FnArg, ImplItem, ImplItemFn, Item, ItemImpl, ItemStruct, Pat, Stmt, Type};

/// An allocator that only forwards.
pub struct Forwarder {
    /// Without a `realloc` of its own, it would show libc a new block and a free where the program
    /// resized one. This is the method that it lacks, and the offset where it goes.
    pub missing_realloc: Option<(usize, String)>,
}

/// Something if every method of the type does nothing but hand its arguments to `System`'s.
/// `text` is the file in which the type is named.
pub fn recognise(kind: &Type, text: &str) -> Option<Forwarder> {
    let file: syn::File = syn::parse_str(text).ok()?;
    let origins = |name: &str| {
        let mut origins = Origins { name: name.to_owned(), module: String::new(), found: Vec::new() };
        origins.visit_file(&file);
        origins.found
    };
    if origins("System").iter().any(|origin| *origin != Origin::ImportFromAlloc) {
        return None;
    }
    if is_system(kind) {
        return Some(Forwarder { missing_realloc: None });
    }

    let Type::Path(named) = kind else { return None };
    let [name] = Vec::from_iter(&named.path.segments)[..] else { return None };
    if origins(&name.ident.to_string()) != [Origin::Definition] {
        return None;
    }
    let (definition, implementation) = definition_of(&name.ident, &file)?;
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
    let written = |span: proc_macro2::Span| text[span.byte_range()].replace(['\r', '\n'], " ");
    let method = format!(
        " unsafe fn realloc(&self, block: *mut u8, layout: {}, size: usize) -> *mut u8 {{ \
         unsafe {{ {}.realloc(block, layout, size) }} }} ",
        written(layout.ty.span()),
        written(call.receiver.span())
    );
    let end = implementation.brace_token.span.close().byte_range().start;
    Some(Forwarder { missing_realloc: Some((end, method)) })
}

/// How a file brings a name into some scope.
#[derive(PartialEq)]
enum Origin {
    Definition,
    ImportFromAlloc,
    Other,
}

/// Collects every origin of one name in a file.
struct Origins {
    name: String,
    /// The last segment of the `use` path that is being visited.
    module: String,
    found: Vec<Origin>,
}

impl Origins {
    fn note(&mut self, name: &syn::Ident, origin: Origin) {
        if *name == self.name {
            self.found.push(origin);
        }
    }
}

impl Visit<'_> for Origins {
    fn visit_item_struct(&mut self, item: &ItemStruct) {
        self.note(&item.ident, Origin::Definition);
    }

    fn visit_item_type(&mut self, item: &syn::ItemType) {
        self.note(&item.ident, Origin::Other);
    }

    fn visit_use_path(&mut self, path: &syn::UsePath) {
        let outer = std::mem::replace(&mut self.module, path.ident.to_string());
        visit::visit_use_path(self, path);
        self.module = outer;
    }

    fn visit_use_name(&mut self, import: &syn::UseName) {
        self.note(
            &import.ident,
            if self.module == "alloc" { Origin::ImportFromAlloc } else { Origin::Other },
        );
    }

    fn visit_use_rename(&mut self, import: &syn::UseRename) {
        self.note(&import.rename, Origin::Other);
    }
}

/// The struct and its `GlobalAlloc` implementation, if both stand at the file's top level in every build.
fn definition_of<'a>(name: &syn::Ident, file: &'a syn::File) -> Option<(&'a ItemStruct, &'a ItemImpl)> {
    let is_unconditional = |attributes: &[Attribute]| {
        !attributes
            .iter()
            .any(|attribute| ["cfg", "cfg_attr"].iter().any(|key| attribute.path().is_ident(key)))
    };
    let (mut definitions, mut implementations) = (Vec::new(), Vec::new());
    for item in &file.items {
        match item {
            Item::Struct(item) if item.ident == *name => definitions.push(item),
            Item::Impl(item)
                if item.trait_.as_ref().is_some_and(|(path, ..)| ends_in(path, "GlobalAlloc"))
                    && last_segment(&item.self_ty).is_some_and(|own| own.ident == *name) =>
            {
                implementations.push(item)
            }
            _ => {}
        }
    }
    let (&[definition], &[implementation]) = (&definitions[..], &implementations[..]) else { return None };
    (is_unconditional(&definition.attrs) && is_unconditional(&implementation.attrs))
        .then_some((definition, implementation))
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
