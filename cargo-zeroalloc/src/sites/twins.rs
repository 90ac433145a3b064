//! Reads from the source which functions may have been merged with a frame's, and which of them a line calls.
//!
//! A private function that is merged into another leaves neither a symbol nor debug information.

use super::frames::Symboliser;
use super::names::{last_segment, spellings};
use super::outline::{Declarations, Definition};
use crate::report::{Code, Frame};
use crate::support::tokens::is_in_name;

/// The symbol of a closure, after its function's path.
pub const CLOSURE: &str = "::{";

/// A function that may share a frame's machine code.
#[derive(Clone)]
pub struct Twin {
    pub name: String,
    /// The names in its body, where that was found.
    pub names_in_body: Vec<String>,
}

/// The last segment of the type, trait or module that owns the function which a line calls.
pub struct Owner(String);

impl Owner {
    /// Whose function `name` is, where the caller's line calls it. `None` if the syntax does not say.
    pub fn of_call(caller: &Frame, name: &str, symboliser: &Symboliser<'_>) -> Option<Self> {
        let sources = &symboliser.sources;
        let line = sources.line(caller, 0)?;
        let (column, _) = line.char_indices().nth(caller.column.unwrap_or(1) as usize - 1)?;
        let (found, _) = line[column..].match_indices(name).find(|&(at, _)| {
            let (before, after) = (&line[..column + at], &line[column + at + name.len()..]);
            !before.ends_with(is_in_name) && !after.starts_with(is_in_name)
        })?;
        // A receiver may be on the line above its method.
        let before = format!("{} {}", sources.line(caller, -1).unwrap_or_default(), &line[..column + found]);

        let outline = sources.outline(caller);
        let function = outline.function_at(caller.line?);
        let owner = if let Some(path) = before.strip_suffix("::") {
            split_last_name(path).1.to_owned()
        } else if let Some(receiver) = before.strip_suffix('.') {
            match split_last_name(receiver.trim_end()) {
                (rest, field) if rest.ends_with('.') => outline.fields.type_of(field)?.to_owned(),
                (_, "self") => "Self".to_owned(),
                (_, variable) if caller.code == Code::Entry => {
                    snippet_variables(symboliser).type_of(variable)?.to_owned()
                }
                (_, variable) => function?.variables.type_of(variable)?.to_owned(),
            }
        } else {
            // A bare name is that of its own module's function, if there is one.
            let mut path = plain_path(&caller.function);
            path.truncate(path.iter().rposition(|segment| Some(segment) == function.map(|it| &it.name))?);
            path.pop_if(|_| function.is_some_and(|function| function.owner.is_some()));
            path.pop()?
        };
        Some(Self(if owner == "Self" { function?.owner.clone()? } else { owner }))
    }

    pub fn owns(&self, function: &str) -> bool {
        spellings(function).iter().any(|path| path.rsplit("::").nth(1) == Some(&self.0))
    }
}

/// The functions in the source that may hide behind the callee's frame: those of the same shape, and any
/// that `is_called` accepts by its name. One that has machine code of its own is hiding only if the
/// callee has none.
pub fn in_source(
    callee: &Frame,
    caller: Option<&Frame>,
    is_inlined: bool,
    is_called: impl Fn(&str) -> bool,
    symboliser: &Symboliser<'_>,
) -> Vec<Twin> {
    let sources = &symboliser.sources;
    let own_outline = sources.outline(callee);
    let Some(own) = callee.line.and_then(|line| own_outline.function_at(line)) else { return Vec::new() };
    let Some(own_file) = callee.file.as_deref().filter(|_| own.name == last_segment(&callee.function)) else {
        return Vec::new();
    };
    let closure = callee.function.find(CLOSURE).map_or("", |start| &callee.function[start..]);

    // What the real path has ahead of the part that the source shows is the crate's name.
    let mut root = plain_path(&callee.function);
    let shown = path_in_crate(own_file, own);
    root.truncate(if root.ends_with(&shown) { root.len() - shown.len() } else { 1 });

    let mut files = sources.files_of_crate_with(own_file, &format!("fn {}", own.name));
    files.extend(caller.filter(|caller| caller.code == callee.code).and_then(|caller| caller.file.clone()));
    files.insert(own_file.to_owned());
    let mut twins = Vec::new();
    for file in files {
        let outline = sources.outline(&Frame { file: Some(file.clone()), ..callee.clone() });
        for other in outline.functions.iter().filter(|other| !std::ptr::eq(*other, own)) {
            let path = [&root[..], &path_in_crate(&file, other)].concat();
            let name = symbol_name(&path, other, &callee.function) + closure;
            if other.shape != own.shape && !is_called(&name) || name == callee.function {
                continue;
            }
            let is_apart =
                !is_inlined && closure.is_empty() && has_code_apart(&path, other, callee, symboliser);
            if !is_apart {
                twins.push(Twin { name, names_in_body: other.names.iter().cloned().collect() });
            }
        }
    }
    twins
}

/// Whether the frame's function may exist in several instances, which can be merged with each other.
pub fn is_generic(frame: &Frame, symboliser: &Symboliser<'_>) -> bool {
    match frame.code {
        Code::Std => true,
        Code::Entry | Code::Native => false,
        Code::Own | Code::Dependency => {
            let outline = symboliser.sources.outline(frame);
            frame.line.and_then(|line| outline.function_at(line)).is_some_and(|function| function.is_generic)
        }
    }
}

/// The segments of a function's path, without generics, traits or closures.
pub fn plain_path(function: &str) -> Vec<String> {
    let spellings = spellings(function);
    let path = spellings.get(1).unwrap_or(&spellings[0]);
    path.split("::").take_while(|segment| !segment.starts_with('{')).map(str::to_owned).collect()
}

/// Whether the function has a symbol, at an address that the callee does not share.
fn has_code_apart(
    path: &[String],
    function: &Definition,
    callee: &Frame,
    symboliser: &Symboliser<'_>,
) -> bool {
    let symbols = symboliser.executable.symbols();
    let owner = Owner(path.iter().rev().nth(1).cloned().unwrap_or_default());
    !function.is_generic
        && symbols.functions_named(&function.name).iter().any(|extent| {
            let names = symbols.names_at(extent.start);
            !names.contains(&callee.function) && names.iter().any(|name| owner.owns(name))
        })
}

/// The function's path from its crate's root, by the usual layout of files.
fn path_in_crate(file: &str, function: &Definition) -> Vec<String> {
    let in_file = function.modules.iter().chain(&function.owner).chain([&function.name]);
    modules_of_file(file).into_iter().chain(in_file.cloned()).collect()
}

pub fn modules_of_file(file: &str) -> Vec<String> {
    let in_crate = file.rsplit_once("src/").map_or("", |(_, rest)| rest).trim_end_matches(".rs");
    in_crate.split('/').filter(|name| !["", "lib", "main", "mod"].contains(name)).map(str::to_owned).collect()
}

/// The path as a symbol would have it. Only the callee's name shows the whole path of a trait.
fn symbol_name(path: &[String], function: &Definition, callee: &str) -> String {
    let callees_trait = spellings(callee).get(2).and_then(|path| Some(path.rsplit_once("::")?.0.to_owned()));
    match (callees_trait, path.split_last()) {
        (Some(whole), Some((name, owner)))
            if whole.rsplit("::").next() == function.implemented_trait.as_deref() =>
        {
            format!("<{} as {whole}>::{name}", owner.join("::"))
        }
        _ => path.join("::"),
    }
}

/// The variables that the entry's snippets declare.
fn snippet_variables(symboliser: &Symboliser<'_>) -> Declarations {
    let Some(code) = symboliser.measured.entry.code() else { return Declarations::default() };
    let texts = Vec::from_iter(code.snippets().map(|snippet| snippet.text()));
    Declarations::in_statements(&texts.join("\n;"))
}

/// The text before the name that it ends in, and that name.
fn split_last_name(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(is_in_name).len())
}
