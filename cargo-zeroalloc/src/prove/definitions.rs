//! The functions that a source file defines, and the calls that its lines spell out.

use crate::support::tokens::is_in_name;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{FnArg, Pat, Type};

pub struct ParsedFile {
    text: String,
    pub functions: Vec<Definition>,
}

/// A function with a body.
pub struct Definition {
    /// Its modules, its type if it is a method, and its name, from the crate's root.
    pub path: Vec<String>,
    lines: RangeInclusive<usize>,
    /// The body's tokens, with every variable and field as `_`.
    pub shape: Vec<String>,
    /// The type of each parameter that the body never binds again, through any references.
    parameters: BTreeMap<String, String>,
}

/// A function as a call names it.
#[derive(Debug, PartialEq)]
pub struct CalledName {
    /// The type whose method it is, where the source says.
    owner: Option<String>,
    pub name: String,
}

impl ParsedFile {
    /// `module` is the file's own path. A file that does not parse defines nothing.
    pub fn new(text: String, module: Vec<String>) -> Self {
        let mut collector = Collector { text: &text, path: module, functions: Vec::new() };
        if let Ok(file) = syn::parse_file(&text) {
            collector.visit_file(&file);
        }
        Self { functions: collector.functions, text }
    }

    /// The innermost function around a line.
    pub fn function_at(&self, line: u32) -> Option<&Definition> {
        self.functions.iter().rfind(|function| function.lines.contains(&(line as usize)))
    }

    /// The function that is named at a call's position, which is the start of its path or its method's name.
    pub fn call_at(&self, line: u32, column: u32) -> Option<CalledName> {
        let text = self.text.lines().nth((line as usize).checked_sub(1)?)?;
        let (before, from_call) = text.split_at_checked((column as usize).checked_sub(1)?)?;
        let after = from_call.trim_start_matches(|character| is_in_name(character) || character == ':');
        let path = &from_call[..from_call.len() - after.len()];
        let mut called = match path.strip_suffix("::") {
            Some(path) if after.starts_with('<') && is_turbofish_of_call(after) => CalledName::of_path(path)?,
            None if after.starts_with('(') => CalledName::of_path(path)?,
            _ => return None,
        };
        let receiver = if called.owner.as_deref() == Some("Self") { Some("self") } else { receiver(before) };
        if let Some(receiver) = receiver {
            called.owner = self.function_at(line).and_then(|caller| caller.parameters.get(receiver)).cloned();
        }
        Some(called)
    }
}

impl Definition {
    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }
}

impl CalledName {
    pub fn of_path(path: &str) -> Option<Self> {
        let mut segments = path.trim().rsplit("::");
        let name = segments.next().filter(|name| !name.is_empty() && name.chars().all(is_in_name))?;
        let owner = segments.next().filter(|segment| segment.starts_with(char::is_uppercase));
        Some(Self { owner: owner.map(str::to_owned), name: name.to_owned() })
    }

    /// Whether a function with this path could be the one that is named.
    pub fn fits(&self, path: &str) -> bool {
        let mut segments = path.rsplit("::");
        segments.next() == Some(&self.name)
            && self.owner.as_deref().is_none_or(|it| segments.next() == Some(it))
    }

    /// The same without its type, which may be an alias, a trait, or a pointer to the method's own type.
    pub fn of_any_type(self) -> Self {
        Self { owner: None, ..self }
    }
}

/// Whether the generic arguments at the start of the text are a function's, and not its type's.
fn is_turbofish_of_call(text: &str) -> bool {
    text.split_once('(').is_some_and(|(arguments, _)| arguments.ends_with('>') && !arguments.contains(">::"))
}

/// The variable whose method is named after this text.
fn receiver(before: &str) -> Option<&str> {
    let expression = before.strip_suffix('.')?;
    let rest = expression.trim_end_matches(is_in_name);
    let is_variable = !rest.trim_end().ends_with(['.', ':']);
    is_variable.then_some(&expression[rest.len()..])
}

struct Collector<'a> {
    text: &'a str,
    path: Vec<String>,
    functions: Vec<Definition>,
}

impl Collector<'_> {
    fn within(&mut self, segment: String, visit: impl FnOnce(&mut Self)) {
        self.path.push(segment);
        visit(self);
        self.path.pop();
    }

    fn add(&mut self, signature: &syn::Signature, body: &syn::Block) {
        let mut parameters = BTreeMap::new();
        for parameter in &signature.inputs {
            let (name, kind) = match parameter {
                FnArg::Receiver(_) => ("self".to_owned(), self.path.last().cloned()),
                FnArg::Typed(typed) => match &*typed.pat {
                    Pat::Ident(pattern) => (pattern.ident.to_string(), type_name(&typed.ty)),
                    _ => continue,
                },
            };
            parameters.extend(kind.map(|kind| (name, kind)));
        }
        Rebindings(&mut parameters).visit_block(body);

        let braces = body.brace_token.span.join();
        let tokens = self.text.get(braces.byte_range()).and_then(|text| text.parse().ok());
        let mut shape = Vec::new();
        add_shape(tokens.unwrap_or_default(), &mut shape);
        self.within(signature.ident.to_string(), |collector| {
            let lines = signature.fn_token.span().start().line..=braces.end().line;
            collector.functions.push(Definition { path: collector.path.clone(), lines, shape, parameters });
            collector.visit_block(body);
        });
    }
}

impl Visit<'_> for Collector<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.within(item.ident.to_string(), |collector| visit::visit_item_mod(collector, item));
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        let owner = type_name(&item.self_ty).unwrap_or_default();
        self.within(owner, |collector| visit::visit_item_impl(collector, item));
    }

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.add(&item.sig, &item.block);
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.add(&item.sig, &item.block);
    }
}

/// Removes the parameters whose names a pattern binds again.
struct Rebindings<'a>(&'a mut BTreeMap<String, String>);

impl Visit<'_> for Rebindings<'_> {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.0.remove(&pattern.ident.to_string());
        visit::visit_pat_ident(self, pattern);
    }
}

fn type_name(kind: &Type) -> Option<String> {
    match kind {
        Type::Reference(reference) => type_name(&reference.elem),
        Type::Path(path) => Some(path.path.segments.last()?.ident.to_string()),
        _ => None,
    }
}

/// Keeps the punctuation, the constants and the names that are called.
fn add_shape(tokens: TokenStream, shape: &mut Vec<String>) {
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_called = match tokens.peek() {
            Some(TokenTree::Group(group)) => group.delimiter() == Delimiter::Parenthesis,
            Some(TokenTree::Punct(punctuation)) => matches!(punctuation.as_char(), '!' | ':'),
            _ => false,
        };
        let is_type = |name: &proc_macro2::Ident| name.to_string().starts_with(char::is_uppercase);
        match token {
            TokenTree::Group(group) => add_shape(group.stream(), shape),
            TokenTree::Ident(name) if !is_called || is_type(&name) => shape.push("_".to_owned()),
            TokenTree::Literal(_) if shape.last().is_some_and(|last| last == ".") => {
                shape.push("_".to_owned())
            }
            token => shape.push(token.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "\
impl Cache { fn refill(&mut self, n: u8) { self.0 = [n; 64].to_vec(); } }
mod video { impl<T> Frame<T> { fn grow(&mut self, byte: u8) { self.bytes = [byte; 64].to_vec(); } } }
fn longer(cache: &mut Cache, n: u8) { cache.0 = [n; 65].to_vec(); }
impl Engine {
    fn tick(&self, frame: &mut Frame<u8>, other: Cache) {
        let other = pick(other);
        frame.grow(1); other.refill(1); self.frame.grow(2); self.step(); Self::new(); Cache::new();
        log!(text()); video::size::<u8>(); Vec::<u8>::new();
    }
}";

    fn parsed() -> ParsedFile {
        ParsedFile::new(SOURCE.to_owned(), vec!["sim".to_owned()])
    }

    #[test]
    fn functions_that_differ_only_in_their_variables_have_one_shape() {
        let [refill, grow, longer, _] = &parsed().functions[..] else { panic!() };
        assert_eq!(grow.path, ["sim", "video", "Frame", "grow"]);
        assert_eq!(refill.shape, grow.shape);
        assert_ne!(refill.shape, longer.shape);
    }

    #[test]
    fn a_call_has_a_type_only_where_the_source_gives_one() {
        let file = parsed();
        for (line, text, path) in [
            (7, "grow(1)", Some("Frame::grow")),
            (7, "refill(1)", Some("refill")),
            (7, "grow(2)", Some("grow")),
            (7, "step()", Some("Engine::step")),
            (7, "Self::", Some("Engine::new")),
            (7, "Cache::", Some("Cache::new")),
            (8, "log!", None),
            (8, "video::", Some("size")),
            (8, "Vec::", None),
        ] {
            let column = SOURCE.lines().nth(line - 1).unwrap().find(text).unwrap() + 1;
            assert_eq!(
                file.call_at(line as u32, column as u32),
                path.and_then(CalledName::of_path),
                "{text}"
            );
        }
    }
}
