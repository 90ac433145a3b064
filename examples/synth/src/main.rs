//! Plays an arpeggio. A thread that asks for a block at the pace of a sound card stands in for one.

use std::time::Duration;
use synth::{Patch, QueueFull, SAMPLE_RATE};

const BLOCK_LENGTH: usize = 128;
const NOTE_LENGTH: Duration = Duration::from_millis(50);

fn main() -> Result<(), QueueFull> {
    let (mut controller, mut engine) = synth::new(Patch::from_harmonics(&[1.0]));
    std::thread::spawn(move || {
        let mut block = [0.0; BLOCK_LENGTH];
        loop {
            engine.render(&mut block);
            std::thread::sleep(Duration::from_secs_f32(BLOCK_LENGTH as f32 / SAMPLE_RATE));
        }
    });
    for bar in 0..20u8 {
        controller.load(Patch::from_harmonics(&[0.6, 0.02 * f32::from(bar), 0.1]))?;
        for note in [57, 60, 64, 69] {
            controller.note_on(note, 0.5)?;
            std::thread::sleep(NOTE_LENGTH);
            controller.note_off(note)?;
        }
    }
    Ok(())
}
