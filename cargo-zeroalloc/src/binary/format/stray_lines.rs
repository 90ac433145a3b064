//! Finds the parts of a PDB file's inlined calls that may belong to another function than they say.
//!
//! LLVM tells the calls that rustc has inlined apart by line and column, and for MSVC there are no columns. Two
//! calls on one line therefore become one, with the name of the first and the lines of both.

use pdb_addr2line::pdb::{self, AddressMap, FallibleIterator, ModuleInfo, PDB, SymbolData};
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;

/// Few functions that are inlined have more lines.
const LONGEST_FUNCTION: u32 = 80;

/// The code whose line is in another file than the first line of its inlined call, or far from that.
#[derive(Default)]
pub struct StrayLines {
    /// Each with the number of inlined calls around its own, by the start of the function that holds it.
    in_function: HashMap<u32, Vec<(Range<u32>, usize)>>,
}

impl StrayLines {
    pub fn read(file: &mut PDB<'static, File>) -> pdb::Result<Self> {
        let (addresses, information) = (file.address_map()?, file.debug_information()?);
        let (mut found, mut modules) = (Self::default(), information.modules()?);
        while let Some(module) = modules.next()? {
            if let Some(module) = file.module_info(&module)? {
                found.add_module(&module, &addresses)?;
            }
        }
        Ok(found)
    }

    pub fn has(&self, function: u32, address: u32, depth: usize) -> bool {
        let mut stray = self.in_function.get(&function).into_iter().flatten();
        stray.any(|(code, own_depth)| *own_depth == depth && code.contains(&address))
    }

    fn add_module(&mut self, module: &ModuleInfo<'_>, addresses: &AddressMap<'_>) -> pdb::Result<()> {
        let inlinees: HashMap<_, _> =
            module.inlinees()?.map(|inlinee| Ok((inlinee.index(), inlinee))).collect()?;
        let (mut symbols, mut function, mut open_calls) = (module.symbols()?, None, Vec::new());
        while let Some(symbol) = symbols.next()? {
            open_calls.retain(|&end| end > symbol.index());
            let call = match symbol.parse() {
                Ok(SymbolData::InlineSite(call)) => call,
                Ok(SymbolData::Procedure(procedure)) => {
                    function = procedure.offset.to_rva(addresses).map(|start| (start.0, procedure.offset));
                    continue;
                }
                _ => continue,
            };
            if let (Some((start, offset)), Some(inlinee)) = (function, inlinees.get(&call.inlinee)) {
                let (mut lines, mut first) = (inlinee.lines(offset, &call), None);
                while let Some(line) = lines.next()? {
                    let (file, number) = *first.get_or_insert((line.file_index, line.line_start));
                    if line.file_index != file || line.line_start.abs_diff(number) > LONGEST_FUNCTION {
                        let from = line.offset.to_rva(addresses).unwrap_or_default().0;
                        let code = from..from.saturating_add(line.length.unwrap_or(0));
                        self.in_function.entry(start).or_default().push((code, open_calls.len()));
                    }
                }
            }
            open_calls.push(call.end);
        }
        Ok(())
    }
}
