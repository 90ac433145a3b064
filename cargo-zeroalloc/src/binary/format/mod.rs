//! The file formats of executables, one module for each. Symbol tables need none: `object` reads them all.

mod elf;
mod landing_pads;

use super::Executable;
use anyhow::{Result, bail};
use object::{FileKind, ReadCache};
use std::fs::File;
use std::path::Path;

impl Executable {
    pub fn read(path: &Path) -> Result<Self> {
        let data = ReadCache::new(File::open(path)?);
        match FileKind::parse(&data) {
            Ok(FileKind::Elf64) => elf::read(&data),
            _ => bail!("it is no 64-bit ELF file"),
        }
    }
}
