//! Where DWARF says that each function is declared.

use crate::binary::demangle;
use addr2line::gimli::{self, AttributeValue, EndianSlice, LittleEndian, UnitRef};
use object::{Object, ObjectSection};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Clone)]
pub struct Declaration {
    pub file: String,
    pub line: u32,
}

/// By the function's demangled name. It reads all of the debug information, and so is for rare use.
pub fn read(path: &Path) -> Option<HashMap<String, Declaration>> {
    let bytes = std::fs::read(path).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let section = |id: gimli::SectionId| {
        let data = file.section_by_name(id.name()).and_then(|section| section.uncompressed_data().ok());
        gimli::Result::Ok(data.unwrap_or_default())
    };
    let sections = gimli::DwarfSections::load(section).ok()?;
    let dwarf = sections.borrow(|data| Reader::new(data, LittleEndian));
    let (mut found, mut headers) = (HashMap::new(), dwarf.units());
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs().ok()? {
            found.extend(function(entry, unit.unit_ref(&dwarf)));
        }
    }
    Some(found)
}

fn function<'a>(
    entry: &gimli::DebuggingInformationEntry<Reader<'a>>,
    unit: UnitRef<'_, Reader<'a>>,
) -> Option<(String, Declaration)> {
    let text = |value| unit.attr_string(value).ok().map(|text| text.to_string_lossy().into_owned());
    let name = text(entry.attr_value(gimli::DW_AT_linkage_name)?)?;
    let line = entry.attr_value(gimli::DW_AT_decl_line)?.udata_value()? as u32;
    let AttributeValue::FileIndex(index) = entry.attr_value(gimli::DW_AT_decl_file)? else { return None };
    let table = unit.line_program.as_ref()?.header();
    let file = table.file(index)?;
    // A part that is absolute replaces those before it.
    let parts = [unit.comp_dir.map(AttributeValue::String), file.directory(table), Some(file.path_name())];
    let path = PathBuf::from_iter(parts.into_iter().flatten().filter_map(text));
    Some((demangle(&name), Declaration { file: path.to_string_lossy().into_owned(), line }))
}
