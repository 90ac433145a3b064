//! Says why a name stands for nothing that can be watched, and what to write instead.

use super::closures::Anonymous;
use super::index::{Definition, Index};
use super::macro_input::Handling;
use super::name::{Name, Role};
use super::signature::Binding;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::rc::Rc;
use zeroalloc_config::{Located, Problem};

/// The methods that well-known derives write.
const DERIVED: [(&str, &str); 9] = [
    ("Clone", "clone"),
    ("Debug", "fmt"),
    ("Default", "default"),
    ("Deserialize", "deserialize"),
    ("Hash", "hash"),
    ("Ord", "cmp"),
    ("PartialEq", "eq"),
    ("PartialOrd", "partial_cmp"),
    ("Serialize", "serialize"),
];

const WATCH_A_CALLER: &str = "watch a function that calls it, or measure it with `call`";

/// Why a function that was found cannot be wrapped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    NoBody,
    Const,
    Naked,
    Variadic,
    MacroSyntax,
    MacroBody,
    MacroInput,
}

impl Obstacle {
    pub fn of(definition: &Definition) -> Option<Self> {
        let signature = &definition.signature;
        let mut bindings = signature.parameters.iter().map(|parameter| &parameter.binding);
        if signature.has_unknown_body {
            Some(Self::MacroBody)
        } else if signature.body.is_none() {
            Some(Self::NoBody)
        } else if signature.is_const {
            Some(Self::Const)
        } else if signature.attributes.has("naked") {
            Some(Self::Naked)
        } else if bindings.clone().any(|binding| matches!(binding, Binding::Variadic)) {
            Some(Self::Variadic)
        } else if signature.has_unknown_qualifiers
            || bindings.any(|binding| matches!(binding, Binding::Unknown))
        {
            Some(Self::MacroSyntax)
        } else if definition.handling == Handling::Restricts {
            Some(Self::MacroInput)
        } else {
            None
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::NoBody => "it is declared without a body",
            Self::Const => "it is a `const fn`",
            Self::Naked => "it is a naked function, whose body is only assembly",
            Self::Variadic => "it is variadic",
            Self::MacroSyntax => "a macro writes part of its signature",
            Self::MacroBody => "a macro fills in its body",
            Self::MacroInput => "it is the input of a macro that would not accept another body",
        }
    }

    pub fn refuse(self, watch: &Located<String>, definition: &Definition) -> Problem {
        let cannot = |path: &str, reason: &str| {
            Problem::at(&watch.span, format!("`{path}` cannot be watched: {reason}"))
        };
        match self {
            Self::NoBody if definition.declaring_trait().is_some() => {
                cannot(&definition.family, "it has no default body, and no implementation in the workspace")
                    .help("to watch one in a dependency, put that crate's name and the type first")
            }
            Self::Const => cannot(&definition.path, self.reason())
                .help("a `const fn` cannot allocate, so watch a function that calls it"),
            _ => cannot(&definition.path, self.reason()).help(WATCH_A_CALLER),
        }
    }
}

pub fn malformed(watch: &Located<String>) -> Problem {
    Problem::at(&watch.span, format!("`{}` is not the path of a function", watch.value))
        .help("write it like `Engine::process`, `<Gain as Effect>::run` or `start::{closure#0}`")
}

pub fn ambiguous(watch: &Located<String>, name: &Name, paths: &BTreeSet<String>) -> Problem {
    let message = format!("`{}` could be any of {} functions", name.text, paths.len());
    Problem::at(&watch.span, message)
        .help(format!("write enough of its path to tell them apart:{}", listed(paths)))
}

/// Each on a line of its own, up to a limit.
fn listed(paths: impl IntoIterator<Item: Display>) -> String {
    const MOST_LISTED: usize = 40;
    let mut paths = paths.into_iter();
    let lines: String = paths.by_ref().take(MOST_LISTED).map(|path| format!("\n  {path}")).collect();
    match paths.count() {
        0 => lines,
        more => format!("{lines}\n  and {more} more"),
    }
}

fn paths<'a>(definitions: impl Iterator<Item = &'a Rc<Definition>>) -> Vec<&'a str> {
    Vec::from_iter(definitions.map(|definition| definition.candidate()).collect::<BTreeSet<_>>())
}

pub fn in_standard_library(watch: &Located<String>, name: &Name) -> Problem {
    Problem::at(
        &watch.span,
        format!("`{}` cannot be watched: the standard library is already compiled", name.text),
    )
    .help(WATCH_A_CALLER)
}

pub fn in_procedural_macro(watch: &Located<String>, package: &str) -> Problem {
    Problem::at(
        &watch.span,
        format!("`{package}` is a procedural macro, whose functions run in the compiler"),
    )
    .help("to measure the code that it writes, watch a function that calls that code")
}

pub fn unparsed(watch: &Located<String>, definition: &Definition, error: &syn::Error) -> Problem {
    let place = format!("{}:{}", definition.file.display(), error.span().start().line);
    Problem::at(
        &watch.span,
        format!("could not parse `{}` to find its closures: {place}: {error}", definition.path),
    )
    .help("move the closure's body into a function, and watch that")
}

pub fn unknown_closure(watch: &Located<String>, function: &str, known: &[Anonymous]) -> Problem {
    let problem = Problem::at(&watch.span, format!("there is no `{}`", watch.value.trim()));
    if known.is_empty() {
        return problem.help(format!("no closure or async block is written in `{function}`"));
    }
    let line = |anonymous: &Anonymous| {
        format!("\n  {}, on line {}", anonymous.path(function), anonymous.lines.start())
    };
    problem.help(format!("these are written in it:{}", known.iter().map(line).collect::<String>()))
}

/// `index` is that of `package`, the last place where the name was looked for.
pub fn unknown(watch: &Located<String>, name: &Name, package: &str, index: &Index) -> Problem {
    if let Some(problem) = derived(watch, name, index).or_else(|| inherited(watch, name, index)) {
        return problem;
    }
    let mut problem = Problem::at(&watch.span, format!("`{package}` has no function `{}`", name.text));
    let owner = name.parts.last().map(|owner| owner.written.name.as_str());
    let all = || index.definitions.iter();
    let namesakes = paths(all().filter(|definition| definition.signature.name == name.function));
    let siblings = Vec::from_iter(
        all().filter(|definition| definition.context.scope.last().map(|last| last.name()) == owner),
    );

    if !siblings.is_empty() {
        let owner = owner.unwrap_or_default();
        let known: BTreeSet<_> = siblings.iter().map(|sibling| sibling.signature.name.as_str()).collect();
        if !known.contains(name.function.as_str()) {
            problem =
                problem.suggest(&name.function, &format!("functions of `{owner}`"), &Vec::from_iter(known));
        }
    }
    if !namesakes.is_empty() && problem.suggestion.is_none() {
        problem = did_you_mean(problem, &namesakes);
    } else if siblings.is_empty() {
        let known = Vec::from_iter(all().map(|definition| definition.signature.name.as_str()));
        if let Some(nearest) = zeroalloc_config::nearest(&name.function, &known) {
            let alike = paths(all().filter(|definition| definition.signature.name == nearest));
            problem = did_you_mean(problem, &alike);
        }
    }

    let mut calls = index.surroundings.macro_calls.iter();
    if namesakes.is_empty()
        && let Some(call) = calls.find(|call| call.arguments.contains(&name.function))
    {
        problem = problem.help(format!(
            "`{}` is passed to the macro `{}!`. A function that a macro names cannot be watched: \
             {WATCH_A_CALLER}",
            name.function, call.name
        ));
    }
    if namesakes.is_empty() && index.surroundings.has_unnamed_module {
        problem = problem.help("a module whose name a macro fills in, as in `mod $name;`, was not searched");
    }
    for file in &index.surroundings.unreadable {
        problem = problem.help(format!("{} could not be parsed, so it was not searched", file.display()));
    }
    problem.help("for a function in another crate, start with the name of the crate that defines it")
}

fn did_you_mean(mut problem: Problem, paths: &[&str]) -> Problem {
    if let [only] = paths {
        problem.suggestion = Some((*only).to_owned());
        return problem.help(format!("did you mean `{only}`?"));
    }
    problem.help(format!("did you mean one of these?{}", listed(paths)))
}

/// The type has the method from a `#[derive]`.
fn derived(watch: &Located<String>, name: &Name, index: &Index) -> Option<Problem> {
    let owner = name.parts.last()?;
    let writes_it = |derive: &&String| match &owner.role {
        Role::Implementing(trait_name) => trait_name.name == **derive,
        Role::Any | Role::DefaultBody => DERIVED.contains(&(derive.as_str(), name.function.as_str())),
    };
    let types = index.surroundings.types.iter().filter(|declared| declared.name == owner.written.name);
    let derive = types.flat_map(|declared| &declared.derives).find(writes_it)?;
    let message = format!("`{}` cannot be watched: `#[derive({derive})]` writes it", name.text);
    Some(Problem::at(&watch.span, message).help(WATCH_A_CALLER))
}

/// The type has the method from a trait's default body.
fn inherited(watch: &Located<String>, name: &Name, index: &Index) -> Option<Problem> {
    let owner = &name.parts.last()?.written.name;
    let is_implemented = |trait_name: &str| {
        let mut impls = index.surroundings.impls.iter();
        impls.any(|block| block.header.self_type.name == *owner && block.header.implements(trait_name))
    };
    let named = || index.definitions.iter().filter(|definition| definition.signature.name == name.function);
    if named()
        .any(|definition| definition.impl_header().is_some_and(|header| header.self_type.name == *owner))
    {
        return None;
    }
    let default = named().find(|method| {
        method.signature.body.is_some() && method.declaring_trait().is_some_and(is_implemented)
    })?;
    let message =
        format!("`{owner}` has no `{}` of its own: it uses the trait's default body", name.function);
    let help = format!("watch `{}`, which counts the calls for every type that uses that body", default.path);
    Some(Problem::at(&watch.span, message).help(help))
}
