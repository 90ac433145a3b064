//! What the ledger knows of one live block.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::recorder) struct Block {
    pub(super) size: u64,
    /// Unset for a block that is neither a call's nor one of its inputs.
    pub(super) owner: Option<Owner>,
}

/// The site and the call that allocated a block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Owner {
    pub site: u32,
    /// The low bits of the call's number, which keep a block's record small.
    pub call: u32,
    pub measured: bool,
    /// Whether `each` or `args` made it, ahead of that call.
    pub is_input: bool,
}

/// A block of 32 TiB or more, which can only be a reservation, is taken to be that large.
const SIZE_BITS: u32 = 45;
const HAS_OWNER: u64 = 1 << SIZE_BITS;
const MEASURED: u64 = HAS_OWNER << 1;
const IS_INPUT: u64 = HAS_OWNER << 2;

/// A [`Block`] in 14 bytes, which makes 16 with its key.
#[derive(Clone, Copy)]
pub(super) struct PackedBlock {
    size_and_flags: [u8; 6],
    site: [u8; 4],
    call: [u8; 4],
}

impl From<Block> for PackedBlock {
    fn from(Block { size, owner }: Block) -> Self {
        let Owner { site, call, measured, is_input } = owner.unwrap_or_default();
        let flag = |flag: u64, is_set: bool| if is_set { flag } else { 0 };
        let flags = flag(HAS_OWNER, owner.is_some()) | flag(MEASURED, measured) | flag(IS_INPUT, is_input);
        let [size_and_flags @ .., _, _] = (size.min(HAS_OWNER - 1) | flags).to_le_bytes();
        Self { size_and_flags, site: site.to_le_bytes(), call: call.to_le_bytes() }
    }
}

impl From<PackedBlock> for Block {
    fn from(PackedBlock { size_and_flags, site, call }: PackedBlock) -> Self {
        let mut word = [0; 8];
        word[..6].copy_from_slice(&size_and_flags);
        let word = u64::from_le_bytes(word);
        let owner = Owner {
            site: u32::from_le_bytes(site),
            call: u32::from_le_bytes(call),
            measured: word & MEASURED != 0,
            is_input: word & IS_INPUT != 0,
        };
        Self { size: word & (HAS_OWNER - 1), owner: (word & HAS_OWNER != 0).then_some(owner) }
    }
}

#[test]
fn packing_loses_nothing() {
    let owner = |measured, is_input| Some(Owner { site: u32::MAX, call: 7, measured, is_input });
    for size in [0, 1, 5 << 30, (32 << 40) - 1] {
        for owner in [None, Some(Owner::default()), owner(true, false), owner(false, true)] {
            let block = Block { size, owner };
            assert_eq!(Block::from(PackedBlock::from(block)), block);
        }
    }
    assert_eq!(std::mem::size_of::<(u16, PackedBlock)>(), 16);
}
