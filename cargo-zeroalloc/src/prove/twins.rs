//! Works out which functions a call may stand for, after identical code folding.
//!
//! The compiler makes one function of several with the same code, its twins, and the debug information
//! describes only one of them. A twin that is visible outside its unit keeps a symbol at the same address.
//! A private one leaves no trace in the binary, so it is looked for in the user's source: it is the function
//! that the calling line names, or one whose body has the same shape.

use super::analysis::{Analysis, InlineFrame};
use super::definitions::{CalledName, Definition, ParsedFile};
use crate::report::Code;
use crate::sites::{self, MeasuredEntry};
use crate::suite::generated;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use zeroalloc_config::Call;

/// The source files of one crate, by the paths that debug information has for them.
type CrateSources = BTreeMap<PathBuf, ParsedFile>;

/// The crates that have been parsed, by the folder of their sources. All clones share them.
#[derive(Clone, Default)]
pub struct ParsedCrates(Rc<RefCell<HashMap<PathBuf, Rc<CrateSources>>>>);

impl ParsedCrates {
    fn get_or_parse(&self, path: &Path, parse: impl FnOnce() -> CrateSources) -> Rc<CrateSources> {
        Rc::clone(self.0.borrow_mut().entry(path.to_owned()).or_insert_with(|| Rc::new(parse())))
    }
}

/// Finds twins for one entry. It parses a crate's source when that is first needed.
pub struct Twins<'a> {
    pub measured: MeasuredEntry<'a>,
    crates: ParsedCrates,
}

impl<'a> Twins<'a> {
    pub fn new(measured: MeasuredEntry<'a>, crates: ParsedCrates) -> Self {
        Self { measured, crates }
    }

    /// The function that a line of the user's calls, if it names one.
    pub fn named_by(&self, caller: &InlineFrame) -> Option<CalledName> {
        self.crate_of(caller)?.get(caller.file.as_ref()?)?.call_at(caller.line?, caller.column?)
    }

    /// The function that the entry gives its `args` to.
    pub fn named_by_entry(&self) -> Option<CalledName> {
        match &self.measured.entry.code()?.call {
            Call::Function { function, .. } => CalledName::of_path(function.text()),
            Call::Expression(_) => None,
        }
    }

    /// The name of each function that a call of the code at `entry` may be a call of, where the source says
    /// `called`. Two instances of one generic function may have the same name.
    pub fn candidates(&self, entry: u64, called: Option<CalledName>, analysis: &mut Analysis) -> Vec<String> {
        let symbols = analysis.image.symbols().each_name_at(entry);
        let frames = analysis.frames(entry);
        let Some(callee) = frames.last() else { return symbols };
        let Some(sources) = self.crate_of(callee) else { return symbols };
        let Some(described) = definition_of(callee, &sources) else { return symbols };

        // Operators, `?` and `for` call such methods from the position of their operand.
        let is_implicit = callee.paths.iter().any(|path| path.starts_with("core::"));
        let called = if is_implicit { None } else { called.and_then(|called| as_defined(called, &sources)) };
        let is_named =
            |function: &Definition| called.as_ref().is_none_or(|it| it.fits(&function.path.join("::")));
        let names_another = !is_named(described);
        let mut vanished: Vec<_> = definitions(&sources).filter(|function| is_named(function)).collect();
        vanished.retain(|function| names_another || function.shape == described.shape);
        vanished.retain(|function| !std::ptr::eq(*function, described) && !has_symbol(function, analysis));

        let mut candidates: Vec<_> = vanished.iter().map(|function| function.path.join("::")).collect();
        // A function of another shape is too weak a sign to rule out those that the binary names.
        let is_certain = vanished.iter().all(|function| function.shape == described.shape);
        let is_ruled_out = |symbol: &String| {
            is_certain
                && called
                    .as_ref()
                    .is_some_and(|it| !sites::spellings(symbol).iter().any(|path| it.fits(path)))
        };
        candidates.extend(symbols.iter().filter(|symbol| !is_ruled_out(symbol)).cloned());
        if candidates.is_empty() { symbols } else { candidates }
    }

    /// Whether every one of these twins calls what `physical`, the one that is described, calls here.
    /// `callees` are the functions below it, outermost first.
    pub fn all_call(&self, twins: &[String], physical: &InlineFrame, callees: &[&InlineFrame]) -> bool {
        let plain = |function: &str| sites::spellings(&generated::without_generated_paths(function)).pop();
        if twins.iter().all(|twin| plain(twin) == plain(&physical.function)) {
            // They are instances of one function, and differ only in the calls that depend on its types.
            return !callees.iter().any(|callee| callee.may_depend_on_types());
        }
        let (Some(sources), Some(callee)) = (self.crate_of(physical), callees.first()) else { return false };
        let named = |function: &str| {
            let name = own_name(function);
            definitions(&sources).filter(|definition| definition.name() == name).collect::<Vec<_>>()
        };
        let name = own_name(&callee.function);
        let calls_it = |twin: &String| {
            let definitions = named(twin);
            !definitions.is_empty() && definitions.iter().all(|definition| definition.shape.contains(&name))
        };
        named(&callee.function).len() <= 1 && twins.iter().all(calls_it)
    }

    /// The sources of the crate that a frame is in, if it is the user's.
    fn crate_of(&self, frame: &InlineFrame) -> Option<Rc<CrateSources>> {
        let (file, MeasuredEntry { suite, harness, .. }) = (frame.file.as_ref()?, self.measured);
        if frame.code == Code::Entry
            && generated::entry_of_file(&file.to_string_lossy()) == Some(harness.number)
        {
            let parse = || [(file.clone(), ParsedFile::new(harness.source.text.clone(), Vec::new()))].into();
            return Some(self.crates.get_or_parse(file, parse));
        }
        if frame.code != Code::Own {
            return None;
        }
        // This is `src` in the usual layout.
        let is_package = |folder: &Path| suite.packages.own().any(|package| package == folder);
        let folder = file.ancestors().find(|path| path.parent().is_some_and(is_package))?;
        let parse = || parse_crate(folder, &suite.locate(folder), &frame.crate_name());
        Some(self.crates.get_or_parse(folder, parse))
    }
}

/// Parses the Rust files under a folder that the build knew as `folder`, and that is now at `location`.
fn parse_crate(folder: &Path, location: &Path, crate_name: &str) -> CrateSources {
    let mut sources = CrateSources::new();
    for file in walkdir::WalkDir::new(location).follow_links(true).into_iter().flatten() {
        let Ok(relative) = file.path().strip_prefix(location) else { continue };
        if file.path().extension().is_some_and(|extension| extension == "rs")
            && let Ok(text) = std::fs::read_to_string(file.path())
        {
            let mut module = vec![crate_name.to_owned()];
            module.extend(relative.with_extension("").iter().map(|part| part.to_string_lossy().into_owned()));
            if module.len() > 1 && ["lib", "main", "mod"].contains(&&*module[module.len() - 1]) {
                module.pop();
            }
            let text = text.trim_start_matches('\u{FEFF}').to_owned();
            sources.insert(folder.iter().chain(relative).collect(), ParsedFile::new(text, module));
        }
    }
    sources
}

fn definitions(sources: &CrateSources) -> impl Iterator<Item = &Definition> {
    sources.values().flat_map(|file| &file.functions)
}

/// The definition of a frame's function. A closure has none, nor has a function that a macro wrote.
fn definition_of<'a>(frame: &InlineFrame, sources: &'a CrateSources) -> Option<&'a Definition> {
    let definition = sources.get(frame.file.as_ref()?)?.function_at(frame.line?)?;
    (definition.name() == own_name(&frame.function)).then_some(definition)
}

/// As much of a called name as fits a function of the crate. None does where it is a variable or an alias.
fn as_defined(called: CalledName, sources: &CrateSources) -> Option<CalledName> {
    let is_defined = |called: &CalledName| definitions(sources).any(|it| called.fits(&it.path.join("::")));
    if is_defined(&called) { Some(called) } else { Some(called.of_any_type()).filter(is_defined) }
}

fn has_symbol(function: &Definition, analysis: &Analysis) -> bool {
    let (symbols, path) = (analysis.image.symbols(), function.path.join("::"));
    let extents = symbols.functions_named(function.name());
    let mut names = extents.iter().flat_map(|extent| symbols.names_at(extent.start));
    names.any(|name| sites::spellings(&generated::without_generated_paths(&name)).contains(&path))
}

/// The last segment of a function's path.
fn own_name(function: &str) -> String {
    let plain = sites::spellings(function).pop().unwrap_or_default();
    plain.rsplit("::").next().unwrap_or_default().to_owned()
}
