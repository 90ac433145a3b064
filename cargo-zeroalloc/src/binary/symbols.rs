//! The functions that a file's symbol table names.

use object::{Object, ObjectSymbol, SymbolKind};
use std::ops::Range;
use std::path::Path;

/// A file's functions, sorted by address. After identical code folding, several share one extent.
#[derive(Default)]
pub struct SymbolTable {
    functions: Vec<FunctionSymbol>,
}

struct FunctionSymbol {
    /// The size matters: in a stripped library, the nearest name below an address is often another's.
    extent: Range<u64>,
    mangled: String,
}

impl SymbolTable {
    pub(super) fn read(path: &Path) -> Option<Self> {
        let data = object::ReadCache::new(std::fs::File::open(path).ok()?);
        let file = object::File::parse(&data).ok()?;
        let mut functions = Vec::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            if symbol.kind() == SymbolKind::Text
                && symbol.size() > 0
                && let Ok(name) = symbol.name()
            {
                let extent = symbol.address()..symbol.address().saturating_add(symbol.size());
                functions.push(FunctionSymbol { extent, mangled: name.to_owned() });
            }
        }
        functions.sort_by_key(|function| function.extent.start);
        Some(Self { functions })
    }

    /// Every name that the code at this address has, demangled and sorted.
    pub fn names_at(&self, address: u64) -> Vec<String> {
        let after = self.functions.partition_point(|function| function.extent.start <= address);
        let nearest_first = self.functions[..after].iter().rev();
        let mut names: Vec<_> = nearest_first
            .take_while(|function| function.extent.contains(&address))
            .map(|function| demangle(&function.mangled))
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// The extent of each function whose path ends in this segment, but for any generic arguments.
    pub fn functions_named(&self, segment: &str) -> Vec<Range<u64>> {
        let (plain, generic) = (format!("::{segment}"), format!("::{segment}::<"));
        let mut extents = Vec::new();
        for function in self.functions.iter().filter(|function| function.mangled.contains(segment)) {
            let name = demangle(&function.mangled);
            // Another function's generic arguments may hold the segment too.
            let path = name.find(&generic).map_or(&*name, |start| &name[..start + plain.len()]);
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
        self.functions
            .iter()
            .any(|function| function.mangled.contains(&mangled) || function.mangled == segment)
    }
}

fn has_closed_brackets(path: &str) -> bool {
    path.matches('<').count() + path.matches("->").count() == path.matches('>').count()
}

/// A Rust or C++ symbol as its source would spell it. Any other is unchanged.
pub fn demangle(symbol: &str) -> String {
    addr2line::demangle_auto(symbol.into(), None).into_owned()
}
