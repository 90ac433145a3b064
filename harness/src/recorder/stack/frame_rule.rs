//! Reads from `.eh_frame` how to step out of an x86-64 frame. It knows the forms that compilers
//! emit for ordinary functions, and calls everything else [`Rule::Unusual`].

const RBP: u64 = 6;
const RSP: u64 = 7;
const RETURN_ADDRESS: u64 = 16;

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Unusual,
    Outermost,
    /// The frame's top is `offset` above rsp or rbp. The caller's rbp is `rbp_below` words under it, or unchanged for 0.
    Step {
        from_rbp: bool,
        offset: u32,
        rbp_below: u8,
    },
}

impl Rule {
    const OFFSET_BITS: u32 = 23;

    pub(super) fn pack(self) -> u32 {
        match self {
            Self::Unusual => 0,
            Self::Outermost => 1,
            Self::Step { from_rbp, offset, rbp_below } => {
                offset << 9 | u32::from(from_rbp) << 8 | u32::from(rbp_below)
            }
        }
    }

    #[inline(always)]
    pub(super) fn unpack(word: u32) -> Self {
        match word {
            0 => Self::Unusual,
            1 => Self::Outermost,
            _ => Self::Step { from_rbp: word & 1 << 8 != 0, offset: word >> 9, rbp_below: word as u8 },
        }
    }
}

#[cold]
pub(super) fn find(address: usize) -> Rule {
    extern "C" {
        /// `bases` receives the text base, the data base and the function's start.
        fn _Unwind_Find_FDE(address: usize, bases: &mut [usize; 3]) -> *const u8;
    }
    let mut bases = [0; 3];
    // SAFETY: any address may be looked up.
    let description = unsafe { _Unwind_Find_FDE(address, &mut bases) };
    if description.is_null() {
        return Rule::Unusual;
    }
    // SAFETY: the unwinder returned a record of a loaded table. Its second word is the distance back to its common record.
    let (own, common) = unsafe {
        let back = description.add(4).cast::<u32>().read_unaligned();
        (record(description), record(description.add(4).sub(back as usize)))
    };
    interpret(common, own, (address - bases[2]) as u64).unwrap_or(Rule::Unusual)
}

/// The body of a record, after its length and identifier.
///
/// # Safety
/// `start` is the start of a record in a loaded `.eh_frame` section.
unsafe fn record<'a>(start: *const u8) -> Reader<'a> {
    // SAFETY: a record begins with its length, unless that is the mark of the 64-bit form.
    unsafe {
        match start.cast::<u32>().read_unaligned() {
            length @ 4..=0xFFFF_FFF0 => Reader(std::slice::from_raw_parts(start.add(8), length as usize - 4)),
            _ => Reader(&[]),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Row {
    base: u64,
    offset: u64,
    rbp_below: u64,
    outermost: bool,
}

fn interpret(mut common: Reader<'_>, mut own: Reader<'_>, offset: u64) -> Option<Rule> {
    let _version = common.fixed(1)?;
    let augmentation = common.bytes(common.0.iter().position(|&byte| byte == 0)? + 1)?;
    // Code in units of 1, data in units of -8, and the return address in its usual column.
    (common.bytes(3)? == [1, 0x78, RETURN_ADDRESS as u8]).then_some(())?;
    let extra = common.number()? as usize;
    // With these letters the last extra byte is the address encoding: 0x1B is four bytes, relative.
    (matches!(augmentation, b"zR\0" | b"zPR\0" | b"zPLR\0") && common.bytes(extra)?.last() == Some(&0x1B))
        .then_some(())?;
    let _address_range = own.bytes(8)?;
    let extra = own.number()? as usize;
    own.bytes(extra)?;

    let row = run(own, run(common, Row::default(), u64::MAX)?, offset)?;
    if row.outermost {
        return Some(Rule::Outermost);
    }
    (matches!(row.base, RBP | RSP) && (8..1 << Rule::OFFSET_BITS).contains(&row.offset)).then_some(())?;
    Some(Rule::Step {
        from_rbp: row.base == RBP,
        offset: row.offset as u32,
        rbp_below: row.rbp_below.try_into().ok()?,
    })
}

/// Runs DWARF call frame instructions up to `target` bytes into the function.
fn run(mut code: Reader<'_>, initial: Row, target: u64) -> Option<Row> {
    let (mut row, mut remembered, mut position) = (initial, None, 0);
    while position <= target && !code.0.is_empty() {
        let operation = code.fixed(1)?;
        match (operation >> 6, operation & 0x3F) {
            (1, advance) => position += advance,
            (2, RBP) => row.rbp_below = code.number()?,
            (2, RETURN_ADDRESS) => (code.number()? == 1).then_some(())?,
            (2, _) => drop(code.number()?),
            (3, RBP) => row.rbp_below = initial.rbp_below,
            (3, _) | (0, 0x00) => {}
            (0, width @ 0x02..=0x04) => position += code.fixed(1 << (width - 2))?,
            // DW_CFA_undefined
            (0, 0x07) => row.outermost |= code.number()? == RETURN_ADDRESS,
            // DW_CFA_remember_state and DW_CFA_restore_state, one deep
            (0, 0x0A) => remembered.replace(row).is_none().then_some(())?,
            (0, 0x0B) => row = remembered.take()?,
            // DW_CFA_def_cfa, then the forms for its register and its offset alone
            (0, 0x0C) => (row.base, row.offset) = (code.number()?, code.number()?),
            (0, 0x0D) => row.base = code.number()?,
            (0, 0x0E) => row.offset = code.number()?,
            // DW_CFA_GNU_args_size
            (0, 0x2E) => drop(code.number()?),
            _ => return None,
        }
    }
    Some(row)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        let taken = self.0.get(..count)?;
        self.0 = &self.0[count..];
        Some(taken)
    }

    fn fixed(&mut self, width: usize) -> Option<u64> {
        Some(self.bytes(width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Unsigned LEB128.
    fn number(&mut self) -> Option<u64> {
        let digits = self.bytes(self.0.iter().position(|byte| byte & 0x80 == 0)? + 1)?;
        Some(digits.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7F)))
    }
}
