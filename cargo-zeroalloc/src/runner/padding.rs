//! Puts a process's stack at an address that depends only on the seed.
//!
//! Some hashers take their keys from that address. Linux starts the stack below the arguments and the
//! environment, so without padding it would move with every variable of the user's shell.

use crate::support::sys;
use std::collections::BTreeMap;
use std::process::Command;
use zeroalloc_harness::protocol::PADDING_VARIABLES;

/// More than an ordinary environment takes. A larger one is filled up to a multiple of this.
const ROOM: usize = 32 << 10;
/// How many different places the seeds give.
const PLACES: u64 = 1024;
const STACK_ALIGNMENT: usize = 16;
const POINTER_BYTES: usize = 8;

/// Comes after every other change to the command.
pub(super) fn add(command: &mut Command, seed: u64) {
    if !sys::can_fix_addresses() {
        return;
    }
    let [padding, parity] = PADDING_VARIABLES;
    command.env(padding, "").env_remove(parity);
    // The strings and the pointers to them are each aligned by themselves.
    let mut lengths = string_lengths(command);
    if lengths.len() % 2 == 1 {
        command.env(parity, "");
        lengths.push(parity.len() + "=".len());
    }
    let pointed_to: usize = lengths.iter().map(|length| length + 1 + POINTER_BYTES).sum();
    // The kernel keeps a second copy of the program's path.
    let used = pointed_to + command.get_program().len();
    command.env(
        padding,
        " ".repeat(used.next_multiple_of(ROOM) - used + (seed % PLACES) as usize * STACK_ALIGNMENT),
    );
}

/// The length of each argument, and of each `NAME=value`.
fn string_lengths(command: &Command) -> Vec<usize> {
    let mut variables = BTreeMap::from_iter(std::env::vars_os());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => variables.insert(name.to_owned(), value.to_owned()),
            None => variables.remove(name),
        };
    }
    let arguments = command.get_args().chain([command.get_program()]).map(|argument| argument.len());
    arguments.chain(variables.iter().map(|(name, value)| name.len() + 1 + value.len())).collect()
}
