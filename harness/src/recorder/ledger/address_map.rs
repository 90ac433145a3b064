//! A map from addresses, for the millions of blocks that a program may hold.

use super::WordMap;

/// Each 64 KiB of addresses has a table of its own. So a key takes two bytes, and growing one table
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
        self.regions.entry(address >> u16::BITS).or_default().insert(address as u16, value);
    }

    /// An empty table stays, because the allocator will use its region again.
    pub fn remove(&mut self, address: usize) -> Option<V> {
        self.regions.get_mut(&(address >> u16::BITS))?.remove(&(address as u16))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.regions.values().flat_map(WordMap::values)
    }
}
