//! A sound: one cycle of its waveform.

use std::f32::consts::TAU;

const TABLE_LENGTH: usize = 2048;

pub struct Patch {
    table: Vec<f32>,
}

impl Patch {
    /// Sums sine waves. The first level is the fundamental's.
    pub fn from_harmonics(levels: &[f32]) -> Self {
        let sample = |index: usize| {
            let angle = TAU * index as f32 / TABLE_LENGTH as f32;
            levels
                .iter()
                .zip(1u8..)
                .map(|(level, harmonic)| level * (angle * f32::from(harmonic)).sin())
                .sum()
        };
        Self { table: (0..TABLE_LENGTH).map(sample).collect() }
    }

    /// `phase` runs from 0 up to 1.
    pub(crate) fn sample(&self, phase: f32) -> f32 {
        self.table[(phase * TABLE_LENGTH as f32) as usize % TABLE_LENGTH]
    }
}
