//! Loads an x86-64 ELF executable.
//!
//! Segments are in the System V ABI (<https://www.sco.com/developers/gabi/latest/ch5.pheader.html>), and
//! relocations in its x86-64 supplement (<https://gitlab.com/x86-psABIs/x86-64-ABI>).

use super::{Data, landing_pads};
use crate::binary::executable::Segment;
use crate::binary::symbols::SymbolTable;
use crate::binary::{Executable, Target};
use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, ElfSymbol64, ProgramHeader, Sym};
use object::{
    Architecture, Endianness, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, ReadRef,
    RelocationFlags, RelocationTarget, StringTable, SymbolKind, elf,
};
use std::ops::Range;

type File<'a> = ElfFile64<'a, Endianness, &'a Data>;

pub fn read(data: &Data) -> Result<Executable> {
    let file = parse(data)?;
    let has_fixed_addresses = file.kind() == ObjectKind::Executable;
    let mut executable = Executable { has_fixed_addresses, ..Executable::default() };
    add_functions(&file, &mut executable);
    add_segments(&file, &mut executable)?;
    add_relocations(&file, &mut executable)?;
    add_data_layout(&file, &mut executable);
    add_c_library(&file, &mut executable)?;
    executable.landing_pads =
        landing_pads::read(&file, &executable).context("its unwind tables cannot be read")?;
    Ok(executable)
}

pub fn add_symbols(file: &File<'_>, table: &mut SymbolTable) {
    for (symbols, section) in [(file.symbols(), ".strtab"), (file.dynamic_symbols(), ".dynstr")] {
        let names = string_table(file, section);
        for symbol in symbols {
            table.add(&symbol, || name_of(&symbol, names));
        }
    }
}

/// The bytes that are loaded at these addresses.
pub fn bytes_at<'a>(data: &'a Data, addresses: &Range<u64>) -> Option<&'a [u8]> {
    let file = parse(data).ok()?;
    let endian = file.endian();
    let mut segments = file.elf_program_headers().iter().filter(|it| it.p_type(endian) == elf::PT_LOAD);
    let offset = segments.find_map(|segment| {
        let within = addresses.start.checked_sub(segment.p_vaddr(endian))?;
        (within < segment.p_filesz(endian)).then(|| segment.p_offset(endian).saturating_add(within))
    })?;
    data.read_bytes_at(offset, addresses.end - addresses.start).ok()
}

/// The address that a relative relocation puts into a slot.
pub fn relocated_address(data: &Data, slot: u64) -> Option<u64> {
    let (_, relocation) = parse(data).ok()?.dynamic_relocations()?.find(|(address, _)| *address == slot)?;
    let is_relative = relocation.flags() == RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE };
    is_relative.then_some(relocation.addend() as u64)
}

fn parse(data: &Data) -> Result<File<'_>> {
    let file = File::parse(data).context("it is no 64-bit ELF file")?;
    ensure!(file.architecture() == Architecture::X86_64, "it is not for x86-64");
    Ok(file)
}

/// A section of names, read at once. A symbol's own `name` would read the file again for each.
fn string_table<'a>(file: &File<'a>, section: &str) -> StringTable<'a> {
    let bytes = file.section_by_name(section).and_then(|section| section.data().ok()).unwrap_or_default();
    StringTable::new(bytes, 0, bytes.len() as u64)
}

fn name_of<'a>(
    symbol: &ElfSymbol64<'a, '_, Endianness, &'a Data>,
    names: StringTable<'a>,
) -> Option<&'a str> {
    str::from_utf8(symbol.elf_symbol().name(symbol.endian(), names).ok()?).ok()
}

fn add_functions(file: &File<'_>, executable: &mut Executable) {
    let names = string_table(file, ".strtab");
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0) {
        let extent = symbol.address()..symbol.address().saturating_add(symbol.size());
        if name_of(&symbol, names).is_some_and(|name| name.contains(".cold")) {
            executable.cold_parts.push(extent.clone());
        }
        executable.functions.push(extent);
    }
    let mut without_size = file.symbols().filter(|symbol| symbol.size() == 0);
    let frame_dummy = without_size.find(|symbol| name_of(symbol, names) == Some("frame_dummy"));
    executable.start_up_constructor = frame_dummy.map(|symbol| symbol.address());
    executable.functions.sort_by_key(|extent| (extent.start, extent.end));
    executable.cold_parts.sort_by_key(|extent| (extent.start, extent.end));
}

fn add_data_layout(file: &File<'_>, executable: &mut Executable) {
    let data = &mut executable.data;
    for section in file.sections().filter(|section| section.address() != 0) {
        let extent = section.address()..section.address().saturating_add(section.size());
        match section.name().unwrap_or_default() {
            // It takes no room, and shares its addresses with the next section.
            ".tbss" => continue,
            ".tdata" => data.thread_local = extent.clone(),
            ".got" | ".got.plt" => data.offset_tables.push(extent.clone()),
            ".init_array" | ".preinit_array" => data.constructors.push(extent.clone()),
            ".relr.dyn" => executable.has_packed_relocations = true,
            // Only a name that is an identifier gets symbols for its start and its end.
            name if !name.contains('.') => data.lists.push(extent.clone()),
            _ => {}
        }
        data.sections.push(extent);
    }
    let names = string_table(file, ".strtab");
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data && symbol.size() > 0) {
        let extent = symbol.address()..symbol.address().saturating_add(symbol.size());
        let name = name_of(&symbol, names).unwrap_or_default().trim_start_matches(".L");
        let is_compilers = name.starts_with("anon.") || name.starts_with("vtable.");
        if is_compilers { &mut data.constants } else { &mut data.statics }.push(extent);
    }
    data.statics.sort_by_key(|extent| (extent.start, extent.end));
}

/// A symbol's version names the library that it comes from.
fn add_c_library(file: &File<'_>, executable: &mut Executable) -> Result<()> {
    let Some(versions) = file.elf_section_table().versions(file.endian(), file.data())? else {
        return Ok(());
    };
    for symbol in file.dynamic_symbols().filter(ObjectSymbol::is_undefined) {
        let version = versions.version(versions.version_index(file.endian(), symbol.index()).index())?;
        if version.is_some_and(|it| it.name().starts_with(b"GLIBC_") || it.name().starts_with(b"GCC_")) {
            executable.c_library.insert(symbol.name()?.to_owned());
        }
    }
    Ok(())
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
