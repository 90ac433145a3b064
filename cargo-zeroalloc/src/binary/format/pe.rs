//! Reads a [Windows executable](https://learn.microsoft.com/windows/win32/debug/pe-format). Addresses are
//! relative to its base, because the harness cannot tell which base the file asked for.

use super::{Data, add_symbols_without_sizes};
use crate::binary::Executable;
use crate::binary::executable::Segment;
use crate::binary::symbols::SymbolTable;
use object::{Architecture, Object, ObjectSection, SectionKind};

/// `windows-gnu` leaves a table of symbols in the file.
pub fn add_symbols<'a>(file: &object::File<'a, &'a Data>, table: &mut SymbolTable) {
    add_symbols_without_sizes(file, file.relative_address_base(), table, Some);
}

/// The machine code of an x86-64 file, with enough to follow its direct calls and jumps. That is too little for
/// a proof: imports, pointers in data and unwinding are all missing.
pub fn read_code(data: &Data, symbols: &SymbolTable) -> Option<Executable> {
    let file = object::read::pe::PeFile64::parse(data).ok()?;
    if file.architecture() != Architecture::X86_64 {
        return None;
    }
    let mut executable = Executable { functions: symbols.extents().collect(), ..Executable::default() };
    for section in file.sections() {
        let is_code = section.kind() == SectionKind::Text;
        // The tables of `match` are among the constants.
        if is_code || section.kind() == SectionKind::ReadOnlyData {
            let start = section.address().checked_sub(file.relative_address_base())?;
            let addresses = start..start + section.size();
            executable.constant.push(addresses.clone());
            executable.segments.push(Segment { addresses, bytes: section.data().ok()?.to_vec(), is_code });
        }
    }
    Some(executable)
}
