//! The landing pads that can stop an unwinding panic, from the tables that the unwinder reads.

use super::Binary;
use addr2line::gimli::{
    self, BaseAddresses, CieOrFde, EhFrame, EndianSlice, LittleEndian, Pointer, Reader, UnwindSection,
};
use anyhow::{Result, bail, ensure};
use object::{Object, ObjectSection};
use std::ops::Range;

pub struct Catch {
    pub calls: Range<u64>,
    pub landing_pad: u64,
}

pub fn read<'a>(file: &impl Object<'a>, binary: &Binary) -> Result<Vec<Catch>> {
    let mut catches = Vec::new();
    let Some(section) = file.section_by_name(".eh_frame") else { return Ok(catches) };
    let frames = EhFrame::new(section.data()?, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let mut entries = frames.entries(&bases);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(partial) = entry else { continue };
        let function = partial.parse(EhFrame::cie_from_offset)?;
        match function.lsda() {
            None => {}
            Some(Pointer::Direct(table)) if binary.bytes(table).is_empty() => {}
            Some(Pointer::Direct(table)) => {
                read_table(binary.bytes(table), function.initial_address(), &mut catches)?
            }
            Some(Pointer::Indirect(_)) => bail!("a call-site table has an indirect address"),
        }
    }
    catches.sort_by_key(|catch| catch.calls.start);
    Ok(catches)
}

/// A pad without an action only cleans up, and then unwinds further.
fn read_table(table: &[u8], function: u64, catches: &mut Vec<Catch>) -> Result<()> {
    let mut table = EndianSlice::new(table, LittleEndian);
    ensure!(table.read_u8()? == gimli::DW_EH_PE_omit.0, "landing pads have a base of their own");
    if table.read_u8()? != gimli::DW_EH_PE_omit.0 {
        let _types = table.read_uleb128()?;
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
        if sites.read_uleb128()? != 0 && pad != 0 {
            catches.push(Catch {
                calls: start..start.saturating_add(length),
                landing_pad: function.saturating_add(pad),
            });
        }
    }
    Ok(())
}
