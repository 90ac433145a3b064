//! The file formats of executables, one module for each.

pub mod declarations;
mod elf;
mod landing_pads;
pub mod mach_o;
mod pdb;
mod pe;
mod stray_lines;
#[cfg(test)]
mod tests;

pub use pdb::Pdb;

use super::Executable;
use super::executable::Segment;
use super::symbols::SymbolTable;
use anyhow::{Result, bail};
use object::{
    Architecture, FileKind, Object, ObjectSection, ObjectSymbol, ReadCache, SectionKind, SymbolKind,
};
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

/// A file whose parts are read as they are asked for.
type Data = ReadCache<File>;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Elf,
    MachO,
    Pe,
    /// Any other, or a file that cannot be read.
    Other,
}

impl Format {
    pub(super) fn of(path: &Path) -> Self {
        match File::open(path).ok().and_then(|file| FileKind::parse(&ReadCache::new(file)).ok()) {
            Some(FileKind::Elf32 | FileKind::Elf64) => Self::Elf,
            Some(FileKind::MachO32 | FileKind::MachO64) => Self::MachO,
            Some(FileKind::Pe32 | FileKind::Pe64) => Self::Pe,
            _ => Self::Other,
        }
    }
}

impl Executable {
    /// The machine code of a file for this processor, with enough to follow its direct calls and jumps. That is too
    /// little for a proof: imports, pointers in data and unwinding are all missing.
    pub(super) fn read_code(path: &Path, processor: Architecture, symbols: &SymbolTable) -> Option<Self> {
        let data = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&data).ok().filter(|file| file.architecture() == processor)?;
        let mut executable = Self { functions: symbols.extents().collect(), ..Self::default() };
        for section in file.sections() {
            let is_code = section.kind() == SectionKind::Text;
            // The tables of `match` are among the constants.
            if is_code || section.kind() == SectionKind::ReadOnlyData {
                let start = section.address().checked_sub(file.relative_address_base())?;
                let addresses = start..start + section.size();
                executable.constant.push(addresses.clone());
                executable.segments.push(Segment {
                    addresses,
                    bytes: section.data().ok()?.to_vec(),
                    is_code,
                });
            }
        }
        Some(executable)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let data = ReadCache::new(File::open(path)?);
        match FileKind::parse(&data) {
            Ok(FileKind::Elf64) => elf::read(&data),
            _ => bail!("it is no 64-bit ELF file"),
        }
    }
}

impl SymbolTable {
    /// Reads the symbols of a file in any format that `object` knows.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let data = ReadCache::new(File::open(path).ok()?);
        let mut table = Self::default();
        match object::File::parse(&data).ok()? {
            object::File::Elf64(file) => elf::add_symbols(&file, &mut table),
            file @ object::File::MachO64(_) => mach_o::add_symbols(&file, &mut table),
            file @ object::File::Pe64(_) => pe::add_symbols(&file, &mut table),
            file => {
                for symbol in file.symbols().chain(file.dynamic_symbols()) {
                    table.add(&symbol, || symbol.name().ok());
                }
            }
        }
        Some(table.sorted())
    }
}

/// For formats whose symbols have no sizes: each function lasts until the next, or to its section's end.
/// `linker_name` gives the name that a compiler wrote, or nothing for a mere label.
fn add_symbols_without_sizes<'a>(
    file: &object::File<'a, &'a Data>,
    base: u64,
    table: &mut SymbolTable,
    linker_name: impl Fn(&'a str) -> Option<&'a str>,
) {
    let named = || file.symbols().filter_map(|symbol| Some((linker_name(symbol.name().ok()?)?, symbol)));
    named()
        .filter(|(_, symbol)| symbol.is_undefined())
        .for_each(|(name, symbol)| table.add(&symbol, || Some(name)));
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        let (start, mut end) = (section.address(), section.address().saturating_add(section.size()));
        let mut functions = BTreeMap::<_, Vec<_>>::new();
        for (name, symbol) in named().filter(|(_, symbol)| symbol.section_index() == Some(section.index())) {
            if symbol.kind() == SymbolKind::Text && (start.max(base)..end).contains(&symbol.address()) {
                functions.entry(symbol.address()).or_default().push(name);
            }
        }
        for (start, names) in functions.into_iter().rev() {
            names.into_iter().for_each(|name| table.add_function(start - base..end - base, name.to_owned()));
            end = start;
        }
    }
}

/// Small parts of an x86-64 executable, for a question that is not worth loading all of it.
pub struct Excerpts(Data);

impl Excerpts {
    pub fn open(path: &Path) -> Option<Self> {
        Some(Self(ReadCache::new(File::open(path).ok()?)))
    }

    pub fn code(&self, extent: &Range<u64>) -> Option<&[u8]> {
        elf::bytes_at(&self.0, extent)
    }

    /// The address in this file that the loader puts into a slot.
    pub fn relocated_address(&self, slot: u64) -> Option<u64> {
        elf::relocated_address(&self.0, slot)
    }
}
