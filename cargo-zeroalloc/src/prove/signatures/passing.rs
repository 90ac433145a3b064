//! How a method passes its parameters and its result, as far as its source shows.

use proc_macro2::{Delimiter, Group, TokenTree};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{FnArg, GenericArgument, PathArguments, ReturnType, Token, Type};

#[derive(Clone)]
pub struct Signature {
    pub name: String,
    /// How many parameters follow `self`, unless a macro fills them in.
    arity: Option<usize>,
    /// The values in which they are passed.
    values: Vec<Passed>,
    /// `None` where its type does not show how it is returned.
    result: Option<Returned>,
}

#[derive(Clone, Copy, PartialEq)]
enum Returned {
    Nothing,
    InRegister(Passed),
    /// As a pointer with a length or a vtable is.
    InTwoRegisters,
    InMemory,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Passed {
    Reference,
    Integer {
        bits: u8,
    },
    Float {
        bits: u8,
    },
    /// One parameter of any type, which takes no value, one or two.
    Unknown,
}

impl Signature {
    /// That of a method. Any other function has none. `rest` are the tokens after its parameters.
    /// `large_types` are those of its file that are too large for registers.
    pub fn new(name: String, parameters: &Group, rest: &[TokenTree], large_types: &[String]) -> Option<Self> {
        let Ok(parsed) = Punctuated::<FnArg, Token![,]>::parse_terminated.parse2(parameters.stream()) else {
            let has_self = parameters.stream().into_iter().any(|token| token.to_string() == "self");
            return has_self.then(|| Self { name, arity: None, values: Vec::new(), result: None });
        };
        let Some(FnArg::Receiver(_)) = parsed.first() else { return None };
        let values = parsed.iter().flat_map(|parameter| match parameter {
            // `cfg` may remove a parameter.
            FnArg::Typed(typed) if typed.attrs.is_empty() => passing(&typed.ty),
            FnArg::Typed(_) => vec![Passed::Unknown],
            FnArg::Receiver(_) => Vec::new(),
        });
        Some(Self {
            name,
            arity: Some(parsed.len() - 1),
            values: values.collect(),
            result: returning(rest, large_types),
        })
    }

    /// `#[track_caller]`, on the method or in its trait, adds a parameter that is not written.
    pub fn with_hidden_parameters(mut self) -> Self {
        self.values.push(Passed::Unknown);
        self
    }

    pub fn may_take(&self, arguments: usize) -> bool {
        self.arity.is_none_or(|arity| arity == arguments)
    }

    pub fn certainly_differs(&self, other: &Self) -> bool {
        self.arity.and(other.arity).is_some() && certainly_differ(&self.values, &other.values)
            || self.result.zip(other.result).is_some_and(|(a, b)| a != b)
    }
}

/// How a function returns its result, from the tokens after its parameters.
fn returning(tokens: &[TokenTree], large_types: &[String]) -> Option<Returned> {
    let is_in_type = |token: &&TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
        TokenTree::Ident(word) => word != "where",
        TokenTree::Punct(mark) => mark.as_char() != ';',
        TokenTree::Literal(_) => true,
    };
    match syn::parse2(tokens.iter().take_while(is_in_type).cloned().collect()).ok()? {
        ReturnType::Default => Some(Returned::Nothing),
        ReturnType::Type(_, kind) if is_large(&kind, large_types) => Some(Returned::InMemory),
        ReturnType::Type(_, kind) if is_owned_trait_object(&kind) => Some(Returned::InTwoRegisters),
        ReturnType::Type(_, kind) => primitive(&kind).map(Returned::InRegister),
    }
}

/// The name and the generic arguments of a type that is written without a module.
fn plain_type(kind: &Type) -> Option<(String, Vec<&GenericArgument>)> {
    let Type::Path(path) = kind else { return None };
    let [segment] = Vec::from_iter(&path.path.segments)[..] else { return None };
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(list) => Vec::from_iter(&list.args),
        _ => Vec::new(),
    };
    Some((segment.ident.to_string(), arguments))
}

/// Whether a type has at least three words.
pub fn is_large(kind: &Type, large_types: &[String]) -> bool {
    plain_type(kind)
        .is_some_and(|(name, arguments)| name == "Vec" && arguments.len() == 1 || large_types.contains(&name))
}

fn is_owned_trait_object(kind: &Type) -> bool {
    plain_type(kind).is_some_and(|(name, arguments)| {
        ["Arc", "Box", "Rc"].contains(&&*name)
            && matches!(arguments[..], [GenericArgument::Type(Type::TraitObject(_))])
    })
}

fn passing(kind: &Type) -> Vec<Passed> {
    let Type::Reference(reference) = kind else { return vec![primitive(kind).unwrap_or(Passed::Unknown)] };
    match &*reference.elem {
        Type::Slice(_) => vec![Passed::Reference, Passed::Integer { bits: 64 }],
        // It may have a length or a vtable beside it.
        _ => vec![Passed::Reference, Passed::Unknown],
    }
}

fn primitive(kind: &Type) -> Option<Passed> {
    let Type::Path(path) = kind else { return None };
    Some(match &*path.path.get_ident()?.to_string() {
        "bool" | "u8" | "i8" => Passed::Integer { bits: 8 },
        "u16" | "i16" => Passed::Integer { bits: 16 },
        "u32" | "i32" | "char" => Passed::Integer { bits: 32 },
        "u64" | "i64" | "usize" | "isize" => Passed::Integer { bits: 64 },
        "f32" => Passed::Float { bits: 32 },
        "f64" => Passed::Float { bits: 64 },
        _ => return None,
    })
}

fn certainly_differ(first: &[Passed], second: &[Passed]) -> bool {
    let is_known = |value: &&Passed| **value != Passed::Unknown;
    let is_shorter = |short: &[Passed], long: &[Passed]| {
        let most: usize = short.iter().map(|value| if is_known(&value) { 1 } else { 2 }).sum();
        most < long.iter().filter(is_known).count()
    };
    let mut known_starts = first.iter().take_while(is_known).zip(second.iter().take_while(is_known));
    known_starts.any(|(first, second)| first != second)
        || is_shorter(first, second)
        || is_shorter(second, first)
}

#[cfg(test)]
mod tests {
    use super::super::methods::Methods;

    fn differ(first: &str, second: &str) -> [bool; 2] {
        let methods = Methods::of(&format!(
            "struct Plan {{ steps: Vec<u8> }} struct Id(u32); fn a{first} {{}} fn b{second} {{}}"
        ));
        let [a, b] = ["a", "b"].map(|name| methods.named(name).next().unwrap());
        [a.certainly_differs(b), b.certainly_differs(a)]
    }

    #[test]
    fn parameters_differ_only_where_no_type_could_make_them_alike() {
        for (first, second, differs) in [
            ("", "n: usize", true),
            ("", "unit: Unit, n: usize", true),
            ("n: u32", "n: u64", true),
            ("n: usize", "samples: &[f32]", true),
            ("a: &[u8], x: f32", "a: &[u8], x: u32", true),
            ("a: usize, b: usize, c: &[u8]", "n: usize, way: Way", true),
            ("a: usize, c: &[u8]", "n: usize, way: Way", false),
            ("", "unit: Unit", false),
            ("n: usize", "n: i64", false),
            ("a: usize, b: usize", "pair: (usize, usize)", false),
            ("a: &u8, n: usize", "a: &[u8]", false),
            ("a: &Path, x: f32", "a: &[u8], x: f32", false),
            ("id: Id, x: f32", "x: f32", false),
            ("$($name: $kind),*", "x: f32", false),
        ] {
            let found = differ(&format!("(&self, {first})"), &format!("(&self, {second})"));
            assert_eq!(found, [differs; 2], "{first} | {second}");
        }
    }

    #[test]
    fn results_differ_only_where_both_types_are_known() {
        for (first, second, differs) in [
            ("-> usize", "-> Vec<f32>", true),
            ("", "-> f32 where Self: Sized", true),
            ("-> usize", "-> Arc<dyn Fft<T>>", true),
            ("-> usize", "-> Plan", true),
            ("-> usize", "-> Arc<T>", false),
            ("-> u32", "-> Id", false),
            ("-> usize", "-> u64", false),
            ("-> usize", "-> Length", false),
            ("", "-> Unit", false),
            ("-> u8", "-> Vec<u8, 0>", false),
        ] {
            let found = differ(&format!("(&self) {first}"), &format!("(&self) {second}"));
            assert_eq!(found, [differs; 2], "{first} | {second}");
        }
    }
}
