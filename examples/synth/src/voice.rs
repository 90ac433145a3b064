//! One note, from its attack until it has died away.

use crate::{Patch, SAMPLE_RATE};

/// How much of the way to its target the level moves in one sample.
const GLIDE: f32 = 0.005;
const INAUDIBLE: f32 = 1e-4;

#[derive(Clone, Copy)]
pub struct Voice {
    note: u8,
    phase: f32,
    step: f32,
    level: f32,
    target: f32,
}

impl Voice {
    pub const SILENT: Self = Self { note: 0, phase: 0.0, step: 0.0, level: 0.0, target: 0.0 };

    pub fn start(note: u8, velocity: f32) -> Self {
        let hertz = 440.0 * ((f32::from(note) - 69.0) / 12.0).exp2();
        Self { note, step: hertz / SAMPLE_RATE, target: velocity, ..Self::SILENT }
    }

    pub fn release(&mut self, note: u8) {
        if self.note == note {
            self.target = 0.0;
        }
    }

    pub fn loudness(&self) -> f32 {
        self.level.max(self.target)
    }

    pub fn is_sounding(&self) -> bool {
        self.loudness() > INAUDIBLE
    }

    pub fn add_to(&mut self, block: &mut [f32], patch: &Patch) {
        for sample in block {
            self.level += (self.target - self.level) * GLIDE;
            self.phase = (self.phase + self.step).fract();
            *sample += self.level * patch.sample(self.phase);
        }
    }
}
