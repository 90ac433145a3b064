//! The Cargo command that drives an entry.

mod parse;
mod words;

pub(crate) use parse::{BuildFlags, parse};
pub(crate) use words::words;

use crate::Span;
use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

/// What `run` says, without the flags that decide the build, which are in [`crate::Build`].
///
/// Two commands are equal if they run the same thing, wherever they are written.
#[derive(Clone, Debug)]
pub struct Run {
    /// Where `run` is written, or `watch` if the entry has no `run`.
    pub span: Span,
    pub subcommand: Subcommand,
    /// With none, Cargo's own choice for the subcommand holds.
    pub targets: Vec<Targets>,
    /// The positional words before `--`, for `test` and `bench`.
    pub filters: Vec<String>,
    /// The words after `--`. For `run`, the positional words come first, as Cargo has it.
    pub arguments: Vec<String>,
    /// The name of the one test, benchmark or program to run. Only the tool's command line sets it.
    pub only: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subcommand {
    Test,
    Bench,
    Run,
}

/// One of Cargo's flags that select targets.
///
/// <https://doc.rust-lang.org/cargo/commands/cargo-test.html#target-selection>
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Targets {
    Lib,
    Bins,
    Bin(String),
    Tests,
    Test(String),
    Benches,
    Bench(String),
    Examples,
    Example(String),
    All,
}

impl Subcommand {
    pub fn name(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Bench => "bench",
            Self::Run => "run",
        }
    }
}

impl Targets {
    /// The flag as one word, such as `--test=name`.
    pub fn flag(&self) -> String {
        match self {
            Self::Lib => "--lib".to_owned(),
            Self::Bins => "--bins".to_owned(),
            Self::Bin(name) => format!("--bin={name}"),
            Self::Tests => "--tests".to_owned(),
            Self::Test(name) => format!("--test={name}"),
            Self::Benches => "--benches".to_owned(),
            Self::Bench(name) => format!("--bench={name}"),
            Self::Examples => "--examples".to_owned(),
            Self::Example(name) => format!("--example={name}"),
            Self::All => "--all-targets".to_owned(),
        }
    }
}

impl Run {
    /// Everything but the position.
    fn command(&self) -> (Subcommand, &[Targets], &[String], &[String]) {
        (self.subcommand, &self.targets, &self.filters, &self.arguments)
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.command() == other.command()
    }
}

impl Eq for Run {}

impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        self.command().cmp(&other.command())
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The words after `cargo`, for a POSIX shell.
impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words: Vec<_> = self.targets.iter().map(Targets::flag).collect();
        // Cargo takes one filter, and a test binary any number.
        let (for_cargo, for_binary) = self.filters.split_at(usize::from(self.filters.len() == 1));
        words.extend_from_slice(for_cargo);
        if !for_binary.is_empty() || !self.arguments.is_empty() {
            words.push("--".to_owned());
            words.extend(for_binary.iter().chain(&self.arguments).cloned());
        }
        out.write_str(self.subcommand.name())?;
        words.iter().try_for_each(|word| write!(out, " {}", shell_word(word)))
    }
}

/// An argument as a POSIX shell takes it: in single quotes, unless it is plain.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:=,+@".contains(letter);
    // zsh expands a word that starts with `=`.
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}
