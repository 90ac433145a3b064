//! An ELF executable as the loader would leave it: what is code, what is constant, and what is imported.

use super::Target;
use super::landing_pads::{self, Catch};
use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{
    Architecture, Endianness, Object, ObjectKind, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget, SymbolKind, elf,
};
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

struct Segment {
    addresses: Range<u64>,
    bytes: Vec<u8>,
    is_code: bool,
}

pub struct Binary {
    segments: Vec<Segment>,
    /// Addresses that nothing can write once the program runs.
    constant: Vec<Range<u64>>,
    /// The words that the loader fills in. `None` is one whose value only it knows.
    relocated: HashMap<u64, Option<Target>>,
    imports: Vec<String>,
    /// Sorted, like the two lists below.
    functions: Vec<Range<u64>>,
    /// The unlikely paths that GCC moves out of their functions.
    cold_parts: Vec<Range<u64>>,
    catches: Vec<Catch>,
    /// Whether it is loaded at the addresses that it was linked for, so that a plain number can be one.
    is_fixed: bool,
}

impl Binary {
    pub fn read(path: &Path) -> Result<Self> {
        let cache = object::ReadCache::new(std::fs::File::open(path)?);
        let file = ElfFile64::<Endianness, _>::parse(&cache).context("it is no 64-bit ELF file")?;
        ensure!(file.architecture() == Architecture::X86_64, "it is not for x86-64");
        let sized = |part_of_name: &str| {
            let symbols =
                file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
            let symbols = symbols.filter(|symbol| {
                part_of_name.is_empty() || symbol.name().is_ok_and(|name| name.contains(part_of_name))
            });
            let mut ranges: Vec<_> = symbols
                .map(|symbol| symbol.address()..symbol.address().saturating_add(symbol.size()))
                .collect();
            ranges.sort_by_key(|range| (range.start, range.end));
            ranges
        };
        let mut binary = Self {
            segments: Vec::new(),
            constant: Vec::new(),
            relocated: HashMap::new(),
            imports: Vec::new(),
            functions: sized(""),
            cold_parts: sized(".cold"),
            catches: Vec::new(),
            is_fixed: file.kind() == ObjectKind::Executable,
        };
        let endian = file.endian();
        for header in file.elf_program_headers() {
            let (kind, flags, start) =
                (header.p_type(endian), header.p_flags(endian), header.p_vaddr(endian));
            let addresses = start..start.saturating_add(header.p_memsz(endian));
            if kind == elf::PT_GNU_RELRO || kind == elf::PT_LOAD && !flags.contains(elf::PF_W) {
                binary.constant.push(addresses.clone());
            }
            if kind == elf::PT_LOAD {
                let bytes = header.data(endian, &cache).ok().context("a segment is cut short")?.to_vec();
                binary.segments.push(Segment { addresses, bytes, is_code: flags.contains(elf::PF_X) });
            }
        }
        for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let RelocationFlags::Elf { r_type: kind } = relocation.flags() else { continue };
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    file.dynamic_symbol_table().and_then(|table| table.symbol_by_index(index).ok())
                }
                _ => None,
            };
            let target = match (kind, symbol) {
                (elf::R_X86_64_RELATIVE, _) => Some(Target::Address(relocation.addend() as u64)),
                (elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_64, Some(symbol))
                    if relocation.addend() == 0 =>
                {
                    Some(binary.target_of(&symbol)?)
                }
                _ => None,
            };
            // Lazy binding leaves these slots writable, but only the loader writes them.
            if kind == elf::R_X86_64_JUMP_SLOT {
                binary.constant.push(address..address.saturating_add(8));
            }
            binary.relocated.insert(address, target);
        }
        binary.catches = landing_pads::read(&file, &binary).context("its unwind tables cannot be read")?;
        Ok(binary)
    }

    fn target_of<'a>(&mut self, symbol: &impl ObjectSymbol<'a>) -> Result<Target> {
        if !symbol.is_undefined() {
            return Ok(Target::Address(symbol.address()));
        }
        self.imports.push(symbol.name()?.to_owned());
        Ok(Target::Import(self.imports.len() - 1))
    }

    pub fn import(&self, index: usize) -> &str {
        &self.imports[index]
    }

    /// The bytes from an address to the end of its segment.
    pub(super) fn bytes(&self, address: u64) -> &[u8] {
        let rest = self
            .segment(address)
            .and_then(|segment| segment.bytes.get((address - segment.addresses.start) as usize..));
        rest.unwrap_or_default()
    }

    fn segment(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.addresses.contains(&address))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.segment(address).is_some_and(|segment| segment.is_code)
    }

    pub(super) fn is_constant(&self, address: u64) -> bool {
        self.constant.iter().any(|range| range.contains(&address))
    }

    pub(super) fn as_address(&self, number: u64) -> Option<Target> {
        (self.is_fixed && self.segment(number).is_some()).then_some(Target::Address(number))
    }

    /// The word at an address, if it is a pointer that can never change.
    pub fn pointer(&self, address: u64) -> Option<Target> {
        if !self.is_constant(address) {
            return None;
        }
        match self.relocated.get(&address) {
            Some(target) => *target,
            None => self.as_address(u64::from_le_bytes(*self.bytes(address).first_chunk()?)),
        }
    }

    /// Whether the word at an address is constant, and certainly leads to no code.
    pub(super) fn is_plain_data(&self, address: u64) -> bool {
        match self.pointer(address) {
            Some(Target::Address(target)) => !self.is_code(target),
            Some(Target::Import(_)) => false,
            None => self.is_constant(address) && !self.relocated.contains_key(&address),
        }
    }

    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        containing(&self.functions, address)
    }

    pub(super) fn is_cold_part(&self, address: u64) -> bool {
        containing(&self.cold_parts, address).is_some()
    }

    pub(super) fn catch_for(&self, call: u64) -> Option<u64> {
        let before = &self.catches[..self.catches.partition_point(|catch| catch.calls.start <= call)];
        before.last().filter(|catch| catch.calls.contains(&call)).map(|catch| catch.landing_pad)
    }
}

fn containing(sorted: &[Range<u64>], address: u64) -> Option<Range<u64>> {
    let before = &sorted[..sorted.partition_point(|range| range.start <= address)];
    before.last().filter(|range| range.contains(&address)).cloned()
}
