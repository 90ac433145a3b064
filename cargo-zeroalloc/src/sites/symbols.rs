//! Function names and source positions for addresses, through inlined frames.

use super::tail_calls::{Jump, TailCalls};
use crate::binary::Binary;
use object::{Object, ObjectSymbol, SymbolKind};
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Each file is read once, however many entries have frames in it.
#[derive(Default)]
pub struct Symbols {
    images: HashMap<PathBuf, Rc<Image>>,
    /// Unset for an executable whose machine code cannot be read.
    tail_calls: HashMap<PathBuf, Option<TailCalls>>,
}

#[derive(Default)]
pub struct Image {
    debug: Option<addr2line::Loader>,
    /// Sorted by address. Functions with identical code may share one.
    functions: Vec<(Range<u64>, String)>,
}

#[derive(Default)]
pub struct Symbol {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl Symbols {
    /// An unreadable file has no names, which is all that its frames then lack.
    pub fn image(&mut self, path: &Path) -> Rc<Image> {
        let read = || {
            Rc::new(Image {
                debug: addr2line::Loader::new(path).ok(),
                functions: functions(path).unwrap_or_default(),
            })
        };
        Rc::clone(self.images.entry(path.to_owned()).or_insert_with(read))
    }

    /// See [`TailCalls::between`].
    pub fn jumps(&mut self, executable: &Path, return_address: u64, inner: Option<u64>) -> Vec<Jump> {
        let read = || Binary::read(executable).ok().map(TailCalls::new);
        let tail_calls = self.tail_calls.entry(executable.to_owned()).or_insert_with(read);
        tail_calls.as_mut().map(|tail_calls| tail_calls.between(return_address, inner)).unwrap_or_default()
    }
}

impl Image {
    /// Innermost first, and never empty. The last is the function that has the machine code.
    pub fn resolve(&self, address: u64) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        if let Some(mut frames) = self.debug.as_ref().and_then(|debug| debug.find_frames(address).ok()) {
            while let Ok(Some(frame)) = frames.next() {
                let location = frame.location.as_ref();
                symbols.push(Symbol {
                    function: frame.function.as_ref().and_then(|name| name.raw_name().ok()).map(demangle),
                    file: location.and_then(|location| location.file).map(str::to_owned),
                    line: location.and_then(|location| location.line).filter(|&line| line > 0),
                    column: location.and_then(|location| location.column).filter(|&column| column > 0),
                });
            }
        }
        let mut outermost = symbols.pop().unwrap_or_default();
        outermost.function =
            outermost.function.or_else(|| self.names_at(address).into_iter().min_by_key(String::len));
        symbols.push(outermost);
        symbols
    }

    /// Every file that some machine code came from.
    pub fn source_files(&self) -> BTreeSet<String> {
        let lines = self.debug.as_ref().and_then(|debug| debug.find_location_range(0, u64::MAX).ok());
        let files: BTreeSet<_> =
            lines.into_iter().flatten().filter_map(|(_, _, location)| location.file).collect();
        files.into_iter().map(str::to_owned).collect()
    }

    /// Every name that the symbol table has for the code at this address.
    pub fn names_at(&self, address: u64) -> Vec<String> {
        let before = &self.functions[..self.functions.partition_point(|(range, _)| range.start <= address)];
        let mut names: Vec<_> = before
            .iter()
            .rev()
            .take_while(|(range, _)| range.contains(&address))
            .map(|(_, name)| demangle(name.into()))
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// The address of each function with this last path segment.
    pub fn functions_named(&self, name: &str) -> Vec<u64> {
        let is_it = |symbol: &String| {
            symbol.contains(name)
                && super::spellings(&demangle(symbol.into()))
                    .iter()
                    .any(|path| path.ends_with(&format!("::{name}")))
        };
        let mut starts: Vec<_> =
            self.functions.iter().filter(|(_, symbol)| is_it(symbol)).map(|(range, _)| range.start).collect();
        starts.dedup();
        starts
    }

    /// Whether some function with this last path segment has machine code of its own.
    pub fn has_function(&self, name: &str) -> bool {
        let mangled = format!("{}{name}", name.len());
        self.functions.iter().any(|(_, symbol)| symbol.contains(&mangled) || symbol == name)
    }
}

pub fn demangle(name: Cow<'_, str>) -> String {
    addr2line::demangle_auto(name, None).into_owned()
}

/// With sizes: in a stripped library, the nearest name below an address is often another function's.
fn functions(path: &Path) -> Option<Vec<(Range<u64>, String)>> {
    let cache = object::ReadCache::new(std::fs::File::open(path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let symbols = file
        .symbols()
        .chain(file.dynamic_symbols())
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let mut functions: Vec<_> = symbols
        .filter_map(|symbol| {
            Some((symbol.address()..symbol.address() + symbol.size(), symbol.name().ok()?.to_owned()))
        })
        .collect();
    functions.sort_by_key(|(range, _)| range.start);
    Some(functions)
}
