//! `completions`: a script that completes `cargo zeroalloc`, beside Cargo's own completions.

use super::Exit;
use super::args::parser::without_unused_flags;
use super::args::{Cargo, Zeroalloc};
use crate::support::terminal;
use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

pub fn run(shell: Shell) -> Result<Exit> {
    let tool = without_unused_flags(Zeroalloc::command());
    terminal::print(&match shell {
        // Bash has one function for each command, so ours goes in front of Cargo's.
        Shell::Bash => generated(shell, tool, "zeroalloc") + include_str!("completions.bash"),
        // Cargo's own script calls `_cargo-zeroalloc`.
        Shell::Zsh => generated(shell, tool, "cargo-zeroalloc"),
        // Fish merges rules for one command, and Cargo has no script for the remaining shells.
        _ => generated(shell, Cargo::command().mut_subcommands(without_unused_flags), "cargo"),
    })?;
    Ok(Exit::Success)
}

fn generated(shell: Shell, mut command: clap::Command, name: &str) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
