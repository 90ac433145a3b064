//! Loads an x86-64 ELF executable.
//!
//! Segments are in the System V ABI (<https://www.sco.com/developers/gabi/latest/ch5.pheader.html>), and
//! relocations in its x86-64 supplement (<https://gitlab.com/x86-psABIs/x86-64-ABI>).

use super::landing_pads;
use crate::binary::executable::Segment;
use crate::binary::{Executable, Target};
use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{
    Architecture, Endianness, Object, ObjectKind, ObjectSymbol, ObjectSymbolTable, ReadCache,
    RelocationFlags, RelocationTarget, SymbolKind, elf,
};

type Data = ReadCache<std::fs::File>;
type File<'a> = ElfFile64<'a, Endianness, &'a Data>;

pub fn read(data: &Data) -> Result<Executable> {
    let file = File::parse(data).context("it is no 64-bit ELF file")?;
    ensure!(file.architecture() == Architecture::X86_64, "it is not for x86-64");
    let has_fixed_addresses = file.kind() == ObjectKind::Executable;
    let mut executable = Executable { has_fixed_addresses, ..Executable::default() };
    add_functions(&file, &mut executable);
    add_segments(&file, &mut executable)?;
    add_relocations(&file, &mut executable)?;
    executable.landing_pads =
        landing_pads::read(&file, &executable).context("its unwind tables cannot be read")?;
    Ok(executable)
}

fn add_functions(file: &File<'_>, executable: &mut Executable) {
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0) {
        let extent = symbol.address()..symbol.address().saturating_add(symbol.size());
        if symbol.name().is_ok_and(|name| name.contains(".cold")) {
            executable.cold_parts.push(extent.clone());
        }
        executable.functions.push(extent);
    }
    executable.functions.sort_by_key(|extent| (extent.start, extent.end));
    executable.cold_parts.sort_by_key(|extent| (extent.start, extent.end));
}

fn add_segments(file: &File<'_>, executable: &mut Executable) -> Result<()> {
    let endian = file.endian();
    for header in file.elf_program_headers() {
        let (kind, flags) = (header.p_type(endian), header.p_flags(endian));
        let start = header.p_vaddr(endian);
        let addresses = start..start.saturating_add(header.p_memsz(endian));
        let is_read_only = kind == elf::PT_LOAD && !flags.contains(elf::PF_W);
        if is_read_only || kind == elf::PT_GNU_RELRO {
            executable.constant.push(addresses.clone());
        }
        if kind == elf::PT_LOAD {
            let bytes = header.data(endian, file.data()).ok().context("a segment is cut short")?.to_vec();
            executable.segments.push(Segment { addresses, bytes, is_code: flags.contains(elf::PF_X) });
        }
    }
    Ok(())
}

fn add_relocations(file: &File<'_>, executable: &mut Executable) -> Result<()> {
    for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let RelocationFlags::Elf { r_type: kind } = relocation.flags() else { continue };
        let symbol = match (relocation.target(), file.dynamic_symbol_table()) {
            (RelocationTarget::Symbol(index), Some(table)) => table.symbol_by_index(index).ok(),
            _ => None,
        };
        let is_symbol_address = relocation.addend() == 0
            && matches!(kind, elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_64);
        let target = match symbol {
            _ if kind == elf::R_X86_64_RELATIVE => Some(Target::Address(relocation.addend() as u64)),
            Some(symbol) if is_symbol_address => Some(target_of(&symbol, &mut executable.imports)?),
            _ => None,
        };
        // Lazy binding leaves these slots writable, but only the loader writes them.
        if kind == elf::R_X86_64_JUMP_SLOT {
            executable.constant.push(address..address.saturating_add(8));
        }
        executable.relocated.insert(address, target);
    }
    Ok(())
}

fn target_of<'a>(symbol: &impl ObjectSymbol<'a>, imports: &mut Vec<String>) -> Result<Target> {
    if !symbol.is_undefined() {
        return Ok(Target::Address(symbol.address()));
    }
    imports.push(symbol.name()?.to_owned());
    Ok(Target::Import(imports.len() - 1))
}
