//! Reads a [Windows executable](https://learn.microsoft.com/windows/win32/debug/pe-format). Addresses are
//! relative to its base, because the harness cannot tell which base the file asked for.

use super::{Data, add_symbols_without_sizes};
use crate::binary::symbols::SymbolTable;
use object::Object;

/// `windows-gnu` leaves a table of symbols in the file.
pub fn add_symbols<'a>(file: &object::File<'a, &'a Data>, table: &mut SymbolTable) {
    add_symbols_without_sizes(file, file.relative_address_base(), table, Some);
}
