//! Reads a file's `impl` blocks, and resolves the names in their headings as far as syntax can.

use super::{Method, UNKNOWN, standard};
use std::ops::RangeInclusive;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{GenericArgument, Item, PathArguments, Type, UseTree};

/// How many `use` items a name is followed through.
const MOST_IMPORTS: usize = 8;
const PRIMITIVES: [&str; 17] = [
    "bool", "char", "str", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32",
    "u64", "u128", "usize",
];

/// The inline modules and the functions around an item, outermost first.
type Scope = Vec<String>;

/// The rest of a crate.
pub trait CrateFiles {
    /// The modules, below the crate's root, that the file itself is.
    fn own_modules(&self) -> Vec<String>;
    /// The modules, below the crate's root, of the only type or trait with this name.
    fn modules_of(&self, name: &str) -> Option<Vec<String>>;
}

/// The blocks of one file, and the names that they can use.
#[derive(Default)]
pub struct Implementations {
    blocks: Vec<Block>,
    names: Vec<(Scope, String, Meaning)>,
}

/// An `impl` block, or the attributes of a type that derive some.
struct Block {
    scope: Scope,
    lines: RangeInclusive<usize>,
    parameters: Vec<String>,
    own_type: Type,
    origin: Origin,
}

enum Origin {
    Written { implemented: Option<syn::Path>, methods: Vec<String> },
    Derived,
}

enum Meaning {
    TypeOrTrait,
    Module,
    /// A symbol has what it stands for.
    Alias,
    Import(Vec<String>),
}

impl Implementations {
    /// A file that does not parse has none.
    pub fn of(text: &str) -> Self {
        let mut reader = Reader::default();
        if let Ok(file) = syn::parse_file(text) {
            reader.visit_file(&file);
        }
        reader.found
    }

    /// The inline modules around each type or trait with this name.
    pub fn declarations<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Scope> {
        let is_declaration = move |(_, declared, meaning): &&(Scope, String, Meaning)| {
            declared == name && matches!(meaning, Meaning::TypeOrTrait)
        };
        self.names.iter().filter(is_declaration).map(|(scope, ..)| scope)
    }

    /// The part of a symbol that stands for the block which has the function, and this line of it.
    pub fn owner(&self, function: &Method<'_>, line: u32, files: &dyn CrateFiles) -> Option<String> {
        let has_function = |block: &&Block| match &block.origin {
            Origin::Written { methods, .. } => methods.iter().any(|method| method == function.method),
            Origin::Derived => true,
        };
        let around = self.blocks.iter().filter(|block| block.lines.contains(&(line as usize)));
        let (derived, written): (Vec<_>, Vec<_>) =
            around.filter(has_function).partition(|block| matches!(block.origin, Origin::Derived));
        let (([block], _) | ([], [block])) = (&written[..], &derived[..]) else { return None };

        if function.is_in_type {
            return self.inherent_owner(&function.parent, block, files);
        }

        // A derive may put its block in `const _`.
        let path = Vec::from_iter(function.parent.trim_end_matches("::_").split("::").map(str::to_owned));
        let root = path.strip_suffix(&block.scope[..]).filter(|root| !root.is_empty())?;
        let resolver = Resolver { file: self, files, root, block };
        let own_type = resolver.type_name(&block.own_type);
        let implemented = match &block.origin {
            Origin::Written { implemented, .. } => implemented.as_ref().map(|path| resolver.path_name(path)),
            Origin::Derived if function.method == "fmt" => Some("core::fmt::Debug".to_owned()),
            Origin::Derived => Some(standard::trait_of(function.method).unwrap_or(UNKNOWN).to_owned()),
        };
        Some(symbol_owner(&function.parent, &own_type, implemented.as_deref()))
    }

    fn inherent_owner(&self, own_type: &str, block: &Block, files: &dyn CrateFiles) -> Option<String> {
        let (Origin::Written { implemented: None, .. }, Type::Path(written)) =
            (&block.origin, &block.own_type)
        else {
            return None;
        };
        let (home, name) = own_type.rsplit_once("::")?;
        let last = written.path.segments.last().filter(|last| last.ident == name)?;
        let root = [vec![home.split("::").next()?.to_owned()], files.own_modules()].concat();
        let is_at_home = self.declarations(name).any(|scope| *scope == block.scope);
        let module = if is_at_home { home.to_owned() } else { [&root[..], &block.scope].concat().join("::") };
        let arguments = Resolver { file: self, files, root: &root, block }.arguments(last);
        Some(symbol_owner(&module, &format!("{own_type}{arguments}"), None))
    }
}

/// A symbol names the block's module only where that is neither the type's nor the trait's.
fn symbol_owner(module: &str, own_type: &str, implemented: Option<&str>) -> String {
    let is_in_module = |name: &str| {
        let path = name.trim_start_matches("&mut ").trim_start_matches(['&', '[']).trim_start_matches("dyn ");
        let path = path.split('<').next().unwrap_or(path);
        path.rsplit_once("::").is_some_and(|(parent, _)| parent == module)
    };
    match (implemented, is_in_module(own_type) || implemented.is_some_and(is_in_module)) {
        (Some(implemented), true) => format!("<{own_type} as {implemented}>"),
        (Some(implemented), false) => format!("{module}::<impl {implemented} for {own_type}>"),
        (None, true) if own_type.starts_with("dyn ") => format!("<{own_type}>"),
        (None, true) => own_type.to_owned(),
        (None, false) => format!("{module}::<impl {own_type}>"),
    }
}

/// Spells the names in one block's heading with their whole paths.
struct Resolver<'a> {
    file: &'a Implementations,
    files: &'a dyn CrateFiles,
    /// The path of the file's own module.
    root: &'a [String],
    block: &'a Block,
}

impl Resolver<'_> {
    fn type_name(&self, written: &Type) -> String {
        match written {
            Type::Path(named) if named.qself.is_none() => self.path_name(&named.path),
            Type::Reference(to) if to.mutability.is_some() => format!("&mut {}", self.type_name(&to.elem)),
            Type::Reference(to) => format!("&{}", self.type_name(&to.elem)),
            Type::Slice(slice) => format!("[{}]", self.type_name(&slice.elem)),
            Type::Paren(inner) => self.type_name(&inner.elem),
            Type::Tuple(tuple) => format!("({})", self.list(tuple.elems.iter())),
            Type::TraitObject(object) => match object.bounds.first() {
                Some(syn::TypeParamBound::Trait(bound)) => format!("dyn {}", self.path_name(&bound.path)),
                _ => UNKNOWN.to_owned(),
            },
            _ => UNKNOWN.to_owned(),
        }
    }

    fn list<'t>(&self, types: impl Iterator<Item = &'t Type>) -> String {
        Vec::from_iter(types.map(|written| self.type_name(written))).join(",")
    }

    fn path_name(&self, path: &syn::Path) -> String {
        let written = Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string()));
        if let [only] = &written[..]
            && (self.block.parameters.contains(only) || PRIMITIVES.contains(&&**only))
        {
            return only.clone();
        }
        let Some(name) = self.resolve(&self.block.scope, &written, MOST_IMPORTS) else {
            return UNKNOWN.to_owned();
        };
        name + &path.segments.last().map(|last| self.arguments(last)).unwrap_or_default()
    }

    /// The types in angle brackets, if there are any.
    fn arguments(&self, segment: &syn::PathSegment) -> String {
        let PathArguments::AngleBracketed(given) = &segment.arguments else { return String::new() };
        let types = given.args.iter().filter_map(|argument| match argument {
            GenericArgument::Type(written) => Some(written),
            _ => None,
        });
        match self.list(types) {
            list if list.is_empty() => list,
            list => format!("<{list}>"),
        }
    }

    /// The whole path of one that is written in this scope. Nothing, for an alias.
    fn resolve(&self, scope: &[String], written: &[String], imports_left: usize) -> Option<String> {
        let (first, name) = (written.first()?, written.last()?);
        // An inline module nearly always takes its parent's names with `use super::*`.
        let visible = self.file.names.iter().filter(|(at, known, _)| known == first && scope.starts_with(at));
        match visible.max_by_key(|(at, ..)| at.len()) {
            Some((_, _, Meaning::Alias)) => None,
            Some((at, _, Meaning::TypeOrTrait)) => Some([self.root, at, written].concat().join("::")),
            Some((at, _, Meaning::Import(path))) if path[..] != written[..1] => {
                self.resolve(at, &[path, &written[1..]].concat(), imports_left.checked_sub(1)?)
            }
            Some((_, _, Meaning::Module)) => Some(self.in_own_crate(name).unwrap_or_else(|| unplaced(name))),
            _ if ["crate", "self", "super"].contains(&&**first) => {
                Some(self.in_own_crate(name).unwrap_or_else(|| unplaced(name)))
            }
            // It is from the prelude, or from a `use` with `*`.
            _ if written.len() == 1 => {
                let known = self.in_own_crate(name).or_else(|| standard::item(name).map(str::to_owned));
                Some(known.unwrap_or_else(|| unplaced(name)))
            }
            _ if standard::is_its_crate(first) => {
                let as_written = || written.join("::").replace("std::fmt::", "core::fmt::");
                Some(standard::item(name).map_or_else(as_written, str::to_owned))
            }
            _ => Some(written.join("::")),
        }
    }

    /// The path that is written may be that of a re-export, so the declaration decides.
    fn in_own_crate(&self, name: &str) -> Option<String> {
        Some([&self.root[..1], &self.files.modules_of(name)?, &[name.to_owned()]].concat().join("::"))
    }
}

fn unplaced(name: &str) -> String {
    format!("{UNKNOWN}::{name}")
}

#[derive(Default)]
struct Reader {
    found: Implementations,
    scope: Scope,
}

impl Reader {
    fn declare(&mut self, name: &syn::Ident, meaning: Meaning) {
        self.found.names.push((self.scope.clone(), name.to_string(), meaning));
    }

    fn import(&mut self, mut path: Vec<String>, tree: &UseTree) {
        let (original, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree));
            }
            UseTree::Glob(_) => return,
            UseTree::Name(plain) => (&plain.ident, None),
            UseTree::Rename(renamed) => (&renamed.ident, Some(renamed.rename.to_string())),
        };
        path.extend((original != "self").then(|| original.to_string()));
        let name = name.or_else(|| path.last().cloned()).unwrap_or_default();
        self.found.names.push((self.scope.clone(), name, Meaning::Import(path)));
    }

    /// Derived code has the lines of the attribute, or of the fields.
    fn declare_type(&mut self, item: &Item, name: &syn::Ident, generics: &syn::Generics) {
        self.declare(name, Meaning::TypeOrTrait);
        let parameters = parameters(generics);
        if let Ok(own_type) = syn::parse_str(&format!("{name}<{}>", parameters.join(","))) {
            let (scope, lines) = (self.scope.clone(), lines(item));
            self.found.blocks.push(Block { scope, lines, parameters, own_type, origin: Origin::Derived });
        }
    }

    fn add_block(&mut self, item: &syn::ItemImpl) {
        let methods = item.items.iter().filter_map(|item| match item {
            syn::ImplItem::Fn(function) => Some(function.sig.ident.to_string()),
            _ => None,
        });
        let implemented = item.trait_.as_ref().map(|(path, _)| path.clone());
        self.found.blocks.push(Block {
            scope: self.scope.clone(),
            lines: lines(item),
            parameters: parameters(&item.generics),
            own_type: Type::clone(&item.self_ty),
            origin: Origin::Written { implemented, methods: methods.collect() },
        });
    }
}

impl Visit<'_> for Reader {
    fn visit_item(&mut self, item: &Item) {
        let depth = self.scope.len();
        match item {
            Item::Struct(it) => self.declare_type(item, &it.ident, &it.generics),
            Item::Enum(it) => self.declare_type(item, &it.ident, &it.generics),
            Item::Union(it) => self.declare_type(item, &it.ident, &it.generics),
            Item::Trait(it) => self.declare(&it.ident, Meaning::TypeOrTrait),
            Item::Type(it) => self.declare(&it.ident, Meaning::Alias),
            Item::Use(it) => self.import(Vec::new(), &it.tree),
            Item::Impl(it) => self.add_block(it),
            Item::Fn(it) => self.scope.push(it.sig.ident.to_string()),
            Item::Mod(it) => {
                self.declare(&it.ident, Meaning::Module);
                self.scope.push(it.ident.to_string());
            }
            _ => {}
        }
        // The path of an item inside a method has another block in it, and so cannot be told.
        if !matches!(item, Item::Impl(_) | Item::Trait(_)) {
            visit::visit_item(self, item);
        }
        self.scope.truncate(depth);
    }
}

fn parameters(generics: &syn::Generics) -> Vec<String> {
    let constants = generics.const_params().map(|parameter| &parameter.ident);
    generics
        .type_params()
        .map(|parameter| &parameter.ident)
        .chain(constants)
        .map(ToString::to_string)
        .collect()
}

fn lines(item: &impl Spanned) -> RangeInclusive<usize> {
    let span = item.span();
    span.start().line..=span.end().line
}
