//! Rules out the methods of other traits that are in the same slot of their vtables.
//!
//! Names cannot do that: the compiler merges equal functions, both those that call and those that are called,
//! and keeps one name. But it merges only those whose parameters and results are passed alike. So a call in the source
//! cannot lead to a method that certainly passes them differently.

use super::analysis::{Analysis, InlineFrame};
use crate::binary::Target;
use crate::report::Code;
use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, FnArg, PathArguments, ReturnType, Token, Type};
use walkdir::{DirEntry, WalkDir};

/// The source files that have been read, by their paths in the debug information.
#[derive(Default)]
pub struct Signatures {
    files: HashMap<PathBuf, Rc<Outline>>,
    /// The folder of each file's package.
    packages: HashMap<PathBuf, Option<PathBuf>>,
    /// The path and the text of every Rust file, by the folder of its package.
    texts: HashMap<PathBuf, Rc<[(PathBuf, String)]>>,
    /// The methods that have a name, by that name and the folder of their package.
    namesakes: HashMap<(PathBuf, String), Vec<Signature>>,
}

/// The methods that a file defines and calls. It is read as tokens, which finds those in macros too.
#[derive(Default)]
struct Outline {
    methods: Vec<(RangeInclusive<usize>, Signature)>,
    /// Those of traits, which have no body.
    declarations: Vec<Signature>,
    /// The name and the arguments of each call, by the line and column of that name.
    calls: HashMap<(usize, usize), (Ident, Group)>,
}

#[derive(Clone)]
struct Signature {
    name: String,
    /// How many parameters follow `self`.
    arity: usize,
    /// The values in which they are passed.
    values: Vec<Passed>,
    /// `None` where its type does not show how it is returned.
    result: Option<Returned>,
}

#[derive(Clone, Copy, PartialEq)]
enum Returned {
    Nothing,
    InRegister(Passed),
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
    /// Any number of values, or none.
    Unknown,
}

/// Removes from `methods` those that the call at this address cannot lead to.
pub fn narrow(call: u64, methods: &mut BTreeSet<Target>, analysis: &mut Analysis) {
    let frames = analysis.frames(call);
    let Some((name, arity)) =
        analysis.signatures.called_by(&frames[0]).filter(|_| has_one_name(call, analysis))
    else {
        return;
    };
    let mut signatures = HashMap::new();
    // The line may be that of a merged caller, whose own method is no target.
    let mut namesakes = analysis.signatures.namesakes(&name, &frames[0]);
    for entry in methods.iter().filter_map(|method| method.address()) {
        let frames = analysis.frames(entry);
        let signature = frames.last().and_then(|frame| analysis.signatures.signature_of(frame));
        if let Some(frame) = frames.last().filter(|_| signature.as_ref().is_some_and(|it| it.name == name)) {
            namesakes.extend(analysis.signatures.namesakes(&name, frame));
        }
        signatures.extend(signature.map(|signature| (Target::Address(entry), signature)));
    }
    let named = Vec::from_iter(signatures.values().filter(|it| it.name == name && it.arity == arity));
    namesakes.retain(|it| it.arity == arity);
    let is_another = |signature: &Signature| {
        !named.is_empty()
            && named.iter().copied().chain(&namesakes).all(|named| named.certainly_differs(signature))
    };
    methods.retain(|method| {
        !(signatures.get(method).is_some_and(is_another)
            && method.address().is_some_and(|entry| has_one_name(entry, analysis)))
    });
}

impl Signatures {
    fn called_by(&mut self, frame: &InlineFrame) -> Option<(String, usize)> {
        self.outline(frame)?.call_at(frame.line? as usize, frame.column? as usize)
    }

    fn signature_of(&mut self, frame: &InlineFrame) -> Option<Signature> {
        let (outline, line) = (self.outline(frame)?, frame.line? as usize);
        let (_, signature) = outline.methods.iter().rfind(|(lines, _)| lines.contains(&line))?;
        let is_it = |path: &String| path.rsplit("::").next() == Some(&signature.name);
        frame.paths.iter().any(is_it).then(|| signature.clone())
    }

    fn outline(&mut self, frame: &InlineFrame) -> Option<Rc<Outline>> {
        let file = frame.file.as_ref().filter(|_| matches!(frame.code, Code::Own | Code::Dependency))?;
        Some(self.outline_of(file))
    }

    /// Every method with this name in the package of a frame's file.
    fn namesakes(&mut self, name: &str, frame: &InlineFrame) -> Vec<Signature> {
        let Some(package) = frame.file.as_ref().and_then(|file| self.package_of(file)) else {
            return Vec::new();
        };
        let key = (package.clone(), name.to_owned());
        if let Some(known) = self.namesakes.get(&key) {
            return known.clone();
        }
        let texts = Rc::clone(self.texts.entry(package).or_insert_with_key(|package| texts_in(package)));
        let mut found = Vec::new();
        for (file, _) in texts.iter().filter(|(_, text)| may_define(text, name)) {
            let outline = self.outline_of(file);
            let all = outline.methods.iter().map(|(_, method)| method).chain(&outline.declarations);
            found.extend(all.filter(|method| method.name == name).cloned());
        }
        self.namesakes.entry(key).or_insert(found).clone()
    }

    fn package_of(&mut self, file: &Path) -> Option<PathBuf> {
        let find = || file.ancestors().find(|folder| folder.join("Cargo.toml").is_file()).map(Path::to_owned);
        self.packages.entry(file.to_owned()).or_insert_with(find).clone()
    }

    fn outline_of(&mut self, file: &Path) -> Rc<Outline> {
        let read = || {
            let mut outline = Outline::default();
            outline.add(std::fs::read_to_string(file).unwrap_or_default().parse().unwrap_or_default());
            Rc::new(outline)
        };
        Rc::clone(self.files.entry(file.to_owned()).or_insert_with(read))
    }
}

fn texts_in(package: &Path) -> Rc<[(PathBuf, String)]> {
    let is_source = |entry: &DirEntry| !entry.path().join("CACHEDIR.TAG").exists();
    let files = WalkDir::new(package).follow_links(true).into_iter().filter_entry(is_source).flatten();
    let rust = files.map(DirEntry::into_path).filter(|file| file.extension() == Some("rs".as_ref()));
    rust.filter_map(|file| Some((file.clone(), std::fs::read_to_string(file).ok()?))).collect()
}

/// Whether the name is anywhere that could follow `fn`: after it, after a comment, or at the start of a line.
fn may_define(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(start, _)| {
        let before = text[..start].trim_end_matches(|letter: char| letter.is_whitespace() && letter != '\n');
        ["fn", "*/", "\n"].iter().any(|end| before.ends_with(end))
    })
}

/// A linker folds equal machine code whatever its parameters are, but it keeps every name.
fn has_one_name(address: u64, analysis: &Analysis) -> bool {
    analysis.names_of(Target::Address(address)).len() == 1
}

impl Outline {
    /// The name and the number of arguments of the call there.
    fn call_at(&self, line: usize, column: usize) -> Option<(String, usize)> {
        let (name, arguments) = self.calls.get(&(line, column))?;
        let arguments = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(arguments.stream()).ok()?;
        Some((name.to_string(), arguments.len()))
    }

    fn add(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        for start in 0..tokens.len() {
            match &tokens[start..] {
                [TokenTree::Group(group), ..] => self.add(group.stream()),
                [TokenTree::Punct(dot), TokenTree::Ident(name), TokenTree::Group(arguments), ..]
                    if dot.as_char() == '.' && arguments.delimiter() == Delimiter::Parenthesis =>
                {
                    let at = name.span().start();
                    self.calls.insert((at.line, at.column + 1), (name.clone(), arguments.clone()));
                }
                [
                    TokenTree::Ident(keyword),
                    TokenTree::Ident(name),
                    TokenTree::Group(parameters),
                    rest @ ..,
                ] if keyword == "fn" => {
                    let lines = body(rest).map(|body| keyword.span().start().line..=body.span().end().line);
                    let signature = Signature::new(name.to_string(), parameters, rest);
                    match lines {
                        Some(lines) => self.methods.extend(signature.map(|signature| (lines, signature))),
                        None => self.declarations.extend(signature),
                    }
                }
                _ => {}
            }
        }
    }
}

/// The body of a function, from the tokens after its parameters. A declaration has none.
fn body(tokens: &[TokenTree]) -> Option<&Group> {
    let is_in_item = |token: &&TokenTree| !matches!(token, TokenTree::Punct(it) if it.as_char() == ';');
    tokens.iter().take_while(is_in_item).find_map(|token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group),
        _ => None,
    })
}

impl Signature {
    /// That of a method. Any other function has none. `rest` are the tokens after its parameters.
    fn new(name: String, parameters: &Group, rest: &[TokenTree]) -> Option<Self> {
        let parameters = Punctuated::<FnArg, Token![,]>::parse_terminated.parse2(parameters.stream()).ok()?;
        let Some(FnArg::Receiver(_)) = parameters.first() else { return None };
        let values = parameters.iter().flat_map(|parameter| match parameter {
            // `cfg` may remove a parameter.
            FnArg::Typed(typed) if typed.attrs.is_empty() => passing(&typed.ty),
            FnArg::Typed(_) => vec![Passed::Unknown],
            FnArg::Receiver(_) => Vec::new(),
        });
        Some(Self { name, arity: parameters.len() - 1, values: values.collect(), result: returning(rest) })
    }

    fn certainly_differs(&self, other: &Self) -> bool {
        certainly_differ(&self.values, &other.values)
            || self.result.zip(other.result).is_some_and(|(a, b)| a != b)
    }
}

/// How a function returns its result, from the tokens after its parameters.
fn returning(tokens: &[TokenTree]) -> Option<Returned> {
    let is_in_type = |token: &&TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
        TokenTree::Ident(word) => word != "where",
        TokenTree::Punct(mark) => mark.as_char() != ';',
        TokenTree::Literal(_) => true,
    };
    match syn::parse2(tokens.iter().take_while(is_in_type).cloned().collect()).ok()? {
        ReturnType::Default => Some(Returned::Nothing),
        ReturnType::Type(_, kind) if is_vec(&kind) => Some(Returned::InMemory),
        ReturnType::Type(_, kind) => primitive(&kind).map(Returned::InRegister),
    }
}

fn is_vec(kind: &Type) -> bool {
    let Type::Path(path) = kind else { return false };
    let [segment] = Vec::from_iter(&path.path.segments)[..] else { return false };
    segment.ident == "Vec"
        && matches!(&segment.arguments, PathArguments::AngleBracketed(it) if it.args.len() == 1)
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
        !short.contains(&Passed::Unknown) && short.len() < long.iter().filter(is_known).count()
    };
    let mut known_starts = first.iter().take_while(is_known).zip(second.iter().take_while(is_known));
    known_starts.any(|(first, second)| first != second)
        || is_shorter(first, second)
        || is_shorter(second, first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(source: &str) -> Outline {
        let mut outline = Outline::default();
        outline.add(source.parse().unwrap());
        outline
    }

    #[test]
    fn parameters_differ_only_where_no_type_could_make_them_alike() {
        for (first, second, differ) in [
            ("", "n: usize", true),
            ("", "unit: Unit, n: usize", true),
            ("n: u32", "n: u64", true),
            ("n: usize", "samples: &[f32]", true),
            ("a: &[u8], x: f32", "a: &[u8], x: u32", true),
            ("", "unit: Unit", false),
            ("n: usize", "n: i64", false),
            ("a: usize, b: usize", "pair: (usize, usize)", false),
            ("a: &u8, n: usize", "a: &[u8]", false),
            ("a: &Path, x: f32", "a: &[u8], x: f32", false),
            ("id: Id, x: f32", "x: f32", false),
        ] {
            let methods = outline(&format!("fn a(&self, {first}) {{}} fn b(&self, {second}) {{}}")).methods;
            let (a, b) = (&methods[0].1.values, &methods[1].1.values);
            assert_eq!(
                (certainly_differ(a, b), certainly_differ(b, a)),
                (differ, differ),
                "{first} | {second}"
            );
        }
    }

    #[test]
    fn results_differ_only_where_both_types_are_known() {
        for (first, second, differ) in [
            ("-> usize", "-> Vec<f32>", true),
            ("", "-> f32 where Self: Sized", true),
            ("-> usize", "-> u64", false),
            ("-> usize", "-> Length", false),
            ("", "-> Unit", false),
            ("-> u8", "-> Vec<u8, 0>", false),
        ] {
            let methods = outline(&format!("fn a(&self) {first} {{}} fn b(&self) {second} {{}}")).methods;
            assert_eq!(methods[0].1.certainly_differs(&methods[1].1), differ, "{first} | {second}");
        }
    }

    #[test]
    fn a_call_is_found_at_its_name_even_in_a_macro() {
        let outline = outline("m! { it.run(|a, b| a, f::<u8, u8>()) }");
        assert_eq!((outline.call_at(1, 9), outline.calls.len()), (Some(("run".to_owned(), 2)), 1));
    }

    #[test]
    fn only_a_file_that_cannot_define_a_method_is_left_unread() {
        for text in ["fn run(&self)", "fn /* it */ run(&self)", "fn // it\r\n\trun(&self)"] {
            assert!(may_define(text, "run"), "{text}");
        }
        assert!(!may_define("fn go() { it.run(); Job::run(it) } // run it", "run"));
    }
}
