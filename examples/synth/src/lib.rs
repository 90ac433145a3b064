//! A small wavetable synthesiser. An [`Engine`] runs on the audio thread, and a [`Controller`] on any other.
//!
//! The two share only wait-free queues. A patch travels to the engine through one, and comes back through the
//! other once it has been replaced, so that the audio thread never frees it.

mod controller;
mod engine;
mod patch;
mod voice;

pub use controller::{Controller, QueueFull};
pub use engine::Engine;
pub use patch::Patch;

use rtrb::RingBuffer;

pub const SAMPLE_RATE: f32 = 48_000.0;
const QUEUE_LENGTH: usize = 64;

enum Command {
    NoteOn { note: u8, velocity: f32 },
    NoteOff { note: u8 },
    Load(Box<Patch>),
}

/// Takes all the memory that the engine will ever need.
pub fn new(patch: Patch) -> (Controller, Engine) {
    let (to_engine, commands) = RingBuffer::new(QUEUE_LENGTH);
    // The controller empties this before each command, so it has room for one more than can be under way.
    let (to_controller, retired) = RingBuffer::new(QUEUE_LENGTH + 1);
    (Controller::new(to_engine, retired), Engine::new(Box::new(patch), commands, to_controller))
}
