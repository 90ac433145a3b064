//! Finds the landing pads that can catch a panic, in the tables that the unwinder reads.
//!
//! A function's entry in `.eh_frame` points to its language-specific data area (LSDA), whose call-site table
//! gives a landing pad for each range of calls. See the Itanium C++ ABI
//! (<https://itanium-cxx-abi.github.io/cxx-abi/abi-eh.html>), and for the layout of the LSDA
//! <https://itanium-cxx-abi.github.io/cxx-abi/exceptions.pdf>.

use crate::binary::Executable;
use crate::binary::executable::LandingPad;
use addr2line::gimli::{
    self, BaseAddresses, CieOrFde, EhFrame, EndianSlice, LittleEndian, Pointer, Reader, UnwindSection,
};
use anyhow::{Result, bail, ensure};
use object::{Object, ObjectSection};

/// The landing pads that catch, sorted by their calls.
pub(super) fn read<'a>(file: &impl Object<'a>, executable: &Executable) -> Result<Vec<LandingPad>> {
    let mut pads = Vec::new();
    let Some(section) = file.section_by_name(".eh_frame") else { return Ok(pads) };
    let frames = EhFrame::new(section.data()?, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let mut entries = frames.entries(&bases);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(partial) = entry else { continue };
        let function = partial.parse(EhFrame::cie_from_offset)?;
        match function.lsda() {
            None => {}
            Some(Pointer::Direct(table)) if executable.bytes(table).is_empty() => {}
            Some(Pointer::Direct(table)) => {
                read_call_sites(executable.bytes(table), function.initial_address(), &mut pads)?
            }
            Some(Pointer::Indirect(_)) => bail!("a call-site table has an indirect address"),
        }
    }
    pads.sort_by_key(|pad| pad.calls.start);
    Ok(pads)
}

/// Reads one LSDA. A pad without an action is left out: it only cleans up, and then unwinds further.
fn read_call_sites(table: &[u8], function: u64, pads: &mut Vec<LandingPad>) -> Result<()> {
    let mut table = EndianSlice::new(table, LittleEndian);
    ensure!(table.read_u8()? == gimli::DW_EH_PE_omit.0, "landing pads have a base of their own");
    if table.read_u8()? != gimli::DW_EH_PE_omit.0 {
        let _type_table_offset = table.read_uleb128()?;
    }
    let encoding = gimli::DwEhPe(table.read_u8()?);
    let length = table.read_uleb128()?;
    let mut sites = table.split(length as usize)?;
    while !sites.is_empty() {
        let mut offset = || match encoding {
            gimli::DW_EH_PE_uleb128 => Ok(sites.read_uleb128()?),
            gimli::DW_EH_PE_udata4 | gimli::DW_EH_PE_sdata4 => Ok(u64::from(sites.read_u32()?)),
            _ => bail!("a call-site table has the encoding {encoding}"),
        };
        let (start, length, pad) = (function.saturating_add(offset()?), offset()?, offset()?);
        let action = sites.read_uleb128()?;
        if action != 0 && pad != 0 {
            pads.push(LandingPad {
                calls: start..start.saturating_add(length),
                address: function.saturating_add(pad),
            });
        }
    }
    Ok(())
}
