//! A map from addresses, for the millions of blocks that a program may hold.

use super::WordMap;

/// A table grows when seven eighths of a power of two are in use. Blocks whose size is a power of two, as the
/// smallest are, then just fill that of a region, where one of 64 KiB would leave its table half empty.
const REGION_BYTES: usize = 56 << 10;

/// Each region of addresses has a table of its own. So a key takes two bytes, and growing one table
/// never needs room for a second copy of them all.
pub(super) struct AddressMap<V> {
    regions: WordMap<usize, WordMap<u16, V>>,
}

impl<V> Default for AddressMap<V> {
    fn default() -> Self {
        Self { regions: WordMap::default() }
    }
}

impl<V> AddressMap<V> {
    pub fn insert(&mut self, address: usize, value: V) {
        self.regions.entry(address / REGION_BYTES).or_default().insert(key(address), value);
    }

    /// An empty table stays, because the allocator will use its region again.
    pub fn remove(&mut self, address: usize) -> Option<V> {
        self.regions.get_mut(&(address / REGION_BYTES))?.remove(&key(address))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.regions.values().flat_map(WordMap::values)
    }
}

fn key(address: usize) -> u16 {
    (address % REGION_BYTES) as u16
}
