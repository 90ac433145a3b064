//! Finds the functions in a crate's files. It evaluates no `cfg` and expands no macro, but looks
//! inside macro calls and definitions, so it finds every candidate.

use super::attributes::Attributes;
use super::impls::{Implementation, Members};
use super::index::{Context, Definition, MacroCall, Surroundings, TypeDeclaration, UnreadInclude};
use super::macro_input::Handling;
use super::scope::{self, ImplHeader, Segment, TypeName};
use super::signature::Signature;
use crate::compile::wrapper::Module;
use crate::support::files;
use crate::support::tokens::{self, as_group, as_name, is_mark, is_word};
use proc_macro2::{Delimiter, Group, TokenTree};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The functions of the crate, still without their paths.
pub fn functions(root: &Path, context: &Context, surroundings: &mut Surroundings) -> Vec<Definition> {
    let mut walk =
        Walk { found: Vec::new(), surroundings, open_files: Vec::new(), members: Members::default() };
    if let Some(root) = Module::root(root) {
        walk.file(&root, context);
    }
    walk.found
}

struct Walk<'a> {
    found: Vec<Definition>,
    surroundings: &'a mut Surroundings,
    /// Stops a `#[path]` or an `include!` that leads back to its own file.
    open_files: Vec<PathBuf>,
    /// What was met so far in the innermost `impl`, function or macro rule.
    members: Members,
}

/// Tokens that may start an item, and where they are.
#[derive(Clone, Copy)]
struct Item<'a> {
    /// The attributes and qualifiers before its keyword.
    head: &'a [TokenTree],
    /// From its keyword to the end of the enclosing group.
    tokens: &'a [TokenTree],
    module: &'a Module,
    context: &'a Context,
}

impl Item<'_> {
    /// The context of what the item holds.
    fn inner_context(&self, segment: Option<Segment>) -> Context {
        let attributes = Attributes::among(self.head);
        let mut context = self.context.clone();
        context.is_test_code |= attributes.need_cfg_test() || attributes.mark_a_test();
        context.is_conditional = self.is_conditional() && !matches!(segment, Some(Segment::Module(_)));
        match segment {
            Some(Segment::Impl(_) | Segment::Trait(_)) => context.attribute_macros = attributes.macros(),
            Some(Segment::Macro(_)) => context.is_in_exported_macro |= attributes.has("macro_export"),
            Some(Segment::Module(_) | Segment::Function(_)) => context.attribute_macros.clear(),
            None => {}
        }
        context.scope.extend(segment);
        context
    }

    /// Whether a `cfg` or a macro may leave out the item, but not its neighbours.
    fn is_conditional(&self) -> bool {
        Attributes::among(self.head).has("cfg") || self.context.is_conditional
    }

    /// From after its keyword up to the `;` that ends it.
    fn statement(&self) -> &[TokenTree] {
        let end = self.tokens.iter().position(|token| is_mark(token, ';'));
        &self.tokens[1..end.unwrap_or(self.tokens.len())]
    }

    /// The braces that end an `impl` or a trait, and their index.
    fn body(&self) -> Option<(usize, &Group)> {
        let is_end = |token: &TokenTree| is_mark(token, ';') || as_group(token, Delimiter::Brace).is_some();
        let end = tokens::find(self.tokens, is_end)?;
        Some((end, as_group(&self.tokens[end], Delimiter::Brace)?))
    }
}

impl Walk<'_> {
    fn file(&mut self, module: &Module, context: &Context) {
        // Links can lead back to a file by ever longer paths.
        let file = files::real_path(module.file()).unwrap_or_else(|_| module.file().to_owned());
        if self.open_files.contains(&file) {
            return;
        }
        if !module.is_readable() {
            self.surroundings.unreadable.push(files::normalise(module.file()));
        }
        self.open_files.push(file);
        self.items(&module.tokens(), module, context);
        self.open_files.pop();
    }

    fn items(&mut self, tokens: &[TokenTree], module: &Module, context: &Context) {
        let (attributes, tokens) = Attributes::inner(tokens);
        if attributes.need_cfg_test() {
            return self.items(tokens, module, &Context { is_test_code: true, ..context.clone() });
        }
        let (mut start, mut index) = (0, 0);
        while let Some(token) = tokens.get(index) {
            let item = Item { head: &tokens[start..index], tokens: &tokens[index..], module, context };
            if let Some(length) = self.item(item) {
                index += length;
                start = index;
                continue;
            }
            let is_attribute = item.head.last().is_some_and(|last| is_mark(last, '#'));
            if let TokenTree::Group(group) = token
                && !is_attribute
                && !group.stream().is_empty()
            {
                self.items(&tokens::inside(group), module, &item.inner_context(None));
            }
            index += 1;
            if is_mark(token, ';') || is_mark(token, ',') || as_group(token, Delimiter::Brace).is_some() {
                start = index;
            }
        }
    }

    /// Reads the items of a block whose members are its own.
    fn block(&mut self, tokens: &[TokenTree], module: &Module, context: &Context) -> Members {
        let outer = std::mem::take(&mut self.members);
        self.items(tokens, module, context);
        std::mem::replace(&mut self.members, outer)
    }

    /// Reads the item that starts here, if one does, and says how many tokens it has.
    fn item(&mut self, item: Item<'_>) -> Option<usize> {
        let [keyword @ TokenTree::Ident(_), next, rest @ ..] = item.tokens else { return None };
        let is_keyword = |word| is_word(keyword, word);
        let follows =
            |marks: &str| item.head.last().is_some_and(|last| marks.chars().any(|mark| is_mark(last, mark)));
        match rest {
            _ if follows("$.") => None,
            _ if is_keyword("fn") && is_mark(next, '$') => {
                self.members.has_unnamed = true;
                None
            }
            [_, end, ..] if is_keyword("mod") && is_mark(next, '$') && is_mark(end, ';') => {
                self.surroundings.has_unnamed_module = true;
                None
            }
            _ if is_keyword("fn") => self.function(item),
            _ if is_keyword("use") && !is_mark(next, '<') => {
                self.surroundings.aliases.add_use(&[], item.statement(), item.context, item.is_conditional());
                None
            }
            _ if is_keyword("impl") && !follows("=>:<&") => self.implementation(item),
            _ if is_keyword("trait") => self.trait_definition(item, as_name(next)?),
            [end, ..] if is_keyword("mod") => self.module(item, &as_name(next)?, end),
            [name, TokenTree::Group(rules), ..] if is_keyword("macro_rules") => {
                self.macro_definition(item, as_name(name)?, rules);
                Some(4)
            }
            [TokenTree::Group(input), ..] if is_mark(next, '!') => {
                self.macro_call(item, as_name(keyword)?, input);
                Some(3)
            }
            _ if ["struct", "enum", "union", "type"].into_iter().any(is_keyword) => {
                self.type_declaration(item, as_name(next)?);
                None
            }
            _ => None,
        }
    }

    fn function(&mut self, item: Item<'_>) -> Option<usize> {
        let is_in_trait = matches!(item.context.scope.last(), Some(Segment::Trait(_)));
        let (signature, length) = Signature::read(item.head, item.tokens, is_in_trait)?;
        let inner = item.inner_context(Some(Segment::Function(signature.name.clone())));
        let body = signature.body.clone();
        self.members.functions.insert(signature.name.clone());
        self.found.push(Definition {
            path: String::new(),
            family: String::new(),
            signature,
            file: plain_path(item.module.file()),
            context: item.inner_context(None),
            handling: Handling::default(),
            alternatives: Vec::new(),
        });
        if let Some(body) = body {
            self.block(&tokens::inside(&body), item.module, &inner);
        }
        Some(length)
    }

    fn implementation(&mut self, item: Item<'_>) -> Option<usize> {
        let (end, body) = item.body()?;
        let header = Rc::new(ImplHeader::read(&item.tokens[1..end]));
        let body = tokens::inside(body);
        let mut members =
            self.block(&body, item.module, &item.inner_context(Some(Segment::Impl(header.clone()))));
        members.has_unnamed |= ends_in_variable(&body);
        self.surroundings.impls.push(Implementation { header, scope: item.context.scope.clone(), members });
        Some(end + 1)
    }

    fn trait_definition(&mut self, item: Item<'_>, name: String) -> Option<usize> {
        let (end, body) = item.body()?;
        self.block(&tokens::inside(body), item.module, &item.inner_context(Some(Segment::Trait(name))));
        Some(end + 1)
    }

    fn module(&mut self, item: Item<'_>, name: &str, end: &TokenTree) -> Option<usize> {
        let body = as_group(end, Delimiter::Brace);
        if body.is_none() && !is_mark(end, ';') {
            return None;
        }
        let context = item.inner_context(Some(Segment::Module(name.to_owned())));
        self.surroundings.aliases.modules.insert(name.to_owned());
        self.surroundings.aliases.module_paths.insert(scope::names(&context.scope));
        for child in item.module.candidates(name, item.head, body) {
            match body {
                Some(_) => self.items(&child.tokens(), &child, &context),
                None => self.file(&child, &context),
            }
        }
        Some(3)
    }

    fn type_declaration(&mut self, item: Item<'_>, name: String) {
        let Context { scope, .. } = item.context;
        let is_associated = matches!(scope.last(), Some(Segment::Impl(_) | Segment::Trait(_)));
        if !is_associated {
            let derives = Attributes::among(item.head).derives();
            let is_alias = is_word(&item.tokens[0], "type");
            if is_alias && let Some(equals) = tokens::find(item.statement(), |token| is_mark(token, '=')) {
                self.surroundings.aliases.add(
                    name.clone(),
                    TypeName::read(&item.statement()[equals + 1..]),
                    scope,
                );
            }
            self.surroundings.types.push(TypeDeclaration { name, scope: scope.clone(), derives, is_alias });
        }
    }

    fn macro_definition(&mut self, item: Item<'_>, name: String, rules: &Group) {
        let context = item.inner_context(Some(Segment::Macro(name.clone())));
        for rule in tokens::inside(rules).windows(4) {
            if let [TokenTree::Group(matcher), _, arrow, TokenTree::Group(transcriber)] = rule
                && is_mark(arrow, '>')
            {
                let transcriber = tokens::inside(transcriber);
                let handling = self.surroundings.macros.entry(name.clone()).or_default();
                *handling = Handling::of_rule(&tokens::inside(matcher), &transcriber).max(*handling);
                let members = self.block(&transcriber, item.module, &context);
                self.surroundings.macro_members.entry(name.clone()).or_default().extend(&members);
            }
        }
    }

    fn macro_call(&mut self, item: Item<'_>, name: String, input: &Group) {
        let mut context = item.inner_context(None);
        if name == "include" {
            let included = syn::parse2::<syn::LitStr>(input.stream()).ok();
            if let Some(file) = included.and_then(|path| item.module.included(&path.value())) {
                self.file(&file, &context);
            } else if matches!(context.scope.last(), Some(Segment::Module(_)))
                && !item.head.iter().any(|token| is_mark(token, '=') || is_mark(token, '&'))
            {
                self.surroundings.unread_includes.push(UnreadInclude {
                    file: plain_path(item.module.file()),
                    module: scope::module_names(&context.scope),
                    is_conditional: context.is_conditional,
                });
            }
            return;
        }
        // What other macros in a function's body are given is more often data than code, as with `quote!`.
        let is_statement = matches!(context.scope.last(), Some(Segment::Function(_)));
        let input = tokens::inside(input);
        let is_code = name.starts_with("cfg") || input.iter().any(|token| is_word(token, "impl"));
        if is_statement && !is_code || name.contains("quote") || name == "stringify" {
            return;
        }
        context.is_conditional = true;
        self.members.macro_calls.insert(name.clone());
        context.macro_calls.push(name.clone());
        self.items(&input, item.module, &context);
        let arguments = tokens::names(&input).into_iter().collect();
        self.surroundings.macro_calls.push(MacroCall { name, scope: context.scope, arguments });
    }
}

/// The path without `..`. After a link to a folder, only the file system knows where that leads.
fn plain_path(file: &Path) -> PathBuf {
    let plain = files::normalise(file);
    if plain == file {
        return plain;
    }
    match files::real_path(file) {
        Ok(real) if !files::real_path(&plain).is_ok_and(|same| same == real) => real,
        _ => plain,
    }
}

/// Whether the body of an `impl` ends in items that a macro fills in, as `$($item)*` does.
fn ends_in_variable(body: &[TokenTree]) -> bool {
    let is_end = |token: &TokenTree| is_mark(token, ';') || as_group(token, Delimiter::Brace).is_some();
    let last_item = body.rsplit(is_end).next().unwrap_or_default();
    last_item.iter().any(|token| is_mark(token, '$'))
        && !tokens::names(last_item).iter().any(|word| word == "fn")
}
