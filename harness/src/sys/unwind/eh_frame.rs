//! Reads from `.eh_frame` how to step out of an x86-64 frame. It knows the forms that compilers
//! emit for ordinary functions, and calls everything else [`Rule::Unusual`].
//!
//! Each function has a frame description entry (FDE), which refers to a common information entry
//! (CIE). Their instructions build a table with a row for each address. A row says how to compute
//! the canonical frame address (CFA), which is the caller's `rsp` before its call, and where the
//! caller's registers are saved.
//!
//! The [LSB] has the layout of the entries, and section 6.4 of [DWARF 5] has the instructions.
//!
//! [LSB]: https://refspecs.linuxfoundation.org/LSB_5.0.0/LSB-Core-generic/LSB-Core-generic/ehframechpt.html
//! [DWARF 5]: https://dwarfstd.org/doc/DWARF5.pdf

// DWARF's numbers for x86-64 registers.
const RBP: u64 = 6;
const RSP: u64 = 7;
const RETURN_ADDRESS: u64 = 16;

// Instructions in a byte's high two bits, with an operand in the low six.
const DW_CFA_ADVANCE_LOC: u64 = 1;
const DW_CFA_OFFSET: u64 = 2;
const DW_CFA_RESTORE: u64 = 3;

// Instructions in a byte's low six bits, where the high two are 0.
const DW_CFA_NOP: u64 = 0x00;
const DW_CFA_ADVANCE_LOC1: u64 = 0x02;
const DW_CFA_ADVANCE_LOC2: u64 = 0x03;
const DW_CFA_ADVANCE_LOC4: u64 = 0x04;
const DW_CFA_UNDEFINED: u64 = 0x07;
const DW_CFA_REMEMBER_STATE: u64 = 0x0A;
const DW_CFA_RESTORE_STATE: u64 = 0x0B;
const DW_CFA_DEF_CFA: u64 = 0x0C;
const DW_CFA_DEF_CFA_REGISTER: u64 = 0x0D;
const DW_CFA_DEF_CFA_OFFSET: u64 = 0x0E;
const DW_CFA_GNU_ARGS_SIZE: u64 = 0x2E;

/// How to get from a frame to its caller's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rule {
    /// Only the system's unwinder can tell.
    Unusual,
    /// There is no caller.
    Outermost,
    /// The return address is the word below the CFA.
    Step {
        /// Whether the CFA is an offset from `rbp`, and not from `rsp`.
        cfa_from_rbp: bool,
        cfa_offset: u32,
        /// How many words below the CFA the caller's `rbp` is saved, or 0 if the register still has it.
        rbp_slot: u8,
    },
}

impl Rule {
    const OFFSET_BITS: u32 = 23;

    /// The rule in 32 bits. A step's offset is at least 8, so it cannot be taken for another rule.
    pub(super) fn pack(self) -> u32 {
        match self {
            Self::Unusual => 0,
            Self::Outermost => 1,
            Self::Step { cfa_from_rbp, cfa_offset, rbp_slot } => {
                cfa_offset << 9 | u32::from(cfa_from_rbp) << 8 | u32::from(rbp_slot)
            }
        }
    }

    #[inline(always)]
    pub(super) fn unpack(word: u32) -> Self {
        match word {
            0 => Self::Unusual,
            1 => Self::Outermost,
            _ => Self::Step { cfa_from_rbp: word & 1 << 8 != 0, cfa_offset: word >> 9, rbp_slot: word as u8 },
        }
    }
}

/// libgcc's `dwarf_eh_bases`.
#[derive(Default)]
#[repr(C)]
struct Bases {
    _text: usize,
    _data: usize,
    function: usize,
}

extern "C" {
    fn _Unwind_Find_FDE(address: usize, bases: &mut Bases) -> *const u8;
}

/// Whether any unwind table covers the instruction at `address`.
#[cfg(target_env = "gnu")]
pub(super) fn has_entry(address: usize) -> bool {
    // SAFETY: any address may be looked up.
    !unsafe { _Unwind_Find_FDE(address, &mut Bases::default()) }.is_null()
}

/// The rule for the instruction at `address`.
#[cold]
pub(super) fn find(address: usize) -> Rule {
    let mut bases = Bases::default();
    // SAFETY: any address may be looked up.
    let fde = unsafe { _Unwind_Find_FDE(address, &mut bases) };
    if fde.is_null() {
        return Rule::Unusual;
    }
    // SAFETY: the unwinder returned an FDE of a loaded table. Its second word is the distance from
    // that word back to its CIE.
    let (cie, fde) = unsafe {
        let cie_pointer = fde.add(4);
        let cie = cie_pointer.sub(cie_pointer.cast::<u32>().read_unaligned() as usize);
        (entry_body(cie), entry_body(fde))
    };
    interpret(cie, fde, (address - bases.function) as u64).unwrap_or(Rule::Unusual)
}

/// What follows the length and the identifier of a CIE or an FDE. It is empty for the 64-bit form.
///
/// # Safety
/// `start` is the start of an entry in a loaded `.eh_frame` section.
unsafe fn entry_body<'a>(start: *const u8) -> &'a [u8] {
    // SAFETY: an entry begins with its length, unless that is the mark of the 64-bit form.
    unsafe {
        match start.cast::<u32>().read_unaligned() {
            length @ 4..=0xFFFF_FFF0 => std::slice::from_raw_parts(start.add(8), length as usize - 4),
            _ => &[],
        }
    }
}

/// The columns of a table's row that a stack walk needs.
#[derive(Clone, Copy, Default)]
struct Row {
    cfa_register: u64,
    cfa_offset: u64,
    rbp_slot: u64,
    is_outermost: bool,
}

/// The rule at `offset` bytes into a function, from the bodies of its entries, if they are ordinary.
pub(super) fn interpret(cie: &[u8], fde: &[u8], offset: u64) -> Option<Rule> {
    let initial = execute(cie_instructions(cie)?, Row::default(), u64::MAX)?;
    let row = execute(fde_instructions(fde)?, initial, offset)?;
    if row.is_outermost {
        return Some(Rule::Outermost);
    }
    if !matches!(row.cfa_register, RBP | RSP) || !(8..1 << Rule::OFFSET_BITS).contains(&row.cfa_offset) {
        return None;
    }
    Some(Rule::Step {
        cfa_from_rbp: row.cfa_register == RBP,
        cfa_offset: row.cfa_offset as u32,
        rbp_slot: row.rbp_slot.try_into().ok()?,
    })
}

/// A CIE's instructions, if its header is the usual one.
fn cie_instructions(body: &[u8]) -> Option<Reader<'_>> {
    /// A code alignment of 1, a data alignment of -8, and the return address's column.
    const USUAL_FACTORS: [u8; 3] = [1, 0x78, RETURN_ADDRESS as u8];
    /// `DW_EH_PE_pcrel | DW_EH_PE_sdata4`: an FDE's addresses are relative, and take four bytes each.
    const USUAL_ENCODING: u8 = 0x1B;

    let mut cie = Reader(body);
    let _version = cie.fixed(1)?;
    let augmentation = cie.through(|byte| byte == 0)?;
    if !matches!(augmentation, b"zR\0" | b"zPR\0" | b"zPLR\0") || cie.bytes(3)? != USUAL_FACTORS {
        return None;
    }
    // The data for `R`, the last letter, is the encoding.
    let encoding = *cie.augmentation_data()?.last()?;
    (encoding == USUAL_ENCODING).then_some(cie)
}

fn fde_instructions(body: &[u8]) -> Option<Reader<'_>> {
    let mut fde = Reader(body);
    let _start_and_length = fde.bytes(8)?;
    fde.augmentation_data()?;
    Some(fde)
}

/// Executes call frame instructions up to `target` bytes into the function.
fn execute(mut code: Reader<'_>, initial: Row, target: u64) -> Option<Row> {
    let mut row = initial;
    let mut remembered = None;
    let mut location = 0;
    while location <= target && !code.0.is_empty() {
        let opcode = code.fixed(1)?;
        match (opcode >> 6, opcode & 0x3F) {
            (DW_CFA_ADVANCE_LOC, delta) => location += delta,
            (DW_CFA_OFFSET, register) => match (register, code.uleb128()?) {
                (RBP, slot) => row.rbp_slot = slot,
                (RETURN_ADDRESS, slot) if slot != 1 => return None,
                _ => {}
            },
            (DW_CFA_RESTORE, RBP) => row.rbp_slot = initial.rbp_slot,
            (DW_CFA_RESTORE, _) | (0, DW_CFA_NOP) => {}
            (0, DW_CFA_ADVANCE_LOC1) => location += code.fixed(1)?,
            (0, DW_CFA_ADVANCE_LOC2) => location += code.fixed(2)?,
            (0, DW_CFA_ADVANCE_LOC4) => location += code.fixed(4)?,
            (0, DW_CFA_UNDEFINED) => row.is_outermost |= code.uleb128()? == RETURN_ADDRESS,
            // Compilers remember one row at a time, so a second is unusual.
            (0, DW_CFA_REMEMBER_STATE) if remembered.is_none() => remembered = Some(row),
            (0, DW_CFA_RESTORE_STATE) => row = remembered.take()?,
            (0, DW_CFA_DEF_CFA) => (row.cfa_register, row.cfa_offset) = (code.uleb128()?, code.uleb128()?),
            (0, DW_CFA_DEF_CFA_REGISTER) => row.cfa_register = code.uleb128()?,
            (0, DW_CFA_DEF_CFA_OFFSET) => row.cfa_offset = code.uleb128()?,
            (0, DW_CFA_GNU_ARGS_SIZE) => drop(code.uleb128()?),
            _ => return None,
        }
    }
    Some(row)
}

/// The part of an entry that has not been read yet.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        let taken = self.0.get(..count)?;
        self.0 = &self.0[count..];
        Some(taken)
    }

    /// The bytes up to and including the first that `is_last` accepts.
    fn through(&mut self, is_last: impl Fn(u8) -> bool) -> Option<&'a [u8]> {
        let last = self.0.iter().position(|&byte| is_last(byte))?;
        self.bytes(last + 1)
    }

    /// A little-endian number of `width` bytes.
    fn fixed(&mut self, width: usize) -> Option<u64> {
        let digits = self.bytes(width)?;
        Some(digits.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn uleb128(&mut self) -> Option<u64> {
        let digits = self.through(|byte| byte & 0x80 == 0)?;
        Some(digits.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7F)))
    }

    fn augmentation_data(&mut self) -> Option<&'a [u8]> {
        let length = self.uleb128()?;
        self.bytes(length as usize)
    }
}
