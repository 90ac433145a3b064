//! The memory that the driver has handed out and not taken back.

use crate::copies::End;
use std::collections::BTreeMap;
use zeroalloc_harness::protocol::{Direction, Memory};

/// Blocks go by their address, or by their handle where they have none.
#[derive(Default)]
pub struct Blocks {
    live: BTreeMap<u64, Block>,
    /// The block behind each mapped address.
    mapped: BTreeMap<u64, u64>,
    /// The start and length of each range of addresses that is on a device.
    on_device: BTreeMap<u64, u64>,
}

struct Block {
    bytes: u64,
    /// How many handles and mappings keep it alive.
    holders: u32,
    /// The context that takes it along when it is destroyed.
    owner: Option<usize>,
}

impl Blocks {
    pub fn allocate(&mut self, memory: Memory, block: u64, bytes: u64, context: usize) {
        let outlives_context = matches!(memory, Memory::StreamOrdered | Memory::Virtual | Memory::Graph);
        self.live.insert(block, Block { bytes, holders: 1, owner: (!outlives_context).then_some(context) });
        if !matches!(memory, Memory::PinnedHost | Memory::Array | Memory::Virtual) {
            self.reveal(block, bytes);
        }
    }

    pub fn reveal(&mut self, address: u64, bytes: u64) {
        self.on_device.insert(address, bytes);
    }

    pub fn bytes(&self, block: u64) -> Option<u64> {
        self.live.get(&block).map(|block| block.bytes)
    }

    pub fn retain(&mut self, block: u64) {
        self.live.entry(block).and_modify(|block| block.holders += 1);
    }

    /// Whether nothing holds the block any more.
    pub fn release(&mut self, block: u64) -> bool {
        if let Some(Block { holders: holders @ 2.., .. }) = self.live.get_mut(&block) {
            *holders -= 1;
            return false;
        }
        self.live.remove(&block);
        self.on_device.remove(&block);
        true
    }

    pub fn map(&mut self, address: u64, bytes: u64, block: u64) {
        self.mapped.insert(address, block);
        self.reveal(address, bytes);
        self.retain(block);
    }

    /// Returns the blocks that this frees.
    pub fn unmap(&mut self, address: u64, bytes: u64) -> Vec<u64> {
        let mappings = self.mapped.range(address..address + bytes).map(|(&start, &block)| (start, block));
        let mut freed = Vec::new();
        for (start, block) in Vec::from_iter(mappings) {
            self.mapped.remove(&start);
            self.on_device.remove(&start);
            freed.extend(self.release(block).then_some(block));
        }
        freed
    }

    /// Returns the blocks that this frees.
    pub fn destroy_context(&mut self, context: usize) -> Vec<u64> {
        let owned = self.live.iter().filter(|(_, block)| block.owner == Some(context));
        let mut blocks = Vec::from_iter(owned.map(|(&block, _)| block));
        blocks.retain(|&block| self.release(block));
        blocks
    }

    pub fn direction(&self, from: End, to: End) -> Direction {
        match (self.is_on_device(from), self.is_on_device(to)) {
            (false, false) => Direction::HostToHost,
            (false, true) => Direction::HostToDevice,
            (true, false) => Direction::DeviceToHost,
            (true, true) => Direction::DeviceToDevice,
        }
    }

    fn is_on_device(&self, end: End) -> bool {
        match end {
            End::Host => false,
            End::Device => true,
            End::At(address) => {
                let nearest = self.on_device.range(..=address).next_back();
                nearest.is_some_and(|(start, bytes)| address - start < *bytes)
            }
        }
    }
}
