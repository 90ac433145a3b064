//! The file formats of executables, one module for each.

mod elf;
mod landing_pads;

use super::Executable;
use super::symbols::SymbolTable;
use anyhow::{Result, bail};
use object::{FileKind, Object, ObjectSymbol, ReadCache};
use std::fs::File;
use std::ops::Range;
use std::path::Path;

/// A file whose parts are read as they are asked for.
type Data = ReadCache<File>;

impl Executable {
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
            file => {
                for symbol in file.symbols().chain(file.dynamic_symbols()) {
                    table.add(&symbol, || symbol.name().ok());
                }
            }
        }
        Some(table.sorted())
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
