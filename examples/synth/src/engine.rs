//! The side of the synthesiser that runs in the audio callback.

use crate::voice::Voice;
use crate::{Command, Patch};
use rtrb::{Consumer, Producer, PushError};

const VOICES: usize = 16;

pub struct Engine {
    patch: Box<Patch>,
    voices: [Voice; VOICES],
    commands: Consumer<Command>,
    retired: Producer<Box<Patch>>,
}

impl Engine {
    pub(crate) fn new(patch: Box<Patch>, commands: Consumer<Command>, retired: Producer<Box<Patch>>) -> Self {
        Self { patch, voices: [Voice::SILENT; VOICES], commands, retired }
    }

    /// Fills one block of samples.
    pub fn render(&mut self, block: &mut [f32]) {
        while let Ok(command) = self.commands.pop() {
            self.obey(command);
        }
        block.fill(0.0);
        for voice in self.voices.iter_mut().filter(|voice| voice.is_sounding()) {
            voice.add_to(block, &self.patch);
        }
        if cfg!(feature = "careless") && block.iter().any(|sample| sample.abs() > 1.0) {
            eprintln!("clipping");
        }
        block.iter_mut().for_each(|sample| *sample = sample.clamp(-1.0, 1.0));
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::NoteOn { note, velocity } => {
                let quietest =
                    self.voices.iter_mut().min_by(|one, other| one.loudness().total_cmp(&other.loudness()));
                if let Some(voice) = quietest {
                    *voice = Voice::start(note, velocity);
                }
            }
            Command::NoteOff { note } => self.voices.iter_mut().for_each(|voice| voice.release(note)),
            Command::Load(patch) => {
                let retired = std::mem::replace(&mut self.patch, patch);
                self.retire(retired);
            }
        }
    }

    fn retire(&mut self, retired: Box<Patch>) {
        if cfg!(feature = "careless") {
            drop(retired);
        } else if let Err(PushError::Full(patch)) = self.retired.push(retired) {
            // The queue is sized so that this cannot happen. A leak would still be better than a glitch.
            std::mem::forget(patch);
        }
    }
}
