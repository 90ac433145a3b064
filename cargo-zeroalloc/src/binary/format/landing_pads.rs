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

/// Reads one LSDA. A pad that catches nothing is left out: it only cleans up, and then unwinds further or aborts.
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
        if action != 0 && pad != 0 && catches(table, action - 1)? {
            pads.push(LandingPad {
                calls: start..start.saturating_add(length),
                address: function.saturating_add(pad),
            });
        }
    }
    Ok(())
}

/// Whether the chain of actions at this offset has a `catch` clause, whose type number is positive. A clean-up
/// has 0. A negative one marks a function that must not unwind, where a panic aborts.
fn catches(actions: EndianSlice<'_, LittleEndian>, mut offset: u64) -> Result<bool> {
    // Each action takes at least a byte, so a longer chain is a loop.
    for _ in 0..actions.len() {
        let mut action = actions;
        action.skip(offset as usize)?;
        if action.read_sleb128()? > 0 {
            return Ok(true);
        }
        let link = action.offset_from(actions) as u64;
        match action.read_sleb128()? {
            0 => return Ok(false),
            distance => offset = link.wrapping_add_signed(distance),
        }
    }
    bail!("a chain of actions has no end")
}

#[test]
fn only_a_chain_with_a_positive_type_number_catches() {
    // A catch, a filter, a clean-up that leads to that filter, and a clean-up that leads to the catch.
    let actions = EndianSlice::new(&[1, 0, 0x7f, 0, 0, 0x7d, 0, 0x79], LittleEndian);
    assert_eq!([0, 2, 4, 6].map(|offset| catches(actions, offset).unwrap()), [true, false, false, true]);
}
