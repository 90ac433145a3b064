//! A hash map for keys that are addresses or indices.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub(in crate::recorder) type WordMap<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

/// A multiplicative hash. One multiplication per word spreads such keys well enough.
#[derive(Default)]
pub(in crate::recorder) struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u16(&mut self, word: u16) {
        self.write_u64(word.into());
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26);
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub(in crate::recorder) fn hash_of_stack(stack: &[u64]) -> u64 {
    let mut hasher = WordHasher::default();
    stack.iter().for_each(|&address| hasher.write_u64(address));
    hasher.finish()
}
