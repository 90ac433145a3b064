//! What a function is written inside, and the path that this gives it.

use super::aliases::PATH_KEYWORDS;
use crate::support::tokens::{self, is_mark, is_word};
use proc_macro2::TokenTree;
use std::fmt;
use std::rc::Rc;

#[derive(Clone)]
pub enum Segment {
    /// The first one is the crate.
    Module(String),
    Impl(Rc<ImplHeader>),
    Trait(String),
    Function(String),
    /// The body of a `macro_rules!`.
    Macro(String),
}

impl Segment {
    pub fn name(&self) -> &str {
        match self {
            Self::Module(name) | Self::Trait(name) | Self::Function(name) | Self::Macro(name) => name,
            Self::Impl(header) => &header.self_type.name,
        }
    }
}

pub fn names(scope: &[Segment]) -> Vec<String> {
    scope.iter().map(|segment| segment.name().to_owned()).collect()
}

pub fn module_names(scope: &[Segment]) -> Vec<String> {
    let modules = scope.iter().filter(|segment| matches!(segment, Segment::Module(_)));
    modules.map(|module| module.name().to_owned()).collect()
}

#[derive(Clone)]
pub struct ImplHeader {
    pub self_type: TypeName,
    pub trait_name: Option<TypeName>,
    pub is_generic: bool,
    /// The names of its type and const parameters.
    pub parameters: Vec<String>,
}

/// A type or a trait as it is written.
#[derive(Clone)]
pub struct TypeName {
    /// `Gain` for `&mut fx::Gain<f32>`. All of the text, for a type that has no name.
    pub name: String,
    /// The modules that are written before the name.
    pub modules: Vec<String>,
    pub text: String,
}

impl ImplHeader {
    /// Reads what stands between `impl` and the brace.
    pub fn read(header: &[TokenTree]) -> Self {
        let after_generics = match tokens::repetition(header) {
            Some((_, rest)) => rest,
            None => &header[tokens::outermost(header).next().unwrap_or(0)..],
        };
        let is_generic = after_generics.len() < header.len();
        let generics = header.get(1..header.len() - after_generics.len()).unwrap_or_default();
        let parameters = tokens::split(generics, ',').into_iter().filter_map(|parameter| {
            parameter.iter().find(|token| !is_word(token, "const")).and_then(tokens::as_name)
        });
        let end = tokens::find(after_generics, |token| is_word(token, "where"));
        let header = &after_generics[..end.unwrap_or(after_generics.len())];
        let keyword = tokens::outermost(header).find(|&index| {
            index > 0 && is_word(&header[index], "for") && !is_word(&header[index - 1], "dyn")
        });
        Self {
            self_type: TypeName::read(&header[keyword.map_or(0, |index| index + 1)..]),
            trait_name: keyword.map(|index| TypeName::read(&header[..index])),
            is_generic,
            parameters: parameters.collect(),
        }
    }

    pub fn implements(&self, name: &str) -> bool {
        self.trait_name.as_ref().is_some_and(|own| own.name == name)
    }
}

impl fmt::Display for ImplHeader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.trait_name {
            Some(implemented) => write!(formatter, "impl {} for {}", implemented.text, self.self_type.text),
            None => write!(formatter, "impl {}", self.self_type.text),
        }
    }
}

impl TypeName {
    /// A name with no modules and no arguments.
    pub fn plain(name: &str) -> Self {
        Self { name: name.to_owned(), modules: Vec::new(), text: name.to_owned() }
    }

    /// Its generic arguments in their angle brackets, or nothing.
    pub fn arguments(&self) -> String {
        let shape = self.shape();
        shape.find('<').map(|start| shape[start..].to_owned()).unwrap_or_default()
    }
    pub fn read(written: &[TokenTree]) -> Self {
        let text = tokens::readable(written);
        let mut rest = text.as_str();
        while let Some(shorter) =
            ["&", "*", "mut ", "const ", "dyn ", "::"].iter().find_map(|prefix| rest.strip_prefix(prefix))
        {
            rest = shorter;
        }
        let is_in_path = |character: char| character.is_alphanumeric() || "_:".contains(character);
        let path = rest.split(|character| !is_in_path(character)).next().unwrap_or_default();
        let mut modules: Vec<_> = path.split("::").map(str::to_owned).collect();
        let name = modules.pop().filter(|name| !name.is_empty());
        // A macro may follow its `$name` with generic arguments of the caller's.
        let is_variable = written.first().is_some_and(|first| is_mark(first, '$')) && modules.is_empty();
        let name = if is_variable { "_".to_owned() } else { name.unwrap_or_else(|| text.clone()) };
        Self { name, modules, text }
    }

    /// The text without spaces and without the modules of any name in it.
    pub fn shape(&self) -> String {
        let mut shape = String::new();
        let mut pieces = self.text.split("::").peekable();
        while let Some(piece) = pieces.next() {
            shape += if pieces.peek().is_some() { piece.trim_end_matches(tokens::is_in_name) } else { piece };
        }
        shape.replace(' ', "")
    }

    /// Whether it is a name alone, with no generic arguments and no `&`.
    pub fn is_bare(&self) -> bool {
        self.shape() == self.name.replace(' ', "")
    }

    /// Whether it is a path, with or without generic arguments.
    fn is_path(&self) -> bool {
        self.name.starts_with(char::is_alphabetic) && self.shape().starts_with(&self.name)
    }
}

/// How much of each `impl` a path spells out.
#[derive(Clone, Copy)]
pub enum Spelling<'a> {
    /// Names alone, so impls that differ only in generic arguments or in a `&` have one path.
    Family,
    /// As little as names the type. The function says whether the crate declares a type of that name.
    Short(&'a dyn Fn(&str) -> bool),
    /// With generic arguments.
    Full(&'a dyn Fn(&str) -> bool),
}

/// The path of the function `name` in `scope`.
pub fn path(scope: &[Segment], name: &str, spelling: Spelling<'_>) -> String {
    let mut path = String::new();
    for segment in scope {
        path = match (segment, spelling) {
            (Segment::Impl(header), _) => impl_path(&path, header, spelling),
            // `Trait::method` stands for every implementation, so the default body needs another name.
            (Segment::Trait(name), Spelling::Short(_) | Spelling::Full(_)) => {
                format!("<Self as {path}{name}>")
            }
            (Segment::Macro(name), _) => format!("{path}{name}!"),
            (other, _) => format!("{path}{}", other.name()),
        } + "::";
    }
    path + name
}

fn impl_path(prefix: &str, header: &ImplHeader, spelling: Spelling<'_>) -> String {
    let ImplHeader { self_type, trait_name, .. } = header;
    let spell = |name: &TypeName| match spelling {
        Spelling::Full(_) => name.text.clone(),
        Spelling::Family | Spelling::Short(_) => name.name.clone(),
    };
    let is_own_type = match spelling {
        Spelling::Family => true,
        Spelling::Short(is_declared) | Spelling::Full(is_declared) => {
            self_type.is_path() && (trait_name.is_none() || is_declared(&self_type.name))
        }
    };
    // `crate::` and `super::` cannot follow the prefix.
    let leading = self_type.modules.iter().take_while(|module| PATH_KEYWORDS.contains(&module.as_str()));
    let keywords: String = leading.map(|keyword| format!("{keyword}::")).collect();
    match (trait_name, is_own_type) {
        (None, true) => format!("{prefix}{}", spell(self_type).trim_start_matches(&keywords)),
        (None, false) => format!("{prefix}<impl {}>", self_type.text),
        (Some(trait_name), true) => format!("<{prefix}{} as {}>", spell(self_type), spell(trait_name)),
        (Some(trait_name), false) => format!("{prefix}<impl {} for {}>", spell(trait_name), self_type.text),
    }
}
