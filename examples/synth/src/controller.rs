//! The side of the synthesiser that may allocate, free and wait.

use crate::{Command, Patch};
use rtrb::{Consumer, Producer};

/// The audio thread has not kept up with the commands.
#[derive(Debug)]
pub struct QueueFull;

pub struct Controller {
    commands: Producer<Command>,
    retired: Consumer<Box<Patch>>,
}

impl Controller {
    pub(crate) fn new(commands: Producer<Command>, retired: Consumer<Box<Patch>>) -> Self {
        Self { commands, retired }
    }

    pub fn note_on(&mut self, note: u8, velocity: f32) -> Result<(), QueueFull> {
        self.send(Command::NoteOn { note, velocity })
    }

    pub fn note_off(&mut self, note: u8) -> Result<(), QueueFull> {
        self.send(Command::NoteOff { note })
    }

    pub fn load(&mut self, patch: Patch) -> Result<(), QueueFull> {
        self.send(Command::Load(Box::new(patch)))
    }

    fn send(&mut self, command: Command) -> Result<(), QueueFull> {
        while let Ok(patch) = self.retired.pop() {
            drop(patch);
        }
        self.commands.push(command).map_err(|_| QueueFull)
    }
}
