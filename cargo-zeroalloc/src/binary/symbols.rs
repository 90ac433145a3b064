//! The functions that a file's symbol table names.

use super::demangle;
use object::{ObjectSymbol, SymbolKind};
use std::cell::OnceCell;
use std::ops::Range;

#[derive(Default)]
pub struct SymbolTable {
    /// The file's own functions, sorted by address. After identical code folding, several share one extent.
    functions: Vec<FunctionSymbol>,
    /// The names that it takes from other files.
    imports: Vec<String>,
}

struct FunctionSymbol {
    /// The size matters: in a stripped library, the nearest name below an address is often another's.
    extent: Range<u64>,
    /// Or else its path, if a PDB file has only that.
    mangled: String,
    /// A proof asks for the same names again and again.
    demangled: OnceCell<String>,
}

impl FunctionSymbol {
    fn name(&self) -> &str {
        self.demangled.get_or_init(|| demangle(&self.mangled))
    }
}

impl SymbolTable {
    /// Adds a symbol, if it is a function or an import.
    pub(super) fn add<'a>(&mut self, symbol: &impl ObjectSymbol<'a>, name: impl FnOnce() -> Option<&'a str>) {
        if symbol.is_undefined() {
            self.imports.extend(name().map(str::to_owned));
        } else if symbol.kind() == SymbolKind::Text
            && symbol.size() > 0
            && let Some(name) = name()
        {
            let extent = symbol.address()..symbol.address().saturating_add(symbol.size());
            self.add_function(extent, name.to_owned());
        }
    }

    pub(super) fn add_function(&mut self, extent: Range<u64>, mangled: String) {
        self.functions.push(FunctionSymbol { extent, mangled, demangled: OnceCell::new() });
    }

    pub(super) fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        self.functions.iter().map(|function| function.extent.clone())
    }

    pub(super) fn sorted(mut self) -> Self {
        self.functions.sort_by_key(|function| function.extent.start);
        self
    }

    /// The name of every function and import, as the linker knew it.
    pub fn mangled_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|function| &function.mangled).chain(&self.imports).map(String::as_str)
    }

    /// Every name that the code at this address has, demangled and sorted.
    pub fn names_at(&self, address: u64) -> Vec<String> {
        let mut names = self.each_name_at(address);
        names.dedup();
        names
    }

    /// The same with a name for each symbol. Instances of a generic function may differ only in their hashes.
    pub fn each_name_at(&self, address: u64) -> Vec<String> {
        let after = self.functions.partition_point(|function| function.extent.start <= address);
        let nearest_first = self.functions[..after].iter().rev();
        let here = nearest_first.take_while(|function| function.extent.contains(&address));
        let mut symbols = Vec::from_iter(here.map(|function| (function.name(), &function.mangled)));
        symbols.sort();
        symbols.dedup();
        symbols.into_iter().map(|(name, _)| name.to_owned()).collect()
    }

    /// The extent of each function whose path ends in this segment, but for any generic arguments.
    pub fn functions_named(&self, segment: &str) -> Vec<Range<u64>> {
        let (plain, generic) = (format!("::{segment}"), format!("::{segment}::<"));
        let mut extents = Vec::new();
        for function in self.functions.iter().filter(|function| function.mangled.contains(segment)) {
            let name = function.name();
            // Another function's generic arguments may hold the segment too.
            let path = name.find(&generic).map_or(name, |start| &name[..start + plain.len()]);
            if path.ends_with(&plain) && has_closed_brackets(path) {
                extents.push(function.extent.clone());
            }
        }
        extents.dedup();
        extents
    }

    /// Whether some function with this path segment has machine code of its own.
    pub fn has_function(&self, segment: &str) -> bool {
        let mangled = format!("{}{segment}", segment.len());
        self.functions.iter().any(|function| {
            function.mangled.contains(&mangled) || function.mangled.split("::").any(|part| part == segment)
        })
    }
}

fn has_closed_brackets(path: &str) -> bool {
    path.matches('<').count() + path.matches("->").count() == path.matches('>').count()
}
